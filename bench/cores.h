/* A virtual machine's cores move, so two ranks' timings are comparable only where their cores lay alike. */
#include <mpi.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_long *shared_line;

/* Collective. Only two ranks on one host, with a processor each, get a line. */
static MPI_Win share_line(void) {
    MPI_Comm host;
    MPI_Win window;
    MPI_Aint size;
    int unit, rank, ranks, locals;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank), MPI_Comm_size(host, &locals), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Win_allocate_shared(rank ? 0 : 4096, 1, MPI_INFO_NULL, host, &shared_line, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &shared_line);
    if (rank == 0) atomic_store(shared_line, 0);
    if (ranks != 2 || locals != 2 || sysconf(_SC_NPROCESSORS_ONLN) < 2) shared_line = NULL;
    MPI_Barrier(host);
    MPI_Comm_free(&host);
    return window;
}

/* Two ranks take turns in one cache line, without MPI. */
static int cores_are_far(int rank) {
    enum { TURNS = 500 };
    static long turn;
    double start = 0;
    for (int nth = -TURNS / 5; shared_line && nth < TURNS; nth++, turn += 2) {
        if (nth == 0) start = MPI_Wtime();
        while (atomic_load(shared_line) != turn + rank) {}
        atomic_store_explicit(shared_line, turn + rank + 1, memory_order_release);
    }
    return shared_line && (MPI_Wtime() - start) / TURNS / 2 > 120e-9;
}

/* Collective: "near" if the cores share a cache and did before, "far" if they do not and did not, and otherwise "mixed". */
static const char *cores_since(int were_far, int rank) {
    return shared_line ? (const char *[]){"near", "mixed", "far"}[were_far + cores_are_far(rank)] : "any";
}
