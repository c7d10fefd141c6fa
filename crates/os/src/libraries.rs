//! The MPI libraries in this process.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Those that hold the C routines.
const STEMS: [&str; 3] = ["libmpi", "libmpi_abi", "libmpich"];

/// Two that differ in their ABI. Both export the same names, so the callers of one would reach the other.
pub fn clashing_mpi_libraries() -> Option<[PathBuf; 2]> {
    let loaded = Some(loaded_mpi_libraries()).filter(|loaded| loaded.len() > 1)?;
    let abi_of = |path: &Path| major_version(path).or_else(|| major_version(&path.canonicalize().ok()?));
    let mut known = loaded.into_iter().filter_map(|path| Some((abi_of(&path)?, path)));
    let (abi, first) = known.next()?;
    Some([first, known.find(|(other, _)| *other != abi)?.1])
}

/// What follows `.so` in the name of an MPI library, with or without the hash that a Python wheel adds.
fn version(path: &Path) -> Option<&str> {
    let (stem, version) = path.file_name()?.to_str()?.split_once(".so")?;
    STEMS.contains(&stem.split('-').next()?).then_some(version)
}

fn major_version(path: &Path) -> Option<u32> {
    version(path)?.split('.').nth(1)?.parse().ok()
}

fn loaded_mpi_libraries() -> Vec<PathBuf> {
    let mut found = Vec::new();
    crate::loader::each_loaded(|file| {
        // SAFETY: the loader gives each file a name.
        let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(file.dlpi_name) }.to_bytes()));
        found.extend(version(path).map(|_| path.into()));
        true
    });
    found
}
