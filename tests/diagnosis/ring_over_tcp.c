// A deadlock is proven over sockets too, and ranks in the same state share an entry.
// ranks: 12
// env: FERRY_TRANSPORT=tcp
// fails: ranks 0-11: in MPI_Send
// fails: sends to its own rank + 1 with tag 3 on MPI_COMM_WORLD
// fails: rank 5 -> ... (12 in all) -> rank 0
#include "check.h"

static char large[1 << 20];

int main(void) {
    start();
    MPI_Send(large, sizeof large, MPI_CHAR, (rank + 1) % size, 3, WORLD);
    MPI_Finalize();
}
