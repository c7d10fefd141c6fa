/* Any two ways to cut a message; partitions travel early; requests pair up in order of initialisation. */
// ranks: 1 2
#include "check.h"

static int next, previous;

/* The receiver's items are `width` ints, with a gap after each int if `width` is above 1. */
static void exchange(int total, int send_parts, int receive_parts, int width) {
    int spread = width > 1 ? 2 : 1, each = total / send_parts;
    int *out = calloc(total + 1, sizeof *out), *in = calloc(spread * total + 1, sizeof *in);
    MPI_Datatype one, item;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Type_create_resized(MPI_INT, 0, spread * sizeof(int), &one);
    MPI_Type_contiguous(width, one, &item);
    MPI_Type_commit(&item);
    MPI_Precv_init(in, receive_parts, total / receive_parts / width, item, previous, 5, WORLD, MPI_INFO_NULL, requests);
    MPI_Psend_init(out, send_parts, each, MPI_INT, next, 5, WORLD, MPI_INFO_NULL, requests + 1);
    MPI_Type_free(&item);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        for (int i = 0; i < total; i++) out[i] = 3 * i + round;
        if (round == 0) MPI_Pready_range(0, send_parts - 1, requests[1]);
        for (int part = send_parts - 1; round == 1 && part >= 0; part--) MPI_Pready(part, requests[1]);
        for (int part = 0; round == 2 && part < send_parts; part += 2)
            MPI_Pready_list(part + 1 < send_parts ? 2 : 1, (int[]){part, part + 1}, requests[1]);
        for (int part = 0, here; part < receive_parts; part++) {
            do MPI_Parrived(requests[0], part, &here);
            while (!here);
            for (int i = part * (total / receive_parts); i < (part + 1) * (total / receive_parts); i++)
                CHECK(in[spread * i] == 3 * i + round && (spread == 1 || in[2 * i + 1] == 0));
        }
        MPI_Waitall(2, requests, statuses);
        CHECK(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 5 && count_in(statuses, MPI_INT) == total);
    }
    MPI_Request_free(requests);
    MPI_Request_free(requests + 1);
    free(in);
    free(out);
}

static void a_partition_arrives_before_the_rest_is_ready(int count) {
    int *out = calloc(2 * count, sizeof *out), *in = calloc(2 * count, sizeof *in), flag;
    MPI_Request requests[2];
    MPI_Psend_init(out, 2, count, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, requests + 1);
    MPI_Precv_init(in, 2, count, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Startall(2, requests);
    out[2 * count - 1] = 9;
    MPI_Pready(1, requests[1]);
    do MPI_Parrived(requests[0], 1, &flag);
    while (!flag);
    MPI_Parrived(requests[0], 0, &flag);
    CHECK(!flag && in[2 * count - 1] == 9);
    MPI_Test(requests + 1, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(WORLD);
    MPI_Pready(0, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void pairs_form_in_order_and_apart_from_messages(void) {
    int out[3] = {10, 11, 12}, in[3] = {0}, plain = 0, done;
    MPI_Request sends[3], receives[3], any;
    MPI_Irecv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &any);
    for (int i = 0; i < 3; i++) MPI_Psend_init(out + i, 1, 1, MPI_INT, next, 7, WORLD, MPI_INFO_NULL, sends + i);
    for (int i = 0; i < 3; i++) MPI_Precv_init(in + i, 1, 1, MPI_INT, previous, 7, WORLD, MPI_INFO_NULL, receives + i);
    MPI_Request_free(sends);
    MPI_Request_free(receives);
    for (int i = 2; i > 0; i--) {
        MPI_Start(sends + i);
        MPI_Pready(0, sends[i]);
    }
    MPI_Startall(2, receives + 1);
    MPI_Waitall(3, receives, MPI_STATUSES_IGNORE);
    MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
    MPI_Test(&any, &done, MPI_STATUS_IGNORE);
    CHECK(!done && in[0] == 0 && in[1] == 11 && in[2] == 12);
    MPI_Cancel(&any);
    MPI_Wait(&any, MPI_STATUS_IGNORE);
}

int main(void) {
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    exchange(0, 3, 2, 1);
    exchange(60, 1, 12, 1);
    exchange(60, 15, 4, 1);
    exchange(60, 15, 4, 3);
    exchange(60, 5, 2, 6);
    exchange(300000, 4, 3, 1);
    exchange(300000, 8, 2, 3);
    exchange(60000, 30000, 20000, 1);
    a_partition_arrives_before_the_rest_is_ready(1);
    a_partition_arrives_before_the_rest_is_ready(100000);
    pairs_form_in_order_and_apart_from_messages();
    return MPI_Finalize();
}
