/* What the tests share that `run` puts on two hosts: even ranks on one, and odd ones on the other.
   They also run on a local disk, as any test program does. */
#include "io/files.h"

#define CREATE (MPI_MODE_CREATE | MPI_MODE_RDWR)

/* What the standard asks for between one rank's write and another's read. */
static inline void settle(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

static inline int is_setup(const char *name) { return getenv("SETUP") && !strcmp(getenv("SETUP"), name); }

static inline int hosts_share_locks(void) { return !is_setup("no_locks") && !is_setup("host_locks"); }
