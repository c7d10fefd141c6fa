// Every collective acts on device memory as on the host's, in every form, also in place and where ranks mix the two.
// ranks: 1 2 3
#include "collective/forms.h"
#include "device.h"

enum { MOST = 40000, LONG = 1 << 18, RANKS = 3, CALLS = 20 };
static MPI_Comm ring, across;
static MPI_Datatype type;
static MPI_Op op;
static int which, n, in_place;

/* It does not commute, and the host reads its operands. */
static void after(void *left, void *right, int *count, MPI_Datatype *datatype) {
    MPI_Aint lower, extent;
    MPI_Type_get_extent(*datatype, &lower, &extent);
    for (int nth = 0; nth < *count; nth++) {
        uint16_t *a = (uint16_t *)((char *)left + nth * extent), *b = (uint16_t *)((char *)right + nth * extent);
        b[1] += (unsigned)a[1] * b[0], b[0] *= (unsigned)a[0];
    }
}

static void collective(char *out, char *in) {
    int counts[RANKS], places[RANKS], bytes[RANKS], root = size - 1;
    MPI_Datatype types[RANKS];
    for (int r = 0; r < RANKS; r++) counts[r] = n, places[r] = (size + RANKS - 1 - r) % size * n, bytes[r] = 8 * places[r], types[r] = type;
    void *input = in_place ? MPI_IN_PLACE : out, *at_root = rank == root ? input : out;
    void *share = in_place && rank == root ? MPI_IN_PLACE : in;
    switch (which) {
    case 0: RUN(Allreduce, allreduce, input, in, n, type, op, WORLD); break;
    case 1: RUN(Reduce, reduce, at_root, in, n, type, op, root, WORLD); break;
    case 2: RUN(Scan, scan, input, in, n, type, op, WORLD); break;
    case 3: RUN(Exscan, exscan, out, rank ? in : NULL, n, type, op, WORLD); break;
    case 4: RUN(Reduce_scatter_block, reduce_scatter_block, out, in, n, type, op, WORLD); break;
    case 5: RUN_INT(Reduce_scatter, reduce_scatter, out, in, counts, type, op, WORLD); break;
    case 6: RUN(Bcast, bcast, in, n, type, root, WORLD); break;
    case 7: RUN(Gather, gather, at_root, n, type, in, n, type, root, WORLD); break;
    case 8: RUN_INT(Gatherv, gatherv, at_root, n, type, in, counts, places, type, root, WORLD); break;
    case 9: RUN(Scatter, scatter, out, n, type, share, n, type, root, WORLD); break;
    case 10: RUN_INT(Scatterv, scatterv, out, counts, places, type, share, n, type, root, WORLD); break;
    case 11: RUN(Allgather, allgather, input, n, type, in, n, type, WORLD); break;
    case 12: RUN_INT(Allgatherv, allgatherv, input, n, type, in, counts, places, type, WORLD); break;
    case 13: RUN(Alltoall, alltoall, input, n, type, in, n, type, WORLD); break;
    case 14: RUN_INT(Alltoallv, alltoallv, input, counts, places, type, in, counts, places, type, WORLD); break;
    case 15: RUN_INT(Alltoallw, alltoallw, input, counts, bytes, types, in, counts, bytes, types, WORLD); break;
    case 16: RUN(Neighbor_allgather, neighbor_allgather, out, n, type, in, n, type, ring); break;
    case 17: RUN(Neighbor_alltoall, neighbor_alltoall, out, n, type, in, n, type, ring); break;
    case 18: RUN(Allreduce, allreduce, out, in, n, type, op, across); break;
    default: RUN(Allgather, allgather, out, n, type, in, n, type, across);
    }
}

int main(void) {
    const int lengths[] = {1, 700, MOST};
    MPI_Datatype spaced;
    MPI_Op own;
    use_device(0), start();
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Comm_split(WORLD, rank > 0, 0, &across);
    if (size > 1) MPI_Intercomm_create(across, 0, WORLD, rank == 0, 0, &across);
    MPI_Type_create_resized(MPI_INT, 0, 8, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(after, 0, &own);
    char *out = memory_of(PLAIN, 8 * RANKS * MOST), *in = memory_of(PLAIN, 8 * RANKS * MOST), *host = malloc(16 * RANKS * MOST);
    for (which = 0; which < CALLS; which++)
        for (int nth = 0; nth < 3; nth++)
            /* Each choice meets each other one in some call or length. */
            for (int variant = 0; variant < (nth < 2 ? 12 : 3); variant++) {
                int choices = variant + (nth == 2) * 3 * (which % 4), is_on_host = choices % 5 == 4 && rank == 0;
                n = lengths[nth], form = (choices + which) % FORMS, in_place = choices / 2 % 2;
                type = choices % 4 == 1 || choices == 6 ? spaced : MPI_INT, op = choices % 6 == 5 ? own : MPI_SUM;
                CHECK(acts_as_on_host(collective, is_on_host ? host : out, is_on_host ? host + 8 * RANKS * MOST : in, 8 * RANKS * n));
            }

    /* Long calls go from device to device, in a few copies, unless some rank's data is on the host. First the ranks share one. */
    host = realloc(host, 4 * RANKS * LONG);
    const int long_calls[] = {0, 1, 6, 11, 13};
    type = MPI_INT, op = MPI_SUM, n = LONG;
    for (int nth = 0; nth < (is_stand_in() ? 10 : 5) && size > 1; nth++) {
        if (nth == 5) use_device(rank % 2);
        if (nth % 5 == 0) out = memory_of(PLAIN, 4 * RANKS * LONG), in = memory_of(POOLED, 4 * RANKS * LONG);
        long copies = calls_of("cuMemcpyAsync"), launches = calls_of("cuLaunchKernel");
        which = long_calls[nth % 5], form = nth % FORMS, in_place = 0;
        CHECK(acts_as_on_host(collective, out, in, 4 * size * n));
        CHECK(getenv("FERRY_CHECK") || calls_of("cuMemcpyAsync") - copies <= 8);
        launches = calls_of("cuLaunchKernel") - launches;
        MPI_Allreduce(MPI_IN_PLACE, &launches, 1, MPI_LONG, MPI_SUM, WORLD);
        CHECK(!is_stand_in() || which > 1 || launches >= size - 1);
        in_place = 1;
        CHECK(acts_as_on_host(collective, out, rank == 0 && nth % 2 == 0 ? host : in, 4 * size * n));
    }
    return MPI_Finalize();
}
