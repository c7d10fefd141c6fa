//! The shared file pointer: a number in a file with no name, which every rank has open and changes under a lock.
//! So it needs no help from another rank, and nothing is left of it after a crash.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_os::file::{RangeLock, SizeLimit};
use ferry_os::file_system::{FileSystem, LockScope};

use super::agreement::Meeting;
use super::disk::Disk;
use super::lock_directory::LockDirectory;
use super::path::failure;
use crate::collective::internal::bcast_bytes;
use crate::comm::Comm;
use crate::error;
use crate::error::Result;
use crate::sync::Mutex;

pub(super) struct SharedPointer {
    /// `None` if no place could be found that all ranks reach. Only those who use the pointer learn of that.
    home: Mutex<Option<Home>>,
    may_have_moved: AtomicBool,
}

struct Home {
    file: fs::File,
    path: PathBuf,
    lock_scope: LockScope,
    /// Some rank's lock on the file would not keep all others out.
    needs_lock_directory: bool,
}

enum Place {
    /// Others on the host reach it through `/proc`.
    Memory,
    /// It has a name there just until all have opened it.
    Directory(Option<PathBuf>),
}

impl SharedPointer {
    pub async fn create(comm: &Comm, disk: &Disk, hosts: usize, start: usize) -> Result<Self> {
        let nearby = [Place::Memory, Place::Directory(Some(std::env::temp_dir()))].into_iter().filter(|_| hosts == 1);
        let shared = [disk.directory().map(PathBuf::from), std::env::current_dir().ok(), std::env::home_dir()];
        for place in nearby.chain(shared.map(Place::Directory)) {
            if let Some(home) = place.meet(comm, hosts, start).await? {
                return Ok(Self { home: Mutex::new(Some(home)), may_have_moved: AtomicBool::new(start > 0) });
            }
        }
        Ok(Self { home: Mutex::new(None), may_have_moved: AtomicBool::new(false) })
    }

    /// Returns the old value.
    pub fn update(&self, change: impl FnOnce(usize) -> Result<usize>) -> Result<usize> {
        self.may_have_moved.store(true, Relaxed);
        let (home, homeless) = (self.home.lock(), "the shared file pointer needs a directory that all ranks can write");
        home.as_ref().ok_or_else(|| error!(UnsupportedOperation, "{homeless}"))?.update(change)
    }

    /// Sets it to zero, and returns the old value, which must exist if it `is_needed`.
    pub fn reset(&self, is_needed: bool) -> Result<usize> {
        if is_needed || self.home.lock().is_some() { self.update(|_| Ok(0)) } else { Ok(0) }
    }

    /// If this is false on all ranks, the pointer is zero.
    pub fn may_have_moved(&self) -> bool {
        self.may_have_moved.load(Relaxed)
    }

    pub fn note_reset(&self) {
        self.may_have_moved.store(false, Relaxed);
    }

    /// Only once no rank uses it any more, since NFS takes the file from all hosts when rank 0's has closed it.
    pub fn close(&self) {
        self.home.lock().take();
    }
}

impl Home {
    fn new(file: fs::File, path: PathBuf) -> io::Result<Self> {
        Ok(Self { lock_scope: FileSystem::of(&file)?.prepare(&file)?, file, path, needs_lock_directory: false })
    }

    fn update(&self, change: impl FnOnce(usize) -> Result<usize>) -> Result<usize> {
        let failed = |cause| failure("use the shared file pointer in", &self.path, cause);
        let turn = self.needs_lock_directory.then(|| LockDirectory::new(self.path.with_extension("lock")));
        let _turn = turn.transpose().map_err(failed)?;
        let mut word = [0; size_of::<usize>()];
        // Even one that only this host sees keeps its cache right.
        let lock = (self.lock_scope != LockScope::Nobody).then(|| RangeLock::new(&self.file, 0..word.len() as _, true));
        let lock = lock.transpose().map_err(failed)?;
        self.file.read_at(&mut word, 0).map_err(failed)?;
        let old = usize::from_le_bytes(word);
        store(&self.file, old, change(old)?).and(lock.map_or(Ok(()), RangeLock::release)).map_err(failed)?;
        Ok(old)
    }
}

impl Place {
    /// Gives all ranks the same file, or none of them any.
    async fn meet(&self, comm: &Comm, hosts: usize, start: usize) -> Result<Option<Home>> {
        let label = format!(".ferry-pointer-{:016x}", fastrand::u64(..));
        let made = if comm.rank() == 0 { self.create(&label) } else { None };
        let invitation = made.as_ref().map(|(_, path)| [label.as_bytes(), path.as_os_str().as_bytes()].concat());
        let invitation = bcast_bytes(comm, &invitation.unwrap_or_default(), 0).await?;
        let Some((label, path)) = invitation.split_at_checked(label.len()) else { return Ok(None) };
        let (path, is_maker) = (Path::new(OsStr::from_bytes(path)), made.is_some());
        let home = match made {
            Some((file, path)) => store(&file, 0, start).and(file.sync_data()).and_then(|()| Home::new(file, path)),
            None => self.open(&String::from_utf8_lossy(label), path),
        };
        let enough = if hosts == 1 { LockScope::ThisHost } else { LockScope::AllHosts };
        let falls_short = home.as_ref().map(|home| home.lock_scope < enough);
        let agreed = Meeting::of(comm).any(falls_short.map_err(|_| error!(Io, "it is out of reach"))).await;
        if is_maker && matches!(self, Place::Directory(_)) {
            fs::remove_file(path).ok();
        }
        Ok(home.ok().zip(agreed.ok()).map(|(home, needs_lock_directory)| Home { needs_lock_directory, ..home }))
    }

    fn create(&self, label: &str) -> Option<(fs::File, PathBuf)> {
        match self {
            Place::Memory => {
                let file = ferry_os::memory_file(label).ok()?;
                let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
                Some((file.into(), path.into()))
            }
            Place::Directory(directory) => {
                let path = directory.as_ref()?.join(label);
                Some((options().create_new(true).mode(0o600).open(&path).ok()?, path))
            }
        }
    }

    fn open(&self, label: &str, path: &Path) -> io::Result<Home> {
        let open = |path: PathBuf| Home::new(options().open(&path)?, path);
        match self {
            // In another PID namespace, the same number is some other process.
            Place::Memory if !fs::read_link(path)?.to_string_lossy().contains(label) => {
                Err(io::ErrorKind::NotFound.into())
            }
            // Hosts may have mounted the directory in different places.
            Place::Directory(Some(own)) => open(own.join(label)).or_else(|_| open(path.into())),
            _ => open(path.into()),
        }
    }
}

/// An empty file stands for zero, so a program that never moves the pointer writes nothing, whatever its `ulimit -f`.
fn store(file: &fs::File, old: usize, new: usize) -> io::Result<()> {
    if new == old {
        return Ok(());
    }
    SizeLimit::current().admit(size_of::<usize>() as u64)?;
    file.write_all_at(&new.to_le_bytes(), 0)
}

fn options() -> OpenOptions {
    OpenOptions::new().read(true).write(true).clone()
}
