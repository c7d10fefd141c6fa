/* Device memory for sections.f90. */
#include "../device.h"

void *device_memory(size_t bytes) { return use_device(0), memory_of(PLAIN, bytes); }

void device_copy(void *to, const void *from, size_t bytes) { transfer(to, from, bytes); }
