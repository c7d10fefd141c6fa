//! The shared file pointer: a number in a file with no name, which every rank has open and changes under a lock.
//! So it needs no help from another rank, and nothing is left of it after a crash.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ferry_os::file::RangeLock;

use super::agreement::Meeting;
use super::disk::Disk;
use crate::collective::internal::bcast_bytes;
use crate::comm::Comm;
use crate::error;
use crate::error::Result;
use crate::sync::Mutex;

pub(super) struct SharedPointer {
    /// `None` if no place could be found that all ranks reach. Only those who use the pointer learn of that.
    home: Option<Mutex<fs::File>>,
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
            if let Some(file) = place.meet(comm, start).await? {
                return Ok(Self { home: Some(Mutex::new(file)) });
            }
        }
        Ok(Self { home: None })
    }

    /// Returns the old value.
    pub fn update(&self, change: impl FnOnce(usize) -> Result<usize>) -> Result<usize> {
        let homeless = "the shared file pointer needs a directory that all ranks can write and lock files in";
        let file = self.home.as_ref().ok_or_else(|| error!(UnsupportedOperation, "{homeless}"))?.lock();
        let failed = |cause| error!(Io, "cannot reach the shared file pointer: {cause}");
        let mut word = [0; size_of::<usize>()];
        let lock = RangeLock::new(&file, 0..word.len() as i64, true).map_err(failed)?;
        file.read_at(&mut word, 0).map_err(failed)?;
        let old = usize::from_le_bytes(word);
        store(&file, old, change(old)?).and(lock.release()).map_err(failed)?;
        Ok(old)
    }

    /// Sets it to zero, and returns the old value, which must exist if it `is_needed`.
    pub fn reset(&self, is_needed: bool) -> Result<usize> {
        if self.home.is_some() || is_needed { self.update(|_| Ok(0)) } else { Ok(0) }
    }
}

impl Place {
    /// Gives all ranks the same file, or none of them any.
    async fn meet(&self, comm: &Comm, start: usize) -> Result<Option<fs::File>> {
        let label = format!(".ferry-pointer-{:016x}", fastrand::u64(..));
        let made = if comm.rank() == 0 { self.create(&label) } else { None };
        let invitation = made.as_ref().map(|(_, path)| [label.as_bytes(), path.as_os_str().as_bytes()].concat());
        let invitation = bcast_bytes(comm, &invitation.unwrap_or_default(), 0).await?;
        let Some((label, path)) = invitation.split_at_checked(label.len()) else { return Ok(None) };
        let (path, is_maker) = (Path::new(OsStr::from_bytes(path)), made.is_some());
        let file = match made {
            Some((file, _)) => store(&file, 0, start).and(file.sync_data()).map(|()| file),
            None => self.open(&String::from_utf8_lossy(label), path),
        };
        let usable = file.ok().filter(RangeLock::is_supported).ok_or_else(|| error!(Io, "it is out of reach"));
        let file = Meeting::of(comm).agree(usable).await;
        if is_maker && matches!(self, Place::Directory(_)) {
            super::disk::delete(path).ok();
        }
        Ok(file.ok())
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

    fn open(&self, label: &str, path: &Path) -> io::Result<fs::File> {
        // In another PID namespace, the same number is some other process.
        if matches!(self, Place::Memory) && !fs::read_link(path)?.to_string_lossy().contains(label) {
            return Err(io::ErrorKind::NotFound.into());
        }
        options().open(path)
    }
}

/// An empty file stands for zero, so a program that never moves the pointer writes nothing, whatever its `ulimit -f`.
fn store(file: &fs::File, old: usize, new: usize) -> io::Result<()> {
    if new == old { Ok(()) } else { file.write_all_at(&new.to_le_bytes(), 0) }
}

fn options() -> OpenOptions {
    OpenOptions::new().read(true).write(true).clone()
}
