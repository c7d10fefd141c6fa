/* What the test programs share. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

/* Set by start(). */
static int rank __attribute__((unused)), size __attribute__((unused));

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* For a call under MPI_ERRORS_RETURN. Ferry's codes are their own classes. */
#define CHECK_FAILS(class, call) CHECK((call) == (class))

static inline void check_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: rank %d: expected %s\n", file, line, rank, condition);
    exit(1);
}

static inline void start_with(int thread_level) {
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    CHECK(provided == thread_level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

static inline void start(void) { start_with(MPI_THREAD_SINGLE); }

static inline void return_errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline int count_in(const MPI_Status *status, MPI_Datatype datatype) {
    int count;
    MPI_Get_count(status, datatype, &count);
    return count;
}

/* Whether the key has this value; with a null value, whether it is unset. */
static inline int info_has(MPI_Info info, const char *key, const char *value) {
    char found[MPI_MAX_INFO_VAL + 1];
    int length = sizeof found, is_set;
    MPI_Info_get_string(info, key, &length, found, &is_set);
    return value ? is_set && strcmp(found, value) == 0 : !is_set;
}

#endif
