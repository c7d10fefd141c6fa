/* What the GPU tests share. They load the driver by themselves, so they run on a real one too, and need no toolkit. */
#include <dlfcn.h>
#include <stdint.h>

#include "check.h"

typedef enum { ON_HOST, PLAIN, POOLED, MAPPED, MANAGED, PINNED, KINDS } Kind;

static inline void *from_driver(const char *name) {
    static void *driver;
    CHECK(driver || (driver = dlopen("libcuda.so.1", RTLD_LAZY)));
    return dlsym(driver, name);
}

/* Each argument is passed as a word. */
#define CUDA(name, ...) call_driver(#name, (const uintptr_t[5]){__VA_ARGS__})
#define WORD(value) ((uintptr_t)(value))

static inline void call_driver(const char *name, const uintptr_t *words) {
    int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) = from_driver(name);
    if (function(words[0], words[1], words[2], words[3], words[4])) check_failed(name, 0, "success");
}

/* Checks of how the work was done pass on a real driver, which keeps no count. */
static inline int is_stand_in(void) { return from_driver("stand_in_calls") != NULL; }

static inline long calls_of(const char *name) {
    return is_stand_in() ? ((long (*)(const char *))from_driver("stand_in_calls"))(name) : 0;
}

static inline void make_fail(const char *name, int code) {
    if (is_stand_in()) ((void (*)(const char *, int))from_driver("stand_in_fail"))(name, code);
}

static inline void *use_device(int device) {
    void *context;
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, WORD(&context), device);
    CUDA(cuCtxSetCurrent, WORD(context));
    return context;
}

static inline char *memory_of(Kind kind, size_t bytes) {
    const char *const allocators[] = {[PLAIN] = "cuMemAlloc_v2", [POOLED] = "cuMemAllocAsync", [MAPPED] = "cuMemAddressReserve",
                                      [MANAGED] = "cuMemAllocManaged", [PINNED] = "cuMemAllocHost_v2"};
    const int on_first_device[8] = {1, 0, 1, 0}, writable_there[] = {1, 0, 3};
    uintptr_t start, backing;
    if (kind == ON_HOST) return malloc(bytes);
    if (kind == MAPPED) bytes = ((bytes >> 21) + 1) << 21;
    call_driver(allocators[kind], (const uintptr_t[5]){WORD(&start), bytes, kind == MANAGED});
    if (kind == MAPPED) {
        CUDA(cuMemCreate, WORD(&backing), bytes, WORD(on_first_device));
        CUDA(cuMemMap, start, bytes, 0, backing);
        CUDA(cuMemSetAccess, start, bytes, WORD(writable_there), 1);
    }
    CUDA(cuCtxSynchronize, 0);
    return (char *)start;
}

static inline void transfer(void *to, const void *from, size_t bytes) {
    CUDA(cuMemcpy, WORD(to), WORD(from), bytes);
    CUDA(cuCtxSynchronize, 0);
}

/* Bytes that depend on the seed, and have no short period. Free them. */
static inline char *noise(uint64_t seed, size_t bytes) {
    uint64_t *words = malloc(bytes + 8);
    for (size_t nth = 0; nth <= bytes / 8; nth++) {
        uint64_t mixed = (nth + (seed << 32) + 1) * 0x9e3779b97f4a7c15;
        words[nth] = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
    }
    return (char *)words;
}

static inline void put_noise(void *to, uint64_t seed, size_t bytes) {
    char *values = noise(seed, bytes);
    transfer(to, values, bytes);
    free(values);
}

static inline int holds(const void *memory, const void *wanted, size_t bytes) {
    char *found = malloc(bytes);
    transfer(found, memory, bytes);
    int is_equal = !memcmp(found, wanted, bytes);
    return free(found), is_equal;
}

/* Runs an operation on two buffers of the host's, and then on these with the same contents. All bytes must end alike. */
static inline int acts_as_on_host(void (*operation)(char *, char *), char *first, char *second, size_t bytes) {
    static uint64_t round;
    uint64_t seed = 100 * ++round + 2 * rank;
    char *models[] = {noise(seed, bytes), noise(seed + 1, bytes)};
    transfer(first, models[0], bytes), transfer(second, models[1], bytes);
    operation(models[0], models[1]);
    operation(first, second);
    int is_alike = holds(first, models[0], bytes) && holds(second, models[1], bytes);
    return free(models[0]), free(models[1]), is_alike;
}
