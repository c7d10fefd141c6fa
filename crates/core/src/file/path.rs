//! The names of files, and the error classes of what the operating system says of them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ferry_os::file::Errno;

use crate::ensure;
use crate::error::{Class, Error, Result};

/// Programs written for ROMIO name the file system before the path.
const PREFIXES: [&str; 8] = ["ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:", "beegfs:", "pvfs2:"];

pub(super) fn path_of(name: &[u8]) -> Result<PathBuf> {
    let path = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes())).unwrap_or(name);
    ensure!(!path.is_empty(), BadFile, "filename is empty");
    let path = Path::new(OsStr::from_bytes(path));
    std::path::absolute(path).map_err(|cause| failure("find", path, cause))
}

pub(super) fn delete(path: &Path) -> Result<()> {
    ferry_os::file_system::refresh_names(path);
    fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}

#[cold]
pub(super) fn failure(verb: &str, path: &Path, cause: io::Error) -> Error {
    let class = match Errno::from_io_error(&cause) {
        Some(Errno::NOENT) => Class::NoSuchFile,
        Some(Errno::EXIST) => Class::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => Class::Access,
        Some(Errno::ROFS) => Class::ReadOnly,
        Some(Errno::NOSPC) => Class::NoSpace,
        Some(Errno::DQUOT) => Class::Quota,
        Some(Errno::BUSY | Errno::TXTBSY) => Class::FileInUse,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => Class::BadFile,
        Some(Errno::NOMEM) => Class::NoMem,
        _ if cause.kind() == io::ErrorKind::FileTooLarge => Class::NoSpace,
        _ => Class::Io,
    };
    Error::new(class, format_args!("cannot {verb} {}: {cause}", path.display()))
}
