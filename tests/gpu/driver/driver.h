/* A stand-in for libcuda.so.1 with two devices. It is stricter than the real one wherever that finds faults:
 * the host faults on device memory, streams run only when waited for, and undefined behaviour aborts. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(...) (fprintf(stderr, "stand-in driver: " __VA_ARGS__), fputc('\n', stderr), abort())

typedef struct Kernel Kernel;

Kernel *compile(const char *ptx);
int parameters_of(const Kernel *kernel);
void run(const Kernel *kernel, unsigned blocks, unsigned threads, const uint64_t *arguments);

/* Where the running kernel's access really goes. */
void *reach(uint64_t address, size_t size);
