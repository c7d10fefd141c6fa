// A barrier that every rank starts and none waits for is no mismatch.
// ranks: 2 5 12
#include "check.h"

int main(void) {
    MPI_Request requests[2];
    start();
    for (int i = 0; i < 2; i++) MPI_Ibarrier(WORLD, &requests[i]);
    return MPI_Finalize();
}
