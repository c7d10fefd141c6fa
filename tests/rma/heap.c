// Memory from MPI_Alloc_mem is mapped by the host's other ranks, goes back to the system, and is copied by a fork.
// ranks: 2
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 80 << 20 };

static void windows_map_it(MPI_Aint bytes) {
    char *own, *theirs;
    int unit;
    MPI_Aint len;
    MPI_Win win;
    MPI_Alloc_mem(bytes + 3, MPI_INFO_NULL, &own);
    own[bytes + 2] = 1 + rank;
    MPI_Win_create(own + 3, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_shared_query(win, !rank, &len, &unit, &theirs);
    CHECK(len == bytes && theirs[bytes - 1] == 2 - rank);
    MPI_Win_free(&win);
    MPI_Free_mem(own);
}

static void pages_go_back(void) {
    char *block;
    unsigned char is_resident;
    MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &block);
    void *page = (void *)((uintptr_t)(block + LARGE / 2) & -(uintptr_t)getpagesize());
    *(char *)page = 1;
    CHECK(mincore(page, 1, &is_resident) == 0 && is_resident & 1);
    MPI_Free_mem(block);
    CHECK(mincore(page, 1, &is_resident) == 0 && !(is_resident & 1));
}

/* Neither side sees what the other writes later, and the child's free leaves the parent's block alone. */
static void a_child_has_a_copy(void) {
    char *block, go;
    int pipes[2], status;
    MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &block);
    block[0] = block[LARGE / 2] = block[LARGE - 1] = 1;
    CHECK(pipe(pipes) == 0);
    pid_t child = fork();
    if (child == 0) {
        int is_right = read(pipes[0], &go, 1) == 1 && block[0] == 1 && block[LARGE / 2] == 1 && block[LARGE - 1] == 1;
        block[LARGE / 2] = 3;
        if (fork() == 0) _exit(block[LARGE / 2] != 3);
        is_right &= wait(&status) > 0 && status == 0;
        MPI_Free_mem(block);
        _exit(!is_right);
    }
    block[0] = 2;
    CHECK(write(pipes[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(block[0] == 2 && block[LARGE / 2] == 1);
    MPI_Free_mem(block);
}

int main(void) {
    start();
    windows_map_it(1);
    windows_map_it(LARGE);
    pages_go_back();
    a_child_has_a_copy();
    return MPI_Finalize();
}
