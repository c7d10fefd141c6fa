// What a program writes to a standard stream that it has closed reaches none of MPI's memory, sockets or files.
// ranks: 1 2
// env: FERRY_TRANSPORT=tcp
#include <unistd.h>

#include "check.h"

static int streams_are_useless(void) {
    char byte;
    return read(0, &byte, 1) == -1 && write(1, "text", 4) == -1;
}

int main(void) {
    close(0), close(1);
    start();
    CHECK(streams_are_useless());
    close(1);
    MPI_Barrier(WORLD);
    CHECK(streams_are_useless());

    MPI_File file;
    MPI_Offset bytes;
    char name[40];
    sprintf(name, "data.%d", rank);
    close(1);
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    CHECK(streams_are_useless());
    CHECK(MPI_File_get_size(file, &bytes) == MPI_SUCCESS && bytes == 0);
    MPI_File_close(&file);
    return MPI_Finalize();
}
