// A continuation on each kind of request runs once, with the data in place and the request completed.
// ranks: 1 3
#include "counted.h"

enum { LARGE = 100000 };
static MPI_Request queue;
static int out[LARGE], in[LARGE];

static MPI_Status await(MPI_Request *request, int is_persistent) {
    Counter counter = {0};
    MPI_Status status;
    MPIX_Continue(request, counted, &counter, 0, &status, queue);
    MPI_Start(&queue);
    MPI_Wait(&queue, MPI_STATUS_IGNORE);
    CHECK(counter.calls == 1 && counter.code == MPI_SUCCESS && status.MPI_ERROR == MPI_SUCCESS);
    CHECK((*request != MPI_REQUEST_NULL) == is_persistent);
    return status;
}

static int complete_generalized(int code, void *request) { return MPI_Grequest_complete(*(MPI_Request *)request); }

static void messages(int next, int before) {
    MPI_Request send, receive;
    for (int count = 1; count <= LARGE; count *= LARGE) {
        MPI_Irecv(in, count, MPI_INT, MPI_ANY_SOURCE, count, WORLD, &receive);
        MPI_Isend(out, count, MPI_INT, next, count, WORLD, &send);
        await(&send, 0);
        MPI_Status status = await(&receive, 0);
        CHECK(status.MPI_SOURCE == before && count_in(&status, MPI_INT) == count && in[count - 1] == before);
        if (count == LARGE) break;
    }
    MPI_Isendrecv(out, LARGE, MPI_INT, next, 2, in, LARGE, MPI_INT, before, 2, WORLD, &send);
    CHECK(await(&send, 0).MPI_TAG == 2);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &receive);
    CHECK(await(&receive, 0).MPI_SOURCE == MPI_PROC_NULL);
    await(&receive, 0);

    for (int is_partitioned = 0; is_partitioned < 2; is_partitioned++) {
        if (is_partitioned) {
            MPI_Precv_init(in, 2, 4, MPI_INT, before, 3, WORLD, MPI_INFO_NULL, &receive);
            MPI_Psend_init(out, 2, 4, MPI_INT, next, 3, WORLD, MPI_INFO_NULL, &send);
        } else {
            MPI_Recv_init(in, 8, MPI_INT, before, 3, WORLD, &receive);
            MPI_Ssend_init(out, 8, MPI_INT, next, 3, WORLD, &send);
        }
        for (int round = 0; round < 3; round++) {
            in[7] = -1;
            MPI_Start(&receive);
            MPI_Start(&send);
            if (is_partitioned) MPI_Pready_range(0, 1, send);
            await(&receive, 1);
            await(&send, 1);
            CHECK(in[7] == before);
        }
        MPI_Request_free(&send);
        MPI_Request_free(&receive);
    }
}

static void windows_and_files(int next) {
    static int exposed[4 * LARGE], many[4 * LARGE];
    MPI_Request request;
    MPI_Win window;
    MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    many[4 * LARGE - 1] = 7;
    MPI_Rput(many, 4 * LARGE, MPI_INT, next, 0, 4 * LARGE, MPI_INT, window, &request);
    await(&request, 0);
    MPI_Win_flush(next, window);
    MPI_Rget(in, 1, MPI_INT, next, 4 * LARGE - 1, 1, MPI_INT, window, &request);
    await(&request, 0);
    CHECK(in[0] == 7);
    MPI_Win_unlock(next, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(WORLD, "continued", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_iwrite_at_all(file, 8 * rank, out, 2, MPI_INT, &request);
    await(&request, 0);
    MPI_File_iread_at(file, 8 * rank, in, 2, MPI_INT, &request);
    MPI_Status status = await(&request, 0);
    CHECK(count_in(&status, MPI_INT) == 2 && in[1] == rank);
    MPI_File_close(&file);
}

int main(void) {
    start();
    for (int at = 0; at < LARGE; at++) out[at] = rank;
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &queue);
    messages((rank + 1) % size, (rank + size - 1) % size);
    windows_and_files((rank + 1) % size);

    MPI_Request request, barrier;
    MPI_Iallreduce(out, in, 5, MPI_INT, MPI_MAX, WORLD, &request);
    await(&request, 0);
    CHECK(in[4] == size - 1);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    await(&request, 1);
    MPI_Request_free(&request);

    /* A continuation request waits for a generalized request, which a callback on another completes. */
    MPI_Request inner = started(0, 0, MPI_INFO_NULL), other = started(0, 0, MPI_INFO_NULL);
    Counter counter = {0};
    MPI_Grequest_start(NULL, NULL, NULL, NULL, &request);
    MPIX_Continue(&request, counted, &counter, 0, MPI_STATUS_IGNORE, inner);
    make_progress();
    MPI_Ibarrier(WORLD, &barrier);
    MPIX_Continue(&barrier, complete_generalized, &request, MPIX_CONT_DEFER_COMPLETE, MPI_STATUS_IGNORE, other);
    await(&inner, 1);
    CHECK(counter.calls == 1 && request == MPI_REQUEST_NULL);
    MPI_Request_free(&inner);
    MPI_Request_free(&other);
    MPI_Request_free(&queue);
    return MPI_Finalize();
}
