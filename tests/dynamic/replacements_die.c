// Where deaths are survived, spawned replacements may die too, or outlive all the ranks that mpiexec started.
// ranks: 2
// mpiexec: --with-ft ulfm
#include <mpi-ext.h>

#include "jobs.h"

/* The ranks that die in turn, of the two that were there and the two that have just joined them. */
static const int victims[][2] = {{2, 3}, {3, 1}, {0, 2}};
enum { ROUNDS = sizeof victims / sizeof *victims };

static MPI_Comm merged(MPI_Comm other, int is_child) {
    MPI_Comm all;
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    CHECK(MPI_Intercomm_merge(other, is_child, &all) == MPI_SUCCESS);
    MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    MPI_Comm_free(&other);
    return all;
}

static MPI_Comm without(MPI_Comm comm, const int dying[2]) {
    int me, left, class, flag = 1;
    MPI_Comm survivors;
    MPI_Comm_rank(comm, &me);
    CHECK(MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS);
    if (me == dying[0] || me == dying[1]) raise(SIGKILL);
    for (int nth = 0; nth < 2; nth++) {
        MPI_Error_class(MPI_Recv(&flag, 1, MPI_INT, dying[nth], 0, comm, MPI_STATUS_IGNORE), &class);
        CHECK(class == MPIX_ERR_PROC_FAILED);
    }
    CHECK(MPIX_Comm_shrink(comm, &survivors) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
    CHECK(MPI_Allreduce(&(int){1}, &left, 1, MPI_INT, MPI_SUM, survivors) == MPI_SUCCESS && left == 2);
    return survivors;
}

int main(int argc, char **argv) {
    start();
    MPI_Comm comm = WORLD;
    int round = 0;
    if (get_parent() != MPI_COMM_NULL) {
        round = atoi(argv[1]);
        comm = without(merged(get_parent(), 1), victims[round++]);
    }
    for (; round < ROUNDS; round++) {
        char number[] = {(char)('0' + round), 0};
        comm = without(merged(spawn(argv[0], number, 2, comm), 0), victims[round]);
    }
    return MPI_Finalize();
}
