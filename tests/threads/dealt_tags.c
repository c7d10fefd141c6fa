/* A communicator whose messages are dealt to endpoints by tag behaves like any other. */
// ranks: 1 2 3
#include "threads.h"

enum { TAGS = 9 };

static MPI_Comm comm;
static int next, previous, out[LONG], in[LONG];

static void *work(void *number) {
    int tag = (int)(intptr_t)number;
    stream_in_order(comm, tag, tag, 1000 * tag);
    return NULL;
}

/* Both halves lie on different endpoints. */
static void exchange_across_tags(void) {
    MPI_Request request;
    for (int shift = 0; shift < TAGS; shift++) {
        fill(out, LONG, rank + shift);
        MPI_Sendrecv(out, LONG, MPI_INT, next, rank + shift, in, LONG, MPI_INT, previous, previous + shift, comm,
                     MPI_STATUS_IGNORE);
        CHECK(holds(in, LONG, previous + shift));
        MPI_Isendrecv_replace(out, LONG, MPI_INT, previous, rank + shift, next, next + shift, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(holds(out, LONG, next + shift));
    }
}

static void probe_in_reverse(void) {
    int tags[TAGS], got;
    MPI_Request sends[TAGS];
    MPI_Message message;
    fill(tags, TAGS, 0);
    for (int tag = 0; tag < TAGS; tag++) MPI_Ssend_init(&tags[tag], 1, MPI_INT, next, tag, comm, &sends[tag]);
    MPI_Startall(TAGS, sends);
    for (int tag = TAGS - 1; tag >= 0; tag--) {
        MPI_Mprobe(MPI_ANY_SOURCE, tag, comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        CHECK(got == tag);
    }
    MPI_Waitall(TAGS, sends, MPI_STATUSES_IGNORE);
    for (int tag = 0; tag < TAGS; tag++) MPI_Request_free(&sends[tag]);
}

/* A rank that has made no promise may receive with any tag, and in the order of sending. */
static void receive_any_tag_on_last_rank(MPI_Comm on) {
    MPI_Request sends[TAGS];
    MPI_Status status;
    for (int tag = 0; rank == 0 && tag < TAGS; tag++) MPI_Isend(NULL, 0, MPI_INT, size - 1, tag, on, &sends[tag]);
    for (int tag = 0; rank == size - 1 && tag < TAGS; tag++) {
        MPI_Recv(NULL, 0, MPI_INT, 0, MPI_ANY_TAG, on, &status);
        CHECK(status.MPI_TAG == tag);
    }
    MPI_Waitall(rank == 0 ? TAGS : 0, sends, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&on);
}

int main(void) {
    MPI_Comm copy;
    start_with(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    comm = duplicate_promising_tags(1);
    in_threads(THREADS, work);
    exchange_across_tags();
    probe_in_reverse();
    MPI_Comm_dup(comm, &copy);
    receive_any_tag_on_last_rank(copy);
    receive_any_tag_on_last_rank(duplicate_promising_tags(rank != size - 1));
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
