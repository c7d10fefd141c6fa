//! Unpacks the installation on first use, and runs the `ferry` in it.

use std::convert::Infallible;
use std::env;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/prefix.tar"));
/// Each build has a folder of its own, since running jobs and compiled programs rely on the old one.
const FOLDER: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("ARCHIVE_HASH"));

fn main() -> Result<Infallible> {
    ferry_mpi::become_program(|| Ok(prefix()?.join("bin/ferry")))
}

fn prefix() -> Result<PathBuf> {
    let homes = homes();
    if let Some(prefix) = homes.iter().map(|home| home.join(FOLDER)).find(|prefix| prefix.exists()) {
        return Ok(prefix);
    }
    let mut problems = String::new();
    for home in homes {
        match unpack_in(&home) {
            Ok(()) => return Ok(home.join(FOLDER)),
            Err(cause) => problems += &format!("{}: {cause}; ", home.display()),
        }
    }
    bail!("cannot unpack Ferry: {problems}set XDG_DATA_HOME to a folder that you can write")
}

/// Beside cargo's `bin`, or else among the user's data. Not in a cache, which may be cleared.
fn homes() -> Vec<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let beside = env::current_exe().ok().and_then(|program| Some(program.ancestors().nth(2)?.join("share")));
    let users = absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")));
    [beside, users].into_iter().flatten().map(|data| data.join("ferry-mpi")).collect()
}

/// The folder appears whole or not at all, by a rename. The lock only saves work, where the file system has locks.
fn unpack_in(home: &Path) -> io::Result<()> {
    fs::create_dir_all(home)?;
    let (prefix, lock) = (home.join(FOLDER), File::create(home.join(".lock"))?);
    let _unsupported = lock.lock();
    if prefix.exists() {
        return Ok(());
    }
    let scratch = tempfile::tempdir_in(home)?;
    let draft = scratch.path().join(FOLDER);
    tar::Archive::new(ARCHIVE).unpack(&draft)?;
    fs::rename(draft, &prefix).or_else(|cause| if prefix.exists() { Ok(()) } else { Err(cause) })
}
