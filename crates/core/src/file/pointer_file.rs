//! A shared file pointer for ranks that share no memory: a number in a file with no name, which every rank has open and
//! changes under a lock.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ferry_os::file::RangeLock;
use ferry_os::file_system::{FileSystem, LockScope};
use ferry_os::size_limit::SizeLimit;

use super::agreement::Meeting;
use super::lock_directory::LockDirectory;
use super::path::failure;
use crate::collective::internal::bcast_bytes;
use crate::comm::Comm;
use crate::error;
use crate::error::Result;

pub(super) struct PointerFile {
    file: fs::File,
    path: PathBuf,
    lock_scope: LockScope,
    /// Some rank's lock on the file would not keep all others out.
    needs_lock_directory: bool,
}

impl PointerFile {
    /// Gives all ranks the same file, or none of them any. It has a name in the directory just until all have opened it.
    pub async fn meet(comm: &Comm, directory: Option<&Path>, hosts: usize, start: usize) -> Result<Option<Self>> {
        let label = format!(".ferry-pointer-{:016x}", fastrand::u64(..));
        let create = |path: PathBuf| Some((options().create_new(true).mode(0o600).open(&path).ok()?, path));
        let made = directory.filter(|_| comm.rank() == 0).and_then(|directory| create(directory.join(label)));
        let invitation =
            bcast_bytes(comm, made.as_ref().map_or(&[], |(_, path)| path.as_os_str().as_bytes()), 0).await?;
        let (path, is_maker) = (Path::new(OsStr::from_bytes(&invitation)), made.is_some());
        let Some(label) = path.file_name() else { return Ok(None) };
        let open = |path: PathBuf| Self::new(options().open(&path)?, path);
        let opened = match made {
            Some((file, path)) => store(&file, 0, start).and(file.sync_data()).and_then(|()| Self::new(file, path)),
            // Hosts may have mounted the directory in different places.
            None => directory.and_then(|own| open(own.join(label)).ok()).map_or_else(|| open(path.into()), Ok),
        };
        let enough = if hosts == 1 { LockScope::ThisHost } else { LockScope::AllHosts };
        let falls_short = opened.as_ref().map(|opened| opened.lock_scope < enough);
        let agreed = Meeting::of(comm).any(falls_short.map_err(|_| error!(Io, "it is out of reach"))).await;
        if is_maker {
            fs::remove_file(path).ok();
        }
        Ok(opened.ok().zip(agreed.ok()).map(|(opened, needs_lock_directory)| Self { needs_lock_directory, ..opened }))
    }

    fn new(file: fs::File, path: PathBuf) -> io::Result<Self> {
        Ok(Self { lock_scope: FileSystem::of(&file)?.prepare(&file)?, file, path, needs_lock_directory: false })
    }

    /// Returns the old value.
    pub fn update(&self, change: impl FnOnce(usize) -> Result<usize>) -> Result<usize> {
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
