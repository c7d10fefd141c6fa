// A forked child's exit does not end its parent's part in the job, and an exit handler may close the last session.
// ranks: 2
#include "open.h"
#include <sys/wait.h>
#include <unistd.h>

static MPI_Session session = MPI_SESSION_NULL;

static void close_session(void) {
    if (session != MPI_SESSION_NULL) MPI_Session_finalize(&session);
}

int main(void) {
    atexit(close_session);
    start();
    MPI_Finalize();
    if (fork() == 0) exit(0);
    wait(NULL);
    return MPI_Barrier(open_session(MPI_INFO_NULL, &session));
}
