/* Draws forms and roots, and completes requests. */
#include "forms.h"

const char *const FORM_NAMES[] = {"blocking", "nonblocking", "persistent"};

int draw_rounds(Case *c, long bytes) { return bytes <= KIB && one_in(&c->shared, 6) ? 10 : between(&c->shared, 1, 2); }

void draw_form(Case *c, int rounds) {
    c->form = one_in(&c->shared, 4) ? BLOCKING : draw(&c->shared, 3);
    c->rounds = rounds;
    tell(c, ", %s, %d times", FORM_NAMES[c->form], c->rounds);
}

void finish_collective(Case *c) {
    if (c->form == PERSISTENT) OK(MPI_Start(&c->request));
    if (c->form == BLOCKING) return;
    if (one_in(&c->own, 4))
        for (int is_done = 0; !is_done;) OK(MPI_Test(&c->request, &is_done, MPI_STATUS_IGNORE));
    else OK(MPI_Wait(&c->request, MPI_STATUS_IGNORE));
}

void complete_all(Case *c, int count, MPI_Request *requests, MPI_Status *statuses) {
    /* The others would put the failure in the status. */
    if (c->on_failure && count == 1) return OK(MPI_Wait(requests, statuses));
    int way = draw(&c->own, 6), *indices = allocate(c, (count + 1) * sizeof *indices);
    MPI_Status *some = allocate(c, (count + 1) * sizeof *some);
    if (way == 0) OK(MPI_Waitall(count, requests, statuses));
    for (int is_done = 0; way == 1 && !is_done;) OK(MPI_Testall(count, requests, &is_done, statuses));
    for (int left = count, ended; way > 1 && left > 0; left -= ended) {
        ended = 1;
        if (way == 2) OK(MPI_Waitany(count, requests, indices, some));
        if (way == 3) OK(MPI_Testany(count, requests, indices, &ended, some));
        if (way == 4) OK(MPI_Waitsome(count, requests, &ended, indices, some));
        if (way == 5) OK(MPI_Testsome(count, requests, &ended, indices, some));
        EXPECT(ended >= 0 && ended <= left && (ended == 0 || indices[0] != MPI_UNDEFINED));
        for (int nth = 0; nth < ended; nth++) statuses[indices[nth]] = some[nth];
    }
}

Root draw_root(Case *c) {
    bool is_my_side = draw(&c->shared, 1 + c->is_inter) == c->side;
    int rank = draw(&c->shared, is_my_side ? c->size : c->peers);
    bool is_me = is_my_side && rank == c->rank;
    tell(c, ", with root %d", rank);
    if (c->is_inter && is_my_side) return (Root){is_me ? MPI_ROOT : MPI_PROC_NULL, rank, is_me, false};
    return (Root){rank, rank, is_me, true};
}
