// Each send mode works in its blocking, nonblocking and persistent form, and only a match completes a synchronous send.
// ranks: 1 3
#include "check.h"

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
enum { LARGE = 100000 };
static int next, previous, out[LARGE], in[LARGE];

static void every_form(int count) {
    Send *blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    Start *immediate[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    Start *persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    MPI_Request receive, send;
    MPI_Status status;
    MPI_Recv_init(in, LARGE, MPI_INT, previous, MPI_ANY_TAG, WORLD, &receive);
    for (int mode = 0; mode < 4; mode++) {
        for (int form = 0; form < 4; form++) {
            out[count - 1] = 100 * rank + 10 * mode + form;
            MPI_Start(&receive);
            MPI_Barrier(WORLD);
            if (form == 0) blocking[mode](out, count, MPI_INT, next, mode, WORLD), send = MPI_REQUEST_NULL;
            if (form == 1) immediate[mode](out, count, MPI_INT, next, mode, WORLD, &send);
            if (form == 2) persistent[mode](out, count, MPI_INT, next, mode, WORLD, &send);
            if (form >= 2) MPI_Startall(1, &send);
            MPI_Wait(&receive, &status), MPI_Wait(&send, MPI_STATUS_IGNORE);
            CHECK((send == MPI_REQUEST_NULL) == (form < 2) && in[count - 1] == 100 * previous + 10 * mode + form);
            CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == mode && count_in(&status, MPI_INT) == count);
        }
        MPI_Request_free(&send);
    }
    MPI_Request_free(&receive);
}

static void synchronous_waits_for_the_match(void) {
    MPI_Request request;
    int done;
    MPI_Issend(NULL, 0, MPI_INT, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(!MPI_Test(&request, &done, MPI_STATUS_IGNORE) && !done);
    MPI_Barrier(WORLD);
    MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void exchanges(int count) {
    MPI_Request request;
    MPI_Status status;
    out[count - 1] = rank;
    MPI_Sendrecv(out, count, MPI_INT, next, 1, in, count, MPI_INT, previous, 1, WORLD, &status);
    CHECK(in[count - 1] == previous);
    MPI_Sendrecv_replace(in, count, MPI_INT, previous, 2, next, 2, WORLD, &status);
    CHECK(in[count - 1] == rank);
    MPI_Isendrecv_replace(in, count, MPI_INT, previous, 3, MPI_ANY_SOURCE, 3, WORLD, &request);
    CHECK(!MPI_Wait(&request, &status) && in[count - 1] == next && status.MPI_SOURCE == next);
    MPI_Isendrecv_c(out, count, MPI_INT, next, 4, in, count, MPI_INT, previous, 4, WORLD, &request);
    CHECK(!MPI_Wait(&request, &status) && in[count - 1] == previous && count_in(&status, MPI_INT) == count);
}

static void freed_send_still_arrives(void) {
    MPI_Request request;
    out[LARGE - 1] = -rank;
    MPI_Isend(out, LARGE, MPI_INT, next, 5, WORLD, &request), MPI_Request_free(&request);
    MPI_Recv(in, LARGE, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
    CHECK(in[LARGE - 1] == -previous);
}

int main(void) {
    static char attached[3 * sizeof out];
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Buffer_attach(attached, sizeof attached);
    every_form(1), every_form(LARGE), synchronous_waits_for_the_match();
    exchanges(1), exchanges(LARGE), freed_send_still_arrives();
    return MPI_Finalize();
}
