// MPI_Alloc_mem honours the alignment hint, and both routines refuse what they cannot do.
// ranks: 1
#include "check.h"

int main(void) {
    MPI_Info info;
    char *base, hint[16];
    start(), return_errors();
    MPI_Info_create(&info);
    for (int alignment = 1; alignment <= 1 << 21; alignment *= 8) {
        snprintf(hint, sizeof hint, "%d", alignment);
        MPI_Info_set(info, "mpi_minimum_memory_alignment", hint);
        CHECK(!MPI_Alloc_mem(1000, info, &base) && (uintptr_t)base % alignment == 0 && (uintptr_t)base % 16 == 0);
        memset(base, 1, 1000);
        CHECK_FAILS(MPI_ERR_BASE, MPI_Free_mem(base + 1));
        CHECK(!MPI_Free_mem(base));
        CHECK_FAILS(MPI_ERR_BASE, MPI_Free_mem(base));
    }
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "100");
    CHECK(!MPI_Alloc_mem(0, info, &base) && !MPI_Free_mem(base));
    CHECK_FAILS(MPI_ERR_NO_MEM, MPI_Alloc_mem((MPI_Aint)1 << 62, MPI_INFO_NULL, &base));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Alloc_mem(-1, MPI_INFO_NULL, &base));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Alloc_mem(1, MPI_INFO_NULL, NULL));
    return MPI_Finalize();
}
