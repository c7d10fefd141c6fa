// Messages of every length and mode go between any two kinds of memory, and long ones in few copies.
// ranks: 2
#include "device.h"

enum { ROOM = (3 << 20) + 64, MANY = 20, LONG = 70 << 20 };
static int bytes, mode;

static void exchange(char *out, char *in) {
    MPI_Request requests[2];
    MPI_Message message;
    int peer = !rank;
    out += 1, in += 6;
    switch (mode) {
    case 0: MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes + 9, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE); break;
    case 1: MPI_Sendrecv(out, bytes, MPI_BYTE, rank, 0, in, bytes, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE); break;
    case 2: MPI_Sendrecv_replace(in, bytes, MPI_BYTE, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE); break;
    case 3:
        MPI_Bsend(out, bytes, MPI_BYTE, peer, 0, WORLD);
        MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        break;
    case 4:
        MPI_Issend(out, bytes, MPI_BYTE, peer, 0, WORLD, requests);
        CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Recv(in, bytes / 3 * 2, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE));
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Psend_init(out, 3, bytes / 3, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &requests[0]);
        MPI_Precv_init(in, 1, bytes / 3 * 3, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &requests[1]);
        MPI_Startall(2, requests);
        for (int partition = 2; partition >= 0; partition--) MPI_Pready(partition, requests[0]);
        for (int nth = 0; nth < 2; nth++) MPI_Wait(&requests[nth], MPI_STATUS_IGNORE), MPI_Request_free(&requests[nth]);
    }
}

/* More than there are pipelines, all under way at once, and twice with other data. */
static void persistent(char *out, char *in) {
    MPI_Request requests[2 * MANY];
    int each = ROOM / MANY;
    for (int nth = 0; nth < MANY; nth++) {
        MPI_Recv_init(in + nth * each, each, MPI_BYTE, !rank, nth, WORLD, &requests[nth]);
        MPI_Send_init(out + nth * each, each, MPI_BYTE, !rank, nth, WORLD, &requests[MANY + nth]);
    }
    for (int round = 0; round < 2; round++) {
        put_noise(out, 2 * round + rank, ROOM);
        MPI_Startall(2 * MANY, requests);
        for (int nth = 0; nth < 2 * MANY; nth++) MPI_Wait(&requests[nth], MPI_STATUS_IGNORE);
    }
    for (int nth = 0; nth < 2 * MANY; nth++) MPI_Request_free(&requests[nth]);
}

/* The second finds no room in the sender's scratch memory. Each buffer is freed at once, and its address comes back. */
static void fresh_buffers(void) {
    for (long round = 0; round < 2; round++) {
        char *buffers[2];
        MPI_Request requests[2];
        for (long nth = 0, mark = 10 * round + 1; nth < 2; nth++, mark++) {
            buffers[nth] = memory_of(PLAIN, LONG);
            if (rank == 0) transfer(buffers[nth] + LONG - 8, &mark, 8);
            if (rank == 0) MPI_Isend(buffers[nth], LONG, MPI_BYTE, 1, 0, WORLD, &requests[nth]);
        }
        MPI_Barrier(WORLD);
        for (long nth = 0, mark = 10 * round + 1; nth < 2; nth++, mark++) {
            if (rank == 0) MPI_Wait(&requests[nth], MPI_STATUS_IGNORE);
            else MPI_Recv(buffers[nth], LONG, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(holds(buffers[nth] + LONG - 8, &mark, 8));
            CUDA(cuMemFree_v2, WORD(buffers[nth]));
        }
    }
}

/* The peer's scratch memory on each device stays mapped. */
static void from_two_devices(char *out, char *in) {
    use_device(1);
    char *sources[] = {out, memory_of(PLAIN, ROOM)};
    long opened = calls_of("cuIpcOpenMemHandle_v2");
    for (int nth = 0; nth < 6; nth++) exchange(sources[nth % 2], in);
    CHECK(calls_of("cuIpcOpenMemHandle_v2") - opened <= 2);
}

int main(int argc, char **argv) {
    const int lengths[] = {3, 5001, 100003, ROOM - 64};
    const int is_handed_over = argc > 1 && !strcmp(argv[1], "handed-over");
    char *outs[KINDS], *ins[KINDS];
    use_device(0), start(), return_errors();
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (Kind kind = 0; kind < KINDS; kind++) outs[kind] = memory_of(kind, ROOM), ins[kind] = memory_of(kind, ROOM);
    for (int nth = 0; nth < 4; nth++) {
        bytes = lengths[nth];
        for (int kinds = mode = 0; kinds < KINDS * KINDS / 2; kinds++) {
            int pair = 2 * kinds + rank;
            CHECK(acts_as_on_host(exchange, outs[rank ? pair / KINDS : pair % KINDS], ins[rank ? pair % KINDS : pair / KINDS], bytes + 64));
        }
        for (mode = 0; mode < 6; mode++) CHECK(acts_as_on_host(exchange, outs[PLAIN], ins[PLAIN], bytes + 64));
    }
    CHECK(acts_as_on_host(persistent, outs[PLAIN], ins[POOLED], ROOM));
    CHECK(acts_as_on_host(persistent, outs[rank ? PLAIN : ON_HOST], ins[rank ? PLAIN : ON_HOST], ROOM));

    /* From device to device it takes a copy at each end, and through the host one for each piece. */
    long copies = calls_of("cuMemcpyAsync");
    mode = 0, exchange(outs[PLAIN], ins[PLAIN]);
    CHECK(!is_stand_in() || is_handed_over || calls_of("cuMemcpyAsync") - copies == (argc > 1 ? 12 : 2));
    CHECK(calls_of("cuIpcOpenMemHandle_v2") <= 1);
    if (argc == 1) fresh_buffers();
    if (argc == 1 && is_stand_in()) from_two_devices(outs[PLAIN], ins[PLAIN]);
    MPI_Finalize();
    CHECK(calls_of("cuIpcOpenMemHandle_v2") == calls_of("cuIpcCloseMemHandle"));
    return 0;
}
