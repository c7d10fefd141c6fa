//! Reading and filling in a status.

use super::prelude::*;

#[inline(always)]
pub fn get_count(status: StatusRef, datatype: Lent<Type>, count: Out<Option<usize>>) -> Result<()> {
    let (len, size) = (status.read()?.len, datatype.map().size());
    count.write_if_it_fits(len.is_multiple_of(size).then(|| len.checked_div(size).unwrap_or(0)))
}

#[inline(always)]
pub fn get_elements(status: StatusRef, datatype: Lent<Type>, count: Out<Option<usize>>) -> Result<()> {
    count.write_if_it_fits(datatype.map().elements_in(status.read()?.len))
}

pub fn status_set_elements(status: StatusRef, datatype: Ref<Type>, Count(count): Count) -> Result<()> {
    let len = datatype.map().bytes_of_elements(count).filter(|&len| isize::try_from(len).is_ok());
    let len =
        len.ok_or_else(|| error!(Count, "count is {count}: no message of this datatype has that many elements"))?;
    status.write(Status { len, ..status.read()? })
}

pub fn test_cancelled(status: StatusRef, flag: Out<bool>) -> Result<()> {
    flag.write(status.read()?.cancelled)
}

pub fn status_set_cancelled(status: StatusRef, cancelled: bool) -> Result<()> {
    status.write(Status { cancelled, ..status.read()? })
}

pub fn status_get_source(status: StatusRef, source: Out<i32>) -> Result<()> {
    source.write(status.get(c::F_SOURCE)?)
}

pub fn status_set_source(status: StatusRef, source: i32) -> Result<()> {
    status.set(c::F_SOURCE, source)
}

pub fn status_get_tag(status: StatusRef, tag: Out<i32>) -> Result<()> {
    tag.write(status.get(c::F_TAG)?)
}

pub fn status_set_tag(status: StatusRef, tag: i32) -> Result<()> {
    status.set(c::F_TAG, tag)
}

pub fn status_get_error(status: StatusRef, error: Out<i32>) -> Result<()> {
    error.write(status.get(c::F_ERROR)?)
}

pub fn status_set_error(status: StatusRef, error: i32) -> Result<()> {
    status.set(c::F_ERROR, error)
}
