/* What the datatype tests share. */
#include "check.h"

#define INTS(...) (int[]){__VA_ARGS__}
#define AINTS(...) (MPI_Aint[]){__VA_ARGS__}
#define COUNTS(...) (MPI_Count[]){__VA_ARGS__}
#define TYPES(...) (MPI_Datatype[]){__VA_ARGS__}

static inline int has_bounds(MPI_Datatype type, MPI_Aint lb, MPI_Aint extent) {
    MPI_Aint found[2];
    MPI_Count large[2], old[2];
    MPI_Type_get_extent(type, &found[0], &found[1]);
    MPI_Type_get_extent_c(type, &large[0], &large[1]);
    MPI_Type_get_extent_x(type, &old[0], &old[1]);
    CHECK(large[0] == found[0] && large[1] == found[1] && old[0] == found[0] && old[1] == found[1]);
    return found[0] == lb && found[1] == extent;
}

/* Whether a message of these items takes just these ints of an array, in this order. Frees the type. */
static inline int selects(MPI_Datatype type, int items, int count, const int *expected) {
    int from[64], to[64];
    MPI_Status status;
    for (int i = 0; i < 64; i++) from[i] = i;
    MPI_Type_commit(&type);
    MPI_Sendrecv(from, items, type, 0, 0, to, 64, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
    return count_in(&status, MPI_INT) == count && memcmp(to, expected, count * sizeof(int)) == 0;
}
