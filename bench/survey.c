/* Times the routines that can sit in a loop, chapter by chapter, on an even number of ranks. `bench/beside` runs it.
 * The collectives have a benchmark of their own. A size counts bytes or items. Tests check the answers; this does not. */
#include "timer.h"

#define NO_STATUS MPI_STATUS_IGNORE
enum { MOST = 8 << 20, PENDING = 48 };
static const int lengths[] = {24, 700, 12000, 400000}, LENGTHS = sizeof lengths / sizeof *lengths;

static char *out, *in;
static int peer, flag, number, numbers[PENDING];
static MPI_Request requests[2 * PENDING];
static MPI_Status status;

static char *fresh(int len) {
    for (int at = 0; at < len; at += 64) out[at] = (char)serial;
    return out;
}

static void ping_pong(int (*send)(const void *, int, MPI_Datatype, int, int, MPI_Comm), int len, int source) {
    if (rank < peer) send(fresh(len), len, MPI_BYTE, peer, 1, WORLD);
    MPI_Recv(in, len, MPI_BYTE, source, source == peer ? 1 : MPI_ANY_TAG, WORLD, &status);
    if (rank > peer) send(fresh(len), len, MPI_BYTE, peer, 1, WORLD);
}

static void post_many(int len) {
    for (int nth = 0; nth < PENDING; nth++) MPI_Irecv(in + nth * len, len, MPI_BYTE, peer, nth, WORLD, &requests[nth]);
    for (int nth = 0; nth < PENDING; nth++) MPI_Isend(out, len, MPI_BYTE, peer, nth, WORLD, &requests[PENDING + nth]);
}

static void messages(int len) {
    MPI_Message message;
    TIMED("send", len) ping_pong(MPI_Send, len, peer);
    TIMED("ssend", len) ping_pong(MPI_Ssend, len, peer);
    TIMED("bsend", len) ping_pong(MPI_Bsend, len, peer);
    TIMED("any_source", len) ping_pong(MPI_Send, len, MPI_ANY_SOURCE);
    TIMED("sendrecv", len) MPI_Sendrecv(fresh(len), len, MPI_BYTE, peer, 1, in, len, MPI_BYTE, peer, 1, WORLD, NO_STATUS);
    TIMED("sendrecv_self", len) MPI_Sendrecv(out, len, MPI_BYTE, rank, 1, in, len, MPI_BYTE, rank, 1, WORLD, NO_STATUS);
    TIMED("sendrecv_replace", len) MPI_Sendrecv_replace(fresh(len), len, MPI_BYTE, peer, 1, peer, 1, WORLD, NO_STATUS);
    TIMED("irecv_send_wait", len) {
        MPI_Irecv(in, len, MPI_BYTE, peer, 1, WORLD, requests);
        MPI_Send(fresh(len), len, MPI_BYTE, peer, 1, WORLD);
        MPI_Wait(requests, NO_STATUS);
    }
    TIMED("issend_test", len) {
        MPI_Irecv(in, len, MPI_BYTE, peer, 1, WORLD, &requests[0]);
        MPI_Issend(fresh(len), len, MPI_BYTE, peer, 1, WORLD, &requests[1]);
        for (flag = 0; !flag;) MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
    }
    TIMED("probe_recv", len) {
        MPI_Isend(fresh(len), len, MPI_BYTE, peer, 1, WORLD, requests);
        MPI_Probe(MPI_ANY_SOURCE, 1, WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &number);
        MPI_Recv(in, number, MPI_BYTE, status.MPI_SOURCE, 1, WORLD, NO_STATUS);
        MPI_Wait(requests, NO_STATUS);
    }
    TIMED("mprobe_mrecv", len) {
        MPI_Isend(fresh(len), len, MPI_BYTE, peer, 1, WORLD, requests);
        MPI_Mprobe(peer, 1, WORLD, &message, &status);
        MPI_Mrecv(in, len, MPI_BYTE, &message, NO_STATUS);
        MPI_Wait(requests, NO_STATUS);
    }
    MPI_Recv_init(in, len, MPI_BYTE, peer, 1, WORLD, &requests[0]);
    MPI_Send_init(out, len, MPI_BYTE, peer, 1, WORLD, &requests[1]);
    TIMED("startall", len) fresh(len), MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    if (len * PENDING > MOST) return;
    TIMED("waitall_48", len) post_many(len), MPI_Waitall(2 * PENDING, requests, MPI_STATUSES_IGNORE);
    TIMED("waitsome_48", len) {
        post_many(len);
        do MPI_Waitsome(PENDING, requests, &number, numbers, MPI_STATUSES_IGNORE);
        while (number != MPI_UNDEFINED);
        MPI_Waitall(PENDING, requests + PENDING, MPI_STATUSES_IGNORE);
    }
}

