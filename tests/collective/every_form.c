// Every collective gives the right values in every form, in place or not, and ignores the arguments it has no use for.
// ranks: 1 2 5
#include "values.h"

int main(void) {
    start();
    check_every_collective(WORLD, 0, (int[]){0, size - 1});
    return MPI_Finalize();
}
