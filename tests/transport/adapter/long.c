/* Long messages, which libfabric and UCX move in place, for jobs.bash. Two ranks, without background progress. */
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { ITEMS = 100003, BYTES = 2 * ITEMS * sizeof(int) };

/* New pages at the same address, which a stale registration would miss. */
static int *remap(int *old) {
    int *items = mmap(old, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (old ? MAP_FIXED : 0), -1, 0);
    CHECK(items != MAP_FAILED);
    return items;
}

static void fill(int *items, int stride, int round) {
    for (int at = 0; at < ITEMS; at++) items[at * stride] = at + round;
}

static void check_first(int count, const int *items, int stride, int round) {
    for (int at = 0; at < ITEMS; at++) CHECK(items[at * stride] == (at < count ? at + round : 0));
}

/* Each pairing of dense and strided buffers, twice. */
static void pass_layouts(int *items) {
    MPI_Datatype types[2];
    for (int nth = 0; nth < 2; nth++) {
        MPI_Type_vector(ITEMS, 1, 1 + nth, MPI_INT, &types[nth]);
        MPI_Type_commit(&types[nth]);
    }
    for (int round = 0; round < 8; round++) {
        int gap = round >> (1 + rank) & 1;
        remap(items);
        if (rank == 0) fill(items, 1 + gap, round);
        if (rank == 0) MPI_Send(items, 1, types[gap], 1, 0, WORLD);
        if (rank == 1) MPI_Recv(items, 1, types[gap], 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_first(ITEMS, items, 1 + gap, round);
    }
    for (int nth = 0; nth < 2; nth++) MPI_Type_free(&types[nth]);
}

static void cancel_and_truncate(int *items) {
    MPI_Request request;
    MPI_Status status;
    int is_cancelled, class;
    remap(items);
    if (rank == 0) {
        fill(items, 1, 1);
        MPI_Isend(items, ITEMS, MPI_INT, 1, 1, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &is_cancelled);
        CHECK(is_cancelled);
        MPI_Send(items, ITEMS, MPI_INT, 1, 0, WORLD);
    } else {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Error_class(MPI_Recv(items, 1000, MPI_INT, 0, 0, WORLD, &status), &class);
        CHECK(class == MPI_ERR_TRUNCATE);
        check_first(1000, items, 1, 1);
    }
}

/* A copy through frames would wait for the sender's next call, and so for ever. */
static void fetch_from_a_sender_that_computes(int *items) {
    MPI_Request request;
    remap(items);
    if (rank == 0) {
        fill(items, 1, 2);
        MPI_Isend(items, ITEMS, MPI_INT, 1, 0, WORLD, &request);
        while (access("fetched", F_OK)) usleep(1000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(items, ITEMS, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_first(ITEMS, items, 1, 2);
        fclose(fopen("fetched", "w"));
    }
}

int main(void) {
    start();
    int *items = remap(NULL);
    pass_layouts(items);
    CHECK(system("true") == 0);
    cancel_and_truncate(items);
    fetch_from_a_sender_that_computes(items);
    return MPI_Finalize();
}
