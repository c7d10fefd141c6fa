/* A zeroed window of any flavour, addressed in bytes. */
#include "check.h"

enum { MOST_RANKS = 8 };

static MPI_Win win;
static void *mine;
static int flavor, left, right;
/* Whether this rank's part of a created or dynamic window comes from MPI_Alloc_mem. */
static int is_from_heap;
static MPI_Aint starts[MOST_RANKS];

/* The displacement of a byte of a rank's memory. */
static inline MPI_Aint at(int target, MPI_Aint byte) { return starts[target] + byte; }

static inline int is_own_memory(void) { return flavor == MPI_WIN_FLAVOR_CREATE || flavor == MPI_WIN_FLAVOR_DYNAMIC; }

static inline void open_window(MPI_Aint bytes) {
    MPI_Aint start = 0;
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    if (is_from_heap) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &mine);
    else if (is_own_memory()) mine = malloc(bytes);
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &mine, &win);
    } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, WORLD, &mine, &win);
    } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
        MPI_Win_create(mine, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
        MPI_Win_attach(win, mine, bytes);
        MPI_Get_address(mine, &start);
    }
    memset(mine, 0, bytes);
    MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
}

static inline void close_window(void) {
    CHECK(MPI_Win_free(&win) == MPI_SUCCESS && win == MPI_WIN_NULL);
    if (is_from_heap) MPI_Free_mem(mine);
    else if (is_own_memory()) free(mine);
}

static inline int spans_hosts(void) {
    MPI_Comm host;
    int neighbours;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours), MPI_Comm_free(&host);
    return neighbours < size;
}

static inline void on_every_flavor(void (*test)(void), MPI_Aint bytes) {
    int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC,
                     MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE,   MPI_WIN_FLAVOR_DYNAMIC};
    /* The fifth lies in every rank's heap, and the last two in every other rank's, which mixes the routes. */
    for (int i = 0; i < 7; i++) {
        flavor = flavors[i], is_from_heap = i == 4 || (i > 4 && rank % 2 == 0);
        if (flavor == MPI_WIN_FLAVOR_SHARED && spans_hosts()) continue;
        open_window(bytes);
        test();
        close_window();
    }
    is_from_heap = 0;
}
