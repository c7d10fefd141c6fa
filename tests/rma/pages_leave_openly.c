// Pages that the program could send from leave only by calls that an adapter's cache of registrations intercepts.
// ranks: 2
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 80 << 20 };

/* As a cache would, this forgets the address when its page is given up. */
static char *volatile registered;

static void invalidate(char *start, size_t len) {
    if (start <= registered && registered < start + len) registered = NULL;
}

int munmap(void *start, size_t len) {
    invalidate(start, len);
    return syscall(SYS_munmap, start, len);
}

int madvise(void *start, size_t len, int advice) {
    if (advice == MADV_DONTNEED || advice == MADV_REMOVE) invalidate(start, len);
    return syscall(SYS_madvise, start, len, advice);
}

int main(void) {
    char *memory;
    MPI_Win win;
    start();
    MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    registered = memory;
    MPI_Win_free(&win);
    CHECK(!registered);

    MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &memory);
    registered = memory + LARGE / 2;
    MPI_Free_mem(memory);
    CHECK(!registered);
    return MPI_Finalize();
}
