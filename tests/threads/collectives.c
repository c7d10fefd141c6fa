/* Threads make communicators, datatypes and operations, and run collectives on them, all at once. */
// ranks: 1 3
#include "threads.h"

static MPI_Comm own[THREADS];

static void add_pairs(void *left, void *right, int *count, MPI_Datatype *type) {
    int bytes;
    CHECK(MPI_Type_size(*type, &bytes) == MPI_SUCCESS && bytes == 2 * sizeof(int));
    for (int i = 0; i < 2 * *count; i++) ((int *)right)[i] += ((int *)left)[i];
}

static MPI_Comm copy_of(MPI_Comm parent, int way) {
    MPI_Comm copy;
    MPI_Request request = MPI_REQUEST_NULL;
    if (way == 0) MPI_Comm_dup(parent, &copy);
    else if (way == 1) MPI_Comm_split(parent, 0, -rank, &copy);
    else MPI_Comm_idup(parent, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return copy;
}

static void *work(void *number) {
    int thread = (int)(intptr_t)number;
    for (int round = 0; round < 60; round++) {
        int mine[2] = {thread, round}, sums[2], most;
        MPI_Comm comm = copy_of(own[thread], (round + thread) % 3);
        MPI_Datatype pair;
        MPI_Op op;
        MPI_Request request;
        MPI_Type_contiguous(2, MPI_INT, &pair);
        MPI_Type_commit(&pair);
        MPI_Op_create(add_pairs, round % 2, &op);
        MPI_Iallreduce(mine, sums, 1, pair, op, comm, &request);
        MPI_Op_free(&op);
        MPI_Type_free(&pair);
        MPI_Allreduce(&(int){thread + rank}, &most, 1, MPI_INT, MPI_MAX, comm);
        MPI_Comm_free(&comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sums[0] == thread * size && sums[1] == round * size && most == thread + size - 1);
    }
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, own + i);
    in_threads(THREADS, work);
    return MPI_Finalize();
}
