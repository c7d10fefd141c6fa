/* Contexts, memory and streams. Device memory is a memfd, mapped twice: without access at its address, and writable elsewhere. */
#include "driver.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_CONTEXT = 201, LAUNCH_FAILED = 719 };
enum { DEVICES = 2, MOST = 512, PAGE = 1 << 16 };
enum Kind { FREE, PLAIN, POOLED, MAPPED, MANAGED, PINNED, IMPORTED };

/* A context keeps its handle when it is reset, and its life counts up. */
typedef struct { int device, life; } Context;
typedef struct { Context *context; int life; } Home;
typedef struct { enum Kind kind; uint64_t start, size, id; char *bytes; int file, device; Context *context; } Memory;
typedef struct { Home home; Kernel *kernel; } Function;
typedef struct Work { struct Work *next; Kernel *kernel; unsigned blocks, threads; uint64_t arguments[8]; } Work;
typedef struct { Home home; Work *first, **end; } Stream;
typedef struct { size_t x, y; int type; void *host; uint64_t address; void *array; size_t pitch; } Side;
typedef struct { Side from, to; size_t width, height; } Copy2d;
typedef struct { int process, file; uint64_t size; char rest[48]; } IpcHandle;

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static Context primaries[DEVICES] = {{0, 0}, {1, 0}};
static Memory memories[MOST];
static Memory mirror;
static int is_started, used;
static __thread Context *stack[16];
static __thread int depth;
#define CURRENT stack[depth]

static struct { const char *name; long calls; int failure; } tallies[64];

static int tally_of(const char *name) {
    int at = 0;
    while (tallies[at].name && strcmp(tallies[at].name, name)) at++;
    if (!tallies[at].name) tallies[at].name = strdup(name);
    return at;
}

/* These two are for the tests. From now on, the function gives that code. */
void stand_in_fail(const char *name, int code) {
    pthread_mutex_lock(&turn), tallies[tally_of(name)].failure = code, pthread_mutex_unlock(&turn);
}

long stand_in_calls(const char *name) {
    pthread_mutex_lock(&turn);
    long calls = tallies[tally_of(name)].calls;
    return pthread_mutex_unlock(&turn), calls;
}

static void end_turn(int *unused) { (void)unused, pthread_mutex_unlock(&turn); }

#define ANY_THREAD                                                              \
    int held __attribute__((cleanup(end_turn))) = pthread_mutex_lock(&turn);    \
    static int tally = -1;                                                      \
    if (tally < 0) tally = tally_of(__func__);                                  \
    tallies[tally].calls++;                                                     \
    if (!is_started) return NOT_INITIALIZED;                                    \
    if (tallies[tally].failure) return tallies[tally].failure
#define IN_CONTEXT ANY_THREAD; if (!CURRENT) return INVALID_CONTEXT

int cuInit(unsigned flags) { return is_started = 1, flags ? INVALID_VALUE : 0; }
int cuDeviceGetCount(int *count) { ANY_THREAD; return *count = DEVICES, 0; }
int cuDeviceGet(int *device, int ordinal) { ANY_THREAD; return *device = ordinal, ordinal < DEVICES ? 0 : INVALID_VALUE; }
int cuDeviceGetName(char *name, int room, int device) { return snprintf(name, room, "Stand-in %d", device), 0; }

int cuDeviceGetPCIBusId(char *name, int room, int device) { return snprintf(name, room, "FFFF:%02X:00.0", device), 0; }

