#!/bin/sh
# libmpi_cxx.so.40 serves a program that has the classes of Open MPI 4's header. These are cut down to their layout.
# Takes the prefix, and runs in an empty folder.
set -eu
cat >program.cc <<'END'
#include <mpi.h>

#include <cassert>
#include <cstring>

extern "C" void ompi_mpi_cxx_op_intercept(void *, void *, int *, MPI_Datatype *);
extern "C" void ompi_op_set_cxx_callback(MPI_Op, MPI_User_function *);

namespace MPI {
struct Comm {
    Comm();
    virtual int Get_size() const = 0;
    MPI_Comm handle;
};
struct Intracomm : Comm {
    int Get_size() const override { int size; MPI_Comm_size(handle, &size); return size; }
};
struct Datatype {
    virtual int Get_size() const { int size; MPI_Type_size(handle, &size); return size; }
    void Free();
    MPI_Datatype handle;
};
struct Errhandler {
    virtual ~Errhandler() {}
    MPI_Errhandler handle;
};
struct Exception {
    int code;
    char *text;
    int error_class;
};
extern Intracomm COMM_WORLD;
extern const Datatype TWOINT;
extern const Errhandler ERRORS_THROW_EXCEPTIONS;
void InitializeIntercepts();
}

template <int factor> void add(const void *in, void *inout, int len, const MPI::Datatype &datatype) {
    assert(len == 1 && datatype.Get_size() == sizeof(int));
    *static_cast<int *>(inout) += factor * *static_cast<const int *>(in);
}

template <int factor> MPI_Op operation() {
    MPI_Op op;
    MPI_Op_create(ompi_mpi_cxx_op_intercept, 1, &op);
    ompi_op_set_cxx_callback(op, reinterpret_cast<MPI_User_function *>(add<factor>));
    return op;
}

int main() {
    MPI_Init(nullptr, nullptr);
    MPI::InitializeIntercepts();
    const MPI::Comm &world = MPI::COMM_WORLD;
    assert(world.Get_size() == 2 && MPI::Intracomm().handle == MPI_COMM_NULL);

    MPI::Datatype copy;
    MPI_Type_dup(MPI::TWOINT.handle, &copy.handle);
    assert(copy.Get_size() == 2 * sizeof(int));
    copy.Free();
    assert(copy.handle == MPI_DATATYPE_NULL);

    MPI_Op ops[] = {operation<10>(), operation<100>()};
    int one = 1, sums[2];
    for (int nth = 0; nth < 2; nth++) MPI_Allreduce(&one, &sums[nth], 1, MPI_INT, ops[nth], world.handle);
    assert(sums[0] == 11 && sums[1] == 101);

    MPI_Comm_set_errhandler(world.handle, MPI::ERRORS_THROW_EXCEPTIONS.handle);
    try {
        MPI_Send(&one, 1, MPI_INT, 7, 0, world.handle);
        return 1;
    } catch (const MPI::Exception &error) {
        assert(error.error_class == MPI_ERR_RANK && std::strlen(error.text) > 0);
    }
    return MPI_Finalize();
}
END
"$1/bin/mpicxx" --abi=openmpi program.cc -lmpi_cxx -o program
timeout -k 5 60 "$1/bin/mpiexec" -n 2 ./program

"$1/bin/mpicxx" --abi=openmpi -fvisibility=hidden program.cc -lmpi_cxx -o hidden
timeout -k 5 60 "$1/bin/mpiexec" -n 2 ./hidden 2>&1 | grep -q "hides their classes' symbols"
