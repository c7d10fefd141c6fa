//! Versions, the host's name and timers.

use super::prelude::*;

pub fn get_version(version: Out<i64>, subversion: Out<i64>) -> Result<()> {
    version.write(c::VERSION.value())?;
    subversion.write(c::SUBVERSION.value())
}

pub fn get_library_version(version: StrOut, resultlen: Out<usize>) -> Result<()> {
    let text = concat!("Ferry ", env!("CARGO_PKG_VERSION"));
    resultlen.write(version.write(text, c::MAX_LIBRARY_VERSION_STRING.size())?)
}

pub fn get_processor_name(name: StrOut, resultlen: Out<usize>) -> Result<()> {
    resultlen.write(name.write(ferry_os::host_name(), c::MAX_PROCESSOR_NAME.size())?)
}

pub fn wtime() -> Result<f64> {
    Ok(ferry_os::monotonic_seconds())
}

pub fn wtick() -> Result<f64> {
    Ok(ferry_os::clock_resolution())
}

/// It is there for profilers to intercept.
pub fn pcontrol(_level: i32) -> Result<()> {
    Ok(())
}
