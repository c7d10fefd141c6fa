// The driver may come late, and be used from any thread, on two devices and after a reset. Its errors name the call.
// ranks: 2
#include <mpi-ext.h>
#include <pthread.h>

#include "device.h"

enum { N = 40000, ROOM = 8 * N };
static MPI_Datatype spaced;

static void mixture(char *out, char *in) {
    MPI_Sendrecv(out, ROOM, MPI_BYTE, !rank, 0, in, ROOM, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Allgather(in, N / 4, spaced, out, N / 4, MPI_INT, MPI_COMM_SELF);
    MPI_Allgather(out, N / 4, spaced, in, N / 4, spaced, MPI_COMM_SELF);
    MPI_Reduce_local(out, in, N, MPI_INT, MPI_SUM);
}

static void *without_context(void *buffers) {
    void *context;
    mixture(((char **)buffers)[0], ((char **)buffers)[1]);
    CUDA(cuCtxGetCurrent, WORD(&context));
    return context;
}

static void on_another_thread(char *out, char *in) {
    pthread_t thread;
    void *context, *buffers[] = {out, in};
    pthread_create(&thread, NULL, without_context, buffers);
    pthread_join(thread, &context);
    CHECK(!context);
}

static void check_error(char *buffer, const char *call, int code, const char *cause) {
    char text[MPI_MAX_ERROR_STRING];
    make_fail(call, code);
    int length, error = MPI_Send(buffer, 1, MPI_INT, rank, 0, WORLD);
    make_fail(call, 0);
    MPI_Error_string(error, text, &length);
    CHECK(error == MPI_ERR_OTHER && strstr(text, call) && strstr(text, cause));
}

int main(int argc, char **argv) {
    static char fixed[ROOM];
    void *current;
    int devices;
    start_with(MPI_THREAD_MULTIPLE), return_errors();
    MPI_Type_create_resized(MPI_INT, 0, 8, &spaced);
    MPI_Type_commit(&spaced);
    char *host = calloc(1, ROOM), *small = calloc(1, 8);
    mixture(host, fixed);
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    from_driver("cuInit"), mixture(host, fixed);
    CHECK(calls_of("cuCtxPushCurrent_v2") == 0);

    use_device(0);
    int is_supported = 0;
    CHECK(MPIX_Query_cuda_support() && !MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &is_supported) && is_supported);
    long questions = calls_of("cuPointerGetAttributes");
    MPI_Reduce_local(fixed, small, 1, MPI_INT, MPI_SUM), MPI_Bcast(&devices, 1, MPI_INT, 0, WORLD);
    CHECK(calls_of("cuPointerGetAttributes") == questions);

    char *first = memory_of(PLAIN, ROOM), *second = memory_of(POOLED, ROOM);
    if (is_stand_in()) check_error(first, "cuMemHostAlloc", 2, "CUDA_ERROR_OUT_OF_MEMORY");
    CHECK(acts_as_on_host(on_another_thread, first, second, ROOM));
    if (is_stand_in()) check_error(first, "cuStreamSynchronize", 719, "CUDA_ERROR_LAUNCH_FAILED");
    if (argc > 1) make_fail(argv[1], 719), mixture(first, second);

    CUDA(cuDeviceGetCount, WORD(&devices));
    void *last = use_device(devices - 1);
    char *far = memory_of(rank ? PLAIN : POOLED, ROOM);
    CHECK(acts_as_on_host(mixture, first, far, ROOM) && acts_as_on_host(mixture, far, second, ROOM));
    CUDA(cuCtxGetCurrent, WORD(&current));
    CHECK(current == last);

    /* The second time, the device has no memory to spare. */
    for (int round = 0; round < 2; round++) {
        MPI_Barrier(WORLD);
        CUDA(cuDevicePrimaryCtxReset_v2, 0);
        use_device(0), first = memory_of(PLAIN, ROOM);
        make_fail("cuMemAlloc_v2", 2 * round);
        CHECK(acts_as_on_host(mixture, first, second, ROOM));
    }
    return MPI_Finalize();
}
