// Operations with no data behave like those with some: they wait for their partner, and can be cancelled.
// ranks: 1
#include "check.h"

int main(void) {
    int flag, word = 0;
    MPI_Request send, receive;
    MPI_Status status;
    MPI_Win window;
    start();

    MPI_Issend(NULL, 0, MPI_BYTE, 0, 1, WORLD, &send);
    MPI_Cancel(&send);
    MPI_Request_get_status(send, &flag, &status);
    CHECK(flag);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
    MPI_Request_free(&send);

    MPI_Psend_init(&word, 2, 0, MPI_INT, 0, 2, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(&word, 2, 0, MPI_INT, 0, 2, WORLD, MPI_INFO_NULL, &receive);
    MPI_Start(&receive);
    MPI_Start(&send);
    MPI_Parrived(receive, 1, &flag);
    CHECK(!flag);
    MPI_Pready_range(0, 1, send);
    while (!flag) MPI_Parrived(receive, 1, &flag);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);

    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    CHECK(MPI_Accumulate(NULL, 0, MPI_BYTE, 0, 0, 0, MPI_BYTE, MPI_SUM, window) == MPI_SUCCESS);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
