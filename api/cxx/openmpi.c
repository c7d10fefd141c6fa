/* libmpi_cxx.so.40: what Open MPI 4's mpi.h leaves to a library of the C++ bindings that MPI 3.0 removed.
 *
 * Every C++ program that includes that header needs some of it, even one that calls only C. The methods are inline,
 * so the program itself has them and the classes' vtables. This is C, so that building Ferry needs no C++ compiler:
 * the symbols are spelt as the Itanium C++ ABI has them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Every class of handle. */
struct object {
    const void *const *vtable;
    void *handle;
};

/* Vtables */

static void lacks_vtable(void) {
    fputs("Ferry cannot run this call of MPI's C++ bindings: the program hides their classes' symbols\n", stderr);
    abort();
}

/* Longer than any class's. */
static const void *const missing[128] = {[0 ... 127] = lacks_vtable};

/* An object points past the offset and the type information that a vtable starts with. */
static const void *const *methods(const void *const *vtable) { return vtable ? vtable + 2 : missing; }

#define CLASS(name, mangled) extern const void *const name[] __asm__("_ZTVN3MPI" #mangled "E") __attribute__((weak));
CLASS(Comm_Null, 9Comm_Null)
CLASS(Datatype, 8Datatype)
CLASS(Errhandler, 10Errhandler)
CLASS(File, 4File)
CLASS(Group, 5Group)
CLASS(Info, 4Info)
CLASS(Intracomm, 9Intracomm)
CLASS(Op, 2Op)
CLASS(Request, 7Request)
CLASS(Win, 3Win)

/* Constants. They are filled in when the library is loaded, since a program may hold its own copy of each. */

#define OBJECT(class, mangled, value)                                \
    struct object _ZN3MPI##mangled##E;                               \
    __attribute__((constructor)) static void set_##mangled(void) {   \
        _ZN3MPI##mangled##E = (struct object){methods(class), value}; \
    }
/* One that has the same name in C. The length is that of the name. */
#define SAME(class, length, name) OBJECT(class, length##name, MPI_##name)

SAME(Intracomm, 10, COMM_WORLD) SAME(Intracomm, 9, COMM_SELF) SAME(Comm_Null, 9, COMM_NULL)
SAME(Group, 11, GROUP_EMPTY) SAME(Group, 10, GROUP_NULL)
SAME(File, 9, FILE_NULL) SAME(Info, 9, INFO_NULL) SAME(Request, 12, REQUEST_NULL) SAME(Win, 8, WIN_NULL)

SAME(Errhandler, 16, ERRORS_ARE_FATAL) SAME(Errhandler, 13, ERRORS_RETURN) SAME(Errhandler, 15, ERRHANDLER_NULL)
OBJECT(Errhandler, 23ERRORS_THROW_EXCEPTIONS, MPI_ERRHANDLER_NULL)

SAME(Op, 3, MAX) SAME(Op, 3, MIN) SAME(Op, 3, SUM) SAME(Op, 4, PROD) SAME(Op, 6, MAXLOC) SAME(Op, 6, MINLOC)
SAME(Op, 4, BAND) SAME(Op, 3, BOR) SAME(Op, 4, BXOR) SAME(Op, 4, LAND) SAME(Op, 3, LOR) SAME(Op, 4, LXOR)
SAME(Op, 7, REPLACE) SAME(Op, 7, OP_NULL)

