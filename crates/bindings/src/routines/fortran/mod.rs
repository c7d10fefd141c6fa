//! What the Fortran bindings cannot do through the C interface.

mod attribute;
mod callback;

pub use attribute::{create_keyval, get_attr, set_attr};
pub use callback::{create_errhandler, grequest_start, op_create, register_datarep};

pub use super::conversion::copy_status;
pub use super::datatype::{type_extent, type_lb, type_ub};
use super::prelude::*;
pub use super::type_constructors::{type_create_hindexed, type_create_hvector, type_create_struct};
use crate::raise::{self, Owns};

/// Its work is done by being called: the compiler cannot keep the buffer in a register.
pub fn f_sync_reg(_: Address) -> Result<()> {
    Ok(())
}

/// Keeps the low bits, so that the difference of two addresses is right.
pub fn address(location: Address, address: Out<i32>) -> Result<()> {
    address.write(location.get() as i32)
}

pub fn refuse<T: Owns>(object: Ref<T>, routine: Str, errorcode: Code, reason: Str) -> Result<()> {
    raise::invoke(&routine.lossy(), Error::new(errorcode, format_args!("{}", reason.lossy())), object.share());
    Ok(())
}
