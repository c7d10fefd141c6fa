// Messages of every sort arrive while they are recorded. reports.sh checks what is recorded of them.
// ranks: 2
// mpiexec: --profile --profile-page page.html --trace trace.json
// env: FERRY_BACKGROUND_PROGRESS=off
#include "check.h"

#include <pthread.h>

static char data[100000];

/* Eager and offered messages, matched in the reverse of their order. */
static void out_of_order(void) {
    static const int lengths[] = {0, 20, 5000, sizeof data};
    MPI_Request requests[4];
    MPI_Status status;
    for (int tag = 0; rank == 0 && tag < 4; tag++) MPI_Isend(data, lengths[tag], MPI_CHAR, 1, tag, WORLD, &requests[tag]);
    if (rank == 0) MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int tag = 3; rank == 1 && tag >= 0; tag--) {
        MPI_Recv(data, sizeof data, MPI_CHAR, MPI_ANY_SOURCE, tag, WORLD, &status);
        CHECK(count_in(&status, MPI_CHAR) == lengths[tag]);
    }
}

static void posted_early_on_a_named_communicator(void) {
    MPI_Comm named;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_dup(WORLD, &named);
    MPI_Comm_set_name(named, "</script><b>\"a\\\n&\xff");
    if (rank == 0) MPI_Irecv(data, 7, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, named, &request);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(data, 7, MPI_CHAR, 0, 70, named);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&named);
}

/* The ring is full, so the cancelled send never leaves. The one after it must still be paired rightly. */
static void cancelled_in_the_queue(void) {
    enum { COUNT = 3000 };
    static MPI_Request requests[COUNT + 1];
    MPI_Status status;
    int cancelled;
    for (int nth = 0; nth <= COUNT; nth++) MPI_Isend(data, 1, MPI_CHAR, 0, 100 + nth, MPI_COMM_SELF, &requests[nth]);
    MPI_Cancel(&requests[COUNT - 1]);
    MPI_Wait(&requests[COUNT - 1], &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    for (int nth = 0; nth < COUNT; nth++) MPI_Recv(data + 1, 1, MPI_CHAR, 0, MPI_ANY_TAG, MPI_COMM_SELF, &status);
    CHECK(status.MPI_TAG == 100 + COUNT);
    MPI_Waitall(COUNT + 1, requests, MPI_STATUSES_IGNORE);
}

static void *ask_often(void *unused) {
    for (int nth = 0, bytes; nth < 500; nth++) CHECK(MPI_Type_size(MPI_CHAR, &bytes) == MPI_SUCCESS && bytes == 1);
    return NULL;
}

static void from_threads(void) {
    pthread_t threads[3];
    for (int nth = 0; nth < 3; nth++) pthread_create(&threads[nth], NULL, ask_often, NULL);
    for (int nth = 0; nth < 3; nth++) pthread_join(threads[nth], NULL);
}

static void on_error(MPI_Comm *comm, int *code, ...) { CHECK(MPI_Wtick() > 0); }

static void from_a_callback(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    CHECK_FAILS(MPI_ERR_RANK, MPI_Ssend(data, 1, MPI_CHAR, size, 0, WORLD));
}

int main(void) {
    int provided;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    start_with(MPI_THREAD_MULTIPLE);
    out_of_order();
    posted_early_on_a_named_communicator();
    if (rank == 0) cancelled_in_the_queue();
    from_threads();
    from_a_callback();
    return MPI_Finalize();
}
