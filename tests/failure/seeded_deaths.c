// Timers kill ranks in the middle of messages, collectives, agreements and recoveries. The survivors never see a wrong
// value, and all go through the same agreements. The variable SEED picks the victims and their times.
// ranks: 4 9
// mpiexec: --with-ft ulfm
#include "survive.h"

#include <sys/time.h>

enum { SURVIVORS = 2, MOST = 40000 };
static int out[MOST], in[MOST];

static unsigned draw(unsigned *state, unsigned below) {
    *state = *state * 1664525 + 1013904223;
    return (*state >> 8) % below;
}

static void schedule_death(unsigned seed) {
    int first = draw(&seed, size), second = (first + 1 + draw(&seed, size - 1)) % size;
    for (int earlier = 0; earlier < rank; earlier++) draw(&seed, 1);
    struct itimerval timer = {.it_value.tv_usec = 1 + draw(&seed, 40000)};
    if (rank != first && rank != second) setitimer(ITIMER_REAL, &timer, NULL);
}

static int work(MPI_Comm comm, unsigned *choices) {
    int me, members = size_of(comm), count = (int[]){1, 2000, MOST}[draw(choices, 3)], expected, code;
    MPI_Comm part;
    MPI_Request request;
    MPI_Comm_rank(comm, &me);
    int next = (me + 1) % members, previous = (me + members - 1) % members;
    for (int i = 0; i < count; i++) out[i] = in[i] = me;
    switch (draw(choices, 6)) {
    case 0:
        expected = previous;
        code = MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
        break;
    case 1:
        expected = members - 1;
        code = MPI_Bcast(in, count, MPI_INT, members - 1, comm);
        break;
    case 2:
        expected = members - 1;
        CHECK_OK(MPI_Iallreduce(out, in, count, MPI_INT, MPI_MAX, comm, &request));
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case 3:
        expected = me;
        code = MPI_Comm_split(comm, me % 2, 0, &part);
        if (code == MPI_SUCCESS) MPI_Comm_free(&part);
        break;
    default:
        expected = members * (members - 1) / 2;
        code = MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, comm);
    }
    CHECK(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED);
    for (int i = 0; code == MPI_SUCCESS && i < count; i++) CHECK(in[i] == expected);
    return code;
}

int main(void) {
    MPI_Comm comm, smaller;
    unsigned seed = getenv("SEED") ? atoi(getenv("SEED")) : 1, history = 0, histories[SURVIVORS];
    start_surviving();
    schedule_death(seed);
    CHECK_OK(MPIX_Comm_shrink(WORLD, &comm));
    for (unsigned round = 0; size_of(comm) > SURVIVORS; round++) {
        unsigned choices = seed + round * 7919;
        int code = MPI_SUCCESS;
        for (int step = draw(&choices, 4); step > 0 && code == MPI_SUCCESS; step--) code = work(comm, &choices);
        if (code != MPI_SUCCESS) CHECK_OK(MPIX_Comm_revoke(comm));
        int flag = ~(2 << rank | (code == MPI_SUCCESS ? 0 : 1));
        code = MPIX_Comm_agree(comm, &flag);
        history = (history * 31 + flag) * 31 + code;
        if (code == MPI_SUCCESS && flag & 1) continue;
        CHECK_OK(MPIX_Comm_shrink(comm, &smaller));
        CHECK_OK(MPI_Comm_free(&comm));
        comm = smaller;
    }
    CHECK_OK(MPI_Allgather(&history, 1, MPI_UNSIGNED, histories, 1, MPI_UNSIGNED, comm));
    CHECK(histories[0] == histories[1]);
    return finish_with(SURVIVORS);
}
