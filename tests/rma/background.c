// Operations complete while the other side makes no MPI call, on a thread that exists only once it is needed.
// ranks: 2
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "windows.h"

enum { BYTES = 8 << 20 };

static char data[BYTES];
static volatile int *step;
static int steps;
static pthread_t main_thread;

/* Rank 1 stays out of MPI until rank 0 has got here too. */
static void outlast_rank_0(void) {
    if (rank == 0) step[0] = ++steps;
    else for (steps++; step[0] < steps;) usleep(200);
}

static int threads(void) {
    int entries = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks)) entries++;
    closedir(tasks);
    return entries - 2;
}

static void passive_target(void) {
    long one = 1, before;
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        for (long i = 0; i < 5; i++) {
            MPI_Fetch_and_op(&one, &before, MPI_LONG, 1, at(1, 0), MPI_SUM, win);
            MPI_Win_flush(1, win);
            CHECK(before == i);
        }
        MPI_Win_unlock(1, win);
    }
    outlast_rank_0();
}

static void large_message(int sender) {
    MPI_Request request = MPI_REQUEST_NULL;
    memset(data, rank == sender, BYTES);
    if (rank == sender) MPI_Isend(data, BYTES, MPI_CHAR, !rank, 0, WORLD, &request);
    else MPI_Irecv(data, BYTES, MPI_CHAR, !rank, 0, WORLD, &request);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    outlast_rank_0();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!memchr(data, 0, BYTES));
}

static void probed_message(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message;
    memset(data, rank == 0, BYTES);
    if (rank == 0) MPI_Send(data, BYTES, MPI_CHAR, 1, 0, WORLD);
    else MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE), MPI_Imrecv(data, BYTES, MPI_CHAR, &message, &request);
    outlast_rank_0();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!memchr(data, 0, BYTES));
}

static void large_partition(void) {
    MPI_Request request;
    memset(data, rank, BYTES);
    if (rank == 1) MPI_Psend_init(data, 2, BYTES / 2, MPI_CHAR, 0, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 2, BYTES / 2, MPI_CHAR, 1, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 1) usleep(20000), MPI_Pready(1, request);
    else for (int arrived = 0; !arrived;) MPI_Parrived(request, 1, &arrived);
    CHECK(!memchr(data + BYTES / 2, 0, BYTES / 2));
    outlast_rank_0();
    if (rank == 1) MPI_Pready(0, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void collective(void) {
    MPI_Request request;
    memset(data, 1 << rank, BYTES);
    MPI_Iallreduce(MPI_IN_PLACE, data, BYTES, MPI_BYTE, MPI_BOR, WORLD, &request);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    outlast_rank_0();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(data[0] == 3 && data[BYTES - 1] == 3);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), main_thread));
    *(int *)inout += *(int *)in;
}

static void callbacks_stay_on_the_programs_thread(void) {
    int sum = 1;
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add, 1, &op);
    if (rank == 0) usleep(5000);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
    MPI_Op_free(&op);
    usleep(40000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == 2);
}

/* If the thread took this signal, it would end the process. */
static void signals_stay_with_the_program(void) {
    sigset_t set;
    int taken;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    CHECK(sigwait(&set, &taken) == 0 && taken == SIGUSR1);
}

int main(void) {
    MPI_Win flags, unlocked;
    MPI_Aint bytes;
    MPI_Info promise;
    int unit;
    start();
    main_thread = pthread_self();
    MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, WORLD, &step, &flags);
    MPI_Win_shared_query(flags, 0, &bytes, &unit, &step);
    MPI_Info_create(&promise);
    MPI_Info_set(promise, "no_locks", "true");
    MPI_Win_create(NULL, 0, 1, promise, WORLD, &unlocked);
    MPI_Win_free(&unlocked);
    CHECK(threads() == 1);

    probed_message();
    for (int round = 0; round < 4; round++) {
        large_message(round % 2);
        usleep(20000); /* The thread parks, and must be woken again. */
    }
    CHECK(threads() == 2);
    large_partition();
    collective();
    on_every_flavor(passive_target, 8);
    on_every_flavor(callbacks_stay_on_the_programs_thread, 8);
    signals_stay_with_the_program();
    MPI_Win_free(&flags);
    MPI_Finalize();
    while (threads() > 1) usleep(200);
    return 0;
}
