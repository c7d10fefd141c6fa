//! Names, for every kind of object that has one.

use ferry_core::name::Named;

use super::prelude::*;
use crate::handle::HandleKind;

pub fn set<T: HandleKind + Named>(object: Ref<T>, Str(name): Str) -> Result<()> {
    object.set_name(&name[..name.len().min(c::MAX_OBJECT_NAME.size() - 1)]);
    Ok(())
}

/// The null handle has a name too.
pub fn get<T: HandleKind + Named>(object: Option<Ref<T>>, name: StrOut, resultlen: Out<usize>) -> Result<()> {
    let text = object.map_or_else(|| T::NULL.name().into(), |object| object.name());
    resultlen.write(name.write(text, c::MAX_OBJECT_NAME.size())?)
}
