// Long blocking collectives stay right on the stages: around every change of method, in place, with gaps, on many
// communicators, and one after another on overlapping communicators. Unequal lengths are an error.
// ranks: 2 3 7
#include "check.h"

enum { COMMS = 10, MOST_RANKS = 7, LONGEST = 150001, LENGTHS = 9 };
static const int lengths[LENGTHS] = {63, 400, 2049, 4097, 8193, 65535, 65536, 65537, LONGEST};
static int out[2 * MOST_RANKS * LONGEST], in[2 * MOST_RANKS * LONGEST + 1];
static MPI_Datatype spaced;

static int value(int member, int at, int serial) { return 7 * at + 1000 * member + serial; }

/* An item is an int, `step` ints from the next. */
static void exercise(MPI_Comm comm, int len, int serial, int step) {
    int members, me, in_place = serial % 2, *send = in_place ? in : out;
    MPI_Datatype item = step == 1 ? MPI_INT : spaced;
    MPI_Comm_size(comm, &members);
    MPI_Comm_rank(comm, &me);
    int end = step * members * len, root = serial % members;
    in[end] = -1;

    for (int at = 0; at < len; at++) in[step * at] = value(me, at, serial);
    MPI_Bcast(in, len, item, root, comm);
    for (int at = 0; at < len; at++) CHECK(in[step * at] == value(root, at, serial));

    for (int at = 0; at < len; at++) send[step * at] = value(me, at, serial);
    MPI_Allreduce(in_place ? MPI_IN_PLACE : out, in, len, item, MPI_SUM, comm);
    for (int at = 0; at < len; at++) CHECK(in[step * at] == members * (value(0, at, serial) + 500 * (members - 1)));

    for (int at = 0; at < len; at++) send[step * (in_place * me * len + at)] = value(me, at, serial);
    MPI_Allgather(in_place ? MPI_IN_PLACE : out, len, item, in, len, item, comm);
    for (int at = 0; at < members * len; at++) CHECK(in[step * at] == value(at / len, at % len, serial));

    for (int at = 0; at < members * len; at++) send[step * at] = value(me, at, serial);
    MPI_Alltoall(in_place ? MPI_IN_PLACE : out, len, item, in, len, item, comm);
    for (int at = 0; at < members * len; at++) CHECK(in[step * at] == value(at / len, me * len + at % len, serial));
    CHECK(in[end] == -1);
}

/* Packed, these pairs take 12 bytes, which divide no cache line. */
static void find_maxima(void) {
    static struct { double value; int rank; } pairs[LONGEST];
    for (int at = 0; at < LONGEST; at++) pairs[at].value = at * (at % size == rank) - 0.5 * (at % size != rank), pairs[at].rank = rank;
    MPI_Allreduce(MPI_IN_PLACE, pairs, LONGEST, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    for (int at = 0; at < LONGEST; at++) CHECK(pairs[at].value == at && pairs[at].rank == at % size);
}

int main(void) {
    MPI_Comm comms[COMMS] = {WORLD};
    start();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int serial = 0; serial < 4 * LENGTHS; serial++)
        exercise(WORLD, lengths[serial / 4], serial, 1 + serial / 2 % 2);
    find_maxima();
    for (int lap = 0; lap < 2; lap++) {
        for (int c = 1; c < COMMS; c++) MPI_Comm_split(WORLD, c % 2 && rank % 2, -rank, &comms[c]);
        for (int serial = 0; serial < 2 * COMMS; serial++) exercise(comms[serial % COMMS], 8193, serial, 1);
        for (int c = 1; c < COMMS; c++) MPI_Comm_free(&comms[c]);
    }

    return_errors();
    CHECK_FAILS(MPI_ERR_NOT_SAME, MPI_Allreduce(out, in, rank ? 100 : LONGEST, MPI_INT, MPI_SUM, WORLD));
    CHECK_FAILS(MPI_ERR_NOT_SAME, MPI_Allreduce(out, in, rank ? 100 : 2, MPI_INT, MPI_SUM, WORLD));
    exercise(WORLD, LONGEST, 0, 1);
    return MPI_Finalize();
}
