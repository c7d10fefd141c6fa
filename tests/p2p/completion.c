// Every wait, test and status query treats null, inactive, pending, complete and failing requests as the standard says.
// ranks: 1
#include "check.h"

enum { NONE, INACTIVE, GOOD, BAD, COUNT };
enum { WAIT, TEST, PEEK, WAYS };
static MPI_Request requests[COUNT];
static MPI_Status statuses[COUNT];
static int words[COUNT], indices[COUNT], flag, number;

static int one(int way, int at) {
    flag = 1;
    if (way == WAIT) return MPI_Wait(&requests[at], statuses);
    return way == TEST ? MPI_Test(&requests[at], &flag, statuses) : MPI_Request_get_status(requests[at], &flag, statuses);
}

static int any(int way, int count) {
    flag = 1;
    if (way == WAIT) return MPI_Waitany(count, requests, &number, statuses);
    if (way == TEST) return MPI_Testany(count, requests, &number, &flag, statuses);
    return MPI_Request_get_status_any(count, requests, &number, &flag, statuses);
}

static int all(int way, int count) {
    flag = 1;
    if (way == WAIT) return MPI_Waitall(count, requests, statuses);
    if (way == TEST) return MPI_Testall(count, requests, &flag, statuses);
    return MPI_Request_get_status_all(count, requests, &flag, statuses);
}

static int some(int way, int count) {
    if (way == WAIT) return MPI_Waitsome(count, requests, &number, indices, statuses);
    if (way == TEST) return MPI_Testsome(count, requests, &number, indices, statuses);
    return MPI_Request_get_status_some(count, requests, &number, indices, statuses);
}

static int is_empty(MPI_Status *status) {
    return status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && !count_in(status, MPI_INT);
}

static void post(void) {
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    memset(statuses, 1, sizeof statuses);
    for (int at = GOOD; at <= BAD; at++) MPI_Irecv(&words[at], 1, MPI_INT, 0, at, WORLD, &requests[at]);
}

static void feed(int at) {
    static const int data[2];
    MPI_Ssend(data, at == BAD ? 2 : 1, MPI_INT, 0, at, WORLD);
}

static void nothing_active(int way) {
    for (int count = 0; count <= GOOD; count++) {
        memset(statuses, 1, sizeof statuses);
        CHECK(!any(way, count) && flag && number == MPI_UNDEFINED && is_empty(statuses));
        CHECK(!some(way, count) && number == MPI_UNDEFINED);
        CHECK(!all(way, count) && flag && (count < GOOD || is_empty(&statuses[INACTIVE])));
    }
    for (int at = NONE; at <= INACTIVE; at++) statuses->MPI_TAG = 1, CHECK(!one(way, at) && flag && is_empty(statuses));
    CHECK(requests[INACTIVE] != MPI_REQUEST_NULL);
}

static void still_pending(int way) {
    post();
    CHECK(!one(way, GOOD) && !flag && !some(way, COUNT) && number == 0);
    CHECK(!any(way, COUNT) && !flag && number == MPI_UNDEFINED);
    feed(GOOD);
    CHECK(!all(way, COUNT) && !flag && requests[GOOD] != MPI_REQUEST_NULL);
    feed(BAD);
}

static int is_gone(int way, int at) { return (requests[at] == MPI_REQUEST_NULL) == (way != PEEK); }

static void ended(int way) {
    post(), feed(GOOD), feed(BAD);
    CHECK(!one(way, GOOD) && flag && statuses->MPI_TAG == GOOD && statuses->MPI_ERROR == 0x01010101);
    CHECK(one(way, BAD) == MPI_ERR_TRUNCATE && is_gone(way, GOOD) && is_gone(way, BAD));
    post(), feed(BAD);
    CHECK(any(way, COUNT) == MPI_ERR_TRUNCATE && flag && number == BAD && is_gone(way, BAD));
    feed(GOOD), post(), feed(GOOD), feed(BAD);
    CHECK(some(way, COUNT) == MPI_ERR_IN_STATUS && number == 2 && indices[0] == GOOD && indices[1] == BAD);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE && is_gone(way, BAD));
    post(), feed(GOOD), feed(BAD);
    CHECK(all(way, COUNT) == MPI_ERR_IN_STATUS && flag && is_gone(way, GOOD) && is_gone(way, BAD));
    for (int at = 0; at < COUNT; at++) CHECK(statuses[at].MPI_ERROR == (at == BAD ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
}

static void refusals(void) {
    post();
    for (int way = 0; way < WAYS; way++) CHECK(any(way, -1) && all(way, -1) && some(way, -1));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[GOOD]));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[NONE]));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Request_free(&requests[NONE]));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Cancel(&requests[NONE]));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Waitall(1, NULL, statuses));
    MPI_Start(&requests[INACTIVE]);
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[INACTIVE]));
    feed(INACTIVE), feed(GOOD), feed(BAD), all(WAIT, COUNT);
}

int main(void) {
    start(), return_errors();
    for (int at = 0; at < COUNT; at++) requests[at] = MPI_REQUEST_NULL;
    MPI_Recv_init(&words[INACTIVE], 1, MPI_INT, 0, INACTIVE, WORLD, &requests[INACTIVE]);
    for (int way = 0; way < WAYS; way++) nothing_active(way), ended(way);
    still_pending(TEST), still_pending(PEEK), refusals();
    return MPI_Finalize();
}
