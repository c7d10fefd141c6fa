// MPI_COMM_WORLD ends with MPI_Finalize, even while a session keeps MPI running.
// ranks: 1
// fails: comm is MPI_COMM_WORLD
#include "open.h"

int main(void) {
    MPI_Session session;
    start();
    open_session(MPI_INFO_NULL, &session);
    MPI_Finalize();
    MPI_Barrier(WORLD);
    return MPI_Session_finalize(&session);
}
