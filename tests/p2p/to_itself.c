// A message to the sender's own rank keeps its order, layout and status, whether or not its receive is already posted.
// ranks: 1 2
#include "check.h"

enum { LONGEST = 70000, SENDS = 3 };
static int out[2 * LONGEST + SENDS], in[SENDS][2 * LONGEST];

/* The first `early` messages leave before any receive is posted, and those that follow must not overtake them. */
static void in_order(int len, int early, int source, MPI_Datatype spaced) {
    MPI_Request requests[2 * SENDS];
    MPI_Status statuses[2 * SENDS];
    for (int nth = 0; nth < SENDS; nth++) memset(in[nth], 0, 2 * len * sizeof(int));
    for (int nth = 0; nth < early; nth++) MPI_Isend(out + nth, len, MPI_INT, rank, nth, WORLD, &requests[SENDS + nth]);
    for (int nth = 0; nth < SENDS; nth++) MPI_Irecv(in[nth], LONGEST, spaced, source, MPI_ANY_TAG, WORLD, &requests[nth]);
    for (int nth = early; nth < SENDS; nth++) MPI_Isend(out + nth, len, MPI_INT, rank, nth, WORLD, &requests[SENDS + nth]);
    MPI_Waitall(2 * SENDS, requests, statuses);
    for (int nth = 0; nth < SENDS; nth++) {
        CHECK(statuses[nth].MPI_SOURCE == rank && statuses[nth].MPI_TAG == nth && count_in(&statuses[nth], MPI_INT) == len);
        for (int at = 0; at < len; at++) CHECK(in[nth][2 * at] == out[nth + at] && in[nth][2 * at + 1] == 0);
    }
}

static void exchange(int len, MPI_Datatype spaced) {
    MPI_Request earlier;
    MPI_Status status;
    MPI_Sendrecv(out, len, spaced, rank, 1, in[0], len, MPI_INT, rank, 1, WORLD, &status);
    CHECK(count_in(&status, MPI_INT) == len && in[0][len - 1] == out[2 * (len - 1)]);

    /* An older receive takes the message, and the call's own gets one that was sent before it. */
    MPI_Request send;
    MPI_Irecv(in[1], len, MPI_INT, rank, 2, WORLD, &earlier);
    MPI_Isend(out + 1, 1, MPI_INT, rank, 3, WORLD, &send);
    MPI_Sendrecv(out + 2, len, MPI_INT, rank, 2, in[0], len, MPI_INT, rank, MPI_ANY_TAG, WORLD, &status);
    MPI_Wait(&earlier, MPI_STATUS_IGNORE), MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK(status.MPI_TAG == 3 && in[0][0] == out[1] && in[1][len - 1] == out[len + 1]);

    in[0][len - 1] = -1;
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Sendrecv(out, len, MPI_INT, rank, 1, in[0], len - 1, MPI_INT, rank, 1, WORLD, &status));
    CHECK(in[0][len - 1] == -1);
}

/* The standard forbids it, and a short message is buffered. */
static void spread_in_place(int len, MPI_Datatype spaced) {
    memcpy(in[0], out, len * sizeof(int));
    MPI_Sendrecv(in[0], len, MPI_INT, rank, 1, in[0], len, spaced, rank, 1, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < len; at++) CHECK(in[0][2 * at] == out[at]);
}

static void a_probed_message_comes_first(void) {
    MPI_Request requests[2];
    MPI_Status status, statuses[2];
    for (int round = 0; round < 20; round++) {
        if (rank == 1) MPI_Send(out, 1, MPI_INT, 0, 5, WORLD);
        if (rank == 0) {
            MPI_Probe(MPI_ANY_SOURCE, 5, WORLD, &status);
            MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &requests[0]);
            MPI_Isend(out, 1, MPI_INT, 0, 5, WORLD, &requests[1]);
            MPI_Waitall(2, requests, statuses);
            CHECK(statuses[0].MPI_SOURCE == 1);
            MPI_Recv(in, 1, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(WORLD);
    }
}

static void synchronous_send_awaits_its_receive(void) {
    MPI_Request send;
    int is_done;
    MPI_Issend(out, 1, MPI_INT, rank, 4, WORLD, &send);
    MPI_Test(&send, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Recv(in, 1, MPI_INT, rank, 4, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Datatype spaced;
    start();
    return_errors();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int at = 0; at < 2 * LONGEST + SENDS; at++) out[at] = at + 1;
    for (int len = 7; len <= LONGEST; len *= 10) {
        for (int early = 0; early <= SENDS; early++) in_order(len, early, rank, spaced), in_order(len, early, MPI_ANY_SOURCE, spaced);
        exchange(len, spaced);
        if (len < LONGEST) spread_in_place(len, spaced);
    }
    if (size > 1) a_probed_message_comes_first();
    synchronous_send_awaits_its_receive();
    MPI_Type_free(&spaced);
    return MPI_Finalize();
}
