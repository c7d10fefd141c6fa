/* What the tests of several jobs share. */
#include <dirent.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define SELF MPI_COMM_SELF

extern char **environ;

static inline MPI_Comm get_parent(void) {
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    return parent;
}

static inline MPI_Comm spawn(char *program, char *argument, int count, MPI_Comm parents) {
    MPI_Comm children;
    char *arguments[] = {argument, NULL};
    CHECK(MPI_Comm_spawn(program, arguments, count, MPI_INFO_NULL, 0, parents, &children, MPI_ERRCODES_IGNORE) == 0);
    return children;
}

/* Runs the program as a separate job of one process, which has no mpiexec. */
static inline pid_t start_job(char *program, char *role, char *detail) {
    pid_t job;
    CHECK(posix_spawn(&job, program, NULL, NULL, (char *[]){program, role, detail, NULL}, environ) == 0);
    return job;
}

static inline int exit_code_of(pid_t job) {
    int status;
    CHECK(waitpid(job, &status, 0) == job);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static inline int entries_in(const char *folder) {
    int count = -2;
    DIR *listing = opendir(folder);
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

/* Every process trades a small and a large message with every remote one. */
static inline void talk(MPI_Comm inter) {
    enum { LARGE = 200000 };
    int me, others, *out = malloc(LARGE * sizeof *out), *in = malloc(LARGE * sizeof *in);
    MPI_Comm_rank(inter, &me);
    MPI_Comm_remote_size(inter, &others);
    for (int at = 0; at < LARGE; at++) out[at] = me + at;
    for (int count = 1; count <= LARGE; count *= LARGE) {
        MPI_Request *sends = malloc(others * sizeof *sends);
        for (int other = 0; other < others; other++) MPI_Isend(out, count, MPI_INT, other, 0, inter, &sends[other]);
        for (int other = 0; other < others; other++) {
            MPI_Recv(in, count, MPI_INT, other, 0, inter, MPI_STATUS_IGNORE);
            for (int at = 0; at < count; at++) CHECK(in[at] == other + at);
        }
        MPI_Waitall(others, sends, MPI_STATUSES_IGNORE);
        free(sends);
        if (count == LARGE) break;
    }
    free(out);
    free(in);
}
