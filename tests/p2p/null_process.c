// Every routine that takes a rank accepts MPI_PROC_NULL, touches no data, and gives the standard's status.
// ranks: 1
#include "check.h"

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
static MPI_Status status;
static int word = 7;

static int came_from_nobody(int code) {
    int holds = !code && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && word == 7;
    holds &= count_in(&status, MPI_INT) == 0;
    memset(&status, 1, sizeof status);
    return holds;
}

int main(void) {
    const int nobody = MPI_PROC_NULL;
    Start *starts[] = {MPI_Isend,     MPI_Issend,     MPI_Ibsend,     MPI_Irsend,
                       MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    MPI_Request request;
    MPI_Message message;
    int flag;
    start();
    MPI_Send(&word, 1, MPI_INT, nobody, 0, WORLD), MPI_Ssend(&word, 1, MPI_INT, nobody, 0, WORLD);
    MPI_Bsend(&word, 1, MPI_INT, nobody, 0, WORLD), MPI_Rsend(&word, 1, MPI_INT, nobody, 0, WORLD);
    for (int i = 0; i < 8; i++) {
        starts[i](&word, 1, MPI_INT, nobody, 0, WORLD, &request);
        if (i >= 4) MPI_Start(&request);
        CHECK(request != MPI_REQUEST_NULL && !MPI_Test(&request, &flag, MPI_STATUS_IGNORE) && flag);
    }
    CHECK(came_from_nobody(MPI_Recv(&word, 1, MPI_INT, nobody, 3, WORLD, &status)));
    CHECK(came_from_nobody(MPI_Sendrecv(&flag, 1, MPI_INT, nobody, 3, &word, 1, MPI_INT, nobody, 3, WORLD, &status)));
    CHECK(came_from_nobody(MPI_Sendrecv_replace(&word, 1, MPI_INT, nobody, 3, nobody, 3, WORLD, &status)));
    MPI_Irecv(&word, 1, MPI_INT, nobody, 3, WORLD, &request), MPI_Cancel(&request);
    CHECK(came_from_nobody(MPI_Request_get_status(request, &flag, &status)) && flag);
    CHECK(came_from_nobody(MPI_Waitall(1, &request, &status)));
    MPI_Isendrecv(&flag, 1, MPI_INT, nobody, 3, &word, 1, MPI_INT, nobody, 3, WORLD, &request);
    CHECK(came_from_nobody(MPI_Wait(&request, &status)));
    MPI_Isendrecv_replace(&word, 1, MPI_INT, nobody, 3, nobody, 3, WORLD, &request);
    CHECK(came_from_nobody(MPI_Waitany(1, &request, &flag, &status)) && flag == 0);
    MPI_Recv_init(&word, 1, MPI_INT, nobody, 3, WORLD, &request);
    for (int i = 0; i < 2; i++) CHECK(!MPI_Start(&request) && came_from_nobody(MPI_Wait(&request, &status)));
    CHECK(came_from_nobody(MPI_Probe(nobody, 3, WORLD, &status)));
    CHECK(came_from_nobody(MPI_Iprobe(nobody, 3, WORLD, &flag, &status)) && flag);
    CHECK(came_from_nobody(MPI_Mprobe(nobody, 3, WORLD, &message, &status)) && message == MPI_MESSAGE_NO_PROC);
    CHECK(came_from_nobody(MPI_Mrecv(&word, 1, MPI_INT, &message, &status)) && message == MPI_MESSAGE_NULL);
    CHECK(came_from_nobody(MPI_Improbe(nobody, 3, WORLD, &flag, &message, &status)) && flag);
    CHECK(!MPI_Imrecv(&word, 1, MPI_INT, &message, &request) && came_from_nobody(MPI_Wait(&request, &status)));
    CHECK(!MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status) && !flag);
    return MPI_Finalize();
}
