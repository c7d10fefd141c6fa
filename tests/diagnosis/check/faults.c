/* One fault for each case, on three ranks. A comment "named" marks the lines that the report must give. */
#include <unistd.h>

#include "check.h"

#define CASE(name, text) if (strcmp(which, name) == 0)
#define IGNORED MPI_STATUS_IGNORE

static int data[64], more[64], *memory;
static MPI_Request first, second;
static MPI_Win window;

static MPI_Group group_of(int count, const int *ranks) {
    MPI_Group all, some;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, count, ranks, &some);
    MPI_Group_free(&all);
    return some;
}

static void races(const char *which) {
    CASE("race-in-fence", "race on bytes 8 to 15 of rank 1's window") {
        MPI_Win_fence(0, window);
        if (rank == 0) MPI_Put(data, 4, MPI_INT, 1, 0, 4, MPI_INT, window); /* named */
        if (rank == 2) MPI_Get(data, 4, MPI_INT, 1, 2, 4, MPI_INT, window); /* named */
        MPI_Win_fence(0, window);
    }
    CASE("race-under-shared-locks", "race on bytes 12 to 15 of rank 1's window") {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 3, 1, MPI_INT, window);                 /* named */
        if (rank == 2) MPI_Accumulate(data, 8, MPI_INT, 1, 0, 8, MPI_INT, MPI_SUM, window); /* named */
        MPI_Win_unlock(1, window);
    }
    CASE("race-in-one-exposure", "race on bytes 0 to 3 of rank 1's window") {
        MPI_Group group = rank == 1 ? group_of(2, (int[]){0, 2}) : group_of(1, (int[]){1});
        if (rank == 1) {
            MPI_Win_post(group, 0, window), MPI_Win_wait(window);
        } else {
            MPI_Win_start(group, 0, window);
            MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* named */
            MPI_Win_complete(window);
        }
        MPI_Group_free(&group);
    }
    CASE("race-with-barrier-before-flush", "race on bytes 0 to 3") {
        MPI_Win_lock_all(0, window);
        if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window), MPI_Win_flush_local(1, window); /* named */
        MPI_Barrier(WORLD);
        if (rank == 2) MPI_Get(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* named */
        MPI_Win_unlock_all(window);
    }
    CASE("race-across-a-broadcast", "race on bytes 0 to 3") {
        MPI_Win_lock_all(0, window);
        if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window), MPI_Win_flush(1, window); /* named */
        MPI_Bcast(more, 1, MPI_INT, 2, WORLD);
        if (rank == 2) MPI_Get(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* named */
        MPI_Win_unlock_all(window);
    }
    CASE("race-of-one-origin", "put a flush") {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
        MPI_Put(data, 1, MPI_INT, rank, 0, 1, MPI_INT, window); /* named */
        MPI_Get(more, 1, MPI_INT, rank, 0, 1, MPI_INT, window); /* named */
        MPI_Win_unlock(rank, window);
    }
    CASE("race-of-unlike-accumulates", "the same predefined type") {
        MPI_Win_fence(0, window);
        if (rank == 0) MPI_Accumulate(data, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, window);     /* named */
        if (rank == 2) MPI_Accumulate(data, 1, MPI_FLOAT, 1, 0, 1, MPI_FLOAT, MPI_SUM, window); /* named */
        MPI_Win_fence(0, window);
    }
    CASE("race-of-straddling-accumulates", "with the same boundaries") {
        MPI_Win_fence(0, window);
        if (rank != 1) MPI_Accumulate(data, 2, MPI_DOUBLE, 1, rank / 2, 2, MPI_DOUBLE, MPI_SUM, window); /* named */
        MPI_Win_fence(0, window);
    }
    CASE("race-within-a-nonblocking-barrier", "race on bytes 0 to 3") {
        MPI_Win_lock_all(0, window);
        if (rank == 0) MPI_Get(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window), MPI_Win_flush(1, window); /* named */
        MPI_Ibarrier(WORLD, &first);
        if (rank == 2) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* named */
        MPI_Wait(&first, IGNORED), MPI_Win_unlock_all(window);
    }
    CASE("race-with-a-store-that-is-wiped-out", "race on bytes 4 to 7 of rank 1's window") {
        MPI_Win_fence(0, window); /* named */
        /* The file fixes the order, in a way that MPI knows nothing of. */
        if (rank == 1) memory[1] = -1, MPI_Barrier(MPI_COMM_SELF), fclose(fopen("stored", "w")); /* named */
        while (rank == 0 && unlink("stored") != 0) usleep(1000);
        if (rank == 0) MPI_Accumulate(data, 4, MPI_INT, 1, 0, 4, MPI_INT, MPI_REPLACE, window); /* named */
        MPI_Win_fence(0, window);
    }
    CASE("race-with-a-pending-receive", "race on bytes 0 to 3 of rank 1's window") {
        if (rank == 1) MPI_Irecv(memory, 1, MPI_INT, 1, 0, WORLD, &first), MPI_Send(data, 1, MPI_INT, 1, 0, WORLD); /* named */
        MPI_Win_fence(0, window);
        if (rank == 0) MPI_Get(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* named */
        if (rank == 1) MPI_Wait(&first, IGNORED);
        MPI_Win_fence(0, window);
    }
    CASE("race-with-a-store", "race on bytes 20 to 23 of rank 1's window") {
        MPI_Win_fence(0, window);                                           /* named */
        if (rank == 0) MPI_Get(data, 8, MPI_INT, 1, 0, 8, MPI_INT, window); /* named */
        if (rank == 1) memory[5] = memory[9] = -1;
        MPI_Win_fence(0, window); /* named */
    }
    CASE("race-with-first-stores", "race on bytes 0 to 3 of rank 1's window") {
        memory[0] = -1;
        MPI_Win_lock_all(0, window);                                        /* named */
        if (rank == 0) MPI_Get(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* named */
        MPI_Win_unlock_all(window);
    }
    CASE("race-with-a-message", "race on bytes 4 to 7 of rank 1's window") {
        MPI_Win_fence(0, window);
        if (rank == 0) MPI_Put(data, 2, MPI_INT, 1, 0, 2, MPI_INT, window);    /* named */
        if (rank == 1) MPI_Recv(memory + 1, 1, MPI_INT, 2, 0, WORLD, IGNORED); /* named */
        if (rank == 2) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
        MPI_Win_fence(0, window);
    }
    CASE("race-on-the-origin", "the program stored to the buffer of a pending operation") {
        MPI_Win_fence(0, window);
        MPI_Put(data, 1, MPI_INT, 1, rank, 1, MPI_INT, window); /* named */
        data[0]++;
        MPI_Win_fence(0, window); /* named */
    }
    CASE("race-of-types", "4 bytes are MPI_FLOAT at the origin and MPI_INT at the target") {
        MPI_Win_fence(0, window);
        MPI_Get(data, 1, MPI_FLOAT, 1, 0, 1, MPI_INT, window); /* named */
        MPI_Win_fence(0, window);
    }
    CASE("race-of-epochs", "warning: a lock's epoch lies within that of two fences") {
        MPI_Win_fence(0, window);                    /* named */
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window); /* named */
        MPI_Get(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Win_unlock(1, window);
        MPI_Win_fence(0, window); /* named */
    }
}

static void buffers(const char *which) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    CASE("overlapping-receives", "8 bytes at") {
        MPI_Irecv(data, 4, MPI_INT, previous, 0, WORLD, &first);      /* named */
        MPI_Irecv(data + 2, 4, MPI_INT, previous, 0, WORLD, &second); /* named */
        MPI_Send(more, 4, MPI_INT, next, 0, WORLD), MPI_Send(more, 4, MPI_INT, next, 0, WORLD);
        MPI_Wait(&first, IGNORED), MPI_Wait(&second, IGNORED);
    }
    CASE("type-that-overlaps-itself", "are written twice") {
        MPI_Datatype folded;
        MPI_Type_vector(2, 2, 1, MPI_INT, &folded), MPI_Type_commit(&folded);
        MPI_Sendrecv(more, 4, MPI_INT, next, 0, data, 1, folded, previous, 0, WORLD, IGNORED); /* named */
        MPI_Type_free(&folded);
    }
    CASE("one-buffer-both-ways", "both the input and the output") {
        MPI_Sendrecv(data, 4, MPI_INT, next, 0, data + 3, 4, MPI_INT, previous, 0, WORLD, IGNORED); /* named */
    }
    CASE("one-buffer-at-a-grids-edge", "both the input and the output") {
        MPI_Comm line;
        MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
        MPI_Neighbor_allgather(rank == 0 ? data + 1 : more, 1, MPI_INT, data, 1, MPI_INT, line); /* named */
        MPI_Comm_free(&line);
    }
    CASE("store-to-a-receive", "the program stored") {
        MPI_Recv_init(data, 4, MPI_INT, previous, 0, WORLD, &first); /* named */
        MPI_Start(&first), MPI_Send(more, 4, MPI_INT, next, 0, WORLD), MPI_Barrier(WORLD);
        data[3] = 7;
        MPI_Wait(&first, IGNORED); /* named */
        MPI_Request_free(&first);
    }
    CASE("store-to-a-collective", "the program stored") {
        MPI_Iallreduce(more, data, 4, MPI_INT, MPI_SUM, WORLD, &first); /* named */
        data[0] = 7;
        MPI_Wait(&first, IGNORED); /* named */
    }
    CASE("overwritten-request", "overwrites its handle") {
        MPI_Irecv(data, 1, MPI_INT, previous, 0, WORLD, &first); /* named */
        MPI_Irecv(more, 1, MPI_INT, previous, 0, WORLD, &first); /* named */
        MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD), MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
        MPI_Wait(&first, IGNORED);
    }
    CASE("started-twice", "MPI_Start") {
        MPI_Recv_init(data, 4, MPI_INT, previous, 0, WORLD, &first);
        MPI_Start(&first), MPI_Start(&first);
    }
    CASE("ready-send-after-a-tested-collective", "a ready send may start before its receive is posted") {
        if (rank == 2) usleep(50000);
        MPI_Ibcast(data, 1, MPI_INT, 0, WORLD, &first);
        for (int is_done = 0; !is_done;) MPI_Test(&first, &is_done, IGNORED);
        if (rank == 1) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORED);
        MPI_Barrier(WORLD);
        if (rank == 1) MPI_Rsend(data, 1, MPI_INT, 0, 0, WORLD);         /* named */
        if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORED); /* named */
    }
    CASE("early-ready-send", "a ready send may start before its receive is posted") {
        if (rank == 0) MPI_Rsend(data, 1, MPI_INT, 1, 0, WORLD);         /* named */
        if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORED); /* named */
    }
}

