//! Info objects.

use super::prelude::*;

/// The program's arrays have `MPI_MAX_INFO_KEY` bytes in some ABIs, terminator included.
#[inline]
fn checked_key(key: Str<'_>) -> Result<&[u8]> {
    let limit = c::MAX_INFO_KEY.size();
    ensure!(
        (1..limit).contains(&key.0.len()),
        InfoKey,
        "key is \"{}\": a key has 1 to {} bytes",
        key.lossy(),
        limit - 1
    );
    Ok(key.0)
}

pub fn info_create(info: Out<Arc<Info>>) -> Result<()> {
    info.write(Arc::default())
}

pub fn info_create_env(argc: usize, argv: Argv, info: Out<Arc<Info>>) -> Result<()> {
    let command_line = argv.words(argc);
    info.write(if command_line.is_empty() { Info::environment().duplicate() } else { Info::describing(command_line) })
}

pub fn info_dup(info: Lent<Info>, newinfo: Out<Arc<Info>>) -> Result<()> {
    newinfo.write(info.duplicate())
}

pub fn info_free(info: InOut<Ref<Info>>) -> Result<()> {
    info.free()
}

pub fn info_set(info: Lent<Info>, key: Str, Str(value): Str) -> Result<()> {
    let (key, len, limit) = (checked_key(key)?, value.len(), c::MAX_INFO_VAL.size());
    ensure!(len <= limit, InfoValue, "value has {len} bytes, and MPI_MAX_INFO_VAL is {limit}");
    info.set(key, value);
    Ok(())
}

pub fn info_delete(info: Lent<Info>, key: Str) -> Result<()> {
    info.delete(checked_key(key)?)
}

pub fn info_get_string(info: Lent<Info>, key: Str, buflen: InOut<usize>, value: StrOut, flag: Out<bool>) -> Result<()> {
    let (capacity, found) = (buflen.read()?, info.get(checked_key(key)?));
    if let Some(text) = &found {
        value.write(text, capacity)?;
        buflen.write(text.len() + 1)?;
    }
    flag.write(found.is_some())
}

pub fn info_get_nkeys(info: Lent<Info>, nkeys: Out<usize>) -> Result<()> {
    nkeys.write(info.key_count())
}

pub fn info_get_nthkey(info: Lent<Info>, n: usize, key: StrOut) -> Result<()> {
    key.write(info.nth_key(n)?, c::MAX_INFO_KEY.size()).map(drop)
}

pub fn info_get(info: Lent<Info>, key: Str, valuelen: usize, value: StrOut, flag: Out<bool>) -> Result<()> {
    let written = info.get(checked_key(key)?).map(|text| value.write(text, valuelen + 1)).transpose()?;
    flag.write(written.is_some())
}

pub fn info_get_valuelen(info: Lent<Info>, key: Str, valuelen: Out<usize>, flag: Out<bool>) -> Result<()> {
    let written = info.get(checked_key(key)?).map(|text| valuelen.write(text.len())).transpose()?;
    flag.write(written.is_some())
}
