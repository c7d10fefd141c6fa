// Sessions work before, beside and after the World Model, and finish their sends even if `_exit` comes next.
// ranks: 1 3
#include "open.h"
#include <unistd.h>

enum { LONG = 1 << 20 };

static void check_works(MPI_Comm comm) {
    int sum;
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == size);
}

int main(void) {
    static char message[LONG];
    MPI_Session first, second;
    MPI_Request request;
    MPI_Comm comm;
    int flag;
    for (int i = 0; i < 3; i++) {
        check_works(open_session(MPI_INFO_NULL, &first));
        CHECK(MPI_Session_finalize(&first) == MPI_SUCCESS && first == MPI_SESSION_NULL);
    }
    open_session(MPI_INFO_NULL, &first);
    MPI_Initialized(&flag);
    CHECK(!flag);
    start();
    comm = open_session(MPI_INFO_NULL, &second);
    MPI_Session_finalize(&first);
    check_works(WORLD);
    MPI_Finalize();
    check_works(comm);
    MPI_Session_finalize(&second);

    comm = open_session(MPI_INFO_NULL, &first);
    if (rank == 1) {
        message[LONG - 1] = 7;
        MPI_Isend(message, LONG, MPI_CHAR, 0, 0, comm, &request);
        MPI_Request_free(&request);
    } else if (rank == 0 && size > 1) {
        usleep(20000);
        MPI_Recv(message, LONG, MPI_CHAR, 1, 0, comm, MPI_STATUS_IGNORE);
        CHECK(message[LONG - 1] == 7);
    }
    MPI_Session_finalize(&first);
    _exit(0);
}
