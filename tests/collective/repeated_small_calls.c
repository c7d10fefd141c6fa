// Small collectives stay right once they move to a board: across overlapping communicators, on many
// communicators, with pages reused, and when a late member finds the others asleep.
// ranks: 2 3 9
#include "check.h"
#include <unistd.h>

enum { COMMS = 70, CALLS = 5, MOST = 33 };

static void exercise(MPI_Comm comm, int serial) {
    int members, me, len = 1 + serial % MOST;
    long mine[MOST], sum[MOST], all[9][2];
    MPI_Comm_size(comm, &members);
    MPI_Comm_rank(comm, &me);
    for (int i = 0; i < len; i++) sum[i] = mine[i] = serial + i * me;
    MPI_Allreduce(serial % 2 ? MPI_IN_PLACE : mine, sum, len, MPI_LONG, MPI_SUM, comm);
    for (int i = 0; i < len; i++) CHECK(sum[i] == serial * members + i * members * (members - 1) / 2);
    all[me][0] = mine[0] = serial, all[me][1] = mine[1] = me;
    MPI_Allgather(serial % 3 ? MPI_IN_PLACE : mine, 2, MPI_LONG, all, 2, MPI_LONG, comm);
    for (int i = 0; i < members; i++) CHECK(all[i][0] == serial && all[i][1] == i);
    int out[9], in[9];
    for (int i = 0; i < members; i++) in[i] = out[i] = 100 * serial + 10 * me + i;
    MPI_Alltoall(serial % 2 ? MPI_IN_PLACE : out, 1, MPI_INT, in, 1, MPI_INT, comm);
    for (int i = 0; i < members; i++) CHECK(in[i] == 100 * serial + 10 * i + me);
    MPI_Barrier(comm);
}

int main(void) {
    MPI_Comm comms[COMMS];
    start();
    for (int lap = 0; lap < 2; lap++) {
        for (int c = 0; c < COMMS; c++) MPI_Comm_split(WORLD, c % 3 && rank % 2, -rank, &comms[c]);
        for (int call = 0; call < CALLS; call++)
            for (int c = 0; c < COMMS; c++) exercise(comms[c], call * COMMS + c);
        for (int c = 0; c < COMMS; c++) MPI_Comm_free(&comms[c]);
    }
    for (int call = 0; call < CALLS; call++) exercise(WORLD, call);
    if (rank == 1) usleep(30000);
    exercise(WORLD, 0);

    return_errors();
    double real = 1, other;
    for (int call = 0; call < 2; call++) {
        CHECK_FAILS(MPI_ERR_OP, MPI_Allreduce(&real, &other, 1, MPI_DOUBLE, MPI_BAND, WORLD));
        CHECK_FAILS(MPI_ERR_OP, MPI_Allreduce(&real, &other, 1, MPI_DOUBLE, MPI_REPLACE, WORLD));
        CHECK_FAILS(MPI_ERR_BUFFER, MPI_Allreduce(NULL, &real, 1, MPI_DOUBLE, MPI_SUM, WORLD));
    }
    CHECK_FAILS(MPI_ERR_NOT_SAME, rank ? MPI_Barrier(WORLD) : MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_INT, MPI_MAX, WORLD));
    return MPI_Finalize();
}
