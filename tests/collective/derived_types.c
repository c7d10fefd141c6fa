// Collectives step by a datatype's extent, leave its gaps alone, and keep it alive after the program has freed it.
// ranks: 3
#include "forms.h"

enum { RANKS = 3 };

static MPI_Datatype every_other(void) {
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    return type;
}

static void add_every_other(void *left, void *right, int *len, MPI_Datatype *datatype) {
    MPI_Aint lower, extent;
    MPI_Type_get_extent(*datatype, &lower, &extent);
    CHECK(extent == 2 * sizeof(int));
    for (int i = 0; i < *len; i++) ((int *)right)[2 * i] += ((int *)left)[2 * i];
}

int main(void) {
    int spaced[RANKS][2], dense[RANKS];
    MPI_Op add;
    start();
    MPI_Datatype type = every_other();
    MPI_Op_create(add_every_other, 1, &add);
    for (form = 0; form < FORMS; form++) {
        memset(spaced, -1, sizeof spaced);
        RUN(Allgather, allgather, &rank, 1, MPI_INT, spaced, 1, type, WORLD);
        RUN(Alltoall, alltoall, spaced, 1, type, dense, 1, MPI_INT, WORLD);
        for (int r = 0; r < RANKS; r++) CHECK(spaced[r][0] == r && spaced[r][1] == -1 && dense[r] == rank);
        int ones[RANKS] = {1, 1, 1}, downward[RANKS] = {0, -1, -2};
        RUN_INT(Allgatherv, allgatherv, &rank, 1, MPI_INT, spaced[2], ones, downward, type, WORLD);
        RUN(Allreduce, allreduce, MPI_IN_PLACE, spaced, RANKS, type, add, WORLD);
        for (int r = 0; r < RANKS; r++) CHECK(spaced[r][0] == RANKS * (2 - r) && spaced[r][1] == -1);
    }

    MPI_Count counts[RANKS] = {1, 1, 1};
    MPI_Aint reversed[RANKS] = {2, 1, 0};
    MPI_Allgatherv_c(&rank, 1, MPI_INT, dense, counts, reversed, MPI_INT, WORLD);
    CHECK(dense[0] == 2 && dense[2] == 0);

    MPI_Request request;
    MPI_Allreduce_init(MPI_IN_PLACE, spaced, RANKS, type, add, WORLD, MPI_INFO_NULL, &request);
    MPI_Type_free(&type);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(spaced[0][0] == 2 * RANKS * RANKS && spaced[0][1] == -1);
    MPI_Request_free(&request);
    MPI_Op_free(&add);
    return MPI_Finalize();
}