static void idle_requests(void) {
    TIMED("null_sendrecv", 0) MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 1, in, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &status);
    TIMED("cancel", 0) MPI_Irecv(in, 1, MPI_INT, peer, 1, WORLD, requests), MPI_Cancel(requests), MPI_Wait(requests, &status);
    TIMED("send_init_free", 0) MPI_Send_init(out, 1, MPI_INT, peer, 1, WORLD, requests), MPI_Request_free(requests);
    for (int nth = 0; nth < PENDING; nth++) MPI_Irecv(in + nth, 1, MPI_BYTE, peer, nth, WORLD, &requests[nth]);
    TIMED("idle_test", 1) MPI_Test(requests, &flag, NO_STATUS);
    TIMED("idle_testany", PENDING) MPI_Testany(PENDING, requests, &number, &flag, NO_STATUS);
    TIMED("idle_testsome", PENDING) MPI_Testsome(PENDING, requests, &number, numbers, MPI_STATUSES_IGNORE);
    TIMED("idle_testall", PENDING) MPI_Testall(PENDING, requests, &flag, MPI_STATUSES_IGNORE);
    TIMED("idle_get_status", 1) MPI_Request_get_status(requests[0], &flag, NO_STATUS);
    TIMED("idle_iprobe", 1) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status);
    for (int nth = 0; nth < PENDING; nth++) MPI_Cancel(&requests[nth]), MPI_Wait(&requests[nth], NO_STATUS);
}

static void use_type(const char *packing, const char *exchange, int items, MPI_Datatype type) {
    MPI_Type_commit(&type);
    TIMED(packing, items) {
        MPI_Pack(out, 1, type, in, MOST, &(int){0}, WORLD);
        MPI_Unpack(in, MOST, &(int){0}, out, 1, type, WORLD);
    }
    TIMED(exchange, items) MPI_Sendrecv(out, 1, type, peer, 1, in, 1, type, peer, 1, WORLD, NO_STATUS);
    MPI_Type_free(&type);
}

static void datatypes(int items) {
    int *lens = malloc(items * sizeof *lens), *places = malloc(items * sizeof *places), edge = items > 100 ? 44 : 6;
    int sizes[] = {edge, edge, edge}, slab[] = {edge - 2, 2, edge - 2}, corner[] = {1, 1, 1};
    MPI_Aint offsets[] = {0, 8, 36}, bound, extent;
    MPI_Datatype type, record, fields[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR};
    for (int nth = 0; nth < items; nth++) lens[nth] = 1 + nth * 7 % 5, places[nth] = 9 * nth + nth % 3;
#define COMMIT_FREE MPI_Type_commit(&type), MPI_Type_free(&type)
    TIMED("type_vector", items) MPI_Type_vector(items, 3, 11, MPI_FLOAT, &type), COMMIT_FREE;
    TIMED("type_indexed", items) MPI_Type_indexed(items, lens, places, MPI_DOUBLE, &type), COMMIT_FREE;
    TIMED("type_subarray", items) MPI_Type_create_subarray(3, sizes, slab, corner, MPI_ORDER_C, MPI_DOUBLE, &type), COMMIT_FREE;
    MPI_Type_create_struct(3, (int[]){1, 3, 5}, offsets, fields, &record);
    MPI_Type_contiguous(items, record, &type), use_type("pack_records", "exchange_records", items, type);
    MPI_Type_vector(items, 3, 11, MPI_FLOAT, &type), use_type("pack_vector", "exchange_vector", items, type);
    MPI_Type_indexed(items, lens, places, MPI_DOUBLE, &type), use_type("pack_indexed", "exchange_indexed", items, type);
    MPI_Type_create_subarray(3, sizes, slab, corner, MPI_ORDER_C, MPI_DOUBLE, &type), use_type("pack_slab", "exchange_slab", items, type);
    TIMED("pack_external", items) MPI_Pack_external("external32", out, items, MPI_DOUBLE, in, MOST, &(MPI_Aint){0});
    TIMED("reduce_local_sum", items) MPI_Reduce_local(out, in, items, MPI_INT, MPI_SUM);
    TIMED("reduce_local_maxloc", items) MPI_Reduce_local(out, in, items, MPI_DOUBLE_INT, MPI_MAXLOC);
    if (items < 100) {
        TIMED("type_contiguous", 1) MPI_Type_contiguous(5, MPI_INT, &type), COMMIT_FREE;
        TIMED("type_struct", 3) MPI_Type_create_struct(3, (int[]){1, 3, 5}, offsets, fields, &type), COMMIT_FREE;
        TIMED("type_size", 1) MPI_Type_size(record, &number);
        TIMED("type_get_extent", 1) MPI_Type_get_extent(MPI_DOUBLE, &bound, &extent);
        TIMED("get_address", 1) MPI_Get_address(out, &bound);
        TIMED("pack_size", 1) MPI_Pack_size(7, MPI_INT, WORLD, &number);
        TIMED("pack_scalar", 1) MPI_Pack(out, 1, MPI_INT, in, MOST, &(int){0}, WORLD);
        TIMED("get_count", 1) MPI_Get_count(&status, MPI_BYTE, &number);
    }
    MPI_Type_free(&record), free(lens), free(places);
}

