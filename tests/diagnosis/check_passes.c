// --check accepts equal signatures however they are built, short messages, packed data, buffered sends and windows.
// ranks: 2 5
// mpiexec: --check
#include "check.h"

int main(void) {
    static char attached[1000];
    struct { double value; int index; } pairs[4] = {{0}};
    int words[8] = {1, 2, 3, 4}, got[8], position = 0, length;
    MPI_Datatype spread, pair;
    MPI_Win window;
    start();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Type_vector(4, 1, 2, MPI_INT, &spread);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &pair);
    MPI_Type_commit(&spread);
    MPI_Type_commit(&pair);
    MPI_Sendrecv(words, 3, MPI_INT, next, 0, got, 1, spread, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(got[4] == 3);
    MPI_Sendrecv(pairs, 2, pair, next, 0, pairs + 2, 2, MPI_DOUBLE_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(got, 8, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Pack(words, 4, MPI_INT, attached, sizeof attached, &position, WORLD);
    MPI_Sendrecv(attached, position, MPI_PACKED, next, 0, got, 4, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);

    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(words, 4, MPI_INT, next, 0, WORLD);
    words[3] = 0;
    MPI_Recv(got, 4, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(got[3] == 4);
    MPI_Buffer_detach(&(void *){NULL}, &length);

    for (int i = 0; i < 12; i++) MPI_Allreduce(words, got, 4, MPI_INT, MPI_SUM, WORLD);
    MPI_Bcast(got, rank ? 1 : 4, rank ? spread : MPI_INT, 0, WORLD);
    CHECK(got[0] == size);

    MPI_Win_create(got, sizeof got, sizeof *got, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(got[0] == previous);
    MPI_Win_free(&window);
    MPI_Type_free(&spread);
    MPI_Type_free(&pair);
    MPI_Finalize();
}
