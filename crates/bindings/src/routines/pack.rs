//! Packing, in the native representation and in external32.

use ferry_datatype::Target;

use super::prelude::*;

/// Gives `convert` the `len` bytes at `position` of a packed buffer, and moves `position` past them.
#[inline(always)]
fn advance(
    packed: Address,
    size: usize,
    position: InOut<usize>,
    len: usize,
    convert: impl FnOnce(Target<'_>),
) -> Result<()> {
    let start = position.read()?;
    if start > size || len > size - start {
        return Err(beyond_the_end(start, len, size));
    }
    convert(packed.bytes_at(start, len)?.target());
    position.write(start + len)
}

#[cold]
#[inline(never)]
fn beyond_the_end(start: usize, len: usize, size: usize) -> Error {
    if start > size {
        error!(Arg, "position is {start}: the packed buffer has only {size} bytes")
    } else {
        error!(Truncate, "the data takes {len} bytes, but position is {start} of {size}")
    }
}

#[inline(always)]
pub fn pack(
    inbuf: Address,
    incount: Count,
    datatype: Lent<Type>,
    outbuf: Address,
    outsize: usize,
    position: InOut<usize>,
    _: Lent<Comm>,
) -> Result<()> {
    let data = inbuf.lend(incount, &datatype)?.into_source();
    advance(
        outbuf,
        outsize,
        position,
        data.len(),
        #[inline(always)]
        |packed| data.pack_into(0, packed),
    )
}

#[inline(always)]
pub fn unpack(
    inbuf: Address,
    insize: usize,
    position: InOut<usize>,
    outbuf: Address,
    outcount: Count,
    datatype: Lent<Type>,
    _: Lent<Comm>,
) -> Result<()> {
    let mut data = outbuf.lend(outcount, &datatype)?.into_target();
    advance(
        inbuf,
        insize,
        position,
        data.len(),
        #[inline(always)]
        |packed| data.unpack_from(0, packed.source()),
    )
}

#[inline(always)]
pub fn pack_size(Count(incount): Count, datatype: Lent<Type>, _: Lent<Comm>, size: Out<Option<usize>>) -> Result<()> {
    size.write_if_it_fits(incount.checked_mul(datatype.map().size()))
}

fn check_external32(datarep: Str) -> Result<()> {
    let is_external32 = datarep.0 == b"external32" || datarep.0.trim_ascii().eq_ignore_ascii_case(b"external32");
    ensure!(is_external32, UnsupportedDatarep, "datarep is {:?}: it must be external32", datarep.lossy());
    Ok(())
}

pub fn pack_external(
    datarep: Str,
    inbuf: Address,
    incount: Count,
    datatype: Lent<Type>,
    outbuf: Address,
    outsize: usize,
    position: InOut<usize>,
) -> Result<()> {
    check_external32(datarep)?;
    let data = inbuf.lend(incount, &datatype)?.into_source();
    advance(outbuf, outsize, position, data.external32_len(), |packed| data.copy_to_external32(packed))
}

pub fn unpack_external(
    datarep: Str,
    inbuf: Address,
    insize: usize,
    position: InOut<usize>,
    outbuf: Address,
    outcount: Count,
    datatype: Lent<Type>,
) -> Result<()> {
    check_external32(datarep)?;
    let mut data = outbuf.lend(outcount, &datatype)?.into_target();
    advance(inbuf, insize, position, data.source().external32_len(), |packed| {
        data.copy_from_external32(packed.source())
    })
}

pub fn pack_external_size(datarep: Str, incount: Count, datatype: Lent<Type>, size: Out<Option<usize>>) -> Result<()> {
    check_external32(datarep)?;
    size.write_if_it_fits(incount.0.checked_mul(datatype.map().external32_size()))
}
