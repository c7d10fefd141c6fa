// A receive completes while its rank makes only collective calls that end at once, in any form and on one rank too.
// ranks: 2
#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static int any_of(int flag, int form, MPI_Comm comm) {
    static int given, any;
    static MPI_Request lasting = MPI_REQUEST_NULL;
    MPI_Request request;
    given = flag;
    if (form == BLOCKING) MPI_Allreduce(&given, &any, 1, MPI_INT, MPI_LOR, comm);
    if (form == NONBLOCKING) {
        MPI_Iallreduce(&given, &any, 1, MPI_INT, MPI_LOR, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (form == PERSISTENT) {
        if (lasting == MPI_REQUEST_NULL) MPI_Allreduce_init(&given, &any, 1, MPI_INT, MPI_LOR, comm, MPI_INFO_NULL, &lasting);
        MPI_Start(&lasting);
        MPI_Wait(&lasting, MPI_STATUS_IGNORE);
        if (any) MPI_Request_free(&lasting);
    }
    return any;
}

int main(void) {
    start();
    for (int form = 0; form < FORMS; form++)
        for (int alone = 0; alone < 2; alone++) {
            MPI_Request request;
            volatile int word = rank == 1;
            int is_sent = 0;
            for (int call = 0; call < 100; call++) any_of(call == 99, form, WORLD);
            if (rank == 0) MPI_Irecv((int *)&word, 1, MPI_INT, 1, 0, WORLD, &request);
            MPI_Barrier(WORLD);
            if (rank == 1) MPI_Issend((int *)&word, 1, MPI_INT, 0, 0, WORLD, &request);
            if (alone && rank == 0)
                while (!any_of(word, form, MPI_COMM_SELF)) {}
            if (!alone) do {
                if (rank == 1) MPI_Test(&request, &is_sent, MPI_STATUS_IGNORE);
            } while (!any_of(is_sent, form, WORLD));
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK(word == 1);
        }
    return MPI_Finalize();
}
