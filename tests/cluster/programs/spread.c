/* Messages, collectives, windows and files, wherever the ranks run. Rank 0 prints the first letter of each rank's host. */
#include "check.h"

enum { LONG = 50000, MOST_RANKS = 32 };

static void messages(void) {
    static int out[LONG], in[LONG];
    for (int step = 0; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size;
        for (int count = 1; count <= LONG; count += LONG - 1) {
            MPI_Status status;
            out[count - 1] = rank;
            MPI_Sendrecv(out, count, MPI_INT, to, step, in, count, MPI_INT, MPI_ANY_SOURCE, step, WORLD, &status);
            CHECK(in[count - 1] == from && status.MPI_SOURCE == from);
        }
    }
}

/* Joins the range of ranks on the left to the one on the right, or spoils it if they do not touch. */
static void join(void *left, void *right, int *count, MPI_Datatype *datatype) {
    int *first = left, *second = right;
    second[0] = first[1] + 1 == second[0] ? first[0] : -9;
}

static void collectives(MPI_Comm comm) {
    static int many[LONG];
    int me, members;
    MPI_Op op;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    MPI_Op_create(join, 0, &op);
    for (int turn = 0; turn < 10; turn++) {
        int root = turn % members, value = me, range[2] = {me, me}, whole[2] = {-1, -1};
        MPI_Barrier(comm);
        MPI_Bcast(&value, 1, MPI_INT, root, comm);
        CHECK(value == root);
        MPI_Reduce(range, whole, 1, MPI_2INT, op, root, comm);
        CHECK(me != root || (whole[0] == 0 && whole[1] == members - 1));
        MPI_Allreduce(MPI_IN_PLACE, range, 1, MPI_2INT, op, comm);
        CHECK(range[0] == 0 && range[1] == members - 1);
        MPI_Allreduce(&me, &value, 1, MPI_INT, MPI_MAX, comm);
        CHECK(value == members - 1);
    }
    MPI_Request request;
    many[LONG - 1] = 1;
    MPI_Iallreduce(MPI_IN_PLACE, many, LONG, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(many[LONG - 1] == members);
    MPI_Op_free(&op);
}

static void count_in_window(MPI_Comm comm, int is_shared) {
    int me, members, *counter, one = 1;
    MPI_Win win;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    (is_shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(sizeof(int), 1, MPI_INFO_NULL, comm, &counter, &win);
    *counter = 0;
    MPI_Barrier(comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, members - 1, 0, win);
    MPI_Accumulate(&one, 1, MPI_INT, members - 1, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock(members - 1, win);
    MPI_Win_fence(0, win);
    CHECK(*counter == (me == members - 1 ? members : 0));
    MPI_Win_free(&win);
}

static void shared_file_pointer(void) {
    int written[MOST_RANKS], seen = 0, bit = 1 << rank;
    MPI_File file;
    CHECK(!MPI_File_open(WORLD, "spread.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    CHECK(!MPI_File_write_shared(file, &bit, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_Barrier(WORLD);
    CHECK(!MPI_File_read_at_all(file, 0, written, size, MPI_INT, MPI_STATUS_IGNORE));
    for (int at = 0; at < size; at++) seen |= written[at];
    CHECK(seen == (1 << size) - 1);
    MPI_File_close(&file);
}

int main(void) {
    char name[MPI_MAX_PROCESSOR_NAME], hosts[MOST_RANKS + 1] = "";
    int length, neighbours;
    MPI_Comm host, shuffled;
    start();
    MPI_Get_processor_name(name, &length);
    MPI_Allgather(name, 1, MPI_CHAR, hosts, 1, MPI_CHAR, WORLD);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_split(WORLD, rank == 1, -rank, &shuffled);
    MPI_Comm_size(host, &neighbours);
    for (int other = 0; other < size; other++) neighbours -= hosts[other] == name[0];
    CHECK(neighbours == 0);
    messages();
    collectives(WORLD);
    collectives(host);
    collectives(shuffled);
    count_in_window(WORLD, 0);
    count_in_window(host, 1);
    shared_file_pointer();
    if (rank == 0) puts(hosts);
    return MPI_Finalize();
}
