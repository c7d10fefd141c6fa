// A rank that dies while it writes a message to shared memory delivers none of it, whatever the message's size.
// ranks: 6
// mpiexec: --with-ft ulfm
#include "survive.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { MOST = 1 << 21, BYSTANDER = 5 };
static const int SIZES[] = {0, 64, 6000, 60000, MOST};
static char room[MOST];

/* Only the first half can be read. */
static char *half_readable(int bytes) {
    char *memory = mmap(NULL, 2 * MOST, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + MOST, MOST, PROT_NONE) == 0);
    return memory + MOST - bytes / 2;
}

int main(void) {
    start_surviving();
    if (rank != 0 && rank != BYSTANDER) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        MPI_Send(half_readable(SIZES[rank]), SIZES[rank], MPI_CHAR, 0, 0, WORLD);
        CHECK(!"the send to crash");
    }
    for (int victim = 1, whole; rank == 0 && victim < BYSTANDER; victim++) {
        CHECK_OK(MPI_Recv(&whole, 1, MPI_INT, victim, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK(whole == victim);
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(room, MOST, MPI_CHAR, victim, 0, WORLD, MPI_STATUS_IGNORE));
    }
    memset(room, rank + 1, MOST);
    int other = BYSTANDER - rank;
    CHECK_OK(MPI_Sendrecv_replace(room, MOST, MPI_CHAR, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE));
    CHECK(room[0] == other + 1 && room[MOST - 1] == other + 1);
    return finish_with(2);
}
