// MPI_INFO_ENV describes the launch, and threads share an info object before MPI_Init.
// ranks: 3
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, KEYS = 200 };
static MPI_Info shared;

static void *add_keys(void *name) {
    for (int i = 0; i < KEYS; i++) {
        char key[16];
        MPI_Info copy;
        snprintf(key, sizeof key, "%c%d", *(char *)name, i);
        MPI_Info_set(shared, key, key);
        MPI_Info_dup(shared, &copy);
        CHECK(info_has(copy, key, key));
        MPI_Info_free(&copy);
    }
    return NULL;
}

int main(int argc, char **argv) {
    static char names[] = "abcd", *words[] = {"solver", "-v", "input", NULL};
    pthread_t threads[THREADS];
    MPI_Info made;
    int count;
    MPI_Info_create(&shared);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, add_keys, &names[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    CHECK(!MPI_Info_get_nkeys(shared, &count) && count == THREADS * KEYS);
    MPI_Info_create_env(3, words, &made);
    CHECK(info_has(made, "command", "solver") && info_has(made, "argv", "-v input") && info_has(made, "maxprocs", "3"));
    start();
    CHECK(info_has(MPI_INFO_ENV, "command", argv[0]) && info_has(MPI_INFO_ENV, "argv", NULL));
    MPI_Finalize();
    MPI_Info_create_env(0, NULL, &made);
    CHECK(info_has(made, "maxprocs", "3") && info_has(MPI_INFO_ENV, "maxprocs", "3"));
    return 0;
}
