/* What start-up costs one rank of a large job. The parent plays a PMI-1 launcher with one rank on each host. */
#include "check.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct cost {
    long requests, bytes, kibibytes;
};

static long private_kibibytes(pid_t process) {
    char line[256];
    long found = -1;
    sprintf(line, "/proc/%d/smaps_rollup", (int)process);
    FILE *file = fopen(line, "r");
    while (fgets(line, sizeof line, file)) sscanf(line, "Anonymous: %ld", &found);
    fclose(file);
    CHECK(found > 0);
    return found;
}

static void set_number(const char *name, int number) {
    char text[16];
    sprintf(text, "%d", number);
    setenv(name, text, 1);
}

static void be_rank(int socket, int ranks) {
    MPI_Comm copy;
    set_number("PMI_FD", socket);
    set_number("PMI_RANK", 0);
    set_number("PMI_SIZE", ranks);
    start();
    CHECK(size == ranks);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Abort(WORLD, 0);
}

static struct cost start_rank_of(int ranks) {
    struct cost cost = {0};
    char line[4096], job[256] = "";
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = fork();
    if (child == 0) be_rank(ends[1], ranks);
    close(ends[1]);
    FILE *requests = fdopen(ends[0], "r");
    for (int barriers = 0; fgets(line, sizeof line, requests) && !strstr(line, "cmd=abort"); cost.requests++) {
        char reply[512] = "put_result";
        if (strstr(line, "cmd=init")) strcpy(reply, "response_to_init");
        if (strstr(line, "cmd=get_my_kvsname")) strcpy(reply, "my_kvsname kvsname=k");
        if (strstr(line, "cmd=get_appnum")) strcpy(reply, "appnum appnum=0");
        if (strstr(line, "cmd=get_universe_size")) strcpy(reply, "universe_size size=-1");
        if (strstr(line, "key=PMI_process_mapping")) sprintf(reply, "get_result value=(vector,(0,%d,1))", ranks);
        if (sscanf(line, "cmd=put kvsname=k key=ferry-job %255s", job) != 1 && strstr(line, "key=ferry-job"))
            sprintf(reply, "get_result %s", job);
        if (strstr(line, "cmd=barrier_in")) strcpy(reply, "barrier_out");
        if (strstr(line, "cmd=barrier_in") && ++barriers == 2) cost.kibibytes = private_kibibytes(child);
        cost.bytes += strlen(line) + dprintf(ends[0], "cmd=%s\n", reply);
    }
    CHECK(!feof(requests) && waitpid(child, NULL, 0) == child);
    fclose(requests);
    fprintf(stderr, "%d ranks: %ld requests, %ld bytes, %ld KiB\n", ranks, cost.requests, cost.bytes, cost.kibibytes);
    return cost;
}

int main(void) {
    struct cost small = start_rank_of(10), large = start_rank_of(100000);
    CHECK(small.requests == 12 && large.requests == 12 && large.bytes < 1500);
    CHECK(small.kibibytes > 0 && large.kibibytes < small.kibibytes + 100000 * 10 / 1024);
    puts("flat");
    return 0;
}
