/* Every collective on one communicator, intra or inter, against values worked out by hand. */
#include "forms.h"

#define MOST_RANKS 5
#define MOST_ITEMS 9000
#define ROOM (MOST_RANKS * (MOST_ITEMS + MOST_RANKS + 1))
#define UNUSED NULL, -1, MPI_DATATYPE_NULL

static MPI_Comm comm;
/* `peers` ranks are addressed. A block has `n` items, or in a v form a number that depends on the ranks. */
static int me, locals, peers, is_inter, in_place, n;
static int out[ROOM], in[ROOM], counts[MOST_RANKS], displs[MOST_RANKS];

static int value(int from, int to, int index) { return from * 1000003 + to * 10007 + index; }

static void fill(int *block, int count, int from, int to) {
    for (int i = 0; i < count; i++) block[i] = value(from, to, i);
}

static void expect(const int *block, int count, int from, int to) {
    for (int i = 0; i < count; i++) CHECK(block[i] == value(from, to, i));
}

static void expect_sum(const int *block, int count, int ranks, int first) {
    for (int i = 0; i < count; i++) CHECK(block[i] == ranks * (ranks - 1) / 2 * 1000003 + ranks * (first + i));
}

/* Uneven blocks in reverse order, with a gap after each. */
static void lay_out(int uneven, int shift) {
    for (int r = peers - 1, end = 0; r >= 0; r--) {
        counts[r] = uneven ? (r + shift) % 3 == 1 ? 0 : n + (r + shift) % 3 : n;
        displs[r] = uneven ? end : r * n;
        end += counts[r] + 1;
    }
    memset(in, -1, sizeof(int) * (peers * (n + 3) + 1));
}

static int own_count(int uneven) { return uneven ? me % 3 == 1 ? 0 : n + me % 3 : n; }

static void expect_blocks(int uneven, int to) {
    for (int r = 0; r < peers; r++) {
        expect(in + displs[r], counts[r], r, to);
        if (uneven) CHECK(in[displs[r] + counts[r]] == -1);
    }
}

static void gather(int uneven, int root, int is_root, int has_share) {
    int stays = in_place && is_root, sends = has_share && !stays, count = own_count(uneven);
    lay_out(uneven, 0);
    fill(stays ? in + displs[me] : out, count, me, 0);
#define SEND stays ? MPI_IN_PLACE : sends ? out : NULL, sends ? count : -1, sends ? MPI_INT : MPI_DATATYPE_NULL
    if (!is_root && uneven) RUN_INT(Gatherv, gatherv, SEND, NULL, NULL, NULL, MPI_DATATYPE_NULL, root, comm);
    else if (!is_root) RUN(Gather, gather, SEND, UNUSED, root, comm);
    else if (uneven) RUN_INT(Gatherv, gatherv, SEND, in, counts, displs, MPI_INT, root, comm);
    else RUN(Gather, gather, SEND, in, n, MPI_INT, root, comm);
    if (is_root) expect_blocks(uneven, 0);
}

static void scatter(int uneven, int root, int is_root, int has_share) {
    int stays = in_place && is_root, gets = has_share && !stays, count = own_count(uneven);
    lay_out(uneven, 0);
    for (int r = 0; r < peers; r++) fill(out + displs[r], counts[r], is_root, r);
#define GET stays ? MPI_IN_PLACE : gets ? in : NULL, gets ? count : -1, gets ? MPI_INT : MPI_DATATYPE_NULL
    if (!is_root && uneven) RUN_INT(Scatterv, scatterv, NULL, NULL, NULL, MPI_DATATYPE_NULL, GET, root, comm);
    else if (!is_root) RUN(Scatter, scatter, UNUSED, GET, root, comm);
    else if (uneven) RUN_INT(Scatterv, scatterv, out, counts, displs, MPI_INT, GET, root, comm);
    else RUN(Scatter, scatter, out, n, MPI_INT, GET, root, comm);
    if (gets) expect(in, count, 1, me);
}

