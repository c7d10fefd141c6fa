// The library names the owner of its ABI first, supports CUDA alone of the GPUs, and says whether failures are survived.
// ranks: 1
#include <mpi-ext.h>
#include <unistd.h>

#include "check.h"

int main(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int len, major, minor, release, end = 0;
    CHECK(!MPI_Get_library_version(text, &len) && strstr(text, "Ferry " FERRY_VERSION));
#if defined MPICH
    CHECK(sscanf(text, "MPICH Version: %d.%d.%d%n", &major, &minor, &release, &end) == 3 && text[end] == '\n');
    CHECK(MPICH_NUMVERSION / 1000 == major * 10000 + minor * 100 + release);
#elif defined OPEN_MPI
    CHECK(sscanf(text, "Open MPI v%d.%d.%d%n", &major, &minor, &release, &end) == 3 && text[end] == ',');
    CHECK(major == OMPI_MAJOR_VERSION && minor == OMPI_MINOR_VERSION && release == OMPI_RELEASE_VERSION);
#else
    CHECK(sscanf(text, "Ferry %d.%d.%d%n", &major, &minor, &release, &end) == 3 && end == len);
#endif

    int has_gpu = !access("/dev/nvidiactl", F_OK) || !access("/dev/dxg", F_OK);
    CHECK(MPIX_Query_cuda_support() == has_gpu && !MPIX_Query_hip_support() && !MPIX_Query_rocm_support());
    CHECK(!MPIX_Query_ze_support() && MPIX_CUDA_AWARE_SUPPORT && !MPIX_ROCM_AWARE_SUPPORT);
    MPI_Init(NULL, NULL);
    int flag = 1, *survives;
    CHECK(!MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &flag) && !flag);
    CHECK(!MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &flag) && flag == has_gpu);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPIX_GPU_query_support(3, &flag) == MPI_ERR_ARG);
    CHECK(!MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &survives, &flag) && flag && !*survives);
    return MPI_Finalize();
}
