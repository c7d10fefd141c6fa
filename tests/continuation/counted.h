/* A callback that counts its calls. */
#include <mpi-ext.h>
#include <stdatomic.h>

#include "check.h"

typedef struct {
    atomic_int calls;
    int code, answer;
} Counter;

static inline int counted(int code, void *data) {
    Counter *counter = data;
    int answer = counter->answer;
    counter->code = code;
    counter->calls++;
    return answer;
}

static inline MPI_Request started(int flags, int max_poll, MPI_Info info) {
    MPI_Request queue;
    MPIX_Continue_init(flags, max_poll, info, &queue);
    MPI_Start(&queue);
    return queue;
}

static inline void make_progress(void) {
    for (int nth = 0, flag; nth < 20; nth++) MPI_Iprobe(0, 999, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
}
