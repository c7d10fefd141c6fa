// A deadlock report has each rank's routine, source line, partner, tag and communicator, the near misses and the cycle.
// ranks: 4
// abis: standard
// fails: rank 0: in MPI_Recv, from await_reply (
// fails: near_misses.c:17), from main (
// fails: receives from rank 1 with tag 8 on MPI_COMM_WORLD
// fails: near miss: rank 1 sent tag 7; rank 0 waits for tag 8
// fails: rank 1: in MPI_Probe
// fails: near miss: rank 2 sent on MPI_COMM_WORLD; rank 1 waits on communicator "back\nwards"
// fails: rank 2: in MPI_Wait
// fails: sends to rank 0 with tag 5 on communicator
// fails: rank 3: in MPI_Finalize
// fails: cycle of waiting: rank 0 -> rank 1 -> rank 2 -> rank 0
#include "check.h"

static void await_reply(int *word) {
    MPI_Recv(word, 1, MPI_INT, 1, 8, WORLD, MPI_STATUS_IGNORE);
    CHECK(!"the reply never comes");
}

int main(void) {
    int word = 0;
    MPI_Comm backwards;
    MPI_Request request;
    start();
    MPI_Comm_split(WORLD, 0, -rank, &backwards);
    MPI_Comm_set_name(backwards, "back\nwards");
    if (rank == 0) await_reply(&word);
    if (rank == 1) {
        MPI_Send(&word, 1, MPI_INT, 0, 7, WORLD);
        MPI_Probe(size - 1 - 2, MPI_ANY_TAG, backwards, MPI_STATUS_IGNORE);
    }
    if (rank == 2) {
        MPI_Send(&word, 1, MPI_INT, 1, 0, WORLD);
        MPI_Issend(&word, 1, MPI_INT, size - 1, 5, backwards, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