int cuGetErrorName(int code, const char **name) {
    *name = code == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : code == LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED" : NULL;
    return *name ? 0 : INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(Context **context, int device) { ANY_THREAD; return *context = &primaries[device], 0; }
int cuCtxSetCurrent(Context *context) { ANY_THREAD; return CURRENT = context, 0; }
int cuCtxGetCurrent(Context **context) { ANY_THREAD; return *context = CURRENT, 0; }
int cuCtxPushCurrent_v2(Context *context) { ANY_THREAD; return context ? stack[++depth] = context, 0 : INVALID_VALUE; }
int cuCtxPopCurrent_v2(Context **context) { IN_CONTEXT; return *context = stack[depth--], 0; }
int cuCtxSynchronize(void) { IN_CONTEXT; return 0; }

static Home here(void) { return (Home){CURRENT, CURRENT->life}; }

static void require_here(Home home) {
    if (home.context != CURRENT || home.life != CURRENT->life) REFUSE("a handle of another context, or a dead one");
}

static Memory *find(uint64_t address) {
    for (Memory *memory = memories; memory < memories + used; memory++)
        if (memory->kind && address - memory->start < memory->size) return memory;
    return address - mirror.start < mirror.size ? &mirror : NULL;
}

/* The page before the bytes counts the other processes that map them. */
static atomic_int *importers(Memory *memory) { return (atomic_int *)(memory->bytes - PAGE); }

static int map(enum Kind kind, uint64_t *start, size_t size, int file) {
    static uint64_t ids;
    Memory *memory = memories;
    while (memory->kind) memory++;
    if (memory == memories + MOST - 1 || !size) return OUT_OF_MEMORY;
    if (file < 0 && ftruncate(file = memfd_create("device", MFD_CLOEXEC), PAGE + size)) return OUT_OF_MEMORY;
    char *bytes = (char *)mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) + PAGE;
    *start = (uint64_t)(kind == MANAGED || kind == PINNED ? bytes : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    *memory = (Memory){kind, *start, size, ++ids, bytes, file, CURRENT->device, kind == POOLED || kind == MAPPED ? NULL : CURRENT};
    used += memory == memories + used;
    return 0;
}

static int unmap(Memory *memory) {
    if (memory->kind == IMPORTED) --*importers(memory);
    munmap((void *)memory->start, memory->size), munmap(importers(memory), PAGE + memory->size), close(memory->file);
    return memory->kind = FREE;
}

int cuMemAlloc_v2(uint64_t *start, size_t size) { IN_CONTEXT; return map(PLAIN, start, size, -1); }
int cuMemAllocAsync(uint64_t *start, size_t size, Stream *stream) { IN_CONTEXT; return map(POOLED, start, size, -1); }
int cuMemAllocManaged(uint64_t *start, size_t size, unsigned flags) { IN_CONTEXT; return map(MANAGED, start, size, -1); }
int cuMemAllocHost_v2(uint64_t *start, size_t size) { IN_CONTEXT; return map(PINNED, start, size, -1); }
int cuMemHostAlloc(uint64_t *start, size_t size, unsigned flags) { IN_CONTEXT; return map(PINNED, start, size, -1); }

/* A reserved range is backed at once, so the calls that would back it have nothing left to do. */
int cuMemAddressReserve(uint64_t *start, size_t size) { IN_CONTEXT; return map(MAPPED, start, size, -1); }
int cuMemCreate(void) { return 0; }
int cuMemMap(void) { return 0; }
int cuMemSetAccess(void) { return 0; }

int cuMemFree_v2(uint64_t start) {
    IN_CONTEXT;
    Memory *memory = find(start);
    if (!memory || memory->start != start) return INVALID_VALUE;
    if (*importers(memory)) REFUSE("memory is freed while another process maps it");
    return unmap(memory);
}

int cuDevicePrimaryCtxReset_v2(int device) {
    ANY_THREAD;
    for (Memory *memory = memories; memory < memories + used; memory++)
        if (memory->kind && memory->context == &primaries[device]) unmap(memory);
    return primaries[device].life++, 0;
}

int cuMemGetInfo_v2(size_t *left, size_t *total) {
    IN_CONTEXT;
    *left = *total = (size_t)16 << 30;
    for (Memory *memory = memories; memory < memories + used; memory++)
        if (memory->kind && memory->kind != PINNED) *left -= memory->size;
    return 0;
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **places, uint64_t address) {
    ANY_THREAD;
    Memory it = find(address) ? *find(address) : (Memory){.device = -2};
    for (unsigned nth = 0; nth < count; nth++) switch (attributes[nth]) {
        case 1: *(Context **)places[nth] = it.context; break;
        case 2: *(unsigned *)places[nth] = !it.kind ? 0 : it.kind == PINNED ? 1 : 2; break;
        case 7: *(uint64_t *)places[nth] = it.id; break;
        case 8: *(unsigned *)places[nth] = it.kind == MANAGED; break;
        case 9: *(int *)places[nth] = it.device; break;
        case 10: *(unsigned *)places[nth] = it.kind == PLAIN; break;
        case 11: *(uint64_t *)places[nth] = it.start; break;
        case 12: *(uint64_t *)places[nth] = it.size; break;
        default: return INVALID_VALUE;
        }
    return 0;
}

int cuIpcGetMemHandle(IpcHandle *handle, uint64_t start) {
    IN_CONTEXT;
    Memory *memory = find(start);
    if (!memory || memory->kind != PLAIN || memory->start != start) return INVALID_VALUE;
    return *handle = (IpcHandle){getpid(), memory->file, memory->size, ""}, 0;
}

int cuIpcOpenMemHandle_v2(uint64_t *start, IpcHandle handle, unsigned flags) {
    IN_CONTEXT;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.process, handle.file);
    int file = handle.process == getpid() || flags != 1 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    if (file < 0 || map(IMPORTED, start, handle.size, file)) return INVALID_VALUE;
    atomic_fetch_add(importers(find(*start)), 1);
    return 0;
}

