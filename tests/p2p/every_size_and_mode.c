// Messages on both sides of every protocol limit go round a ring whole, in every mode, misaligned too.
// ranks: 1 2 5
#include "check.h"

typedef int Isend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
enum { LARGEST = 3 << 20 };

int main(void) {
    static const int edges[] = {1, 32, 96, 2048, 8192, 32768, 65536, 131072, 262144, LARGEST - 2};
    static unsigned char out[LARGEST + 1], in[LARGEST + 1], attached[2 * LARGEST];
    Isend *modes[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    start();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Buffer_attach(attached, sizeof attached);
    for (int trial = 0; trial < 9 * 3 * 3; trial++) {
        int len = edges[trial / 9] + trial % 3 - 1;
        MPI_Request request;
        MPI_Status status;
        for (int i = 0; i < len; i++) out[1 + i] = (unsigned char)(i % 253 + rank + trial);
        in[len] = 42;
        modes[trial / 3 % 3](out + 1, len, MPI_CHAR, next, trial, WORLD, &request);
        MPI_Recv(in, LARGEST, MPI_CHAR, trial % 2 ? previous : MPI_ANY_SOURCE, trial, WORLD, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Buffer_flush();
        CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == trial && count_in(&status, MPI_CHAR) == len);
        CHECK(request == MPI_REQUEST_NULL && in[len] == 42);
        for (int i = 0; i < len; i++) CHECK(in[i] == (unsigned char)(i % 253 + previous + trial));
    }
    return MPI_Finalize();
}
