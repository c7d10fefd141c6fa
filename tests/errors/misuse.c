// Each kind of misuse returns its class, and when fatal names the routine, the argument, its value and the cause.
// ranks: 1
// fails: MPI_Comm_size: comm is 0x
// fails: this communicator was freed
// fails: this group was freed
// fails: this info object was freed
// fails: this datatype was freed
// fails: MPI_Wait: request
// fails: MPI_Comm_rank: comm is 0x5a5a5a5a
// fails: MPI_Comm_size: comm is MPI_COMM_NULL
// fails: MPI_Comm_size: size is a null pointer
// fails: MPI_Send: count is -31
// fails: MPI_Send: dest is 32
// fails: MPI_Send: tag is -33
// fails: MPI_Send: buf is a null pointer, but count is 34
// fails: MPI_Send: the datatype of buf is not committed
// fails: MPI_Recv: a message of 8 bytes was truncated: the receive buffer holds 4
// fails: MPI_Free_mem: base is 0x
// fails: MPI_Comm_call_errhandler
// fails: the mesh is tangled
// fails: MPI_Comm_rank: called before MPI_Init
// fails: MPI_Comm_rank: called after MPI_Finalize
// fails: MPI_Init: MPI is already initialized
// fails: MPI_Init: MPI cannot be initialized again
// fails: every misuse was fatal
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int word[2];

/* Only the fatal handler ends a process with the class. */
static int is_fatal_child(int class) {
    int status;
    if (fork() == 0) return 1;
    CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == class);
    return 0;
}

#define FATAL(class, call) (is_fatal_child(class) ? ((void)(call), _exit(0)) : (void)0)

#define MISUSE(class, call)                                           \
    do {                                                              \
        FATAL(class, call);                                           \
        return_errors();                                              \
        CHECK_FAILS(class, call);                                     \
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);         \
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL); \
    } while (0)

static void stale_handles(void) {
    MPI_Comm comm[2];
    MPI_Group world, group[2];
    MPI_Info info[2];
    MPI_Datatype type[2];
    MPI_Request request[2];
    MPI_Comm_dup(WORLD, comm), comm[1] = *comm, MPI_Comm_free(comm);
    MPI_Comm_group(WORLD, &world), MPI_Group_incl(world, 1, &rank, group), group[1] = *group, MPI_Group_free(group);
    MPI_Info_create(info), info[1] = *info, MPI_Info_free(info);
    MPI_Type_contiguous(2, MPI_INT, type), type[1] = *type, MPI_Type_free(type);
    MPI_Recv_init(word, 1, MPI_INT, 0, 0, WORLD, request), request[1] = *request, MPI_Request_free(request);
    MISUSE(MPI_ERR_COMM, MPI_Comm_size(comm[1], word));
    MISUSE(MPI_ERR_GROUP, MPI_Group_size(group[1], word));
    MISUSE(MPI_ERR_INFO, MPI_Info_get_nkeys(info[1], word));
    MISUSE(MPI_ERR_TYPE, MPI_Send(word, 1, type[1], 0, 0, WORLD));
    MISUSE(MPI_ERR_REQUEST, MPI_Wait(&request[1], MPI_STATUS_IGNORE));
    memset(comm, 0x5a, sizeof comm);
    MISUSE(MPI_ERR_COMM, MPI_Comm_rank(*comm, word));
    MISUSE(MPI_ERR_COMM, MPI_Comm_size(MPI_COMM_NULL, word));
}

static void bad_arguments(void) {
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    MISUSE(MPI_ERR_ARG, MPI_Comm_size(WORLD, NULL));
    MISUSE(MPI_ERR_COUNT, MPI_Send(word, -31, MPI_INT, 0, 0, WORLD));
    MISUSE(MPI_ERR_RANK, MPI_Send(word, 1, MPI_INT, 32, 0, WORLD));
    MISUSE(MPI_ERR_TAG, MPI_Send(word, 1, MPI_INT, 0, -33, WORLD));
    MISUSE(MPI_ERR_BUFFER, MPI_Send(NULL, 34, MPI_INT, 0, 0, WORLD));
    MISUSE(MPI_ERR_TYPE, MPI_Send(word, 1, uncommitted, 0, 0, WORLD));
    MISUSE(MPI_ERR_BASE, MPI_Free_mem(word));
    MISUSE(MPI_ERR_OTHER, MPI_Init(NULL, NULL));
}

static void raise_own_code(void) {
    int code;
    MPI_Add_error_code(MPI_ERR_OTHER, &code);
    MPI_Add_error_string(code, "the mesh is tangled");
    FATAL(code % 256 ? code % 256 : 1, MPI_Comm_call_errhandler(WORLD, code));
}

static void truncate_a_message(void) {
    start();
    MPI_Send(word, 2, MPI_INT, 0, 0, WORLD);
    MPI_Recv(word, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
    /* With no launcher, a child's end is its own. */
    unsetenv("PMI_FD");
    FATAL(MPI_ERR_OTHER, MPI_Comm_rank(WORLD, word));
    FATAL(MPI_ERR_TRUNCATE, truncate_a_message());
    start();
    stale_handles(), bad_arguments(), raise_own_code();
    return_errors();
    MPI_Finalize();
    FATAL(MPI_ERR_OTHER, MPI_Comm_rank(WORLD, word));
    FATAL(MPI_ERR_OTHER, MPI_Init(NULL, NULL));
    puts("every misuse was fatal");
    return 1;
}
