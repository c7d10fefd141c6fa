/* A thread frees the datatype, operation and communicator of a call in which another is blocked. */
// ranks: 2
// env: MALLOC_PERTURB_=165
#include <sys/syscall.h>
#include <unistd.h>

#include "threads.h"

enum { SENDRECV, BCAST, ALLREDUCE, CALLS, ITEMS = LONG };

static MPI_Comm comm;
static MPI_Datatype spaced;
static MPI_Op op;
static _Atomic long caller;
static int call, out[2 * ITEMS], in[2 * ITEMS];

static void add_spaced(void *from, void *to, int *count, MPI_Datatype *datatype) {
    for (int i = 0; i < *count; i++) ((int *)to)[2 * i] += ((int *)from)[2 * i];
}

static void *make_call(void *unused) {
    caller = syscall(SYS_gettid);
    switch (call) {
    case SENDRECV:
        MPI_Sendrecv(out, ITEMS, spaced, 1 - rank, 0, in, ITEMS, spaced, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
        break;
    case BCAST: MPI_Bcast(rank == 1 ? out : in, ITEMS, spaced, 1, comm); break;
    default: MPI_Allreduce(out, in, ITEMS, spaced, op, comm);
    }
    return NULL;
}

static void free_objects(void) {
    MPI_Type_free(&spaced);
    MPI_Op_free(&op);
    MPI_Comm_free(&comm);
}

/* Nothing in MPI tells that a thread has entered a collective call, but that is the only place where it sleeps. */
static void await_sleep(void) {
    char path[64], state = 0;
    while (state != 'S') {
        linger();
        if (caller == 0) continue;
        snprintf(path, sizeof path, "/proc/self/task/%ld/stat", (long)caller);
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*[^)]) %c", &state) == 1);
        fclose(file);
    }
    caller = 0;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    fill(out, 2 * ITEMS, rank);
    for (call = 0; call < CALLS; call++) {
        memset(in, -1, sizeof in);
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
        MPI_Type_commit(&spaced);
        MPI_Op_create(add_spaced, 1, &op);
        if (rank == 0) {
            pthread_t thread;
            MPI_Datatype successor;
            CHECK(pthread_create(&thread, NULL, make_call, NULL) == 0);
            await_sleep();
            free_objects();
            MPI_Type_contiguous(3, MPI_CHAR, &successor);
            MPI_Barrier(WORLD);
            pthread_join(thread, NULL);
            MPI_Type_free(&successor);
            for (int i = 0; i < 2 * ITEMS; i++) CHECK(in[i] == (i % 2 ? -1 : call == ALLREDUCE ? 2 * i + 1 : i + 1));
        } else {
            MPI_Barrier(WORLD);
            make_call(NULL);
            free_objects();
        }
    }
    return MPI_Finalize();
}
