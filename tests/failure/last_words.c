// Every message whose send had finished arrives, though its sender dies at once, with input unread, before the receiver
// looks. The first sender has had no connection. tests/transport/fabric.sh runs this over libfabric.
// ranks: 4
// mpiexec: --with-ft ulfm
// env: FERRY_TRANSPORT=tcp
#include "survive.h"

enum { MESSAGES = 50, LONGEST = 30000 };
static const int LENGTHS[] = {0, 1, 1000, LONGEST};
static char text[LONGEST];

int main(void) {
    int pid = getpid();
    start_surviving();
    int length = LENGTHS[rank];
    if (rank > 0) {
        if (rank > 1) CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&pid, 1, MPI_INT, 0, 0, WORLD));
        if (rank > 1) usleep(100000);
        for (int nth = 0; nth < MESSAGES; nth++) {
            memset(text, nth, length);
            CHECK_OK(MPI_Send(text, length, MPI_CHAR, 0, 1, WORLD));
        }
        die();
    }
    for (int sender = 1; sender < size; sender++) {
        if (sender > 1) CHECK_OK(MPI_Send(NULL, 0, MPI_INT, sender, 0, WORLD));
        CHECK_OK(MPI_Recv(&pid, 1, MPI_INT, sender, 0, WORLD, MPI_STATUS_IGNORE));
        MPI_Send(text, 1, MPI_CHAR, sender, 2, WORLD);
        /* The wait has an end, since the library may hold the sender back until this rank receives. */
        for (int naps = 0; naps < 1000 && kill(pid, 0) == 0; naps++) usleep(1000);
        usleep(50000);
        for (int nth = 0; nth < MESSAGES; nth++) {
            CHECK_OK(MPI_Recv(text, LONGEST, MPI_CHAR, sender, 1, WORLD, MPI_STATUS_IGNORE));
            CHECK(text[0] == nth && text[LENGTHS[sender] - 1] == nth);
        }
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(text, LONGEST, MPI_CHAR, sender, 1, WORLD, MPI_STATUS_IGNORE));
    }
    return finish_with(1);
}
