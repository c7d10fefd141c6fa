//! The kinds of file system, and how to get past the caches of those that hosts share.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, OFlags, StatFs, StatxFlags, fcntl_getfl, fcntl_setfl, major, minor, statx};

use crate::file::RangeLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    Local,
    /// NFS and SMB, whose clients cache pages, sizes and names. Taking a lock drops a file's pages.
    Cached,
    /// The parallel file systems, and any other that is not known. A lock may be slow.
    Parallel,
}

/// Whom a byte-range lock keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockScope {
    Nobody,
    ThisHost,
    AllHosts,
}

impl FileSystem {
    pub fn of(file: &File) -> io::Result<FileSystem> {
        Ok(Self::from(rustix::fs::fstatfs(file)?))
    }

    /// If there are no locks to keep the host's cache of `file` right, it stops using that cache.
    pub fn prepare(self, file: &File) -> io::Result<LockScope> {
        // A server that answers questions about locks may still grant none.
        let has_locks = if self == Self::Cached { RangeLock::is_granted(file) } else { RangeLock::is_supported(file) };
        if self == Self::Cached && !has_locks {
            fcntl_setfl(file, fcntl_getfl(file)? | OFlags::DIRECT)?;
        }
        Ok(match self {
            _ if !has_locks => LockScope::Nobody,
            Self::Local => LockScope::AllHosts,
            _ => scope_in(&fs::read("/proc/self/mountinfo").unwrap_or_default(), file.metadata()?.dev()),
        })
    }
}

impl From<StatFs> for FileSystem {
    fn from(facts: StatFs) -> Self {
        const NFS_AND_SMB: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
        // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS.
        const LOCAL: [u32; 7] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010];
        match facts.f_type as u32 {
            magic if LOCAL.contains(&magic) => Self::Local,
            magic if NFS_AND_SMB.contains(&magic) => Self::Cached,
            _ => Self::Parallel,
        }
    }
}

fn scope_in(mounts: &[u8], device: u64) -> LockScope {
    // Of NFS, where `nolock` shows as the first, of SMB and of Lustre.
    const LOCAL_LOCKS: [&str; 4] = ["local_lock=all", "local_lock=posix", "nobrl", "localflock"];
    let (mounts, device) = (String::from_utf8_lossy(mounts), format!("{}:{}", major(device), minor(device)));
    match mounts.lines().find(|mount| mount.split(' ').nth(2) == Some(&device)) {
        Some(mount) if !mount.split([' ', ',']).any(|option| LOCAL_LOCKS.contains(&option)) => LockScope::AllHosts,
        _ => LockScope::ThisHost,
    }
}

/// Makes the host ask the server for the size, which neither `fstat` nor `lseek` does.
pub fn refresh_size(file: &File) -> io::Result<()> {
    Ok(statx(file, "", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::SIZE).map(drop)?)
}

/// A host can take another's write for its own, and keep the pages from before it. A lock usually drops them, but
/// not once NFS 4 has delegated the file to the host.
pub fn drop_pages(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}

/// Makes the host look up the names along an absolute path again. One that was absent stays so unless its directory
/// shows a change. Returns whether the path leads to a file system that caches names.
pub fn refresh_names(path: &Path) -> bool {
    let nearest = path.ancestors().skip(1).find_map(|directory| rustix::fs::statfs(directory).ok());
    let is_cached = nearest.map(FileSystem::from) == Some(FileSystem::Cached);
    if is_cached {
        // Whoever uses the path next meets any error that matters.
        for name in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            // No directory can be linked, but the attempt checks the name with the server. That catches what NFS 3
            // cannot show: a second change to a directory within one tick of the server's clock.
            let _ = rustix::fs::link("/", name);
            let _ = statx(CWD, name, AtFlags::STATX_FORCE_SYNC, StatxFlags::SIZE);
        }
    }
    is_cached
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_of_the_files_own_mount_count() {
        let mounts = b"30 1 0:4 / /a rw - nfs s:/a rw,vers=3,nolock,local_lock=all,addr=10.0.0.1\n\
            31 1 0:41 / /b\xff rw shared:1 - nfs4 s:/b rw,vers=4.2,local_lock=none\n\
            32 1 0:42 / /nobrl rw - nfs s:/c rw,local_lock=flock\n\
            33 1 7:43 / /d rw - lustre m@tcp:/d rw,localflock\n";
        let scope = |major, minor| scope_in(mounts, rustix::fs::makedev(major, minor));
        assert_eq!([scope(0, 41), scope(0, 42)], [LockScope::AllHosts; 2]);
        assert_eq!([scope(0, 4), scope(7, 43), scope(0, 43)], [LockScope::ThisHost; 3]);
    }
}
