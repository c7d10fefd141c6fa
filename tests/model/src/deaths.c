/* Ranks are killed at seeded points, in the middle of the other cases or just after a send or an agreement.
   Each notes what it has finished in a ledger, a file that outlives it, and the survivors are held to that. */
#include "area.h"

#include <fcntl.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_ROUNDS = 256, FLAG_BITS = 30, WORK_WENT_WELL = 1 << FLAG_BITS };

typedef struct {
    _Atomic int letters_sent[MOST_RANKS];
    /* Zero, or what the first rank to finish got. */
    _Atomic uint64_t agreement, members;
    _Atomic int voted[MOST_RANKS];
} Page;

typedef enum { BY_TIMER, AFTER_LETTERS, AFTER_REVOKING, AFTER_AGREEING, AFTER_SHRINKING, MOMENTS } Moment;

typedef struct {
    int round;
    Moment moment;
} Fate;

static Page *ledger;
static int me, everyone;
/* A rank that is to survive has its death in round -1. */
static Fate fates[MOST_RANKS];

static void open_ledger(Case *c) {
    int file = open("ledger", O_RDWR | O_CREAT, 0600);
    EXPECT(ftruncate(file, MOST_ROUNDS * sizeof *ledger) == 0);
    ledger = mmap(NULL, MOST_ROUNDS * sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    EXPECT(ledger != MAP_FAILED);
    close(file);
}

/* Several often die in one round. */
static void draw_fates(uint64_t job, int rounds) {
    Random random = random_from(job, ~0);
    int survivor = draw(&random, everyone), black_round = draw(&random, rounds);
    for (int rank = 0; rank < everyone; rank++) {
        int round = one_in(&random, 3) ? black_round : draw(&random, rounds);
        fates[rank].round = rank == survivor || one_in(&random, 4) ? -1 : round;
        fates[rank].moment = one_in(&random, 3) ? BY_TIMER : draw(&random, MOMENTS);
    }
}

static void pass(Case *c, Moment moment) {
    if (fates[me].round != c->number || fates[me].moment != moment) return;
    if (moment != BY_TIMER) raise(SIGKILL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = between(&c->own, 1, 1L << draw(&c->own, 15))}, NULL);
}

static uint64_t world_ranks_in(Case *c, MPI_Group group, int *ranks) {
    MPI_Group world;
    uint64_t set = 0;
    int size;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_size(group, &size));
    for (int rank = 0; rank < size; set |= 1ull << ranks[rank++])
        OK(MPI_Group_translate_ranks(group, 1, &rank, world, &ranks[rank]));
    OK(MPI_Group_free(&world));
    if (group != MPI_GROUP_EMPTY) OK(MPI_Group_free(&group));
    return set;
}

static uint64_t members_of(Case *c, MPI_Comm comm, int *ranks) {
    MPI_Group group;
    OK(MPI_Comm_group(comm, &group));
    return world_ranks_in(c, group, ranks);
}

static void expect_doomed(Case *c, uint64_t ranks) {
    for (int rank = 0; rank < everyone; rank++)
        if (ranks >> rank & 1 && (fates[rank].round < 0 || fates[rank].round > c->number + 1))
            fail(c, "rank %d counts as dead, and nothing has killed it", rank);
}

