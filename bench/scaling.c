/* Prints the nanoseconds that one item costs among a thousand, ten thousand and a hundred thousand, or a tenth as many
 * windows and a hundredth as many threads. Run it on 2 ranks. A flat row means that cost grows no faster than the job. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { FEWEST = 1000, MOST = 100000, REPEATS = 3 };
#define WORLD MPI_COMM_WORLD

static int rank, values[2 * MOST], lengths[MOST], places[MOST];
static MPI_Request requests[MOST];
static MPI_Comm comms[MOST];

static void send_backwards(int items) {
    for (int tag = items - 1; tag >= 0; tag--) MPI_Send(&tag, 1, MPI_INT, 1, tag, WORLD);
}

static void posted_from(int source, int items) {
    for (int tag = 0; tag < items && rank == 1; tag++)
        MPI_Irecv(&values[tag], 1, MPI_INT, source, tag, WORLD, &requests[tag]);
    MPI_Barrier(WORLD);
    if (rank == 0) send_backwards(items);
    else MPI_Waitall(items, requests, MPI_STATUSES_IGNORE);
}

static void unexpected_from(int source, int items) {
    if (rank == 0) send_backwards(items);
    MPI_Barrier(WORLD);
    for (int tag = 0; tag < items && rank == 1; tag++)
        MPI_Recv(&values[tag], 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE);
}

static void posted(int items) { posted_from(0, items); }
static void posted_any_source(int items) { posted_from(MPI_ANY_SOURCE, items); }
static void unexpected(int items) { unexpected_from(0, items); }
static void unexpected_any_source(int items) { unexpected_from(MPI_ANY_SOURCE, items); }

/* Each wildcard receive finds its message behind all those of another communicator. */
static void unexpected_any_tag(int items) {
    MPI_Comm other;
    MPI_Comm_dup(WORLD, &other);
    MPI_Comm order[] = {WORLD, other};
    for (int nth = 0; nth < items && rank == 0; nth++) MPI_Send(&nth, 1, MPI_INT, 1, nth, order[nth >= items / 2]);
    MPI_Barrier(WORLD);
    for (int nth = 0; nth < items && rank == 1; nth++)
        MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, order[nth < items / 2], MPI_STATUS_IGNORE);
    MPI_Comm_free(&other);
}

static void synchronous_sends(int items) {
    for (int nth = 0; nth < items; nth++) {
        if (rank == 0) MPI_Issend(&values[nth], 1, MPI_INT, 1, 0, WORLD, &requests[nth]);
        else MPI_Irecv(&values[nth], 1, MPI_INT, 0, 0, WORLD, &requests[nth]);
    }
    MPI_Waitall(items, requests, MPI_STATUSES_IGNORE);
}

static void nonblocking_barriers(int items) {
    for (int nth = 0; nth < items; nth++) MPI_Ibarrier(WORLD, &requests[nth]);
    MPI_Waitall(items, requests, MPI_STATUSES_IGNORE);
}

static void communicators(int items) {
    for (int nth = 0; nth < items; nth++) MPI_Comm_dup(WORLD, &comms[nth]);
    for (int nth = 0; nth < items; nth++) MPI_Barrier(comms[nth]);
    for (int nth = 0; nth < items; nth++) MPI_Comm_free(&comms[nth]);
}

static void datatype_blocks(int items) {
    MPI_Datatype scattered;
    for (int nth = 0; nth < items; nth++) lengths[nth] = 1, places[nth] = 2 * nth + (nth % 7 == 0 || nth % 11 == 0);
    MPI_Type_indexed(items, lengths, places, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    if (rank == 0) MPI_Send(values, 1, scattered, 1, 0, WORLD);
    else MPI_Recv(values, 1, scattered, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&scattered);
}

/* All are open at once, and each takes a put. */
static void windows(int items) {
    static MPI_Win all[MOST];
    for (int nth = 0; nth < items; nth++) MPI_Win_create(&values[nth], sizeof(int), 1, MPI_INFO_NULL, WORLD, &all[nth]);
    for (int nth = 0; nth < items; nth++) {
        MPI_Win_fence(0, all[nth]);
        MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, all[nth]);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, all[nth]);
    }
    for (int nth = 0; nth < items; nth++) MPI_Win_free(&all[nth]);
}

static void *converse(void *tag) {
    for (int round = 0, got; round < 20; round++)
        MPI_Sendrecv(&round, 1, MPI_INT, 1 - rank, *(int *)tag, &got, 1, MPI_INT, 1 - rank, *(int *)tag, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* Each exchanges twenty messages with its counterpart, which starts at the other end of the row. */
static void threads(int items) {
    static pthread_t all[MOST];
    for (int nth = 0; nth < items; nth++) {
        values[nth] = rank ? nth : items - 1 - nth;
        if (pthread_create(&all[nth], NULL, converse, &values[nth])) MPI_Abort(WORLD, 2);
    }
    for (int nth = 0; nth < items; nth++) pthread_join(all[nth], NULL);
}

static void row(const char *name, void (*work)(int items), int divisor) {
    if (rank == 0) printf("%-24s", name);
    for (int items = FEWEST / divisor; items <= MOST / divisor; items *= 10) {
        double best = 1e9;
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            MPI_Barrier(WORLD);
            double start = MPI_Wtime();
            work(items);
            MPI_Barrier(WORLD);
            double elapsed = MPI_Wtime() - start;
            if (elapsed < best) best = elapsed;
        }
        if (rank == 0) printf("%10.0f", 1e9 * best / items);
    }
    if (rank == 0) puts("");
}

#define ROW(work) row(#work, work, 1)

int main(void) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    ROW(posted);
    ROW(posted_any_source);
    ROW(unexpected);
    ROW(unexpected_any_source);
    ROW(unexpected_any_tag);
    ROW(synchronous_sends);
    ROW(nonblocking_barriers);
    ROW(communicators);
    ROW(datatype_blocks);
    row("windows", windows, 10);
    row("threads", threads, 100);
    return MPI_Finalize();
}
