//! Datatypes such as `MPI_REAL` in code that was compiled with other default kinds, as by `-fdefault-real-8`.

use crate::abi::MPI_ERR_TYPE;
use crate::c::Result;
use crate::call::Call;
use crate::handle::HandleKind;
use crate::handle::kinds::DATATYPE;

// `FIRST`, and `NAMES`: each datatype with its Fortran type.
include!(concat!(env!("OUT_DIR"), "/ambiguous.rs"));

#[inline(always)]
pub fn find(kind: &HandleKind, number: i32) -> Option<&'static (&'static str, &'static str)> {
    NAMES.get(number.wrapping_sub(FIRST) as u32 as usize).filter(|_| kind.is(&DATATYPE))
}

pub fn refuse(call: &Call, kind: &HandleKind, number: i32) -> Result<()> {
    let Some((datatype, fortran_type)) = find(kind, number) else { return Ok(()) };
    let reason = format!(
        "{datatype} is ambiguous, since a compiler flag changed the size of {fortran_type}. Name the size, as in \
         MPI_REAL8 or MPI_INTEGER8. If the data has the usual size, compile with FERRY_FIXED_KINDS=on"
    );
    Err(call.refuse(MPI_ERR_TYPE, &reason))
}
