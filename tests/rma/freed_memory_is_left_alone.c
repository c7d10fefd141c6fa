// A rank that is held up in MPI_Win_free does not write to the next window, which may get the same memory.
// ranks: 2
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "check.h"

enum { LENGTH = 8192 };
static MPI_Comm apart;
static MPI_Win next;
static long *memory;

static void nap(int signal) { usleep(6000); }

static void *make_next(void *unused) {
    usleep(rank * 2000);
    MPI_Win_allocate(rank ? 0 : LENGTH * sizeof *memory, sizeof *memory, MPI_INFO_NULL, apart, &memory, &next);
    for (int nth = 0; nth < LENGTH && rank == 0; nth++) memory[nth] = 1;
    return NULL;
}

/* The alarm stops this thread, at a different point in each round, while another one goes on. */
static void free_slowly(MPI_Win *window, int round) {
    pthread_t thread;
    sigset_t alarm;
    sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    pthread_create(&thread, NULL, make_next, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 10 + round}, NULL);
    MPI_Win_free(window);
    pthread_join(thread, NULL);
}

int main(void) {
    static long own[2][8];
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(WORLD, &apart);
    signal(SIGALRM, nap);
    for (int round = 0; round < 40; round++) {
        MPI_Win first, second;
        MPI_Win_create(own[0], sizeof own[0], sizeof(long), MPI_INFO_NULL, WORLD, &first);
        MPI_Win_create(own[1], sizeof own[1], sizeof(long), MPI_INFO_NULL, WORLD, &second);
        MPI_Win_free(&first);
        if (rank == 0) {
            MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, second);
            for (int nth = 0; nth < 3; nth++) MPI_Put(own, 1, MPI_LONG, 1, 0, 1, MPI_LONG, second), MPI_Win_flush(1, second);
            MPI_Win_unlock(1, second);
            MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD), usleep(500);
            MPI_Win_free(&second), make_next(NULL);
        } else {
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            free_slowly(&second, round);
        }
        MPI_Barrier(WORLD);
        for (int nth = 0; nth < LENGTH && rank == 0; nth++) CHECK(memory[nth] == 1);
        MPI_Win_free(&next);
    }
    return MPI_Finalize();
}
