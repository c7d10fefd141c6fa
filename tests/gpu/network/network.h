/* Each wrapper makes a real network library, which knows nothing of GPUs, seem to take the stand-in's memory. It aborts
 * unless it is told all that a library for GPUs needs, and notes each such transfer in the file `handed-over`. */
#include "../driver/driver.h"

#include <dlfcn.h>

void *stand_in_bytes(uint64_t address, size_t size);
int cuCtxGetCurrent(void **context);

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static void *take_over(const void *start, size_t size, const char *action) {
    void *bytes = stand_in_bytes((uint64_t)start, size);
    FILE *notes = fopen("handed-over", "a");
    if (!bytes) REFUSE("a library gets what is not plain memory of the current context");
    return fprintf(notes, "%s\n", action), fclose(notes), bytes;
}

static void require_context(void) {
    void *context;
    if (cuCtxGetCurrent(&context) || !context) REFUSE("a library works on a GPU's memory with no context");
}
