//! What the Fortran bindings cannot do through the C interface.

mod attribute;
mod callback;

pub use attribute::{create_keyval, get_attr, set_attr};
pub use callback::{create_errhandler, grequest_start, op_create, register_datarep};

use ferry_core::types::{Combiner, Recipe};
use ferry_datatype::{BYTE, Datatype};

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

/// The first dimension is that of an element's bytes.
pub fn section_copy(
    section: Address,
    ndims: usize,
    shape: Array<isize>,
    copy: Address,
    is_write_back: bool,
) -> Result<()> {
    let repeat = |inner, &[extent, stride]: &[isize; 2]| Datatype::hvector(extent as usize, 1, stride, &inner);
    let map = shape.read(2 * ndims)?.as_chunks().0.iter().try_fold(BYTE.clone(), repeat)?;
    let datatype = Type::derived(map, Recipe::new(Combiner::Hvector, false));
    datatype.commit();
    let (mut items, mut bytes) = (section.lend(Count(1), &datatype)?, copy.bytes_at(0, datatype.map().size())?);
    if is_write_back {
        items.target().copy_from(bytes.source())
    } else {
        bytes.target().copy_from(items.source())
    }
    Ok(())
}

pub fn refuse<T: Owns>(object: Ref<T>, routine: Str, errorcode: Code, reason: Str) -> Result<()> {
    raise::invoke(&routine.lossy(), Error::new(errorcode, format_args!("{}", reason.lossy())), object.share());
    Ok(())
}
