//! The datatypes that stand for Fortran's default kinds, whose sizes a compiler's flags can change.
//!
//! Under such a flag, some programs mean the new size by `MPI_REAL`, and others the usual one. So these names then get
//! values that are no handles, and the bindings refuse them.

pub struct DefaultKind {
    /// The parameter in `api/fortran/kinds.f.in` that is 1 if the size is unusual.
    pub flag: &'static str,
    pub fortran_type: &'static str,
    pub datatype: &'static str,
}

const fn kind(flag: &'static str, fortran_type: &'static str, datatype: &'static str) -> DefaultKind {
    DefaultKind { flag, fortran_type, datatype }
}

pub const DEFAULT_KINDS: [DefaultKind; 9] = [
    kind("FERRY_I", "INTEGER", "MPI_INTEGER"),
    kind("FERRY_I", "INTEGER", "MPI_2INTEGER"),
    kind("FERRY_I", "LOGICAL", "MPI_LOGICAL"),
    kind("FERRY_R", "REAL", "MPI_REAL"),
    kind("FERRY_R", "REAL", "MPI_2REAL"),
    kind("FERRY_R", "REAL", "MPI_COMPLEX"),
    kind("FERRY_D", "DOUBLE PRECISION", "MPI_DOUBLE_PRECISION"),
    kind("FERRY_D", "DOUBLE PRECISION", "MPI_2DOUBLE_PRECISION"),
    kind("FERRY_D", "DOUBLE PRECISION", "MPI_DOUBLE_COMPLEX"),
];

/// The value that the first of them gets. The others follow, and none is a handle in any ABI.
pub const FIRST_AMBIGUOUS: i32 = 0x7fff_ff00;
