/* Threads mark partitions ready and watch for them, while another sleeps in MPI_Waitall. */
// ranks: 1 2
#include "threads.h"

enum { PARTS = 2000, EACH = 6 };

static int out[PARTS * EACH], in[PARTS * EACH], lap;
static MPI_Request requests[2], receive, send;

static void *work(void *number) {
    int thread = (int)(intptr_t)number;
    if (thread == THREADS) {
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        return NULL;
    }
    if (lap == 0) linger();
    for (int part = thread; part < PARTS; part += THREADS) {
        for (int i = part * EACH; i < (part + 1) * EACH; i++) out[i] = i + lap;
        MPI_Pready(part, send);
    }
    for (int part = thread, here; part < PARTS * 3 / 2; part += THREADS) {
        do MPI_Parrived(receive, part, &here);
        while (!here);
        for (int i = part * 4; i < (part + 1) * 4; i++) CHECK(in[i] == i + lap);
    }
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Psend_init(out, PARTS, EACH, MPI_INT, size - 1 - rank, 0, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, PARTS * 3 / 2, 4, MPI_INT, size - 1 - rank, 0, WORLD, MPI_INFO_NULL, &receive);
    requests[0] = send, requests[1] = receive;
    for (lap = 0; lap < 4; lap++) {
        MPI_Startall(2, requests);
        in_threads(THREADS + 1, work);
    }
    return MPI_Finalize();
}
