// Hints are reported, acted on and not inherited.
// ranks: 1
#include "check.h"

static int uses(MPI_Comm comm, const char *key, const char *value) {
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    int result = info_has(info, key, value);
    MPI_Info_free(&info);
    return result;
}

static void set(MPI_Comm comm, const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
}

int main(void) {
    MPI_Comm comm, copy;
    MPI_Info info;
    MPI_Request request;
    int flag;
    start();
    return_errors();
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", "true");
    MPI_Info_set(info, "colour", "green");
    MPI_Comm_idup_with_info(WORLD, info, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(uses(comm, "mpi_assert_no_any_source", "true") && uses(comm, "mpi_assert_exact_length", "false"));
    CHECK(uses(comm, "colour", NULL) && uses(comm, "mpi_memory_alloc_kinds", "mpi,system"));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    CHECK(MPI_Iprobe(0, MPI_ANY_TAG, comm, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS);

    /* What is reported is the program's own copy. */
    MPI_Info before, changed;
    MPI_Comm_get_info(comm, &before);
    MPI_Comm_get_info(comm, &changed);
    MPI_Info_set(changed, "mpi_assert_no_any_source", "false");
    MPI_Info_delete(changed, "mpi_assert_exact_length");
    CHECK(uses(comm, "mpi_assert_no_any_source", "true") && uses(comm, "mpi_assert_exact_length", "false"));
    set(comm, "mpi_assert_no_any_tag", "true");
    CHECK(uses(comm, "mpi_assert_no_any_tag", "true") && info_has(before, "mpi_assert_no_any_tag", "false"));
    set(comm, "mpi_assert_no_any_source", "perhaps");
    CHECK_FAILS(MPI_ERR_TAG, MPI_Iprobe(0, MPI_ANY_TAG, comm, &flag, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request));
    MPI_Comm_dup(comm, &copy);
    CHECK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS);

    set(comm, "mpi_assert_memory_alloc_kinds", "system,rocm:device");
    CHECK(uses(comm, "mpi_assert_memory_alloc_kinds", NULL));
    set(comm, "mpi_assert_memory_alloc_kinds", "mpi:alloc_mem");
    CHECK(uses(comm, "mpi_assert_memory_alloc_kinds", "mpi:alloc_mem"));
    return MPI_Finalize();
}
