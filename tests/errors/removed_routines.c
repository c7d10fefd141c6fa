// Prebuilt programs still find the handler routines that MPI-3.0 removed.
// ranks: 1
// abis: mpich openmpi
#include "check.h"

static int seen;

static void note(MPI_Comm *comm, int *code, ...) { seen = *code; }

int main(void) {
    MPI_Errhandler made, found;
    start();
    MPI_Errhandler_create(note, &made), MPI_Errhandler_set(WORLD, made), MPI_Errhandler_get(WORLD, &found);
    CHECK(found == made && MPI_Comm_size(WORLD, NULL) == MPI_ERR_ARG && seen == MPI_ERR_ARG);
    return MPI_Finalize();
}
