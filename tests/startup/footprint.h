/* How much memory this process has touched. */
#include <sys/resource.h>

/* A line of /proc/self/status: RssAnon is private memory, and RssShmem shared memory. */
static inline long kibibytes(const char *field) {
    char line[256];
    long found = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0) found = atol(line + strlen(field) + 1);
    fclose(status);
    CHECK(found >= 0);
    return found;
}
