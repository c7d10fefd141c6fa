//! The open file as the operating system has it, with its locks and its limit.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ferry_datatype::{Source, Target};
use ferry_os::file::{RangeLock, finds_notice, post_notice, withdraw_notice};
use ferry_os::file_system::{self, FileSystem, LockScope};
use ferry_os::lustre::Stripes;
use ferry_os::size_limit::SizeLimit;

use super::agreement::Meeting;
use super::hints::{Hints, Switch, wanted_stripes};
use super::path::{delete, failure, path_of};
use super::{Direction, Mode};
use crate::ensure;
use crate::error::Result;
use crate::info::Info;
use crate::sync::Mutex;

/// After so many writes under locks, more are likely.
const WRITES_BEFORE_NOTICE: u32 = 4;

/// How this opening's writes keep clear of sieved ones.
#[derive(Clone, Copy, PartialEq)]
enum Writing {
    /// By a lock each, since some rank's view has gaps.
    Locked,
    /// By a lock each for so many more writes, and then by a notice.
    LockedFor(u32),
    /// Nobody sieves while the notice stands.
    UnderNotice,
}

pub(super) struct Disk {
    file: fs::File,
    name: Vec<u8>,
    /// Absolute, since the program may change its directory.
    path: PathBuf,
    permissions: Option<u32>,
    is_regular: bool,
    system: FileSystem,
    lock_scope: LockScope,
    locks_writes: bool,
    locks_reads: bool,
    /// Every writer takes a lock that keeps all others out, so one can safely rewrite the holes between its runs.
    can_sieve_writes: bool,
    /// The threads of a process share their byte-range locks, so they take turns.
    turn: Mutex<Writing>,
    is_dirty: AtomicBool,
    /// As it was when last read.
    size_limit: AtomicU64,
}

impl Disk {
    /// Rank 0 goes first, and alone creates the file. It makes the hints, from the file's stripes.
    pub async fn open_together(
        meeting: &Meeting<'_>,
        name: &[u8],
        mode: Mode,
        info: Option<&Info>,
        hints_for: impl Fn(Stripes) -> Hints,
    ) -> Result<(Disk, Hints)> {
        let permissions =
            info.filter(|_| mode.create).and_then(|info| u32::from_str_radix(&info.text("file_perm")?, 8).ok());
        let (wish, own_hints) = (wanted_stripes(info), hints_for(Stripes::default()));
        let open = |hints: &Hints| Disk::open(name, mode, meeting.is_leader(), hints, permissions, wish);
        let first = meeting.is_leader().then(|| open(&own_hints));
        let fitted = first.as_ref().map(|disk| Ok(hints_for(disk.as_ref().map_err(Clone::clone)?.stripes(wish))));
        let hints = meeting.share_hints(fitted.unwrap_or(Ok(own_hints))).await?;
        let disk = first.unwrap_or_else(|| open(&hints));
        let is_exposed = |disk: &Disk| !disk.locks_writes || disk.lock_scope != LockScope::AllHosts;
        let is_any_exposed = meeting.any(disk.as_ref().map(is_exposed).map_err(Clone::clone)).await?;
        disk.map(|disk| (Disk { can_sieve_writes: disk.can_sieve_writes && !is_any_exposed, ..disk }, hints))
    }

