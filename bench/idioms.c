/* Times what programs do with several routines together, or with gaps in their data, on an even number of ranks.
 * `bench/beside` runs it. A size counts doubles. Tests check the answers; this does not. */
#include "timer.h"

#define NO_STATUS MPI_STATUS_IGNORE
#define NO_STATUSES MPI_STATUSES_IGNORE
enum { MOST = 4 << 20, MOST_RANKS = 256, MANY = 12 };
static const int counts[] = {5, 300, 5000, 30000}, COUNTS = sizeof counts / sizeof *counts;

static double *out, *in;
static int peer, flag;
static MPI_Request requests[2 * MANY];
static MPI_Comm comms[MANY], across, graph;

static double *fresh(long count) {
    for (long at = 0; at < count; at += 8) out[at] = serial;
    return out;
}

/* Of `count` doubles, in runs of five. */
static MPI_Datatype with_gaps(int count) {
    MPI_Datatype runs, type;
    MPI_Type_vector(count / 5, 5, 8, MPI_DOUBLE, &runs);
    MPI_Type_create_resized(runs, 0, count / 5 * 8 * sizeof(double), &type);
    MPI_Type_commit(&type), MPI_Type_free(&runs);
    return type;
}

static void messages(int count) {
    TIMED("six_faces", count) {
        fresh(6 * count);
        for (int face = 0; face < 6; face++) MPI_Irecv(in + face * count, count, MPI_DOUBLE, peer, face, WORLD, &requests[face]);
        for (int face = 0; face < 6; face++) MPI_Isend(out + face * count, count, MPI_DOUBLE, peer, face, WORLD, &requests[6 + face]);
        MPI_Waitall(12, requests, NO_STATUSES);
    }
    TIMED("sends_first", count) {
        fresh(6 * count);
        for (int face = 0; face < 6; face++) MPI_Isend(out + face * count, count, MPI_DOUBLE, peer, face, WORLD, &requests[face]);
        for (int face = 6; face--;) MPI_Recv(in + face * count, count, MPI_DOUBLE, peer, face, WORLD, NO_STATUS);
        MPI_Waitall(6, requests, NO_STATUSES);
    }
    TIMED("length_then_data", count) {
        MPI_Sendrecv(&count, 1, MPI_INT, peer, 0, &flag, 1, MPI_INT, peer, 0, WORLD, NO_STATUS);
        MPI_Sendrecv(fresh(count), count, MPI_DOUBLE, peer, 1, in, flag, MPI_DOUBLE, peer, 1, WORLD, NO_STATUS);
    }
    TIMED("workers", count) {
        MPI_Status status;
        if (rank > 0) MPI_Send(fresh(count), count, MPI_DOUBLE, 0, 1, WORLD), MPI_Recv(&flag, 1, MPI_INT, 0, 2, WORLD, NO_STATUS);
        for (int served = 1; rank == 0 && served < ranks; served++) {
            for (flag = 0; !flag;) MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &flag, &status);
            MPI_Recv(in, count, MPI_DOUBLE, status.MPI_SOURCE, 1, WORLD, NO_STATUS);
            MPI_Send(&served, 1, MPI_INT, status.MPI_SOURCE, 2, WORLD);
        }
    }
}

static void collectives(int count) {
    int lens[MOST_RANKS], places[MOST_RANKS], ones[MOST_RANKS], bytes[MOST_RANKS], root = 0;
    MPI_Datatype gaps = with_gaps(count), types[MOST_RANKS];
    for (int other = 0; other < ranks; other++) {
        lens[other] = count - other % 2, places[other] = other * count;
        ones[other] = 1, types[other] = gaps, bytes[other] = other * count / 5 * 8 * sizeof(double);
    }
#define NEXT_ROOT (root = (root + 1) % ranks)
    TIMED("bcast_with_gaps", count) MPI_Bcast(fresh(count / 5 * 8), 1, gaps, NEXT_ROOT, WORLD);
    TIMED("allgather_with_gaps", count) MPI_Allgather(fresh(count), count, MPI_DOUBLE, in, 1, gaps, WORLD);
    TIMED("alltoallw", count) MPI_Alltoallw(fresh(ranks * count / 5 * 8), ones, bytes, types, in, ones, bytes, types, WORLD);
    TIMED("alltoall_in_place", count) MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DOUBLE, fresh(ranks * count), count, MPI_DOUBLE, WORLD);
    TIMED("allreduce_in_place", count) MPI_Allreduce(MPI_IN_PLACE, fresh(count), count, MPI_DOUBLE, MPI_MAX, WORLD);
    TIMED("allreduce_minloc", count) MPI_Allreduce(fresh(count), in, count / 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    TIMED("reduce_then_bcast", count) MPI_Reduce(fresh(count), in, count, MPI_DOUBLE, MPI_SUM, 0, WORLD), MPI_Bcast(in, count, MPI_DOUBLE, 0, WORLD);
    TIMED("uneven_reduce_scatter", count) MPI_Reduce_scatter(fresh(ranks * count), in, lens, MPI_DOUBLE, MPI_SUM, WORLD);
    TIMED("scatterv_gatherv", count) {
        MPI_Scatterv(fresh(rank ? 0 : ranks * count), lens, places, MPI_DOUBLE, in, lens[rank], MPI_DOUBLE, 0, WORLD);
        MPI_Gatherv(in, lens[rank], MPI_DOUBLE, out, lens, places, MPI_DOUBLE, 0, WORLD);
    }
    TIMED("many_communicators", count) MPI_Allreduce(fresh(count), in, count, MPI_DOUBLE, MPI_SUM, comms[serial % MANY]);
    TIMED("many_iallreduces", count) {
        fresh(MANY * count);
        for (int nth = 0; nth < MANY; nth++) MPI_Iallreduce(out + nth * count, in + nth * count, count, MPI_DOUBLE, MPI_SUM, WORLD, &requests[nth]);
        MPI_Waitall(MANY, requests, NO_STATUSES);
    }
    TIMED("tested_ialltoall", count) {
        MPI_Ialltoall(fresh(ranks * count), count, MPI_DOUBLE, in, count, MPI_DOUBLE, WORLD, requests);
        for (flag = 0; !flag;) MPI_Test(requests, &flag, NO_STATUS);
    }
    TIMED("ineighbor_alltoallv", count) {
        MPI_Ineighbor_alltoallv(fresh(count), &count, places, MPI_DOUBLE, in, &count, places, MPI_DOUBLE, graph, requests);
        MPI_Wait(requests, NO_STATUS);
    }
    TIMED("allreduce_across", count) MPI_Allreduce(fresh(count), in, count, MPI_DOUBLE, MPI_SUM, across);
    TIMED("allgather_across", count) MPI_Allgather(fresh(count), count, MPI_DOUBLE, in, count, MPI_DOUBLE, across);
    MPI_Type_free(&gaps);
}

