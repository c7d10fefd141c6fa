// A session has process sets, hints, an error handler and a send buffer, which its communicators use.
// ranks: 2
// mpiexec: -memory-alloc-kinds mpi:win_allocate
#include "open.h"

static int handled;

static void on_error(MPI_Session *session, int *code, ...) {
    (void)session;
    handled = *code;
}

static void check_sets(MPI_Session session) {
    char name[8];
    int count, length = 0;
    MPI_Info info;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
    CHECK(count >= 2 && length == sizeof "mpi://WORLD");
    length = sizeof name;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name);
    CHECK(!strcmp(name, "mpi://S"));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Session_get_nth_pset(session, MPI_INFO_NULL, count, &length, name));
    MPI_Session_get_pset_info(session, "mpi://SELF", &info);
    CHECK(info_has(info, "mpi_size", "1"));
    MPI_Session_get_pset_info(session, "mpix://SHARED", &info);
    CHECK(info_has(info, "mpi_size", "2"));
}

static void check_errors(MPI_Session session) {
    MPI_Errhandler handler;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_create_errhandler(on_error, &handler);
    MPI_Session_set_errhandler(session, handler);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Group_from_session_pset(session, "mpi://NOBODY", &group));
    CHECK(handled == MPI_ERR_ARG);
    MPI_Session_call_errhandler(session, MPI_ERR_IO);
    CHECK(handled == MPI_ERR_IO);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Session_init(MPI_INFO_NULL, handler, NULL));
    CHECK(handled == MPI_ERR_ARG);
    CHECK_FAILS(MPI_ERR_GROUP, MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
}

static void check_buffer(MPI_Session session, MPI_Comm parent) {
    char buffer[sizeof(int) + MPI_BSEND_OVERHEAD], *detached;
    int word, length;
    MPI_Comm comm;
    MPI_Comm_split(parent, 0, 0, &comm);
    MPI_Session_attach_buffer(session, buffer, sizeof buffer);
    MPI_Bsend(&rank, 1, MPI_INT, 1 - rank, 0, comm);
    MPI_Recv(&word, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer(session, &detached, &length);
    CHECK(word == 1 - rank && detached == buffer && length == sizeof buffer);
}

int main(void) {
    MPI_Session session, plain;
    MPI_Info wishes, used;
    MPI_Info_create(&wishes);
    MPI_Info_set(wishes, "thread_level", "MPI_THREAD_FUNNELED");
    MPI_Info_set(wishes, "mpi_memory_alloc_kinds", "rocm,cuda:device,mpi:alloc_mem");
    MPI_Comm comm = open_session(wishes, &session);
    MPI_Session_get_info(session, &used);
    CHECK(info_has(used, "thread_level", "MPI_THREAD_FUNNELED"));
    MPI_Comm_get_info(comm, &used);
    CHECK(info_has(used, "mpi_memory_alloc_kinds", "mpi,system,mpi:alloc_mem,cuda:device"));
    MPI_Comm_get_info(open_session(MPI_INFO_NULL, &plain), &used);
    CHECK(info_has(used, "mpi_memory_alloc_kinds", "mpi,system,mpi:win_allocate"));
    check_sets(session);
    check_errors(session);
    check_buffer(session, comm);
    MPI_Session_finalize(&plain);
    return MPI_Session_finalize(&session);
}
