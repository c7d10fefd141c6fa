// A file's fatal handler says which routine called it.
// ranks: 1
// fails: MPI_File_call_errhandler: the program called the file's error handler
#include "check.h"

int main(void) {
    start();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_call_errhandler(MPI_FILE_NULL, MPI_ERR_IO);
    return MPI_Finalize();
}
