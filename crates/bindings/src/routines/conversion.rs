//! Handles and statuses, to and from the form that Fortran holds.

use super::prelude::*;
use crate::abi::Constant;
use crate::handle;

pub fn to_int(null: Constant) -> impl Fn(i64) -> Result<i32> {
    move |value| Ok(handle::to_int(null, value))
}

pub fn from_int(null: Constant) -> impl Fn(i32) -> Result<i64> {
    move |number| Ok(handle::from_int(null, number))
}

/// In each ABI a status has one layout in all three languages.
pub fn copy_status(from: StatusRef, to: StatusRef) -> Result<()> {
    to.copy_from(from);
    Ok(())
}
