// Shared and allocated windows are direct under `ulimit -f`, on any members, even if they are larger than it.
// ranks: 1 3
#include <sys/resource.h>

#include "check.h"

enum { LEN = 4 << 20 };

static void limit(int resource, rlim_t bytes) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    CHECK(setrlimit(resource, &limit) == 0);
}

static int system_v_mappings(void) {
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "/SYSV") != NULL;
    fclose(maps);
    return count;
}

static void share(int (*allocate)(MPI_Aint, int, MPI_Info, MPI_Comm, void *, MPI_Win *)) {
    char *own, *next;
    int unit, one = 1, before;
    MPI_Aint len;
    MPI_Win window;
    CHECK(allocate(LEN, 1, MPI_INFO_NULL, WORLD, &own, &window) == MPI_SUCCESS);
    own[LEN - 1] = (char)(rank + 1);
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(&one, &before, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, (rank + 1) % size, &len, &unit, &next);
    CHECK(len == LEN && next[LEN - 1] == (rank + 1) % size + 1 && (rank > 0 || *(int *)own == size));
    MPI_Win_free(&window);
    CHECK(system_v_mappings() == 0);
}

int main(void) {
    char *memory;
    MPI_Win window;
    start();
    return_errors();
    /* In the first round all have the limit, since a window made without one leaves the job's file long. */
    for (int limited = -1; limited < size; limited++) {
        limit(RLIMIT_FSIZE, limited < 0 || limited == rank ? 1000 : RLIM_INFINITY);
        share(MPI_Win_allocate_shared);
        share(MPI_Win_allocate);
        if (limited < 0 || limited == rank) limit(RLIMIT_AS, 512 << 20);
        CHECK_FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(rank ? 0 : 512 << 20, 1, MPI_INFO_NULL, WORLD, &memory, &window));
        limit(RLIMIT_AS, RLIM_INFINITY);
    }
    return MPI_Finalize();
}
