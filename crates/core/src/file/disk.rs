//! The open file as the operating system has it: its name, its locks and its error classes.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Buffer;
use ferry_os::file::{Errno, FileSystem, RangeLock};

use super::agreement::Meeting;
use super::hints::Hints;
use super::{Direction, Mode};
use crate::ensure;
use crate::error::{Class, Error, Result};
use crate::info::Info;
use crate::sync::Mutex;

/// Programs written for ROMIO name the file system before the path.
const PREFIXES: [&str; 8] = ["ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:", "beegfs:", "pvfs2:"];

pub(super) struct Disk {
    file: fs::File,
    name: Vec<u8>,
    /// Absolute, since the program may change its directory.
    path: PathBuf,
    permissions: Option<u32>,
    is_readable: bool,
    can_lock: bool,
    /// Every write takes a lock, so that one can safely rewrite the holes between its runs.
    locks_writes: bool,
    locks_reads: bool,
    /// The threads of a process share their byte-range locks, so they take turns.
    turn: Mutex<()>,
    is_dirty: AtomicBool,
}

impl Disk {
    /// Rank 0 goes first, and alone creates the file.
    pub async fn open_together(
        meeting: &Meeting<'_>,
        name: &[u8],
        mode: Mode,
        hints: &Hints,
        info: Option<&Info>,
    ) -> Result<Disk> {
        let permissions =
            info.filter(|_| mode.create).and_then(|info| u32::from_str_radix(&info.text("file_perm")?, 8).ok());
        let open = |mode| Disk::open(name, mode, hints, permissions);
        let first = meeting.agree(meeting.is_leader().then(|| open(mode)).transpose()).await?;
        meeting.agree(first.map_or_else(|| open(Mode { create: false, ..mode }), Ok)).await
    }

    fn open(name: &[u8], mode: Mode, hints: &Hints, permissions: Option<u32>) -> Result<Disk> {
        let path = path_of(name)?;
        let failed = |cause| failure("open", &path, cause);
        let mut options = OpenOptions::new();
        options.write(!mode.read_only).create(mode.create).create_new(mode.create && mode.exclusive);
        // A sieved write reads too.
        let (file, is_readable) = match options.mode(permissions.unwrap_or(0o666)).read(true).open(&path) {
            Err(cause) if mode.write_only && cause.kind() == ErrorKind::PermissionDenied => {
                (options.read(false).open(&path).map_err(failed)?, false)
            }
            opened => (opened.map_err(failed)?, true),
        };
        let (kind, system) = (file.metadata().map_err(failed)?.file_type(), FileSystem::of(&file).map_err(failed)?);
        ensure!(!kind.is_dir(), BadFile, "{} is a directory", path.display());
        let can_lock = RangeLock::is_supported(&file);
        Ok(Disk {
            file,
            name: name.into(),
            path,
            permissions,
            is_readable: is_readable && kind.is_file(),
            can_lock,
            locks_writes: can_lock && (system != FileSystem::Parallel || hints.wants_locks),
            locks_reads: can_lock && system == FileSystem::Cached,
            turn: Mutex::new(()),
            is_dirty: AtomicBool::new(false),
        })
    }

    pub fn describe(&self, info: &Info) {
        info.set("filename", &self.name);
        if let Some(permissions) = self.permissions {
            info.set("file_perm", format!("{permissions:04o}"));
        }
    }

    pub fn directory(&self) -> Option<&Path> {
        self.path.parent()
    }

    pub fn can_sieve_writes(&self) -> bool {
        self.locks_writes && self.is_readable
    }

    pub fn check_locks(&self) -> Result<()> {
        ensure!(self.can_lock, UnsupportedOperation, "the file system of {} has no locks", self.path.display());
        Ok(())
    }

    /// Does `work` on these bytes, under a lock if it needs one. It must not wait for another rank.
    pub fn guarded<T>(
        &self,
        direction: Direction,
        bytes: Range<isize>,
        is_atomic: bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let writes = direction == Direction::Write;
        if bytes.is_empty() || !(is_atomic || if writes { self.locks_writes } else { self.locks_reads }) {
            return work();
        }
        let _turn = self.turn.lock();
        let lock = self.checked("lock", RangeLock::new(&self.file, bytes.start as i64..bytes.end as i64, writes))?;
        let result = work()?;
        self.checked("unlock", lock.release()).map(|()| result)
    }

    /// Returns the bytes read, which are too few only at the end of the file.
    pub fn read(&self, offset: isize, into: &Buffer) -> Result<usize> {
        self.checked("read", into.read_from(self.file.as_fd(), offset as i64))
    }

    pub fn write(&self, offset: isize, data: &Buffer) -> Result<()> {
        self.change("write", data.write_to(self.file.as_fd(), offset as i64))
    }

    pub fn size(&self) -> Result<usize> {
        // Unlike `fstat`, this makes NFS ask its server, and works on devices.
        self.checked("measure", (&self.file).seek(SeekFrom::End(0))).map(|size| size as usize)
    }

    pub fn set_size(&self, size: usize) -> Result<()> {
        self.change("resize", self.file.set_len(size as u64))
    }

    pub fn preallocate(&self, size: usize) -> Result<()> {
        self.change("preallocate", ferry_os::file::preallocate(&self.file, size as i64))
    }

    pub fn sync(&self) -> Result<()> {
        match self.is_dirty.swap(false, Relaxed).then(|| self.file.sync_data()) {
            // A device such as /dev/null has nothing to synchronise.
            Some(Err(cause)) if cause.kind() != ErrorKind::InvalidInput => self.change("synchronise", Err(cause)),
            _ => Ok(()),
        }
    }

    pub fn delete(&self) -> Result<()> {
        delete(&self.path)
    }

    fn change(&self, verb: &str, outcome: io::Result<()>) -> Result<()> {
        self.is_dirty.store(true, Relaxed);
        self.checked(verb, outcome)
    }

    fn checked<T>(&self, verb: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|cause| failure(verb, &self.path, cause))
    }
}

pub(super) fn path_of(name: &[u8]) -> Result<PathBuf> {
    let path = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes())).unwrap_or(name);
    ensure!(!path.is_empty(), BadFile, "filename is empty");
    let path = Path::new(OsStr::from_bytes(path));
    std::path::absolute(path).map_err(|cause| failure("find", path, cause))
}

pub(super) fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}

#[cold]
fn failure(verb: &str, path: &Path, cause: io::Error) -> Error {
    let class = match Errno::from_io_error(&cause) {
        Some(Errno::NOENT) => Class::NoSuchFile,
        Some(Errno::EXIST) => Class::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => Class::Access,
        Some(Errno::ROFS) => Class::ReadOnly,
        Some(Errno::NOSPC | Errno::FBIG) => Class::NoSpace,
        Some(Errno::DQUOT) => Class::Quota,
        Some(Errno::BUSY | Errno::TXTBSY) => Class::FileInUse,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => Class::BadFile,
        Some(Errno::NOMEM) => Class::NoMem,
        _ => Class::Io,
    };
    Error::new(class, format_args!("cannot {verb} {}: {cause}", path.display()))
}
