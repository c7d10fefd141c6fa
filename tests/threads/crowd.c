/* Many threads wait on one communicator. Those that sleep get their messages, and take over when the others leave. */
// ranks: 2
#include "threads.h"

enum { CROWD = 40, ROUNDS = 6 };

static void *await_messages(void *number) {
    int tag = (intptr_t)number, *data = malloc(LONG * sizeof(int));
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 2 ? LONG : 1;
        MPI_Request request;
        if (tag % 2) MPI_Recv(data, count, MPI_INT, 1, tag, WORLD, MPI_STATUS_IGNORE);
        else MPI_Irecv(data, count, MPI_INT, 1, tag, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(holds(data, count, tag + round));
        MPI_Ssend(&tag, 1, MPI_INT, 1, round, WORLD);
    }
    free(data);
    return NULL;
}

/* One at a time, so that a thread which is left asleep holds up all. */
static void serve(void) {
    static int data[LONG];
    for (int round = 0; round < ROUNDS; round++) {
        for (int nth = 0; nth < (round == 2 ? 10 : 1); nth++) linger();
        for (int nth = 0, tag, echo; nth < CROWD; nth++) {
            tag = round % 3 ? CROWD - 1 - nth : nth;
            fill(data, LONG, tag + round);
            MPI_Send(data, round % 2 ? LONG : 1, MPI_INT, 0, tag, WORLD);
            MPI_Recv(&echo, 1, MPI_INT, 0, round, WORLD, MPI_STATUS_IGNORE);
            CHECK(echo == tag);
        }
    }
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    if (rank == 0) in_threads(CROWD, await_messages);
    else serve();
    return MPI_Finalize();
}
