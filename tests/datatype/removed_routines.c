/* The MPI-1 routines and markers that old binaries use. */
// ranks: 1
// abis: mpich openmpi
#include "types.h"

int main(void) {
    MPI_Datatype type;
    MPI_Aint lb, ub, extent, address;
    start();
    MPI_Type_struct(3, INTS(1, 1, 1), AINTS(-4, 0, 8), TYPES(MPI_LB, MPI_INT, MPI_UB), &type);
    MPI_Type_lb(type, &lb);
    MPI_Type_ub(type, &ub);
    MPI_Type_extent(type, &extent);
    CHECK(lb == -4 && ub == 8 && extent == 12 && selects(type, 2, 2, INTS(0, 3)));
    MPI_Type_hvector(2, 1, 8, MPI_INT, &type);
    CHECK(selects(type, 1, 2, INTS(0, 2)));
    MPI_Type_hindexed(2, INTS(2, 1), AINTS(20, 0), MPI_INT, &type);
    CHECK(selects(type, 1, 3, INTS(5, 6, 0)));
    MPI_Address(&lb, &address);
    CHECK(address == (MPI_Aint)&lb);
    return MPI_Finalize();
}
