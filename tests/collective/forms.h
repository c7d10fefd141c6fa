/* Calls a collective in the form that `form` names, and waits for it. */
#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, LARGE, FORMS };
static int form;

static inline int finish_request(int code, MPI_Request *request) {
    if (code != MPI_SUCCESS) return code;
    if (form == PERSISTENT) MPI_Start(request);
    code = MPI_Wait(request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) MPI_Request_free(request);
    return code;
}

static MPI_Request request_of_form __attribute__((unused));

/* For routines whose large-count form takes other arrays, or does not exist. */
#define RUN_INT(Name, name, ...)                                                                                 \
    (form == NONBLOCKING  ? finish_request(MPI_I##name(__VA_ARGS__, &request_of_form), &request_of_form)         \
     : form == PERSISTENT ? finish_request(MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request_of_form),      \
                                           &request_of_form)                                                     \
                          : MPI_##Name(__VA_ARGS__))

#define RUN(Name, name, ...) (form == LARGE ? MPI_##Name##_c(__VA_ARGS__) : RUN_INT(Name, name, __VA_ARGS__))