static void rooted(int root) {
    int is_root = is_inter ? root == MPI_ROOT : root == me, has_share = root >= 0, stays = in_place && is_root;
    int takes_part = is_root || has_share;
    MPI_Datatype type = takes_part ? MPI_INT : MPI_DATATYPE_NULL;
    fill(in, n, is_root, 0);
    RUN(Bcast, bcast, takes_part ? in : NULL, n, type, root, comm);
    if (takes_part) expect(in, n, 1, 0);

    fill(stays ? in : out, n, me, 0);
    const void *input = stays ? MPI_IN_PLACE : has_share ? out : NULL;
    RUN(Reduce, reduce, input, is_root ? in : NULL, n, type, takes_part ? MPI_SUM : MPI_OP_NULL, root, comm);
    if (is_root) expect_sum(in, n, peers, 0);

    for (int uneven = 0; uneven < 2; uneven++) {
        gather(uneven, root, is_root, has_share);
        scatter(uneven, root, is_root, has_share);
    }
}

static void allgather(int uneven) {
    int stays = in_place, sends = !in_place, count = own_count(uneven);
    lay_out(uneven, 0);
    fill(stays ? in + displs[me] : out, count, me, 0);
    if (uneven) RUN_INT(Allgatherv, allgatherv, SEND, in, counts, displs, MPI_INT, comm);
    else RUN(Allgather, allgather, SEND, in, n, MPI_INT, comm);
    expect_blocks(uneven, 0);
}

/* 0 is the plain form, 1 the v form and 2 the w form. */
static void alltoall(int kind) {
    int bytes[MOST_RANKS], stays = in_place, sends = !in_place, count = n;
    MPI_Datatype types[MOST_RANKS];
    lay_out(kind > 0, me);
    for (int r = 0; r < peers; r++) {
        fill((stays ? in : out) + displs[r], counts[r], me, r);
        bytes[r] = displs[r] * sizeof(int), types[r] = counts[r] ? MPI_INT : MPI_DATATYPE_NULL;
    }
#define SEND_LIST(at) stays ? MPI_IN_PLACE : out, stays ? NULL : counts, stays ? NULL : at
    if (kind == 0) RUN(Alltoall, alltoall, SEND, in, n, MPI_INT, comm);
    if (kind == 1) RUN_INT(Alltoallv, alltoallv, SEND_LIST(displs), MPI_INT, in, counts, displs, MPI_INT, comm);
    if (kind == 2)
        RUN_INT(Alltoallw, alltoallw, SEND_LIST(bytes), stays ? NULL : types, in, counts, bytes, types, comm);
    expect_blocks(kind > 0, me);
}

static const void *input_of(int count) {
    fill(in_place ? in : out, count, me, 0);
    return in_place ? MPI_IN_PLACE : out;
}

static void reductions(void) {
    RUN(Allreduce, allreduce, input_of(n), in, n, MPI_INT, MPI_SUM, comm);
    expect_sum(in, n, peers, 0);

    /* Both groups must give the same number of items. */
    int block = is_inter ? n / locals : n;
    if (!is_inter || n % (locals * peers) == 0) {
        RUN(Reduce_scatter_block, reduce_scatter_block, input_of(block * locals), in, block, MPI_INT, MPI_SUM, comm);
        expect_sum(in, block, peers, me * block);
    }
    for (int r = 0; r < locals; r++) counts[r] = r == locals - 1 ? n - (locals > 1) * n / 3 : r == 0 ? n / 3 : 0;
    void *result = counts[me] || in_place ? in : NULL;
    RUN_INT(Reduce_scatter, reduce_scatter, input_of(n), result, counts, MPI_INT, MPI_SUM, comm);
    expect_sum(in, counts[me], peers, me ? counts[0] : 0);

    if (is_inter) return;
    RUN(Scan, scan, input_of(n), in, n, MPI_INT, MPI_SUM, comm);
    expect_sum(in, n, me + 1, 0);
    RUN(Exscan, exscan, input_of(n), me || in_place ? in : NULL, n, MPI_INT, MPI_SUM, comm);
    if (me) expect_sum(in, n, me, 0);
}

/* `roots` are what this rank passes as the root in two rounds. */
static void check_every_collective(MPI_Comm on, int remote_size, const int roots[2]) {
    const int sizes[] = {0, 6, MOST_ITEMS};
    comm = on, is_inter = remote_size > 0;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &locals);
    peers = is_inter ? remote_size : locals;
    for (form = 0; form < FORMS; form++)
        for (in_place = 0; in_place <= !is_inter; in_place++)
            for (int s = 0; s < 3; s++) {
                n = sizes[s];
                RUN_INT(Barrier, barrier, comm);
                rooted(roots[0]), rooted(roots[1]);
                allgather(0), allgather(1);
                alltoall(0), alltoall(1), alltoall(2);
                reductions();
            }
}
