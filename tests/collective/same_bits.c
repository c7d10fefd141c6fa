// A short sum has the same bits in each call and form, before its communicator has shared flags and after.
// ranks: 3 4 7 9 32 70
#include "check.h"

enum { MOST = 31 };

int main(void) {
    double own[MOST], first[MOST], sum[MOST];
    MPI_Request request;
    start();
    srand(rank + 1);
    for (int count = 1; count <= MOST; count += 10) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        for (int i = 0; i < count; i++) own[i] = (rand() - RAND_MAX / 2) / 3.0 * (1 << rand() % 30);
        MPI_Iallreduce(own, first, count, MPI_DOUBLE, MPI_SUM, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int call = 0; call < 12; call++) {
            MPI_Allreduce(own, sum, count, MPI_DOUBLE, MPI_SUM, comm);
            CHECK(memcmp(sum, first, count * sizeof *sum) == 0);
        }
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