static void nothing(void *left, void *right, int *count, MPI_Datatype *type) {}

static void communicators(void) {
    MPI_Comm comm, grid;
    MPI_Group all, group;
    MPI_Op op;
    MPI_Info info;
    int key, shape[] = {ranks, 1, 1}, periods[] = {1, 1, 0}, place[3];
    char text[MPI_MAX_ERROR_STRING + MPI_MAX_PROCESSOR_NAME];
    void *value;
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Cart_create(WORLD, 3, shape, periods, 0, &grid);
    MPI_Comm_set_attr(grid, key, out);
    TIMED("comm_rank", 1) MPI_Comm_rank(grid, &number);
    TIMED("comm_size", 1) MPI_Comm_size(WORLD, &number);
    TIMED("comm_compare", 1) MPI_Comm_compare(WORLD, grid, &number);
    TIMED("comm_get_attr", 1) MPI_Comm_get_attr(grid, key, &value, &flag);
    TIMED("comm_set_attr", 1) MPI_Comm_set_attr(grid, key, in);
    TIMED("comm_c2f_f2c", 1) *(volatile MPI_Comm *)&comm = MPI_Comm_f2c(MPI_Comm_c2f(grid));
    TIMED("comm_test_inter", 1) MPI_Comm_test_inter(grid, &flag);
    TIMED("comm_group", 1) MPI_Comm_group(grid, &group), MPI_Group_free(&group);
    TIMED("group_incl", 1) MPI_Group_incl(all, 1, &peer, &group), MPI_Group_free(&group);
    TIMED("group_translate", 1) MPI_Group_translate_ranks(all, 1, &peer, all, &number);
    TIMED("comm_dup_use", 1) MPI_Comm_dup(grid, &comm), MPI_Barrier(comm), MPI_Comm_free(&comm);
    TIMED("comm_create", 1) MPI_Comm_create(WORLD, all, &comm), MPI_Comm_free(&comm);
    TIMED("comm_create_group", 1) MPI_Comm_create_group(WORLD, all, 1, &comm), MPI_Comm_free(&comm);
    TIMED("comm_split_type", 1) MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm), MPI_Comm_free(&comm);
    TIMED("cart_create", 3) MPI_Cart_create(WORLD, 3, shape, periods, 0, &comm), MPI_Comm_free(&comm);
    TIMED("cart_sub", 3) MPI_Cart_sub(grid, periods, &comm), MPI_Comm_free(&comm);
    TIMED("cart_shift", 3) MPI_Cart_shift(grid, 0, 1, &number, &flag);
    TIMED("cart_coords", 3) MPI_Cart_coords(grid, peer, 3, place);
    TIMED("cart_rank", 3) MPI_Cart_rank(grid, (int[]){1, 0, 0}, &number);
    TIMED("dims_create", 3) MPI_Dims_create(4320, 3, (int[]){0, 0, 0});
    TIMED("self_allreduce", 8) MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_SELF);
    TIMED("self_bcast", 8) MPI_Bcast(out, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
    TIMED("self_barrier", 0) MPI_Barrier(MPI_COMM_SELF);
    TIMED("op_create", 1) MPI_Op_create(nothing, 1, &op), MPI_Op_free(&op);
    TIMED("info_set", 1) MPI_Info_create(&info), MPI_Info_set(info, "colour", "green"), MPI_Info_free(&info);
    TIMED("wtime", 1) MPI_Wtime();
    TIMED("initialized", 1) MPI_Initialized(&flag), MPI_Finalized(&flag);
    TIMED("processor_name", 1) MPI_Get_processor_name(text, &number);
    TIMED("error_string", 1) MPI_Error_string(MPI_ERR_TAG, text, &number);
    TIMED("alloc_mem", 300) MPI_Alloc_mem(300, MPI_INFO_NULL, &value), MPI_Free_mem(value);
    TIMED("alloc_mem", 300000) MPI_Alloc_mem(300000, MPI_INFO_NULL, &value), *(char *)value = 1, MPI_Free_mem(value);
    MPI_Comm_free(&grid), MPI_Group_free(&all), MPI_Comm_free_keyval(&key);
}

