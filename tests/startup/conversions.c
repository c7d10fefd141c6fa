// Handles and statuses survive the trip through Fortran's integers, and the ABI describes itself.
// ranks: 1
#include "check.h"

#define ROUND_TRIP(Kind, handle)                                        \
    CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle) && \
          MPI_##Kind##_f2c(PMPI_##Kind##_c2f(handle)) == (handle))

static void handles(void) {
    MPI_Info info;
    MPI_Request request;
    MPI_Info_create(&info);
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, WORLD, &request);
    ROUND_TRIP(Info, info), ROUND_TRIP(Info, MPI_INFO_ENV), ROUND_TRIP(Info, MPI_INFO_NULL);
    ROUND_TRIP(Request, request), ROUND_TRIP(Request, MPI_REQUEST_NULL);
    ROUND_TRIP(Comm, WORLD), ROUND_TRIP(Comm, MPI_COMM_NULL), ROUND_TRIP(Group, MPI_GROUP_EMPTY);
    ROUND_TRIP(Type, MPI_DOUBLE_INT), ROUND_TRIP(Type, MPI_INT), ROUND_TRIP(Op, MPI_MAXLOC);
    ROUND_TRIP(Errhandler, MPI_ERRORS_RETURN), ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    ROUND_TRIP(File, MPI_FILE_NULL), ROUND_TRIP(Win, MPI_WIN_NULL), ROUND_TRIP(Session, MPI_SESSION_NULL);
    CHECK_FAILS(MPI_ERR_COMM, MPI_Comm_size(MPI_Comm_fromint(12345), &size));
    MPI_Request_free(&request);
}

static void statuses(void) {
    MPI_Status status = {0}, back;
    MPI_F08_status modern;
    MPI_Fint old[MPI_F_STATUS_SIZE];
    int flag;
    MPI_Status_set_source(&status, MPI_PROC_NULL), MPI_Status_set_tag(&status, 2), MPI_Status_set_error(&status, 3);
    MPI_Status_set_elements(&status, MPI_INT, 4), MPI_Status_set_cancelled(&status, 1);
    MPI_Status_c2f(&status, old);
    CHECK(old[MPI_F_SOURCE] == MPI_PROC_NULL && old[MPI_F_TAG] == 2 && old[MPI_F_ERROR] == 3);
    MPI_Status_f2f08(old, &modern), MPI_Status_f082c(&modern, &back), PMPI_Status_c2f08(&back, &modern);
    MPI_Status_f082f(&modern, old), MPI_Status_f2c(old, &back);
    CHECK(back.MPI_TAG == 2 && back.MPI_ERROR == 3 && count_in(&back, MPI_INT) == 4);
    CHECK(!MPI_Test_cancelled(&back, &flag) && flag);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Status_c2f(MPI_STATUS_IGNORE, old));
    CHECK(old != MPI_F_STATUS_IGNORE && &modern != MPI_F08_STATUSES_IGNORE);
}

static void abi(void) {
    MPI_Info info;
    int yes = 7, no = 7, other = -1, is_set;
    CHECK(!MPI_Abi_get_info(&info) && info_has(info, "mpi_aint_size", "8") && info_has(info, "mpi_count_size", "8"));
    MPI_Abi_get_fortran_info(&info);
    CHECK(info_has(info, "mpi_double_precision_size", "8") && info_has(info, "mpi_real8_supported", "true"));
    MPI_Info_set(info, "mpi_integer_size", "8");
    CHECK_FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
    MPI_Info_set(info, "mpi_integer_size", "4");
    CHECK(!MPI_Abi_set_fortran_info(info) && MPI_Abi_set_fortran_info(info) == MPI_ERR_ABI);
    CHECK(!MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set) && is_set && yes == 1 && no == 0);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Abi_get_fortran_booleans(3, &yes, &no, &is_set));
    CHECK_FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_booleans(sizeof yes, &other, &no));
    CHECK(!MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no));
}

int main(void) {
    start(), return_errors();
    handles(), statuses(), abi();
    return MPI_Finalize();
}
