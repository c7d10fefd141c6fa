//! The predefined attribute callbacks, for the ABIs in which they are real functions.

/// `MPI_COMM_DUP_FN` and its kin.
///
/// # Safety
/// `copy` and `flag` are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_copy_attribute(
    _: i64,
    _: i32,
    _: usize,
    value: usize,
    copy: *mut usize,
    flag: *mut i32,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { (*copy, *flag) = (value, 1) };
    0
}

/// `MPI_COMM_NULL_COPY_FN` and its kin.
///
/// # Safety
/// `flag` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_skip_attribute(
    _: i64,
    _: i32,
    _: usize,
    _: usize,
    _: *mut usize,
    flag: *mut i32,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { *flag = 0 };
    0
}

/// `MPI_COMM_NULL_DELETE_FN` and its kin.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_keep_attribute(_: i64, _: i32, _: usize, _: usize) -> i32 {
    0
}