static void use_window(MPI_Win window, const char *kind) {
    char name[64];
#define NAMED(row) (snprintf(name, sizeof name, "%s_%s", kind, row), name)
    for (int nth = 0; nth < LENGTHS; nth++) {
        int len = lengths[nth], longs = len / 8;
        MPI_Win_lock_all(0, window);
        TIMED(NAMED("put"), len) MPI_Put(fresh(len), len, MPI_BYTE, peer, 0, len, MPI_BYTE, window), MPI_Win_flush(peer, window);
        TIMED(NAMED("rget"), len) MPI_Rget(in, len, MPI_BYTE, peer, 0, len, MPI_BYTE, window, requests), MPI_Wait(requests, NO_STATUS);
        TIMED(NAMED("accumulate"), len) MPI_Accumulate(out, longs, MPI_LONG, peer, 0, longs, MPI_LONG, MPI_SUM, window), MPI_Win_flush_all(window);
        if (nth == 0) TIMED(NAMED("swap"), 8) MPI_Compare_and_swap(out, out + 8, in, MPI_LONG, peer, 0, window), MPI_Win_flush(peer, window);
        if (nth == 0) TIMED(NAMED("sync"), 0) MPI_Win_sync(window);
        MPI_Win_unlock_all(window);
        MPI_Barrier(WORLD);
        TIMED(NAMED("lock_get"), len) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
            MPI_Get(in, len, MPI_BYTE, peer, 0, len, MPI_BYTE, window);
            MPI_Win_unlock(peer, window);
        }
        MPI_Win_fence(0, window);
        TIMED(NAMED("fence_put"), len) MPI_Put(fresh(len), len, MPI_BYTE, peer, 0, len, MPI_BYTE, window), MPI_Win_fence(0, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    }
    MPI_Win_free(&window);
}

static void windows(void) {
    MPI_Win window;
    void *base, *own = calloc(1, MOST);
    TIMED("win_create", 4096) MPI_Win_create(own, 4096, 1, MPI_INFO_NULL, WORLD, &window), MPI_Win_free(&window);
    TIMED("win_allocate", 4096) MPI_Win_allocate(4096, 1, MPI_INFO_NULL, WORLD, &base, &window), MPI_Win_free(&window);
    MPI_Win_create(own, MOST, 1, MPI_INFO_NULL, WORLD, &window), use_window(window, "created");
    MPI_Win_allocate(MOST, 1, MPI_INFO_NULL, WORLD, &base, &window), use_window(window, "allocated");
    free(own);
}

static void files(void) {
    MPI_File file;
    MPI_Offset size;
    MPI_File_open(WORLD, "survey.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    for (int nth = 0; nth < LENGTHS; nth++) {
        int len = lengths[nth];
#define PLACE ((serial % 8 * ranks + rank) * len)
        TIMED("write_at", len) MPI_File_write_at(file, PLACE, out, len, MPI_BYTE, &status);
        TIMED("read_at", len) MPI_File_read_at(file, PLACE, in, len, MPI_BYTE, &status);
        TIMED("write_at_all", len) MPI_File_write_at_all(file, PLACE, out, len, MPI_BYTE, &status);
        TIMED("read_at_all", len) MPI_File_read_at_all(file, PLACE, in, len, MPI_BYTE, &status);
        TIMED("iwrite_at", len) MPI_File_iwrite_at(file, PLACE, out, len, MPI_BYTE, requests), MPI_Wait(requests, &status);
        TIMED("seek_write", len) MPI_File_seek(file, PLACE, MPI_SEEK_SET), MPI_File_write(file, out, len, MPI_BYTE, &status);
    }
    TIMED("file_get_size", 0) MPI_File_get_size(file, &size);
    TIMED("file_set_view", 0) MPI_File_set_view(file, 8 * rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    start(argc, argv);
    if (ranks % 2) return fputs("survey takes an even number of ranks\n", stderr), MPI_Abort(WORLD, 2);
    peer = rank ^ 1, out = calloc(1, MOST), in = calloc(1, MOST);
    MPI_Buffer_attach(malloc(MOST), MOST);
    for (int nth = 0; nth < LENGTHS; nth++) messages(lengths[nth]);
    idle_requests();
    datatypes(12), datatypes(9000);
    communicators();
    windows();
    files();
    return finish_timing();
}