int cuIpcCloseMemHandle(uint64_t start) {
    IN_CONTEXT;
    return find(start) && find(start)->kind == IMPORTED ? unmap(find(start)) : INVALID_VALUE;
}

/* Null if the range leaves its allocation. */
static char *bytes_at(uint64_t address, size_t size) {
    Memory *memory = find(address);
    if (!memory) return (char *)address;
    return address + size <= memory->start + memory->size ? memory->bytes + (address - memory->start) : NULL;
}

/* For what stands in for an adapter: where the host reaches plain memory of the current context, and otherwise null. */
void *stand_in_bytes(uint64_t address, size_t size) {
    int held __attribute__((cleanup(end_turn))) = pthread_mutex_lock(&turn);
    Memory *memory = find(address);
    return memory && memory->kind == PLAIN && memory->context == CURRENT ? bytes_at(address, size) : NULL;
}

/* From now on, this range is pooled memory of the first device, and shows the host's memory at `bytes`. */
void stand_in_mirror(uint64_t start, size_t size, char *bytes) { mirror = (Memory){POOLED, start, size, -2, bytes, -1, 0, NULL}; }

void *reach(uint64_t address, size_t size) {
    static Memory *recent[2] = {memories, memories};
    Memory *memory = recent[0]->kind && address - recent[0]->start < recent[0]->size ? recent[0] : NULL;
    if (!memory) memory = recent[1]->kind && address - recent[1]->start < recent[1]->size ? recent[1] : find(address);
    if (!memory || address + size > memory->start + memory->size || address % size) REFUSE("a kernel's access is astray");
    if (memory->kind != PINNED && memory->device != CURRENT->device) REFUSE("a kernel touches another device");
    if (memory != recent[0]) recent[1] = recent[0], recent[0] = memory;
    return memory->bytes + (address - memory->start);
}

static int copy(uint64_t to, uint64_t from, size_t size) {
    if (to - from < size || from - to < size) REFUSE("a copy overlaps itself");
    if (!bytes_at(to, size) || !bytes_at(from, size)) return INVALID_VALUE;
    return memcpy(bytes_at(to, size), bytes_at(from, size), size), 0;
}

