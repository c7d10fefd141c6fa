// A connection that breaks while its rank lives ends the job, and the rank is named.
// ranks: 2
// env: FERRY_TRANSPORT=tcp
// fails: lost rank 1 on
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

int main(void) {
    start();
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (int fd = 3; rank == 1 && fd < 100; fd++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        if (!getpeername(fd, (struct sockaddr *)&peer, &length) && peer.ss_family != AF_UNIX) shutdown(fd, SHUT_WR);
    }
    pause();
}
