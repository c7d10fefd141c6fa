/* A rank that limits its file size after the others have agreed on endpoints can still use them all. */
// ranks: 2
#include "threads.h"

#include <sys/resource.h>

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 30, 1 << 30}) == 0);
    for (int nth = 0; nth < 4; nth++) {
        MPI_Comm comm;
        int sum;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Allreduce(&nth, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK(sum == nth * size);
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
