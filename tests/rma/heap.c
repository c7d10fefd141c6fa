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

/* A receiver that comes late copies by itself, from the heap or through the kernel, into any layout. */
static void messages_from(char *out) {
    enum { LEN = 1 << 20 };
    static char in[2 * LEN];
    MPI_Datatype evens;
    MPI_Request request;
    MPI_Type_vector(LEN, 1, 2, MPI_CHAR, &evens);
    MPI_Type_commit(&evens);
    for (int round = 0; round < 4; round++) {
        int has_gaps = round % 2, is_cut = round == 2;
        for (int i = 0; i < LEN; i++) out[i] = (i + round) % 127;
        memset(in, -1, sizeof in);
        if (rank == 0) {
            MPI_Isend(out, LEN, MPI_CHAR, 1, 0, WORLD, &request);
            usleep(50000);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            usleep(30000);
            int code = MPI_Recv(in, has_gaps ? 1 : LEN - is_cut, has_gaps ? evens : MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(code == (is_cut ? MPI_ERR_TRUNCATE : MPI_SUCCESS) && in[(LEN << has_gaps) - is_cut - has_gaps] == (char)-1);
            for (int i = 0; i < LEN - is_cut; i++) CHECK(in[i << has_gaps] == out[i]);
        }
        MPI_Barrier(WORLD);
    }
    MPI_Type_free(&evens);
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
    static char ordinary[1 << 20];
    char *block;
    start(), return_errors();
    MPI_Alloc_mem(sizeof ordinary, MPI_INFO_NULL, &block);
    messages_from(block), messages_from(ordinary);
    MPI_Free_mem(block);
    windows_map_it(1);
    windows_map_it(LARGE);
    pages_go_back();
    a_child_has_a_copy();
    return MPI_Finalize();
}
