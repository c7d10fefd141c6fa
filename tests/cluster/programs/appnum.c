/* Prints MPI_APPNUM, which must be set. */
#include "check.h"

int main(void) {
    int *appnum, is_set;
    start();
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &appnum, &is_set);
    CHECK(is_set);
    printf("%d\n", *appnum);
    return MPI_Finalize();
}