#define TYPE(length, name) OBJECT(Datatype, length##name, MPI_##name)
TYPE(4, CHAR) TYPE(11, SIGNED_CHAR) TYPE(13, UNSIGNED_CHAR) TYPE(5, WCHAR) TYPE(4, BYTE) TYPE(6, PACKED)
TYPE(5, SHORT) TYPE(3, INT) TYPE(4, LONG) TYPE(9, LONG_LONG) TYPE(13, LONG_LONG_INT)
TYPE(14, UNSIGNED_SHORT) TYPE(8, UNSIGNED) TYPE(13, UNSIGNED_LONG) TYPE(18, UNSIGNED_LONG_LONG)
TYPE(5, FLOAT) TYPE(6, DOUBLE) TYPE(11, LONG_DOUBLE)
TYPE(9, FLOAT_INT) TYPE(10, DOUBLE_INT) TYPE(8, LONG_INT) TYPE(9, SHORT_INT) TYPE(15, LONG_DOUBLE_INT)
TYPE(7, INTEGER) TYPE(8, INTEGER1) TYPE(8, INTEGER2) TYPE(8, INTEGER4) TYPE(7, LOGICAL) TYPE(9, CHARACTER)
TYPE(4, REAL) TYPE(5, REAL2) TYPE(5, REAL4) TYPE(5, REAL8) TYPE(16, DOUBLE_PRECISION) TYPE(13, DATATYPE_NULL)
OBJECT(Datatype, 6TWOINT, MPI_2INT)
OBJECT(Datatype, 10TWOINTEGER, MPI_2INTEGER)
OBJECT(Datatype, 7TWOREAL, MPI_2REAL)
OBJECT(Datatype, 19TWODOUBLE_PRECISION, MPI_2DOUBLE_PRECISION)
OBJECT(Datatype, 9F_COMPLEX, MPI_COMPLEX)
OBJECT(Datatype, 16F_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX)
OBJECT(Datatype, 4BOOL, MPI_CXX_BOOL)
OBJECT(Datatype, 7COMPLEX, MPI_CXX_FLOAT_COMPLEX)
OBJECT(Datatype, 14DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX)
OBJECT(Datatype, 19LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX)

void *const _ZN3MPI6BOTTOME = MPI_BOTTOM, *const _ZN3MPI8IN_PLACEE = MPI_IN_PLACE;
void *_ZN3MPI9ARGV_NULLE = MPI_ARGV_NULL, *_ZN3MPI10ARGVS_NULLE = MPI_ARGVS_NULL;

/* Methods. MPI::Comm is abstract, so a derived class's constructor sets the vtable. */

void _ZN3MPI4CommC2Ev(struct object *comm) { comm->handle = MPI_COMM_NULL; }
void _ZN3MPI4CommC2ERKNS_9Comm_NullE(struct object *comm, const struct object *other) { comm->handle = other->handle; }
void _ZN3MPI8Datatype4FreeEv(struct object *datatype) { MPI_Type_free((MPI_Datatype *)&datatype->handle); }
void _ZN3MPI3Win4FreeEv(struct object *win) { MPI_Win_free((MPI_Win *)&win->handle); }
void _ZN3MPI4File5CloseEv(struct object *file) { MPI_File_close((MPI_File *)&file->handle); }

/* Reductions. MPI::Op::Init makes an operation of the intercept, and only then names the program's function. */

typedef void cxx_function(const void *in, void *inout, int len, const struct object *datatype);
static _Thread_local cxx_function *being_named;

/* Ferry passes a reduction function the address of a word that belongs to the operation. */
void ompi_mpi_cxx_op_intercept(void *in, void *inout, int *len, MPI_Datatype *datatype, cxx_function **function) {
    if (being_named) *function = being_named;
    else (*function)(in, inout, *len, &(struct object){methods(Datatype), *datatype});
}

void ompi_op_set_cxx_callback(MPI_Op op, cxx_function *function) {
    char in = 0, inout = 0;
    being_named = function;
    PMPI_Reduce_local(&in, &inout, 1, MPI_BYTE, op);
    being_named = NULL;
}

/* Exceptions. The program brings the C++ run-time library. */

struct exception {
    int code;
    char *text;
    int class;
};

extern const void *const class_type_info[] __asm__("_ZTVN10__cxxabiv117__class_type_infoE") __attribute__((weak));
void *__cxa_allocate_exception(size_t bytes) __attribute__((weak));
void __cxa_throw(void *exception, const void *type, void (*destroy)(void *)) __attribute__((weak));

static void destroy(void *exception) { free(((struct exception *)exception)->text); }

static void throw_exception(MPI_Comm *comm, int *code, ...) {
    static const void *const type[] = {class_type_info + 2, "N3MPI9ExceptionE"};
    struct exception *exception = __cxa_allocate_exception(sizeof *exception);
    *exception = (struct exception){.code = *code, .text = calloc(1, MPI_MAX_ERROR_STRING)};
    PMPI_Error_class(*code, &exception->class);
    PMPI_Error_string(*code, exception->text, &(int){0});
    (void)comm;
    __cxa_throw(exception, type, destroy);
}

/* MPI::Init calls it. */
void _ZN3MPI20InitializeInterceptsEv(void) {
    if (__cxa_throw)
        PMPI_Comm_create_errhandler(throw_exception, (MPI_Errhandler *)&_ZN3MPI23ERRORS_THROW_EXCEPTIONSE.handle);
}
