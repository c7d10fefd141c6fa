// An operation that fails under the default handler ends the job, though nobody tests the continuation request.
// ranks: 1
// fails: MPIX_Continue: a message of 8 bytes was truncated
#include "counted.h"

int main(void) {
    start();
    int out[2] = {0}, in;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPIX_Continue(&request, counted, &(Counter){0}, 0, MPI_STATUS_IGNORE, started(0, 0, MPI_INFO_NULL));
    MPI_Send(out, 2, MPI_INT, 0, 0, WORLD);
    make_progress();
    return MPI_Finalize();
}
