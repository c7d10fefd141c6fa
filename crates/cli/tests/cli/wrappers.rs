//! mpicc and mpicxx.

use crate::bash;

const LINK_PATHS: &str = "-LPREFIX/lib -Wl,-rpath,PREFIX/lib -Wl,--enable-new-dtags";

#[test]
fn link_flags_are_added_only_when_linking() {
    bash("FERRY_CC='echo gcc' mpicc -c a.c; FERRY_CXX=echo mpic++ a.o")
        .prints(&format!("gcc -IPREFIX/include -c a.c\n-IPREFIX/include {LINK_PATHS} a.o -lmpi_abi\n"));
}

#[test]
fn build_systems_get_answers() {
    bash("unset FERRY_CXX; mpicxx -compile-info; mpicc --showme:compile; mpicc -showme:link")
        .prints(&format!("c++ -IPREFIX/include\n-IPREFIX/include\n{LINK_PATHS} -lmpi_abi\n"));
}

#[test]
fn the_most_particular_choice_of_compiler_counts() {
    bash(
        "unset FERRY_CC; ask() { mpicc -showme:command \"$@\"; }
        export I_MPI_CC=intel; ask; export MPICH_CC=mpich; ask; export OMPI_CC='ccache ompi'; ask; ask --abi=mpich
        export FERRY_CC=' '; ask; FERRY_CC=own; ask; ask -cc=first -cc=last; mpicxx -cxx=echo -c a.cc",
    )
    .prints("intel\nmpich\nccache ompi\nmpich\nccache ompi\nown\nlast\n-IPREFIX/include -c a.cc\n");
    bash("unset FERRY_CC; MPICH_CC=absent-cc mpicc a.c").says(127, &["absent-cc", "MPICH_CC"]);
    bash("mpicc -cc= a.c").says(2, &["-cc names no compiler"]);
}

#[test]
fn open_mpis_variables_add_flags() {
    bash("OMPI_CPPFLAGS=-DA OMPI_CFLAGS='-g -O1' OMPI_CXXFLAGS=-no OMPI_LDFLAGS=-s OMPI_LIBS=-lm mpicc -cc=echo a.c")
        .prints(&format!("-IPREFIX/include -DA -g -O1 {LINK_PATHS} -s a.c -lmpi_abi -lm\n"));
}

#[test]
fn an_unknown_abi_is_refused() {
    bash("mpicc --abi=lam a.c").says(2, &["--abi", "lam", "standard, mpich, openmpi"]);
    bash("FERRY_ABI=lam mpicc a.c").says(2, &["FERRY_ABI", "lam"]);
}

#[test]
fn a_missing_compiler_is_named() {
    bash("FERRY_CC=absent-cc mpicc a.c").says(127, &["absent-cc", "FERRY_CC"]);
}

#[test]
fn a_program_finds_the_library_under_an_awkward_prefix() {
    bash(
        r#"set -e; dir='a b,"c'; mkdir -p "$dir"/{include,lib}; mv bin "$dir"
        echo 'int answer(void);' > "$dir/include/mpi.h"
        echo 'int answer(void) { return 42; }' | cc -shared -fPIC -xc - -o "$dir/lib/libmpi_abi.so"
        printf '#include <mpi.h>\nint main(void) { return answer(); }\n' > main.c
        "$dir/bin/mpicc" main.c -o direct; eval "$("$dir/bin/mpicc" -show main.c -o shown)"
        ./direct || echo $?; ./shown || echo $?"#,
    )
    .prints("42\n42\n");
}
