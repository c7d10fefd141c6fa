// Collective calls that differ in kind or operation never match, in either form, and the report names them.
// ranks: 6
// abis: standard
// fails: rank 0 called MPI_Allreduce with MPI_MAX, but rank 1 called MPI_Allreduce with MPI_SUM
// fails: rank 3 called MPI_Allgather, but rank 2 called MPI_Bcast with root 0
// fails: their roots or operations differ
#include "check.h"

int main(void) {
    int word = 1, words[2];
    MPI_Comm pair;
    MPI_Request request = MPI_REQUEST_NULL;
    start();
    MPI_Comm_split(WORLD, rank / 2, 0, &pair);
    if (rank < 2) MPI_Allreduce(&word, words, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, pair);
    if (rank == 2) MPI_Bcast(&word, 1, MPI_INT, 0, pair);
    if (rank == 3) MPI_Allgather(&word, 1, MPI_INT, words, 1, MPI_INT, pair);
    if (rank > 3) MPI_Ibcast(&word, 1, MPI_INT, 5 - rank, pair, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
