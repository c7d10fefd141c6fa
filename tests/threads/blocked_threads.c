/* Threads blocked in every way stall no other, and survive the freeing of what they use. */
// ranks: 1 2
#include "threads.h"

enum { BLOCKED = 6, LARGE = 100000 };

static MPI_Comm doomed, kept;
static MPI_Datatype every_other;
static pthread_barrier_t started;
static int next, previous, large_out[2 * LARGE], large_in[LARGE];

static void block(int way) {
    int in[3] = {0};
    MPI_Message message;
    MPI_Request request;
    MPI_Status status;
    switch (way) {
    case 0:
        MPI_Recv(in, 1, every_other, previous, way, doomed, &status);
        CHECK(in[0] == 1 && in[2] == 2);
        break;
    case 1:
        MPI_Mprobe(previous, way, doomed, &message, &status);
        MPI_Mrecv(in, 2, MPI_INT, &message, &status);
        CHECK(in[1] == 2);
        break;
    case 2:
        MPI_Probe(previous, way, doomed, &status);
        CHECK(count_in(&status, MPI_INT) == 2);
        break;
    case 3:
        MPI_Irecv(in, 1, every_other, MPI_ANY_SOURCE, way, doomed, &request);
        MPI_Wait(&request, &status);
        CHECK(in[2] == 2);
        break;
    case 4: MPI_Ssend(large_out, LARGE / 2, every_other, next, way, kept); break;
    default:
        do MPI_Iprobe(previous, way, kept, in, &status);
        while (!in[0]);
        MPI_Recv(in, 2, MPI_INT, previous, way, kept, &status);
    }
}

static void converse_then_release(void) {
    MPI_Request sends[4];
    MPI_Comm other;
    int values[2] = {1, 2}, sum;
    for (int round = 0; round < 200; round++) {
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        CHECK(sum == round * size);
    }
    /* Persistent requests keep a way to send on the communicator once it is freed. */
    for (int way = 0; way < 4; way++) MPI_Send_init(values, 2, MPI_INT, next, way, doomed, sends + way);
    MPI_Probe(previous, 4, kept, MPI_STATUS_IGNORE);
    for (int i = 0; i < 5; i++) linger();
    MPI_Comm_free(&doomed);
    MPI_Type_free(&every_other);
    MPI_Comm_dup(WORLD, &other);
    MPI_Barrier(other);
    MPI_Startall(4, sends);
    MPI_Waitall(4, sends, MPI_STATUSES_IGNORE);
    MPI_Send(values, 2, MPI_INT, next, 5, kept);
    MPI_Recv(large_in, LARGE, MPI_INT, previous, 4, kept, MPI_STATUS_IGNORE);
    for (int i = 0; i < LARGE; i++) CHECK(large_in[i] == i / 2 * 3 + i % 2 * 2);
}

static void *work(void *number) {
    pthread_barrier_wait(&started);
    if ((intptr_t)number < BLOCKED) block((int)(intptr_t)number);
    else converse_then_release();
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < 2 * LARGE; i++) large_out[i] = i;
    MPI_Comm_dup(WORLD, &doomed);
    MPI_Comm_dup(WORLD, &kept);
    MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    pthread_barrier_init(&started, NULL, BLOCKED + 1);
    in_threads(BLOCKED + 1, work);
    return MPI_Finalize();
}
