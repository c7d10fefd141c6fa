/* A revocation reaches the threads that sleep on each endpoint of a communicator, and no other. */
// ranks: 1 3
#include "threads.h"

#include <mpi-ext.h>

static MPI_Comm tagged, spared;

static void *work(void *number) {
    int tag = (int)(intptr_t)number, next = (rank + 1) % size, sum;
    switch (tag) {
    case 0: CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, next, tag, tagged, MPI_STATUS_IGNORE)); break;
    case 1: CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Ssend(NULL, 0, MPI_INT, next, tag, tagged)); break;
    case 2: CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Probe(MPI_ANY_SOURCE, tag, tagged, MPI_STATUS_IGNORE)); break;
    default:
        linger();
        MPI_Barrier(spared);
        if (rank == 0) MPIX_Comm_revoke(tagged);
        CHECK(MPI_Allreduce(&tag, &sum, 1, MPI_INT, MPI_SUM, spared) == MPI_SUCCESS && sum == tag * size);
    }
    return NULL;
}

int main(void) {
    MPI_Comm rest;
    start_with(MPI_THREAD_MULTIPLE);
    tagged = duplicate_promising_tags(1);
    MPI_Comm_set_errhandler(tagged, MPI_ERRORS_RETURN);
    MPI_Comm_dup(WORLD, &spared);
    in_threads(THREADS, work);
    for (int tag = 0; tag < 64; tag++) CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Send(NULL, 0, MPI_INT, 0, tag, tagged));
    CHECK(MPIX_Comm_shrink(tagged, &rest) == MPI_SUCCESS);
    stream_in_order(rest, 0, MPI_ANY_TAG, 0);
    return MPI_Finalize();
}
