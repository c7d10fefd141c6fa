// When callbacks run, what becomes of the handles, and where errors go.
// ranks: 1
#include "counted.h"

#define IGNORE MPI_STATUS_IGNORE
static int values[2];

static MPI_Request receive(int tag) {
    MPI_Request request;
    MPI_Irecv(values, 1, MPI_INT, 0, tag, WORLD, &request);
    return request;
}

static void send(int count, int tag) { MPI_Send(&(int[2]){1, 2}, count, MPI_INT, 0, tag, WORLD); }

static void when_they_run(void) {
    Counter counter = {0};
    MPI_Request queue = started(0, 0, MPI_INFO_NULL), both[2] = {receive(1), receive(2)};
    int flag;
    MPIX_Continueall(0, NULL, counted, &counter, 0, MPI_STATUSES_IGNORE, queue);
    CHECK(counter.calls == 1);
    MPIX_Continueall(0, NULL, counted, &counter, MPIX_CONT_DEFER_COMPLETE, MPI_STATUSES_IGNORE, queue);
    CHECK(counter.calls == 1);
    MPIX_Continueall(2, both, counted, &counter, MPIX_CONT_REQUESTS_FREE, MPI_STATUSES_IGNORE, queue);
    CHECK(both[0] == MPI_REQUEST_NULL && both[1] == MPI_REQUEST_NULL);
    both[0] = queue;
    send(1, 2);
    make_progress();
    MPI_Test(&queue, &flag, IGNORE);
    CHECK(counter.calls == 2 && !flag);
    send(1, 1);
    MPI_Wait(&queue, IGNORE);
    CHECK(counter.calls == 3 && both[0] == queue);

    MPIX_Continueall(0, NULL, counted, &counter, 0, MPI_STATUSES_IGNORE, queue);
    make_progress();
    CHECK(counter.calls == 3); /* It is inactive. */
    MPI_Request_free(&queue);
    make_progress();
    CHECK(counter.calls == 4);
}

static void poll_only(void) {
    Counter counter = {0};
    MPI_Request queue = started(MPIX_CONT_POLL_ONLY, 2, MPI_INFO_NULL), requests[7];
    int flag, index;
    for (int tag = 0; tag < 7; tag++) {
        requests[tag] = receive(tag);
        MPIX_Continue(&requests[tag], counted, &counter, 0, IGNORE, queue);
        if (tag < 6) send(1, tag);
    }
    make_progress();
    CHECK(counter.calls == 0);
    MPI_Test(&queue, &flag, IGNORE);
    make_progress();
    CHECK(counter.calls == 2 && !flag);
    MPI_Request either[2] = {queue, receive(8)};
    send(1, 8);
    MPI_Waitany(2, either, &index, IGNORE);
    CHECK(index == 1);
    send(1, 6);
    MPI_Waitall(2, either, MPI_STATUSES_IGNORE);
    CHECK(counter.calls == 7);
    MPI_Request_free(&queue);
}

static void failures(void) {
    Counter skipped = {0}, invoked = {0}, refusing = {.answer = MPI_ERR_IO}, cancelled = {0};
    MPI_Request queue = started(0, 0, MPI_INFO_NULL), requests[4] = {receive(0), receive(1), receive(2), receive(3)};
    MPI_Status statuses[4];
    MPIX_Continue(&requests[0], counted, &skipped, 0, &statuses[0], queue);
    MPIX_Continue(&requests[1], counted, &invoked, MPIX_CONT_INVOKE_FAILED, &statuses[1], queue);
    MPIX_Continue(&requests[2], counted, &refusing, 0, &statuses[2], queue);
    MPIX_Continue(&requests[3], counted, &cancelled, 0, &statuses[3], queue);
    make_progress();
    for (int tag = 0; tag < 3; tag++) send(tag < 2 ? 2 : 1, tag);
    MPI_Cancel(&requests[3]);
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Cancel(&queue));
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&queue, IGNORE));
    CHECK(skipped.calls == 0 && statuses[0].MPI_ERROR == MPI_ERR_TRUNCATE && requests[0] == MPI_REQUEST_NULL);
    CHECK(invoked.calls == 1 && invoked.code == MPI_ERR_TRUNCATE && refusing.calls == 1);
    int count = 1, flag;
    CHECK(cancelled.calls == 1 && MPI_Test_cancelled(&statuses[3], &flag) == MPI_SUCCESS && flag);
    void *data[2];
    CHECK(MPIX_Continue_get_failed(queue, &count, data) == MPI_SUCCESS && count == 1 && data[0] == &skipped);
    count = 2;
    CHECK(MPIX_Continue_get_failed(queue, &count, data) == MPI_SUCCESS && count == 1 && data[0] == &refusing);

    MPI_Request plain = receive(5), itself = queue;
    MPI_Start(&queue);
    CHECK_FAILS(MPI_ERR_REQUEST, MPIX_Continue(&requests[0], counted, &skipped, 0, IGNORE, plain));
    CHECK_FAILS(MPI_ERR_REQUEST, MPIX_Continue(&itself, counted, &skipped, 0, IGNORE, queue));
    CHECK_FAILS(MPI_ERR_ARG, MPIX_Continue(&plain, NULL, &skipped, 0, IGNORE, queue));
    CHECK_FAILS(MPI_ERR_ARG, MPIX_Continue(&plain, counted, &skipped, 32, IGNORE, queue));
    CHECK_FAILS(MPI_ERR_ARG, MPIX_Continue_init(0, -1, MPI_INFO_NULL, &itself));
    /* Freeing a request under its continuation is an error, and no hang. */
    MPIX_Continue(&plain, counted, &skipped, 0, IGNORE, queue);
    make_progress();
    MPI_Request_free(&plain);
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Wait(&queue, IGNORE));
    MPI_Request_free(&queue);
}

/* Each callback calls MPI, and makes the next one ready. */
enum { CHAIN = 20000 };
static int links, depth;

static int pass_on(int code, void *data) {
    CHECK(depth++ == 0);
    if (++links < CHAIN) send(1, 100 + links);
    MPI_Iprobe(0, 0, WORLD, &code, IGNORE);
    depth--;
    return MPI_SUCCESS;
}

static void long_chain(void) {
    MPI_Request queue = started(0, 0, MPI_INFO_NULL);
    for (int nth = CHAIN; nth-- > 0;)
        MPIX_Continue(&(MPI_Request){receive(100 + nth)}, pass_on, NULL, MPIX_CONT_REQUESTS_FREE, IGNORE, queue);
    send(1, 100);
    MPI_Wait(&queue, IGNORE);
    CHECK(links == CHAIN);
    MPI_Request_free(&queue);
}

int main(void) {
    start();
    when_they_run();
    poll_only();
    long_chain();
    return_errors();
    failures();
    return MPI_Finalize();
}