static void types(const char *which) {
    CASE("buffered-type", "with tag 3 is sent as MPI_INT and received as MPI_FLOAT") {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        if (rank == 0) MPI_Bsend(data, 2, MPI_INT, 1, 3, WORLD);           /* named */
        if (rank == 1) MPI_Recv(data, 4, MPI_FLOAT, 0, 3, WORLD, IGNORED); /* named */
    }
    CASE("own-type", "is sent as MPI_INT and received as MPI_FLOAT") {
        MPI_Message message;
        MPI_Isend(data, 2, MPI_INT, 0, 0, MPI_COMM_SELF, &first); /* named */
        MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, IGNORED);
        MPI_Mrecv(more, 2, MPI_FLOAT, &message, IGNORED); /* named */
        MPI_Wait(&first, IGNORED);
    }
    CASE("collective-type", "MPI_FLOAT") {
        MPI_Allgather(data, 2, rank == 2 ? MPI_FLOAT : MPI_INT, more, 2, rank == 2 ? MPI_FLOAT : MPI_INT, WORLD); /* named */
    }
    CASE("type-of-one-block", "rank 2 gives MPI_FLOAT in MPI_Gatherv") {
        int counts[] = {1, 2, 3}, starts[] = {0, 1, 3};
        if (rank == 2) MPI_Gatherv(data, 3, MPI_FLOAT, NULL, NULL, NULL, MPI_INT, 0, WORLD);     /* named */
        else MPI_Gatherv(data, rank + 1, MPI_INT, more, counts, starts, MPI_INT, 0, WORLD); /* named */
    }
    CASE("type-of-own-block", "gives MPI_FLOAT in MPI_Alltoallv") {
        MPI_Alltoallv(data, &size, &rank, MPI_INT, more, &size, &rank, MPI_FLOAT, MPI_COMM_SELF); /* named */
    }
    CASE("partitioned-type", "is sent as MPI_INT and received as MPI_FLOAT") {
        MPI_Psend_init(data, 2, 2, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &first);    /* named */
        MPI_Precv_init(more, 1, 4, MPI_FLOAT, rank, 0, WORLD, MPI_INFO_NULL, &second); /* named */
    }
    CASE("partitioned-size", "a partitioned message has 16 bytes, and its receive 24") {
        MPI_Psend_init(data, 2, 2, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &first);  /* named */
        MPI_Precv_init(more, 3, 2, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &second); /* named */
    }
    if (strncmp(which, "partitioned", 11) == 0) {
        MPI_Start(&first), MPI_Start(&second), MPI_Pready_range(0, 1, first);
        MPI_Wait(&first, IGNORED), MPI_Wait(&second, IGNORED);
        MPI_Request_free(&first), MPI_Request_free(&second);
    }
    CASE("two-sessions", "objects of different sessions") {
        MPI_Session session;
        MPI_Group ours = group_of(1, &rank), theirs;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &theirs);
        MPI_Group_compare(ours, theirs, data); /* named */
        MPI_Group_free(&ours), MPI_Group_free(&theirs), MPI_Session_finalize(&session);
    }
}

static void wildcards(const char *which) {
    CASE("wildcard", "warning: a receive from any source could have matched") {
        MPI_Status status;
        if (rank == 0) {
            MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);        /* named */
            MPI_Recv(data, 1, MPI_INT, 3 - status.MPI_SOURCE, 0, WORLD, IGNORED); /* named */
        } else {
            MPI_Send(data, 1, MPI_INT, 0, 0, WORLD); /* named */
        }
    }
}

int main(int argc, char **argv) {
    start();
    CHECK(size == 3 && argc >= 2);
    if (strncmp(argv[1], "race", 4) == 0) {
        static int own[64];
        if (argc > 2) MPI_Win_allocate(sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
        else MPI_Win_create(memory = own, sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &window);
        races(argv[1]);
        MPI_Win_free(&window);
    }
    buffers(argv[1]), types(argv[1]), wildcards(argv[1]);
    return MPI_Finalize();
}
