// Under --check, unusual but correct programs get their data, end, and raise no alarm.
// ranks: 3
// mpiexec: --check
// env: FERRY_BACKGROUND_PROGRESS=off
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

#define IGNORED MPI_STATUS_IGNORE

/* Rank 2 joins the reduction only once rank 1 has answered it. */
static void serving_while_a_collective_is_pending(void) {
    int sum, question = 0, index;
    MPI_Request requests[2];
    if (rank == 2) usleep(50000), MPI_Sendrecv_replace(&question, 1, MPI_INT, 1, 0, 1, 0, WORLD, IGNORED);
    MPI_Ireduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD, &requests[0]);
    MPI_Irecv(&question, 1, MPI_INT, rank == 1 ? 2 : MPI_PROC_NULL, 0, WORLD, &requests[1]);
    for (int left = 2; left > 0; left--) {
        MPI_Waitany(2, requests, &index, IGNORED);
        if (rank == 1 && index == 1) MPI_Send(&rank, 1, MPI_INT, 2, 0, WORLD);
    }
    CHECK(rank > 0 || sum == 3);
}

/* Rank 0 publishes by stores, and then waits outside MPI. */
static void flags_by_stores_and_loads(void) {
    volatile char *memory;
    char flag = 0, data[256];
    MPI_Win window;
    MPI_Win_allocate(1024, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    memory[0] = memory[1] = 0;
    MPI_Win_lock_all(0, window), MPI_Win_sync(window), MPI_Barrier(WORLD);
    if (rank == 0) {
        memset((char *)memory + 512, 7, sizeof data), MPI_Win_sync(window);
        memory[0] = 1, MPI_Win_sync(window);
        while (!memory[1]) usleep(100);
    } else if (rank == 1) {
        while (!flag) MPI_Fetch_and_op(NULL, &flag, MPI_SIGNED_CHAR, 0, 0, MPI_NO_OP, window), MPI_Win_flush(0, window);
        MPI_Get(data, sizeof data, MPI_CHAR, 0, 512, sizeof data, MPI_CHAR, window), MPI_Win_flush(0, window);
        CHECK(data[9] == 7);
        MPI_Accumulate(&flag, 1, MPI_SIGNED_CHAR, 0, 1, 1, MPI_SIGNED_CHAR, MPI_REPLACE, window);
    }
    MPI_Win_unlock_all(window), MPI_Win_free(&window);
}

/* Rank 0 sees the flag and clears it, before its origin has completed the write. */
static void a_flag_that_is_cleared_early(void) {
    int *flag, seen = 0;
    MPI_Win window;
    MPI_Win_allocate(sizeof *flag, sizeof *flag, MPI_INFO_NULL, WORLD, &flag, &window);
    *flag = 0;
    MPI_Win_lock_all(0, window), MPI_Win_sync(window), MPI_Barrier(WORLD);
    if (rank == 1) MPI_Accumulate(&size, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, window), MPI_Win_flush(0, window);
    while (rank == 0 && !seen) MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 0, MPI_NO_OP, window), MPI_Win_flush(0, window);
    if (rank == 0) *flag = -1, MPI_Win_sync(window);
    MPI_Win_unlock_all(window), MPI_Win_free(&window);
}

static void a_window_on_a_slice_of_shared_memory(void) {
    int *all, got = 0;
    MPI_Win shared, window;
    MPI_Win_allocate_shared(rank ? 0 : 4096 * size, sizeof(int), MPI_INFO_NULL, WORLD, &all, &shared);
    MPI_Win_shared_query(shared, 0, &(MPI_Aint){0}, &(int){0}, &all);
    MPI_Win_create(all + 1024 * rank, 4096, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window), MPI_Win_lock_all(MPI_MODE_NOCHECK, shared), MPI_Barrier(WORLD), MPI_Barrier(WORLD);
    if (rank == 0) all[1024] = 5, MPI_Win_sync(shared), MPI_Win_sync(window), MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD);
    if (rank == 1) usleep(50000);
    if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORED), MPI_Get(&got, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_unlock_all(window), MPI_Win_unlock_all(shared), MPI_Win_free(&window), MPI_Win_free(&shared);
    CHECK(rank < 2 || got == 5);
}

static void a_window_on_reserved_memory(void) {
    int *heap = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Win window;
    mprotect(heap, 1 << 16, PROT_READ | PROT_WRITE);
    MPI_Win_create(heap, 1 << 20, 1, MPI_INFO_NULL, WORLD, &window), MPI_Win_fence(0, window);
    MPI_Put(&size, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window), MPI_Win_free(&window);
    CHECK(*heap == size);
}

static MPI_Request freed, others[2];
static int unused[2];

static void *take_the_freed_handle(void *nothing) {
    MPI_Irecv(&unused[0], 1, MPI_INT, 0, 1, MPI_COMM_SELF, &others[0]);
    for (int tries = 0; tries < 1000; tries++) {
        MPI_Irecv(&unused[1], 1, MPI_INT, 0, 1, MPI_COMM_SELF, &others[1]);
        if (others[1] == freed) break;
        MPI_Cancel(&others[1]), MPI_Wait(&others[1], IGNORED);
    }
    return NULL;
}

static int let_another_thread_run(void *state) {
    pthread_t thread;
    return pthread_create(&thread, NULL, take_the_freed_handle, NULL) || pthread_join(thread, NULL);
}

static int query(void *state, MPI_Status *status) { return MPI_Status_set_cancelled(status, 0); }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

/* Before MPI_Waitall returns, the handle of a request that it has completed belongs to another thread's. */
static void a_handle_that_is_reused_at_once(void) {
    int got = -1;
    MPI_Request requests[2];
    MPI_Irecv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]), freed = requests[0];
    MPI_Send(&size, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Grequest_start(query, let_another_thread_run, cancel, NULL, &requests[1]), MPI_Grequest_complete(requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(got == size);
    for (int nth = 0; nth < 2; nth++)
        if (others[nth] != MPI_REQUEST_NULL) MPI_Cancel(&others[nth]), MPI_Wait(&others[nth], IGNORED);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    serving_while_a_collective_is_pending();
    flags_by_stores_and_loads();
    a_flag_that_is_cleared_early();
    a_window_on_a_slice_of_shared_memory();
    a_window_on_reserved_memory();
    a_handle_that_is_reused_at_once();
    return MPI_Finalize();
}
