// An idle rank stays under 4 MiB of private memory, and sleeps while it waits.
// ranks: 4
#include "check.h"
#include "footprint.h"

#include <unistd.h>

int main(void) {
    struct rusage before, after;
    start();
    MPI_Barrier(WORLD);
    CHECK(kibibytes("RssAnon") < 4096);

    getrusage(RUSAGE_SELF, &before);
    if (rank == 0) usleep(300000);
    MPI_Barrier(WORLD);
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_nvcsw > before.ru_nvcsw); /* Spinning and yielding make no voluntary switch. */
    CHECK(kibibytes("RssAnon") < 4096);
    return MPI_Finalize();
}
