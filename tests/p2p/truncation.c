// However a message that is too long is received, nothing is written past the buffer, and the next message is whole.
// ranks: 1 2
#include "check.h"

enum { LARGEST = 300000 };
enum { POSTED, UNEXPECTED, MATCHED, WAYS };
static char out[LARGEST], in[LARGEST];

static void overflow(int peer, int len, int room, int way) {
    MPI_Request send, receive;
    MPI_Message message;
    MPI_Status status;
    int code, word;
    memset(in, 0, len);
    if (way == POSTED) MPI_Irecv(in, room, MPI_CHAR, peer, 1, WORLD, &receive);
    MPI_Barrier(WORLD);
    MPI_Isend(out, len, MPI_CHAR, peer, 1, WORLD, &send);
    MPI_Sendrecv(&len, 1, MPI_INT, peer, 2, &word, 1, MPI_INT, peer, 2, WORLD, &status);
    if (way == MATCHED) MPI_Mprobe(peer, 1, WORLD, &message, &status);
    code = way == POSTED    ? MPI_Wait(&receive, &status)
           : way == MATCHED ? MPI_Mrecv(in, room, MPI_CHAR, &message, &status)
                            : MPI_Recv(in, room, MPI_CHAR, peer, 1, WORLD, &status);
    CHECK(code == MPI_ERR_TRUNCATE && status.MPI_SOURCE == peer && status.MPI_TAG == 1 && word == len);
    CHECK(count_in(&status, MPI_CHAR) == room && !memchr(in, 0, room) && !memchr(in + room, 1, len - room));
    CHECK(MPI_Wait(&send, &status) == MPI_SUCCESS);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    memset(out, 1, sizeof out);
    for (int len = 3; len <= LARGEST; len *= 10)
        for (int way = 0; way < WAYS; way++)
            for (int halves = 0; halves <= 2; halves++) overflow(size - 1 - rank, len, (len - 1) * halves / 2, way);
    return MPI_Finalize();
}
