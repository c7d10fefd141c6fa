// Classes have strings, and the program's own classes, codes and strings come and go, at any time.
// ranks: 1
// mpiexec: -initial-errhandler MPI_ERRORS_RETURN
#include "check.h"

static int class_of(int code) {
    int class = -1;
    MPI_Error_class(code, &class);
    return class;
}

static const char *string_of(int code) {
    static char text[MPI_MAX_ERROR_STRING];
    int len;
    CHECK(!MPI_Error_string(code, text, &len) && len == (int)strlen(text));
    return text;
}

static void own_codes(void) {
    static char too_long[MPI_MAX_ERROR_STRING + 2];
    int class, code, other;
    MPI_Add_error_class(&class), MPI_Add_error_code(class, &code), MPI_Add_error_code(MPI_ERR_IO, &other);
    CHECK(class > MPI_ERR_LASTCODE && code > class && other > code);
    CHECK(class_of(class) == class && class_of(code) == class && class_of(other) == MPI_ERR_IO);
    CHECK(!*string_of(code));
    MPI_Add_error_string(code, "first"), MPI_Add_error_string(code, "second");
    CHECK(!strcmp(string_of(code), "second"));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Add_error_string(code, memset(too_long, 'x', MPI_MAX_ERROR_STRING + 1)));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Add_error_string(MPI_ERR_IO, "mine"));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Add_error_code(code, &other));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Remove_error_class(class));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Remove_error_class(other));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Remove_error_class(MPI_ERR_IO));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Remove_error_code(code));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Remove_error_code(class));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Remove_error_string(class));
    CHECK(!MPI_Remove_error_string(code) && !*string_of(code));
    CHECK(!MPI_Remove_error_code(code) && !MPI_Remove_error_code(other) && !MPI_Remove_error_class(class));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Error_class(class, &other));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Error_class(-1, &other));
}

int main(void) {
    MPI_Errhandler handler;
    own_codes();
    CHECK_FAILS(MPI_ERR_OTHER, MPI_Comm_rank(WORLD, &rank));
    start();
    CHECK(!MPI_Comm_get_errhandler(WORLD, &handler) && handler == MPI_ERRORS_RETURN);
    CHECK(info_has(MPI_INFO_ENV, "mpi_initial_errhandler", "mpi_errors_return"));
    own_codes();
    for (int code = MPI_SUCCESS; code <= 53; code++) CHECK(class_of(code) == code && !strncmp(string_of(code), "MPI_", 4));
    CHECK(class_of(MPI_ERR_LASTCODE) == MPI_ERR_LASTCODE && strstr(string_of(MPI_T_ERR_INVALID), "MPI_T_ERR_INVALID"));
    CHECK(strstr(string_of(MPI_Send(NULL, 0, MPI_INT, 77, 0, WORLD)), "MPI_Send: dest is 77"));
    CHECK(!strstr(string_of(MPI_ERR_TAG), "dest"));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Finalize();
    own_codes();
    CHECK_FAILS(MPI_ERR_OTHER, MPI_Comm_rank(WORLD, &rank));
    return 0;
}
