// Mistakes that few programs make get their own classes, and leave the library in working order.
// ranks: 1
#include "check.h"

static void in_messages(void) {
    int word = 5, got = 0;
    MPI_Comm comm;
    MPI_Message message;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    CHECK_FAILS(MPI_ERR_TAG, MPI_Recv(&got, 1, MPI_INT, 0, -77, comm, MPI_STATUS_IGNORE));
    MPI_Isend(&word, 1, MPI_INT, 0, 0, comm, &request);
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Pready(0, request));
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    /* This error belongs to the message's communicator. */
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Mrecv(NULL, 1, MPI_INT, &message, MPI_STATUS_IGNORE));
    return_errors();
    CHECK(MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE) == MPI_SUCCESS && got == word);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void in_reductions(void) {
    double left[2] = {0}, right[2] = {0};
    MPI_Datatype mixed;
    MPI_Win window;
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Reduce_local(left, left, 1, MPI_DOUBLE, MPI_SUM));
    CHECK_FAILS(MPI_ERR_OP, MPI_Reduce_local(left, right, 1, MPI_DOUBLE, MPI_MAXLOC));
    CHECK_FAILS(MPI_ERR_OP, MPI_Reduce_local(left, right, 1, MPI_C_DOUBLE_COMPLEX, MPI_MAX));
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &mixed);
    MPI_Type_commit(&mixed);
    MPI_Win_create(right, sizeof right, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, window);
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Accumulate(left, 1, mixed, 0, 0, 1, mixed, MPI_SUM, window));
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Type_free(&mixed);
}

static void in_file_names(void) {
    MPI_File file;
    fclose(fopen("plain", "w"));
    CHECK_FAILS(MPI_ERR_BAD_FILE, MPI_File_open(WORLD, "plain/inside", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    CHECK_FAILS(MPI_ERR_BAD_FILE, MPI_File_open(WORLD, ".", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
}

int main(void) {
    start();
    return_errors();
    in_messages();
    in_reductions();
    in_file_names();
    return MPI_Finalize();
}
