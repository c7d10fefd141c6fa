// The types that differ between processors are as the C compiler has them: char, wchar_t and long double.
// ranks: 2
#include <complex.h>
#include <float.h>
#include <limits.h>
#include <wchar.h>

#include "check.h"

static void characters(void) {
    char own = rank == 0 ? 1 : (char)0x80, most;
    MPI_Allreduce(&own, &most, 1, MPI_CHAR, MPI_MAX, WORLD);
    CHECK(most == (CHAR_MIN < 0 ? 1 : (char)0x80));
    int bytes;
    MPI_Type_size(MPI_WCHAR, &bytes);
    CHECK(bytes == sizeof(wchar_t));
}

/* Each result needs the last bit of the type. */
static void reductions(void) {
    long double own = rank == 0 ? 1 : LDBL_EPSILON, sum;
    MPI_Allreduce(&own, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    CHECK(sum == 1 + LDBL_EPSILON);

    struct {
        long double value;
        int index;
    } located[2] = {{1 + rank * LDBL_EPSILON, rank}, {1 - rank * LDBL_EPSILON, rank}};
    MPI_Allreduce(MPI_IN_PLACE, located, 2, MPI_LONG_DOUBLE_INT, MPI_MAXLOC, WORLD);
    CHECK(located[0].value == sum && located[0].index == 1 && located[1].value == 1 && located[1].index == 0);

    long double complex product = rank == 0 ? CMPLXL(sum, 2) : CMPLXL(0, 1);
    MPI_Allreduce(MPI_IN_PLACE, &product, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, WORLD);
    CHECK(product == CMPLXL(-2, sum));
}

static void external32(void) {
    const unsigned char binary128[16] = {0xbf, 0xff, 0x80, [9] = 0x02};
    long double value = -1.5L - 0x1p-63L, back;
    unsigned char packed[16];
    MPI_Aint written = 0, read = 0;
    MPI_Pack_external("external32", &value, 1, MPI_LONG_DOUBLE, packed, sizeof packed, &written);
    CHECK(written == 16 && memcmp(packed, binary128, 16) == 0);
    MPI_Unpack_external("external32", packed, sizeof packed, &read, &back, 1, MPI_LONG_DOUBLE);
    CHECK(back == value);
}

int main(void) {
    start();
    characters();
    reductions();
    external32();
    return MPI_Finalize();
}
