// The queries answer before, while and after MPI runs, and only the thread that started it is the main one.
// ranks: 1 2
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static void expect(int initialized, int finalized) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int flag, len, major, minor;
    CHECK(!MPI_Initialized(&flag) && flag == initialized && !MPI_Finalized(&flag) && flag == finalized);
    CHECK(!MPI_Get_version(&major, &minor) && major == MPI_VERSION && minor == MPI_SUBVERSION);
    CHECK(!MPI_Get_library_version(text, &len) && len == (int)strlen(text) && strstr(text, "Ferry"));
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
#endif
}

static void *ask_if_main(void *flag) { return MPI_Is_thread_main(flag), NULL; }

int main(void) {
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    pthread_t thread;
    int number;
    expect(0, 0);
    start_with(MPI_THREAD_MULTIPLE);
    expect(1, 0);
    CHECK(!MPI_Query_thread(&number) && number == MPI_THREAD_MULTIPLE && !MPI_Is_thread_main(&number) && number);
    pthread_create(&thread, NULL, ask_if_main, &number), pthread_join(thread, NULL);
    CHECK(!number && !gethostname(host, sizeof host) && !MPI_Get_processor_name(name, &number) && !strcmp(name, host));
    double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - before >= 0.002 && MPI_Wtick() > 0);
    MPI_Finalize();
    expect(1, 1);
    return 0;
}