int cuMemcpy(uint64_t to, uint64_t from, size_t size) { IN_CONTEXT; return copy(to, from, size); }
int cuMemcpyDtoH_v2(uint64_t to, uint64_t from, size_t size) { return cuMemcpy(to, from, size); }
int cuMemcpyHtoD_v2(uint64_t to, uint64_t from, size_t size) { return cuMemcpy(to, from, size); }

int cuStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
    IN_CONTEXT;
    *stream = malloc(sizeof **stream);
    return **stream = (Stream){here(), NULL, &(*stream)->first}, 0;
}

int cuStreamCreate(Stream **stream, unsigned flags) { return cuStreamCreateWithPriority(stream, flags, 0); }

static int enqueue(Stream *stream, Work work) {
    if (!stream) REFUSE("work on the program's default stream");
    require_here(stream->home);
    *stream->end = memcpy(malloc(sizeof work), &work, sizeof work);
    return stream->end = &(*stream->end)->next, 0;
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t size, Stream *stream) {
    IN_CONTEXT;
    if (!find(to) || !find(from)) REFUSE("a stream copies pageable memory");
    return bytes_at(to, size) && bytes_at(from, size) ? enqueue(stream, (Work){.arguments = {to, from, size}}) : INVALID_VALUE;
}

int cuMemcpy2DAsync_v2(const Copy2d *it, Stream *stream) {
    IN_CONTEXT;
    const Side *sides[] = {&it->to, &it->from};
    for (int nth = 0; nth < 2; nth++) {
        Side side = *sides[nth];
        if (side.type != 4 || side.x || side.y || !find(side.address)) REFUSE("a copy of rows has an odd side");
        if (side.pitch < it->width || side.pitch > INT32_MAX) REFUSE("a copy of rows has an odd pitch");
        if (!bytes_at(side.address, (it->height - 1) * side.pitch + it->width)) return INVALID_VALUE;
    }
    if (find(it->to.address)->kind != PINNED && find(it->from.address)->kind != PINNED) REFUSE("rows within a device need its pitches");
    for (size_t row = 0; row < it->height; row++)
        enqueue(stream, (Work){.arguments = {it->to.address + row * it->to.pitch, it->from.address + row * it->from.pitch, it->width}});
    return 0;
}

int cuStreamSynchronize(Stream *stream) {
    IN_CONTEXT;
    require_here(stream->home);
    for (Work *work; (work = stream->first); stream->first = work->next, free(work))
        if (work->kernel) run(work->kernel, work->blocks, work->threads, work->arguments);
        else if (!find(work->arguments[0]) || !find(work->arguments[1])) REFUSE("a copy outlives its memory");
        else copy(work->arguments[0], work->arguments[1], work->arguments[2]);
    return stream->end = &stream->first, 0;
}

/* With STAND_IN_PTX set, each module is also saved in that folder. */
int cuModuleLoadData(Function **module, const char *ptx) {
    IN_CONTEXT;
    char path[4096];
    if (getenv("STAND_IN_PTX")) {
        snprintf(path, sizeof path, "%s/%d-%ld.ptx", getenv("STAND_IN_PTX"), getpid(), tallies[tally].calls);
        FILE *file = fopen(path, "w");
        fputs(ptx, file), fclose(file);
    }
    *module = malloc(sizeof **module);
    return **module = (Function){here(), compile(ptx)}, 0;
}

int cuModuleGetFunction(Function **function, Function *module, const char *name) { IN_CONTEXT; return *function = module, 0; }

int cuLaunchKernel(Function *function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared, Stream *stream, uint64_t **arguments, void **extra) {
    IN_CONTEXT;
    Work work = {NULL, function->kernel, blocks, threads, {0}};
    require_here(function->home);
    if (!blocks || threads > 1024 || blocks_y * blocks_z * threads_y * threads_z != 1 || extra) return INVALID_VALUE;
    for (int nth = 0; nth < parameters_of(function->kernel); nth++) work.arguments[nth] = *arguments[nth];
    return enqueue(stream, work);
}
