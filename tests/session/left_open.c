// A process that exits with a session open fails the job, though it has finalized the World Model.
// ranks: 2
// fails: without calling MPI_Finalize
#include "open.h"

int main(void) {
    MPI_Session session;
    start();
    MPI_Finalize();
    open_session(MPI_INFO_NULL, &session);
    return 0;
}
