#!/bin/sh
# Where ranks share a core, a test or probe gives it away only if it finds nothing. ScaLAPACK tests after every send.
# Takes the prefix, and runs in an empty folder.
set -eu
cat >program.c <<'END'
#include "check.h"

static _Thread_local int yields;
int sched_yield(void) { return yields++, 0; }

/* Any one call may have moved a message instead. */
#define YIELDS(statements) ({ yields = 0; for (int round = 0; round < 20; round++) { statements; } yields; })

static MPI_Request request;
static void send(void) { MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request); }

int main(void) {
    int flag, index;
    MPI_Message message;
    MPI_Win window;
    start();
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &window);
    CHECK(!YIELDS(send(); MPI_Test(&request, &flag, MPI_STATUS_IGNORE)));
    CHECK(!YIELDS(send(); MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE)));
    CHECK(!YIELDS(send(); MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE)));
    CHECK(!YIELDS(send(); MPI_Testsome(1, &request, &flag, &index, MPI_STATUSES_IGNORE)));
    CHECK(!YIELDS(MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &flag, MPI_STATUS_IGNORE)));
    CHECK(!YIELDS(MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, MPI_STATUS_IGNORE)));
    CHECK(!YIELDS(MPI_Win_post(MPI_GROUP_EMPTY, 0, window); MPI_Win_test(window, &flag)));

    MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &request);
    CHECK(YIELDS(MPI_Test(&request, &flag, MPI_STATUS_IGNORE)));
    CHECK(YIELDS(MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE)));
    CHECK(YIELDS(MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE)));
    CHECK(YIELDS(MPI_Testsome(1, &request, &flag, &index, MPI_STATUSES_IGNORE)));
    CHECK(YIELDS(MPI_Iprobe(rank, 0, WORLD, &flag, MPI_STATUS_IGNORE)));
    CHECK(YIELDS(MPI_Improbe(rank, 0, WORLD, &flag, &message, MPI_STATUS_IGNORE)));
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
END
"$1/bin/mpicc" -Wall -Werror -I"$(dirname "$0")/.." program.c -o program
core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
timeout -k 5 60 taskset -c "$core" "$1/bin/mpiexec" -n 2 ./program
