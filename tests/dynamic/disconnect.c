// Disconnecting an ordinary communicator finishes its pending operations. A job that is alone opens no socket.
// ranks: 1 2
#include "jobs.h"

int main(void) {
    static char out[1 << 20], in[1 << 20];
    MPI_Comm comm;
    MPI_Request requests[2];
    int descriptors = entries_in("/proc/self/fd");
    start();
    MPI_Comm_dup(WORLD, &comm);
    memset(out, 5, sizeof out);
    MPI_Isend(out, sizeof out, MPI_CHAR, (rank + 1) % size, 0, comm, &requests[0]);
    MPI_Irecv(in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, &requests[1]);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Comm_disconnect(&comm);
    CHECK(comm == MPI_COMM_NULL && memcmp(in, out, sizeof in) == 0);
    CHECK(getenv("FERRY_TRANSPORT") || entries_in("/proc/self/fd") == descriptors);
    return MPI_Finalize();
}
