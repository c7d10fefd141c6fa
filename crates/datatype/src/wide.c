// Arithmetic on the floating-point types that Rust lacks. Values may be misaligned, so they move by memcpy.
#include <float.h>
#include <stddef.h>
#include <string.h>

#if LDBL_MANT_DIG == 113
typedef long double binary128;
#define LONG_DOUBLE_BYTES 16
#else
typedef __float128 binary128;
#define LONG_DOUBLE_BYTES 10
#endif

_Static_assert(sizeof(long double) == 16, "the table of predefined types gives long double 16 bytes");

// Each 16-byte number holds `used` bytes. The rest are zeroed, so that equal results are equal bytes.
#define KERNEL(name, type, used, update)                                      \
    void name(const char *left, const char *right, char *out, size_t bytes) { \
        for (size_t at = 0; bytes - at >= sizeof(type); at += sizeof(type)) { \
            type a, b;                                                        \
            memcpy(&a, left + at, sizeof a);                                  \
            memcpy(&b, right + at, sizeof b);                                 \
            update;                                                           \
            memcpy(out + at, &b, sizeof b);                                   \
            for (size_t number = 0; number < sizeof b / 16; number++)         \
                clear_spare_bytes(out + at + 16 * number, used);              \
        }                                                                     \
    }

static inline void clear_spare_bytes(char *number, size_t used) {
    for (size_t at = used; at < 16; at++) number[at] = 0;
}

#define ARITHMETIC(name, type, used)                        \
    KERNEL(ferry_max_##name, type, used, b = a > b ? a : b) \
    KERNEL(ferry_min_##name, type, used, b = a < b ? a : b) \
    KERNEL(ferry_sum_##name, type, used, b += a)            \
    KERNEL(ferry_prod_##name, type, used, b *= a)           \
    typedef struct {                                        \
        type re, im;                                        \
    } complex_##name;                                       \
    KERNEL(ferry_prod_complex_##name, complex_##name, used, \
           type re = a.re * b.re - a.im * b.im; b.im = a.re * b.im + a.im * b.re; b.re = re)

ARITHMETIC(long_double, long double, LONG_DOUBLE_BYTES)
ARITHMETIC(binary128, binary128, 16)

typedef struct __attribute__((packed)) {
    long double value;
    int index;
} located;

#define LOCATION(name, beats)                \
    KERNEL(name, located, LONG_DOUBLE_BYTES, \
           if (a.value beats b.value || (a.value == b.value && a.index < b.index)) b = a)

LOCATION(ferry_maxloc_long_double, >)
LOCATION(ferry_minloc_long_double, <)

void ferry_long_double_to_binary128(char value[16]) {
    long double from;
    memcpy(&from, value, 16);
    binary128 to = from;
    memcpy(value, &to, 16);
}

void ferry_binary128_to_long_double(char value[16]) {
    binary128 from;
    memcpy(&from, value, 16);
    long double to = from;
    memcpy(value, &to, 16);
    clear_spare_bytes(value, LONG_DOUBLE_BYTES);
}
