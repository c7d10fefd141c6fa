// Short messages keep their order, statuses and errors once the same calls have run often enough to take shortcuts.
// ranks: 3
#include "check.h"
#include <unistd.h>

enum { WINDOW = 40, LAPS = 30, GO = 1000 };

/* Some receives are posted before their message comes, and some after. Wildcards and long messages come in between. */
static void window(int lap) {
    static int values[WINDOW][50];
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    for (int nth = 0; nth < WINDOW; nth++) {
        int count = (nth + lap) % 11 ? nth % 5 : 50, is_wild = (nth + lap) % 13 == 0;
        values[nth][0] = rank == 0 ? 100 * lap + nth : -1;
        if (rank == 0) MPI_Isend(values[nth], count, MPI_INT, 1, 7, WORLD, &requests[nth]);
        else MPI_Irecv(values[nth], 50, MPI_INT, is_wild ? MPI_ANY_SOURCE : 0, 7, WORLD, &requests[nth]);
        if (rank == 1 && nth == lap) MPI_Send(NULL, 0, MPI_INT, 0, GO, WORLD), usleep(300);
        if (rank == 0 && nth == 0) MPI_Recv(NULL, 0, MPI_INT, 1, GO, WORLD, MPI_STATUS_IGNORE);
    }
    for (int nth = 0, done = 0; nth < WINDOW && lap % 2; nth += done) MPI_Test(&requests[nth], &done, &statuses[nth]);
    if (lap % 2 == 0) MPI_Waitall(WINDOW, requests, statuses);
    for (int nth = 0; nth < WINDOW && rank == 1; nth++) {
        int count = count_in(&statuses[nth], MPI_INT);
        CHECK(statuses[nth].MPI_SOURCE == 0 && statuses[nth].MPI_TAG == 7);
        CHECK(count == ((nth + lap) % 11 ? nth % 5 : 50) && values[nth][0] == (count ? 100 * lap + nth : -1));
    }
}

/* What was probed is what a receive from any source gets, and one probe sees past all that came before a barrier. */
static void probes(int lap) {
    int values[3] = {rank, rank, rank}, flag;
    MPI_Status probed, received;
    if (rank > 0) MPI_Send(values, rank, MPI_INT, 0, rank, WORLD);
    for (int sender = 1; sender < size && rank == 0; sender++) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &probed);
        if (lap % 2) usleep(200), MPI_Iprobe(MPI_ANY_SOURCE, GO, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Recv(values, count_in(&probed, MPI_INT), MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &received);
        CHECK(received.MPI_SOURCE == probed.MPI_SOURCE && values[0] == probed.MPI_TAG);
    }
    MPI_Barrier(WORLD);
    for (int tag = 0; tag < 5 && rank == 1; tag++) MPI_Send(values, 1, MPI_INT, 0, tag, WORLD);
    MPI_Barrier(WORLD);
    CHECK(rank > 0 || (!MPI_Iprobe(1, 4, WORLD, &flag, &probed) && flag));
    for (int tag = 0; tag < 5 && rank == 0; tag++) MPI_Recv(values, 1, MPI_INT, 1, tag, WORLD, &received);
    MPI_Barrier(WORLD);
}

static void mistakes(void) {
    int two[2] = {1, 2}, one[2] = {0, 0};
    MPI_Request request;
    CHECK_FAILS(MPI_ERR_RANK, MPI_Send(two, 1, MPI_INT, size, 0, WORLD));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Irecv(one, 1, MPI_INT, size, 0, WORLD, &request));
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Isend(NULL, 1, MPI_INT, rank, 0, WORLD, &request));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Isend(two, 1, MPI_INT, rank, 0, WORLD, NULL));
    MPI_Send(two, 2, MPI_INT, rank, 0, WORLD);
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Recv(one, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE));
    MPI_Send(two, 2, MPI_INT, rank, 0, WORLD);
    MPI_Irecv(one, 1, MPI_INT, rank, 0, WORLD, &request);
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(one[0] == 1 && one[1] == 0);
}

static void blocking(int *finished) {
    while (!__atomic_load_n(finished, __ATOMIC_ACQUIRE)) {
        int value = 0;
        MPI_Send(&value, 1, MPI_INT, 0, 2, WORLD);
        MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
    }
}

static void one_ahead(int *finished) {
    MPI_Request requests[2];
    int values[3] = {0}, turn = 0;
    MPI_Irecv(&values[0], 1, MPI_INT, 0, 2, WORLD, &requests[0]);
    for (; !__atomic_load_n(finished, __ATOMIC_ACQUIRE); turn ^= 1) {
        MPI_Send(&values[2], 1, MPI_INT, 0, 2, WORLD);
        MPI_Irecv(&values[!turn], 1, MPI_INT, 0, 2, WORLD, &requests[!turn]);
        MPI_Wait(&requests[turn], MPI_STATUS_IGNORE);
    }
    MPI_Send(&values[2], 1, MPI_INT, 0, 2, WORLD);
    MPI_Wait(&requests[turn], MPI_STATUS_IGNORE);
}

/* Rank 0 always finds its next message waiting, and must still take in the burst that rank 2 is blocked on. */
static void steady_stream_starves_nobody(void (*receive_until)(int *finished)) {
    int *finished, unit, value = 0;
    MPI_Aint bytes;
    MPI_Win shared;
    MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, WORLD, &finished, &shared);
    *finished = 0;
    MPI_Win_shared_query(shared, 0, &bytes, &unit, &finished);
    MPI_Barrier(WORLD);
    for (int nth = 0; nth < 2000 && rank == 2; nth++) MPI_Send(&nth, 1, MPI_INT, 0, 1, WORLD);
    if (rank == 2) __atomic_store_n(finished, 1, __ATOMIC_RELEASE);
    if (rank == 0) receive_until(finished);
    for (int nth = 0; nth < 2000 && rank == 0; nth++) {
        MPI_Recv(&value, 1, MPI_INT, 2, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(value == nth);
    }
    MPI_Win_free(&shared);
}

int main(void) {
    start();
    return_errors();
    for (int lap = 0; lap < LAPS; lap++) {
        if (rank < 2) window(lap);
        mistakes();
        probes(lap);
    }
    steady_stream_starves_nobody(blocking);
    steady_stream_starves_nobody(one_ahead);
    return MPI_Finalize();
}
