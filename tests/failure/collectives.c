// A dead member ends collectives and constructors, while agreement, shrinking and other communicators go on working.
// ranks: 5
// mpiexec: --with-ft ulfm
#include "survive.h"

enum { VICTIM = 3 };

static void all_fail(MPI_Comm comm) {
    int sum, all[5];
    MPI_Comm made;
    MPI_Request request;
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Barrier(comm));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_OK(MPI_Iallgather(&rank, 1, MPI_INT, all, 1, MPI_INT, comm, &request));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Comm_split(comm, 0, 0, &made));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Comm_dup(comm, &made));
    CHECK_OK(MPI_Comm_idup(comm, &made, &request));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void agree_until_acknowledged(MPI_Comm comm, int expected) {
    int acknowledged;
    for (int acknowledging = 0; acknowledging <= 2; acknowledging++) {
        int flag = ~(1 << rank);
        MPI_Request request;
        if (acknowledging == 2 || (acknowledging == 1 && rank > 0)) MPIX_Comm_ack_failed(comm, 5, &acknowledged);
        CHECK_OK(MPIX_Comm_iagree(comm, &flag, &request));
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == (acknowledging == 2 ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED));
        CHECK(flag == expected && failed_member(comm, 0) == VICTIM);
    }
}

int main(void) {
    MPI_Comm side, both, smaller;
    MPI_Request request;
    int remote_size, sum, flag = 1;
    start_surviving();
    int is_low = rank < 2, partner = is_low ? 2 : 0;
    MPI_Comm_split(WORLD, is_low, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, partner, 0, &both);
    for (int warming = 0; warming < 20; warming++) CHECK_OK(MPI_Barrier(WORLD));
    if (rank != VICTIM) MPI_Send(NULL, 0, MPI_INT, VICTIM, 0, WORLD);
    for (int others = 0; rank == VICTIM && others < 4; others++)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == VICTIM) die();

    all_fail(WORLD);
    all_fail(both);
    CHECK(MPI_Barrier(side) == (is_low ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED));
    agree_until_acknowledged(WORLD, ~0x17);
    agree_until_acknowledged(both, is_low ? ~0x14 : ~0x03);

    CHECK_OK(MPIX_Comm_ishrink(both, &smaller, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Comm_remote_size(smaller, &remote_size);
    CHECK_OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, smaller));
    CHECK(remote_size == 2 && sum == (is_low ? 6 : 1));
    CHECK_OK(MPIX_Comm_agree(smaller, &flag));

    CHECK_OK(MPIX_Comm_shrink(side, &smaller));
    if (is_low) CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Intercomm_create(side, 0, WORLD, VICTIM, 0, &both));
    CHECK_OK(MPI_Intercomm_create(smaller, 0, WORLD, partner, 1, &both));
    CHECK_OK(MPI_Barrier(both));
    return finish_with(4);
}
