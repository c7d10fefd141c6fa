//! Callbacks, to which Fortran passes everything by address, handles as integers, and last a place for the error code.

use crate::handle;
use crate::raise::Owns;
use crate::routines::generalized::Functions;
use crate::routines::prelude::*;
use crate::routines::{datarep, op};

type Query = unsafe extern "C-unwind" fn(usize, *mut i32, *mut i32);
type Free = unsafe extern "C-unwind" fn(usize, *mut i32);
type Cancel = unsafe extern "C-unwind" fn(usize, *mut i32, *mut i32);
/// The count is little-endian, so one signature serves both widths.
type Convert = unsafe extern "C-unwind" fn(*mut u8, *mut i32, *mut usize, *mut u8, *mut usize, *mut isize, *mut i32);
type Extent = unsafe extern "C-unwind" fn(*mut i32, *mut isize, *mut isize, *mut i32);

/// The error code that a callback leaves in its last argument.
pub(super) fn ierror_of(call: impl FnOnce(&mut i32)) -> i32 {
    let mut ierror = 0;
    call(&mut ierror);
    ierror
}

fn in_fortran(datatype: i64) -> i32 {
    handle::to_int(c::DATATYPE_NULL, datatype)
}

pub fn op_create(user_fn: op::UserFunction, commute: bool, op: Out<Arc<Op>>, is_large: bool) -> Result<()> {
    op.write(op::user(user_fn, commute, is_large, |datatype| in_fortran(datatype).into()))
}

pub fn create_errhandler<T: Owns>(function: Pointer, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    errhandler.write(Errhandler::user(T::TARGET, function.non_null()?.address as usize, true))
}

pub fn grequest_start(query: Query, free: Free, cancel: Cancel, state: Address, request: Out<Request>) -> Result<()> {
    let state = state.get();
    // SAFETY: the program gave these procedures, for this state.
    let functions = unsafe {
        Functions {
            query: Box::new(move |status| ierror_of(|ierror| query(state, status, ierror))),
            free: Box::new(move || ierror_of(|ierror| free(state, ierror))),
            cancel: Box::new(move |mut complete| ierror_of(|ierror| cancel(state, &mut complete, ierror))),
        }
    };
    request.write(runtime().requests.start_generalized(functions)?)
}

pub fn register_datarep(
    name: Str,
    read: Option<Convert>,
    write: Option<Convert>,
    extent: Extent,
    state: isize,
) -> Result<()> {
    let bind = |convert: Convert| {
        datarep::conversion(move |items, datatype, mut count, file_bytes, mut position| {
            // SAFETY: the program gave this procedure, for this state.
            ierror_of(|ierror| unsafe {
                convert(items, &mut in_fortran(datatype), &mut count, file_bytes, &mut position, &mut { state }, ierror)
            })
        })
    };
    datarep::register(name, read.map(bind), write.map(bind), move |datatype, bytes| {
        // SAFETY: likewise.
        ierror_of(|ierror| unsafe { extent(&mut in_fortran(datatype), bytes, &mut { state }, ierror) })
    })
}
