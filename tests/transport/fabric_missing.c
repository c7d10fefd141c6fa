// A libfabric that was asked for and cannot be loaded ends the job, and is named.
// ranks: 2
// env: FERRY_TRANSPORT=fabric FERRY_FABRIC_LIBRARY=libabsent.so
// fails: libfabric cannot be used: it cannot be loaded: libabsent.so
#include "check.h"

int main(void) {
    start();
    return MPI_Finalize();
}
