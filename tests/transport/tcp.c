// Over TCP, messages of every size and layout keep their order, and a burst arrives while its sender makes no MPI call.
// ranks: 2 5
// env: FERRY_TRANSPORT=tcp
#include <unistd.h>

#include "check.h"

enum { MOST = 1 << 20, SIZES = 8 };
static const int counts[SIZES] = {1, MOST, 0, 4096, 16384, 16385, 131073, 3};

/* All pairs call each other at once. */
static void exchange(MPI_Datatype item, int stride) {
    static int out[2 * MOST], in[2 * MOST];
    MPI_Request sends[SIZES * 5];
    for (int at = 0; at < 2 * MOST; at++) out[at] = at + rank;
    for (int nth = 0; nth < SIZES * size; nth++)
        MPI_Isend(out, counts[nth / size], item, nth % size, nth / size, WORLD, &sends[nth]);
    for (int nth = 0; nth < SIZES * size; nth++) {
        MPI_Status status;
        MPI_Recv(in, MOST, item, nth % size, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_TAG == nth / size && count_in(&status, item) == counts[nth / size]);
        for (int at = 0; at < counts[nth / size] * stride; at += stride) CHECK(in[at] == at + nth % size);
    }
    MPI_Waitall(SIZES * size, sends, MPI_STATUSES_IGNORE);
}

static void burst(void) {
    for (int nth = 0, got; nth < 100 && rank < 2; nth++) {
        if (rank == 0) MPI_Send(&nth, 1, MPI_INT, 1, 0, WORLD);
        else CHECK(!MPI_Recv(&got, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE) && got == nth);
    }
    if (rank == 1) fclose(fopen("arrived", "w"));
    while (access("arrived", F_OK)) usleep(1000);
}

int main(void) {
    static long sums[MOST];
    MPI_Datatype spaced;
    start();
    exchange(MPI_INT, 1);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    exchange(spaced, 2);
    MPI_Barrier(WORLD);
    burst();
    for (int at = 0; at < MOST; at++) sums[at] = at;
    MPI_Allreduce(MPI_IN_PLACE, sums, MOST, MPI_LONG, MPI_SUM, WORLD);
    for (int at = 0; at < MOST; at++) CHECK(sums[at] == (long)at * size);
    return MPI_Finalize();
}