/* In pairs, and on the world, which nobody revokes. Every letter whose send has finished must arrive. */
static void trade_letters(Case *c) {
    int members[MOST_RANKS], order[MOST_RANKS], place = 0;
    members_of(c, c->comm, members);
    memcpy(order, members, sizeof order);
    shuffle(&c->shared, order, c->size);
    while (order[place] != me) place++;
    int letters = between(&c->shared, 1, 1L << draw(&c->shared, 7));
    tell(c, "\n  %d letters of", letters);
    Element element = draw_element(c);
    long length = draw_length(c, &element, 600 * KIB / letters);
    if ((place ^ 1) >= c->size) return;
    int partner = order[place ^ 1], sends = place % 2, done = 0;
    tell(c, ", %s rank %d", sends ? "to" : "from", partner);
    Area *area = draw_area(c, "letter", &element, length);
    if (!sends && one_in(&c->own, 3)) usleep(draw(&c->own, 20000));
    for (int code = MPI_SUCCESS; done < letters; done++) {
        if (sends) fill(area, 0, any_values(c, &element, done));
        code = sends ? MPI_Send(DATA(area), partner, c->number, MPI_COMM_WORLD)
                     : MPI_Recv(DATA(area), partner, c->number, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (is_failure(code)) break;
        OK(code);
        if (sends) ledger[c->number].letters_sent[me]++;
        else expect_only(c, area, any_values(c, &element, done));
    }
    if (done < letters) expect_doomed(c, 1ull << partner);
    if (!sends && done < ledger[c->number].letters_sent[partner])
        fail(c, "only %d came of the %d that it had finished sending", done, ledger[c->number].letters_sent[partner]);
}

/* A call gives the right result, or an error. */
static bool work(Case *c) {
    jmp_buf on_failure;
    c->on_failure = &on_failure;
    if (setjmp(on_failure) != 0) return c->on_failure = NULL, false;
    (void (*[])(Case *)){reduce_collectively, move_collectively, shift_around_ring}[draw(&c->shared, 3)](c);
    c->on_failure = NULL;
    return true;
}

static void expect_same_as_others(Case *c, _Atomic uint64_t *entry, uint64_t own, const char *what) {
    uint64_t first = 0;
    if (!atomic_compare_exchange_strong(entry, &first, own) && first != own)
        fail(c, "%s is %#lx here, and %#lx on another rank", what, own, first);
}

static int bit_of(int rank) { return 1 << rank % FLAG_BITS; }

/* Tells whether all is well. */
static bool agree(Case *c, bool went_well) {
    Page *page = &ledger[c->number];
    int flag = ~bit_of(me) & (went_well ? ~0 : ~WORK_WENT_WELL), code, acknowledged, members[MOST_RANKS];
    if (one_in(&c->own, 2)) OK(MPIX_Comm_ack_failed(c->comm, c->size, &acknowledged));
    page->voted[me] = flag;
    if (one_in(&c->shared, 2)) code = MPIX_Comm_agree(c->comm, &flag);
    else {
        MPI_Request request;
        OK(MPIX_Comm_iagree(c->comm, &flag, &request));
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (!is_failure(code)) OK(code);
    expect_same_as_others(c, &page->agreement, (uint64_t)(code + 1) << 32 | (uint32_t)flag, "the agreement");
    MPI_Group failed;
    OK(MPIX_Comm_get_failed(c->comm, &failed));
    uint64_t dead = world_ranks_in(c, failed, members), living = members_of(c, c->comm, members) & ~dead;
    expect_doomed(c, dead);
    int all_votes = ~0;
    for (int rank = 0; rank < everyone; rank++) {
        if (page->voted[rank]) all_votes &= page->voted[rank];
        if (living >> rank & 1 && (!page->voted[rank] || flag & ~page->voted[rank]))
            fail(c, "the agreement %#x lacks the vote of rank %d", flag, rank);
    }
    if (all_votes & ~flag) fail(c, "the agreement %#x has a vote that nobody cast", flag);
    return code == MPI_SUCCESS && flag & WORK_WENT_WELL;
}

static MPI_Comm shrink(Case *c) {
    MPI_Comm rest;
    MPI_Request request;
    int ranks[MOST_RANKS];
    if (one_in(&c->shared, 2)) OK(MPIX_Comm_shrink(c->comm, &rest));
    else OK(MPIX_Comm_ishrink(c->comm, &rest, &request)), OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    uint64_t members = members_of(c, rest, ranks);
    expect_same_as_others(c, &ledger[c->number].members, members, "the set of survivors");
    expect_doomed(c, members_of(c, c->comm, ranks) & ~members);
    OK(MPI_Comm_free(&c->comm));
    return rest;
}

void survive_deaths(uint64_t job, int rounds) {
    Case *c = &(Case){.story = open_story(0)};
    MPI_Comm comm;
    EXPECT(rounds < MOST_ROUNDS);
    OK(MPI_Comm_rank(MPI_COMM_WORLD, &me));
    OK(MPI_Comm_size(MPI_COMM_WORLD, &everyone));
    OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &comm));
    open_ledger(c);
    draw_fates(job, rounds);
    for (int round = 0; round < rounds; round++) {
        begin_case(c, job, round, comm);
        pass(c, BY_TIMER);
        trade_letters(c);
        pass(c, AFTER_LETTERS);
        bool went_well = work(c);
        if (!went_well || one_in(&c->own, 8 * c->size)) went_well = false, OK(MPIX_Comm_revoke(comm));
        pass(c, AFTER_REVOKING);
        /* The work has drawn more on some ranks than on others. */
        c->shared = random_from(c->seed, ~0);
        tell(c, "\n  then %s agreement", went_well ? "an" : "a revocation and an");
        bool is_well = agree(c, went_well);
        pass(c, AFTER_AGREEING);
        if (!is_well) comm = shrink(c);
        pass(c, AFTER_SHRINKING);
        end_case(c);
    }
    if (fates[me].round >= 0) raise(SIGKILL);
    begin_case(c, job, rounds, comm);
    comm = shrink(c);
    OK(MPI_Comm_free(&comm));
}
