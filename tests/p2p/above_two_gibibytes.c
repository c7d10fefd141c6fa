// A message of more than 2 GiB arrives, with its exact count.
// ranks: 2
// abis: standard
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { WINDOW = 4 << 20, TAIL = 5 };
static const MPI_Count BODY = (MPI_Count)1 << 31;

int main(void) {
    MPI_Status status;
    MPI_Count count;
    char *data = mmap(NULL, BODY + TAIL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(data != MAP_FAILED);
    start();
    if (rank == 0) {
        memcpy(data + BODY - 3, "the end", 3 + TAIL);
        MPI_Send_c(data, BODY + TAIL, MPI_CHAR, 1, 0, WORLD);
    } else {
        /* All but the last window share their pages, so that the test needs little memory. */
        int pages = memfd_create("window", 0);
        CHECK(!ftruncate(pages, WINDOW));
        for (MPI_Count at = 0; at < BODY - WINDOW; at += WINDOW)
            CHECK(mmap(data + at, WINDOW, PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, pages, 0) != MAP_FAILED);
        MPI_Recv_c(data, BODY + TAIL, MPI_CHAR, 0, 0, WORLD, &status);
        CHECK(!strcmp(data + BODY - 3, "the end") && count_in(&status, MPI_CHAR) == MPI_UNDEFINED);
        CHECK(!MPI_Get_count_c(&status, MPI_CHAR, &count) && count == BODY + TAIL);
    }
    return MPI_Finalize();
}
