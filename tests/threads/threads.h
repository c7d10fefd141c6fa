/* What the thread tests share. */
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#include "check.h"

enum { THREADS = 4 };

/* Gives each thread its number, and waits for them all. */
static inline void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[16];
    for (intptr_t i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

/* Long enough for a waiting thread to fall asleep. */
static inline void linger(void) { nanosleep(&(struct timespec){0, 30000000}, NULL); }
