//! Versions, the host's name and timers.

use super::prelude::*;

pub fn get_version(version: Out<i64>, subversion: Out<i64>) -> Result<()> {
    version.write(c::VERSION.value())?;
    subversion.write(c::SUBVERSION.value())
}

/// Bindings such as MPI.jl and mpi4py tell a library's ABI by how its version text starts.
fn abi_owner() -> String {
    if c::MPICH_NUMVERSION.exists() {
        let number = c::MPICH_NUMVERSION.value();
        format!(
            "MPICH Version: {}.{}.{}\nABI provided by ",
            number / 10_000_000,
            number / 100_000 % 100,
            number / 1000 % 100
        )
    } else if c::OMPI_MAJOR_VERSION.exists() {
        let [major, minor, release] =
            [c::OMPI_MAJOR_VERSION, c::OMPI_MINOR_VERSION, c::OMPI_RELEASE_VERSION].map(|part| part.value());
        format!("Open MPI v{major}.{minor}.{release}, ABI provided by ")
    } else {
        String::new()
    }
}

pub fn get_library_version(version: StrOut, resultlen: Out<usize>) -> Result<()> {
    let text = format!("{}Ferry {}", abi_owner(), env!("CARGO_PKG_VERSION"));
    resultlen.write(version.write(&text, c::MAX_LIBRARY_VERSION_STRING.size())?)
}

pub fn get_processor_name(name: StrOut, resultlen: Out<usize>) -> Result<()> {
    static HOST: std::sync::LazyLock<String> = std::sync::LazyLock::new(ferry_os::host_name);
    resultlen.write(name.write(&*HOST, c::MAX_PROCESSOR_NAME.size())?)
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
