// Matching keeps its order with thousands of messages or receives queued, also once senders have been paused.
// ranks: 1 3
// env: FERRY_UNEXPECTED_LIMIT=100K
#include "check.h"

enum { DEPTH = 6000, TAGS = DEPTH / 2 };
static int out[DEPTH], in[DEPTH], next, previous;
static MPI_Request requests[DEPTH];

static void messages_first(void) {
    int word;
    for (int i = 0; i < DEPTH; i++) MPI_Isend(&out[i], 1, MPI_INT, next, i % TAGS, WORLD, &requests[i]);
    MPI_Sendrecv(NULL, 0, MPI_INT, next, TAGS, NULL, 0, MPI_INT, previous, TAGS, WORLD, MPI_STATUS_IGNORE);
    for (int tag = TAGS - 1; tag >= 0; tag--) {
        MPI_Recv(&word, 1, MPI_INT, tag % 2 ? previous : MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK(word == tag);
    }
    for (int i = TAGS; i < DEPTH; i++) {
        MPI_Recv(&word, 1, MPI_INT, i % 2 ? previous : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK(word == i);
    }
    MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
}

static void receives_first(void) {
    for (int i = 0; i < DEPTH; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, i % 3 ? previous : MPI_ANY_SOURCE, i < TAGS ? i : MPI_ANY_TAG, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int tag = TAGS - 1; tag >= 0; tag--) MPI_Send(&out[tag], 1, MPI_INT, next, tag, WORLD);
    for (int i = TAGS; i < DEPTH; i++) MPI_Send(&out[i], 1, MPI_INT, next, DEPTH - i, WORLD);
    MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
}

/* Cancels two sends of three, out of order: while most are still queued here, or once all have been offered. */
static void cancelled_sends(int once_offered) {
    enum { SENDS = 900 };
    MPI_Status status;
    int flag;
    for (int i = 0; i < SENDS; i++) MPI_Issend(&out[i], 1, MPI_INT, next, 0, WORLD, &requests[i]);
    if (once_offered) MPI_Sendrecv(NULL, 0, MPI_INT, next, 1, NULL, 0, MPI_INT, previous, 1, WORLD, &status);
    for (int i = 1; i < SENDS; i += 3) MPI_Cancel(&requests[i]);
    for (int i = SENDS - 1; i > 0; i -= 3) MPI_Cancel(&requests[i]);
    for (int i = 0; i < SENDS; i++)
        if (i % 3) CHECK(!MPI_Wait(&requests[i], &status) && !MPI_Test_cancelled(&status, &flag) && flag);
    MPI_Barrier(WORLD);
    memset(in, -1, sizeof in);
    for (int i = 0; i < SENDS; i += 3) MPI_Irecv(&in[i], 1, MPI_INT, previous, 0, WORLD, &requests[i + 1]);
    MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SENDS; i += 3) CHECK(in[i] == i);
    CHECK(!MPI_Iprobe(previous, 0, WORLD, &flag, &status) && !flag);
    MPI_Barrier(WORLD);
}

int main(void) {
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < DEPTH; i++) out[i] = i;
    messages_first(), receives_first();
    MPI_Barrier(WORLD);
    cancelled_sends(0), cancelled_sends(1), cancelled_sends(1);
    return MPI_Finalize();
}