    fn open(
        name: &[u8],
        mode: Mode,
        is_first: bool,
        hints: &Hints,
        permissions: Option<u32>,
        wish: Option<Stripes>,
    ) -> Result<Disk> {
        let path = path_of(name)?;
        let failed = |cause| failure("open", &path, cause);
        ferry_os::reserve_standard_descriptors();
        let mut options = OpenOptions::new();
        // A directory can change within a tick of its clock. Only creating gets past a name that then seems absent.
        let caches_names = file_system::refresh_names(&path);
        let create = mode.create && (is_first || caches_names);
        let striped = wish.filter(|_| create && is_first).and_then(|it| it.create(&path, permissions.unwrap_or(0o666)));
        let is_exclusive = create && is_first && mode.exclusive && striped.is_none();
        options.write(!mode.read_only).create(create).create_new(is_exclusive);
        // A sieved write reads too.
        let opened = options.mode(permissions.unwrap_or(0o666)).read(true).open(&path);
        let (file, is_readable) = match opened.or_else(|cause| striped.ok_or(cause)) {
            Err(cause) if mode.write_only && cause.kind() == ErrorKind::PermissionDenied => {
                (options.read(false).open(&path).map_err(failed)?, false)
            }
            opened => (opened.map_err(failed)?, true),
        };
        let (kind, system) = (file.metadata().map_err(failed)?.file_type(), FileSystem::of(&file).map_err(failed)?);
        ensure!(!kind.is_dir(), BadFile, "{} is a directory", path.display());
        let lock_scope = system.prepare(&file).map_err(failed)?;
        let (can_lock, is_cached) = (lock_scope != LockScope::Nobody, system == FileSystem::Cached);
        if is_cached {
            file_system::drop_pages(&file).map_err(failed)?;
        }
        Ok(Disk {
            file,
            name: name.into(),
            path,
            permissions,
            is_regular: kind.is_file(),
            system,
            lock_scope,
            locks_writes: can_lock && (system != FileSystem::Parallel || hints.sieves_writes == Switch::Enable),
            locks_reads: can_lock && is_cached,
            can_sieve_writes: is_readable && kind.is_file(),
            turn: Mutex::new(Writing::LockedFor(WRITES_BEFORE_NOTICE)),
            is_dirty: AtomicBool::new(false),
            size_limit: AtomicU64::new(u64::MAX),
        })
    }

    /// Where the file system shows none, the program's word for their length counts, or else a block's length.
    fn stripes(&self, wish: Option<Stripes>) -> Stripes {
        let block = || self.file.metadata().map_or(1, |facts| facts.blksize() as usize);
        let unit = || wish.map(|wish| wish.unit).filter(|&unit| unit > 0).unwrap_or_else(block);
        Stripes::of(&self.file).unwrap_or_else(|| Stripes { unit: unit(), count: 0 })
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
        self.can_sieve_writes
    }

    /// Only inside [`Disk::guarded`], for which the answer holds.
    pub fn has_unlocked_writers(&self) -> bool {
        self.is_local() && finds_notice(&self.file)
    }

    /// The host keeps its own copy of the file's pages and size, as with NFS.
    pub fn is_cached(&self) -> bool {
        self.system == FileSystem::Cached
    }

    /// A short access to it is over in microseconds, as a rule.
    pub fn is_local(&self) -> bool {
        self.system == FileSystem::Local && self.is_regular
    }

    /// Writes take locks again: for good if some rank `may_sieve`, and otherwise for a while.
    pub fn resume_locking(&self, may_sieve: bool) {
        let next = if may_sieve { Writing::Locked } else { Writing::LockedFor(WRITES_BEFORE_NOTICE) };
        let mut writing = self.turn.lock();
        if std::mem::replace(&mut *writing, next) == Writing::UnderNotice {
            withdraw_notice(&self.file);
        }
    }

    /// Whether locks can keep the ranks on this many hosts apart.
    pub fn check_locks(&self, hosts: usize) -> Result<()> {
        let (scope, path) = (self.lock_scope, self.path.display());
        ensure!(scope != LockScope::Nobody, UnsupportedOperation, "the file system of {path} has no locks");
        let is_enough = hosts == 1 || scope == LockScope::AllHosts;
        ensure!(is_enough, UnsupportedOperation, "{path} is mounted with locks that other hosts do not see");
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
        let needs_lock = !bytes.is_empty() && (is_atomic || if writes { self.locks_writes } else { self.locks_reads });
        if writes && self.is_regular {
            self.size_limit.store(SizeLimit::current().0, Relaxed);
        }
        if !needs_lock {
            return work();
        }
        let mut writing = self.turn.lock();
        if writes && !is_atomic && self.is_local() {
            *writing = match *writing {
                Writing::LockedFor(0) if post_notice(&self.file) => Writing::UnderNotice,
                Writing::LockedFor(left) => Writing::LockedFor(left.checked_sub(1).unwrap_or(WRITES_BEFORE_NOTICE)),
                same => same,
            };
            if *writing == Writing::UnderNotice {
                return work();
            }
        }
        let lock = self.checked("lock", RangeLock::new(&self.file, bytes.start as i64..bytes.end as i64, writes))?;
        let result = work()?;
        self.checked("unlock", lock.release()).map(|()| result)
    }

