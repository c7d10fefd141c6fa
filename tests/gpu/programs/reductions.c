// Every predefined reduction gives the host's bits, by a kernel wherever a GPU has the type.
// ranks: 1
#include <math.h>

#include "device.h"

enum { COUNT = 300, STAGED = 20000, ROOM = 32 * STAGED + 64 };
static MPI_Datatype type;
static MPI_Op op;

/* Random bits, with many zeros and ties. No exponent is all ones or close to it, so nothing becomes a NaN. */
static char *operand(int seed, int is_real) {
    char *bytes = noise(seed, ROOM);
    for (int at = 0; at < ROOM; at++) {
        if (is_real && at % 2) bytes[at] &= 0xbf;
        if (at / 32 % 5 == seed || at / 32 % 7 == 0) bytes[at] = at / 32 % 2 && at % 32 == seed;
    }
    return bytes;
}

static void check(char *left, char *right, int count, int is_real) {
    static char *operands[2][2], wanted[ROOM];
    char **values = operands[is_real];
    size_t bytes = 32 * count;
    if (!values[0]) values[0] = operand(1, is_real), values[1] = operand(2, is_real);
    transfer(left, values[0], bytes), transfer(right, values[1], bytes);
    CHECK(!MPI_Reduce_local(values[0], memcpy(wanted, values[1], bytes), count, type, op));
    CHECK(!MPI_Reduce_local(left, right, count, type, op));
    CHECK(holds(right, wanted, bytes) && holds(left, values[0], bytes));
}

int main(void) {
    MPI_Op ops[] = {MPI_MAX, MPI_MIN, MPI_SUM, MPI_PROD, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC};
    MPI_Datatype groups[][16] = {
        {MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T, MPI_BYTE,
         MPI_C_BOOL, MPI_LOGICAL, MPI_2INT, MPI_DATATYPE_NULL},
        {MPI_FLOAT, MPI_DOUBLE, MPI_REAL2, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_FLOAT_INT, MPI_2REAL,
         MPI_2DOUBLE_PRECISION, MPI_DATATYPE_NULL},
        {MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_LONG_INT, MPI_INTEGER16, MPI_REAL16, MPI_DATATYPE_NULL}};
    use_device(0), start(), return_errors();
    char *left = memory_of(PLAIN, ROOM), *right = memory_of(PLAIN, ROOM), *host = memory_of(ON_HOST, ROOM);
    for (int group = 0; group < 3; group++)
        for (int nth = 0; (type = groups[group][nth]) != MPI_DATATYPE_NULL; nth++) {
            int defined = 0;
            for (size_t which = 0; which < sizeof ops / sizeof *ops; which++) {
                if (MPI_Reduce_local(host, host + 32, 1, type, op = ops[which])) continue;
                long launches = calls_of("cuLaunchKernel");
                check(left, right, COUNT, group > 0);
                CHECK(!is_stand_in() || group == 2 || calls_of("cuLaunchKernel") == launches + 1);
                defined++;
            }
            CHECK(defined > 0);
        }

    /* Operands that a kernel cannot take as they lie. */
    MPI_Type_vector(2, 1, 3, MPI_DOUBLE, &groups[0][0]);
    MPI_Type_commit(&groups[0][0]);
    for (int nth = 0; nth < 4; nth++) {
        int count = nth % 2 ? STAGED : 3;
        type = nth < 2 ? MPI_DOUBLE : groups[0][0], op = MPI_PROD;
        check(host, right, count, 1), check(left, host, count, 1), check(left + 4, right + 1, count, 1);
    }

    const float odd[] = {NAN, 1, -0.f, 0.f, INFINITY}, other[] = {1, NAN, 0.f, -0.f, NAN};
    for (int which = 0; which < 2; which++) {
        transfer(left, odd, sizeof odd), transfer(right, other, sizeof other);
        MPI_Reduce_local(odd, memcpy(host, other, sizeof other), 5, MPI_FLOAT, ops[which]);
        MPI_Reduce_local(left, right, 5, MPI_FLOAT, ops[which]);
        CHECK(holds(right, host, sizeof other));
    }
    return MPI_Finalize();
}
