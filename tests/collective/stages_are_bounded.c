// A root that runs ahead through new communicators keeps little shared memory, and many persistent requests stay right.
// ranks: 2 3
#include <unistd.h>

#include "check.h"

enum { COMMS = 400, LEN = 7000, REQUESTS = 300, MOST_KIB = 6 << 10 };

static long shared_kib(void) {
    char line[200];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "RssShmem: %ld", &kib);
    fclose(status);
    CHECK(kib >= 0);
    return kib;
}

int main(void) {
    static int data[REQUESTS][LEN];
    static MPI_Request requests[REQUESTS];
    start();
    long before = shared_kib();
    if (rank) usleep(200000);
    for (int serial = 0; serial < COMMS; serial++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        data[0][LEN - 1] = rank ? -1 : serial;
        MPI_Bcast(data[0], LEN, MPI_INT, 0, comm);
        CHECK(data[0][LEN - 1] == serial);
        MPI_Comm_free(&comm);
    }
    CHECK(shared_kib() - before < MOST_KIB);

    for (int nth = 0; nth < REQUESTS; nth++) MPI_Bcast_init(data[nth], LEN, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[nth]);
    for (int lap = 0; lap < 3; lap++) {
        for (int nth = 0; nth < REQUESTS; nth++) data[nth][LEN - 1] = rank ? -1 : lap + nth;
        if (rank) usleep(20000);
        MPI_Startall(REQUESTS, requests);
        MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
        for (int nth = 0; nth < REQUESTS; nth++) CHECK(data[nth][LEN - 1] == lap + nth);
    }
    for (int nth = 0; nth < REQUESTS; nth++) MPI_Request_free(&requests[nth]);
    return MPI_Finalize();
}