    /// Returns the bytes read, which are too few only at the end of the file.
    #[allow(unsafe_code, reason = "the kernel writes the target")]
    pub fn read(&self, offset: isize, into: Target<'_>) -> Result<usize> {
        let start = into.source().dense_start().expect("a file is read into dense memory").cast_mut();
        // SAFETY: a dense target may be written for its length.
        self.checked("read", unsafe { ferry_os::file::read_fully(&self.file, start, into.len(), offset as i64) })
    }

    /// Only inside [`Disk::guarded`].
    #[allow(unsafe_code, reason = "the kernel reads the source")]
    pub fn write(&self, offset: isize, data: Source<'_>) -> Result<()> {
        if !data.is_empty() {
            self.admit("write", offset as usize + data.len())?;
        }
        let start = data.dense_start().expect("a file is written from dense memory");
        // SAFETY: a dense source may be read for its length.
        self.change("write", unsafe { ferry_os::file::write_fully(&self.file, start, data.len(), offset as i64) })
    }

    pub fn size(&self) -> Result<usize> {
        self.refresh_size()?;
        // Unlike `fstat`, this works on devices.
        self.checked("measure", (&self.file).seek(SeekFrom::End(0))).map(|size| size as usize)
    }

    fn refresh_size(&self) -> Result<()> {
        if self.is_cached() { self.checked("measure", file_system::refresh_size(&self.file)) } else { Ok(()) }
    }

    pub fn set_size(&self, size: usize) -> Result<()> {
        // Measuring also matters to NFS, which skips a change to the size that the host believes the file to have.
        if self.is_regular && size > self.size()? {
            self.checked("resize", SizeLimit::current().admit(size as u64))?;
        }
        self.change("resize", self.file.set_len(size as u64))
    }

    pub fn preallocate(&self, size: usize) -> Result<()> {
        // Where the file system cannot do it, the C library writes zeros past what it takes for the end.
        self.refresh_size()?;
        self.guarded(Direction::Write, 0..size as isize, false, || {
            self.admit("preallocate", size)?;
            self.change("preallocate", ferry_os::file::preallocate(&self.file, size as i64))
        })
    }

    pub fn sync(&self) -> Result<()> {
        match self.is_dirty.swap(false, Relaxed).then(|| self.file.sync_data()) {
            // A device such as /dev/null has nothing to synchronise.
            Some(Err(cause)) if cause.kind() != ErrorKind::InvalidInput => self.change("synchronise", Err(cause)),
            _ if self.is_cached() => self.checked("synchronise", file_system::drop_pages(&self.file)),
            _ => Ok(()),
        }
    }

    pub fn close(&self) -> Result<()> {
        self.checked("close", ferry_os::file::close_early(&self.file))
    }

    pub fn delete(&self) -> Result<()> {
        delete(&self.path)
    }

    /// So that the program's own calls find the file gone, on every host.
    pub fn forget_name(&self) {
        if self.is_cached() {
            file_system::refresh_names(&self.path);
        }
    }

    fn admit(&self, verb: &str, end: usize) -> Result<()> {
        self.checked(verb, SizeLimit(self.size_limit.load(Relaxed)).admit(end as u64))
    }

    fn change(&self, verb: &str, outcome: io::Result<()>) -> Result<()> {
        self.is_dirty.store(true, Relaxed);
        self.checked(verb, outcome)
    }

    fn checked<T>(&self, verb: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|cause| failure(verb, &self.path, cause))
    }
}
