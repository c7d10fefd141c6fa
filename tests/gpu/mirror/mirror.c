/* Preloaded into a program that knows nothing of GPUs, this moves its buffers to a device: the stand-in shows all host
 * memory at a second address, where the host faults. MIRROR_SHARE of every eight buffers are passed by that address. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

int cuInit(unsigned flags);
void stand_in_mirror(uint64_t start, size_t size, uint64_t bytes);

typedef uint64_t Word;
/* Where x86-64 Linux puts a position-independent program, its heap, its mappings and its stacks. */
static const Word LOWEST = 0x550000000000, END = 0x800000000000, DISTANCE = 0x400000000000;
static Word share = 8;

__attribute__((constructor)) static void set_up(void) {
    if (getenv("MIRROR_SHARE")) share = atoi(getenv("MIRROR_SHARE"));
    cuInit(0), stand_in_mirror(LOWEST - DISTANCE, END - LOWEST, LOWEST);
}

/* One address is always treated alike, so that arguments which are the same stay so. */
static Word moved(Word address) {
    return LOWEST <= address && address < END && (address * 0x9e3779b97f4a7c15) >> 61 < share ? address - DISTANCE : address;
}

/* No routine has more arguments, and none with a buffer has a floating-point one. `buffers` has a bit for each. */
#define WORDS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m, Word n
#define PASS(word, nth) (buffers >> nth & 1 ? moved(word) : word)
#define MIRROR(name, mask)                                                                                          \
    int name(WORDS) {                                                                                               \
        static int (*_Atomic routine)(WORDS);                                                                       \
        const int buffers = mask;                                                                                   \
        if (!routine) routine = dlsym(RTLD_NEXT, #name);                                                            \
        return routine(PASS(a, 0), PASS(b, 1), PASS(c, 2), PASS(d, 3), PASS(e, 4), PASS(f, 5), g, h, i, j, k, l, m, n); \
    }

#include "routines.h"
