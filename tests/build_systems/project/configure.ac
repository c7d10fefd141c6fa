AC_INIT([sum], [1])
AC_PROG_CC
AC_PROG_CXX
AC_PROG_FC

AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([found no mpi.h])])
# These link without mpi.h, so a macro or an inline function there does not count.
AC_CHECK_FUNCS([MPI_Init MPI_File_open MPI_Comm_f2c MPI_Info_c2f MPI_Status_f2c], [],
               [AC_MSG_ERROR([found no $ac_func])])
AC_CHECK_DECLS([MPI_Comm_f2c, MPI_COMBINER_DUP], [], [AC_MSG_ERROR([a name is not declared])], [[#include <mpi.h>]])
AC_CHECK_SIZEOF([MPI_Offset], [], [[#include <mpi.h>]])
test "$ac_cv_sizeof_MPI_Offset" = 8 || AC_MSG_ERROR([MPI_Offset does not have 8 bytes])

AC_LANG([Fortran])
AC_LINK_IFELSE([AC_LANG_CALL([], [MPI_Init])], [], [AC_MSG_ERROR([found no Fortran library])])
# Reads the wrapper's verbose output, to link Fortran objects by the C compiler.
AC_FC_LIBRARY_LDFLAGS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
