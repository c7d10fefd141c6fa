// Where mpiexec has not seen a bad setting, rank 0 reports it.
// ranks: 2
// fails: FERRY_EAGER_LIMT is no setting and is ignored; the nearest is FERRY_EAGER_LIMIT
#include "check.h"

int main(void) {
    setenv("FERRY_EAGER_LIMT", "1K", 1);
    start();
    MPI_Finalize();
    return 1;
}
