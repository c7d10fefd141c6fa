//! Procedures that have no C routine behind them. `api/fortran/libraries.txt` gives them their names.
//!
//! Each is unsafe for one reason: the caller must pass the arguments that the standard demands.
#![allow(clippy::missing_safety_doc)]

use crate::abi::MPI_F_STATUS_SIZE;
use crate::given::Given;
use crate::section::Descriptor;

type G = Given;

/// `MPI_COMM_DUP_FN` and its kin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_copy_attribute(_: G, _: G, _: G, value: G, copy: G, flag: G, ierror: G) {
    copy.write(value.read::<isize>());
    flag.write(1_i32);
    ierror.write(0_i32);
}

/// `MPI_DUP_FN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_copy_int_attribute(_: G, _: G, _: G, value: G, copy: G, flag: G, ierror: G) {
    copy.write(value.read::<i32>());
    flag.write(1_i32);
    ierror.write(0_i32);
}

/// `MPI_COMM_NULL_COPY_FN` and its kin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_skip_attribute(_: G, _: G, _: G, _: G, _: G, flag: G, ierror: G) {
    flag.write(0_i32);
    ierror.write(0_i32);
}

/// `MPI_COMM_NULL_DELETE_FN` and its kin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_keep_attribute(_: G, _: G, _: G, _: G, ierror: G) {
    ierror.write(0_i32);
}

/// `MPI_CONVERSION_FN_NULL`, which is known by its address and never called.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_convert_nothing() {}

/// `==` of two handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_equal(left: G, right: G) -> i32 {
    (left.read::<i32>() == right.read::<i32>()).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_unequal(left: G, right: G) -> i32 {
    (left.read::<i32>() != right.read::<i32>()).into()
}

/// MPICH's module procedures for converting a status, which has one layout everywhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_copy_status(from: G, to: G, ierror: G) {
    let size = MPI_F_STATUS_SIZE as usize;
    from.integers(size).zip(to.integers(size)).for_each(|(from, to)| to.write(from.read::<i32>()));
    ierror.write_if_present(0);
}

/// `MPI_Sizeof`, given a descriptor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_size_of_element(x: G, size: G, ierror: G) {
    size.write(Descriptor::at(x).element_bytes as i32);
    ierror.write_if_present(0);
}

/// `MPI_Sizeof`, where the specific procedure's name tells the type.
macro_rules! sizes {
    ($($name:ident = $bytes:literal),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(_: G, size: G, ierror: G) {
            size.write::<i32>($bytes);
            ierror.write_if_present(0);
        }
    )*};
}

sizes!(ferry_size_1 = 1, ferry_size_2 = 2, ferry_size_4 = 4, ferry_size_8 = 8, ferry_size_16 = 16, ferry_size_32 = 32);