static void accesses(MPI_Win window, const char *kind, int count) {
    char name[64];
    MPI_Datatype gaps = with_gaps(count);
#define NAMED(row) (snprintf(name, sizeof name, "%s_%s", kind, row), name)
    MPI_Win_lock_all(0, window);
    TIMED(NAMED("put_patch"), count) MPI_Put(fresh(count), count, MPI_DOUBLE, peer, 0, 1, gaps, window), MPI_Win_flush(peer, window);
    TIMED(NAMED("get_patch"), count) MPI_Get(in, count, MPI_DOUBLE, peer, 0, 1, gaps, window), MPI_Win_flush_local(peer, window);
    TIMED(NAMED("add_patch"), count) MPI_Accumulate(fresh(count), count, MPI_DOUBLE, peer, 0, 1, gaps, MPI_SUM, window), MPI_Win_flush(peer, window);
    TIMED(NAMED("fetch_add"), count) {
        MPI_Get_accumulate(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, MPI_SUM, window);
        MPI_Win_flush(peer, window);
    }
    if (count < 1000) TIMED(NAMED("scattered_gets"), count) {
        for (int nth = 0; nth < count; nth++) MPI_Get(in + nth, 1, MPI_DOUBLE, peer, nth * 37 % 4001, 1, MPI_DOUBLE, window);
        MPI_Win_flush_all(window);
    }
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
    MPI_Type_free(&gaps);
}

static void files(int count) {
    MPI_File file;
    MPI_Datatype gaps = with_gaps(count);
    MPI_File_open(WORLD, "idioms.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    if (count < 1000) TIMED("write_shared", count) MPI_File_write_shared(file, out, count, MPI_DOUBLE, NO_STATUS);
    if (count < 1000) TIMED("write_ordered", count) MPI_File_write_ordered(file, out, count, MPI_DOUBLE, NO_STATUS);
    TIMED("write_from_gaps", count) MPI_File_write_at(file, rank * count * sizeof(double), out, 1, gaps, NO_STATUS);
    MPI_File_set_view(file, 2L * rank * count * sizeof(double), MPI_DOUBLE, gaps, "native", MPI_INFO_NULL);
    TIMED("write_into_gaps", count) MPI_File_write_at(file, 0, out, count, MPI_DOUBLE, NO_STATUS);
    TIMED("read_from_gaps", count) MPI_File_read_at(file, 0, in, count, MPI_DOUBLE, NO_STATUS);
    TIMED("write_all_into_gaps", count) MPI_File_write_at_all(file, 0, out, count, MPI_DOUBLE, NO_STATUS);
    MPI_File_close(&file), MPI_Type_free(&gaps);
}

int main(int argc, char **argv) {
    MPI_Comm half;
    MPI_Win created, allocated;
    void *base;
    start(argc, argv);
    if (ranks % 2 || ranks > MOST_RANKS) return fputs("idioms takes an even number of ranks, up to 256\n", stderr), MPI_Abort(WORLD, 2);
    peer = rank ^ 1, out = calloc(4L * MOST, sizeof *out), in = calloc(4L * MOST, sizeof *in);
    for (int nth = 0; nth < MANY; nth++) MPI_Comm_dup(WORLD, &comms[nth]);
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &across);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, (int[]){1}, 1, &peer, (int[]){1}, MPI_INFO_NULL, 0, &graph);
    for (int nth = 0; nth < COUNTS; nth++) messages(counts[nth]), collectives(counts[nth]);
    MPI_Win_create(calloc(1, MOST), MOST, sizeof(double), MPI_INFO_NULL, WORLD, &created);
    MPI_Win_allocate(MOST, sizeof(double), MPI_INFO_NULL, WORLD, &base, &allocated);
    for (int nth = 0; nth < COUNTS; nth++) accesses(created, "created", counts[nth]), accesses(allocated, "allocated", counts[nth]);
    MPI_Win_free(&created), MPI_Win_free(&allocated);
    for (int nth = 0; nth < COUNTS; nth++) files(counts[nth]);
    return finish_timing();
}
