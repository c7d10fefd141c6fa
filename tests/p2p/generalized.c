// A generalized request's callbacks run in the standard's order, their errors are reported, and a thread can complete it.
// ranks: 1
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static char trace[16];
static int query_code, free_code;

static int query(void *state, MPI_Status *status) {
    strcat(state, "q");
    status->MPI_TAG = 8;
    MPI_Status_set_elements(status, MPI_INT, 3);
    MPI_Status_set_cancelled(status, strchr(state, 'c') != NULL);
    return query_code;
}

static int release(void *state) { return strcat(state, "f"), free_code; }
static int cancel(void *state, int complete) { return strcat(state, complete ? "C" : "c"), MPI_SUCCESS; }
static void *complete_later(void *request) { return usleep(20000), MPI_Grequest_complete(*(MPI_Request *)request), NULL; }

static MPI_Request begin(void) {
    MPI_Request request;
    *trace = 0;
    MPI_Grequest_start(query, release, cancel, trace, &request);
    return request;
}

int main(void) {
    MPI_Status status;
    MPI_Request request, copy;
    pthread_t thread;
    int flag;
    start_with(MPI_THREAD_MULTIPLE), return_errors();

    request = begin();
    CHECK(!MPI_Test(&request, &flag, &status) && !flag);
    MPI_Cancel(&request), MPI_Grequest_complete(request), MPI_Cancel(&request);
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Grequest_complete(request));
    MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE), MPI_Wait(&request, &status);
    CHECK(!strcmp(trace, "cCqqf") && status.MPI_TAG == 8 && count_in(&status, MPI_INT) == 3);
    CHECK(!MPI_Test_cancelled(&status, &flag) && flag);

    copy = request = begin();
    CHECK(!MPI_Request_free(&request) && !*trace && !MPI_Grequest_complete(copy) && !strcmp(trace, "f"));

    copy = request = begin();
    pthread_create(&thread, NULL, complete_later, &copy);
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && !pthread_join(thread, NULL) && !strcmp(trace, "qf"));

    query_code = MPI_ERR_IO, MPI_Grequest_complete(request = begin());
    CHECK(MPI_Wait(&request, &status) == MPI_ERR_IO && request == MPI_REQUEST_NULL && !strcmp(trace, "qf"));
    query_code = MPI_SUCCESS, free_code = MPI_ERR_QUOTA, MPI_Grequest_complete(request = begin());
    CHECK(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS && status.MPI_ERROR == MPI_ERR_QUOTA);
    return MPI_Finalize();
}
