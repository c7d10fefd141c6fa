// A spawn starts the largest number of processes that its `soft` list allows, in each way of writing the list.
// ranks: 1
#include "check.h"

static int spawned_with(char *program, const char *soft) {
    MPI_Info info;
    MPI_Comm children;
    int count;
    MPI_Info_create(&info);
    MPI_Info_set(info, "soft", soft);
    int code = MPI_Comm_spawn(program, MPI_ARGV_NULL, 4, info, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    if (code != MPI_SUCCESS) return -1;
    MPI_Comm_remote_size(children, &count);
    MPI_Comm_disconnect(&children);
    return count;
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    start();
    return_errors();
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    CHECK(spawned_with(argv[0], "1,2,9") == 2);
    CHECK(spawned_with(argv[0], "1:9:2") == 3);
    CHECK(spawned_with(argv[0], "8:1:-3") == 2);
    CHECK(spawned_with(argv[0], "1:4:0") == -1);
    return MPI_Finalize();
}
