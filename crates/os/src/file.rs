//! Byte-range locks, preallocation and the kinds of file system.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;

pub use rustix::io::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    Local,
    /// NFS and SMB, whose clients cache pages, and agree with each other only around a lock.
    Cached,
    /// The parallel file systems, and any other that is not known. A lock may be slow, or local to a host.
    Parallel,
}

impl FileSystem {
    pub fn of(file: &File) -> io::Result<FileSystem> {
        const NFS_AND_SMB: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
        // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS.
        const LOCAL: [u32; 7] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010];
        Ok(match rustix::fs::fstatfs(file)?.f_type as u32 {
            magic if LOCAL.contains(&magic) => FileSystem::Local,
            magic if NFS_AND_SMB.contains(&magic) => FileSystem::Cached,
            _ => FileSystem::Parallel,
        })
    }
}

/// A lock that belongs to one opening of a file: closing another descriptor does not drop it, and threads share it.
pub struct RangeLock<'a> {
    file: &'a File,
    range: Range<i64>,
}

impl<'a> RangeLock<'a> {
    /// Waits for the bytes, of which there must be some.
    pub fn new(file: &'a File, range: Range<i64>, exclusive: bool) -> io::Result<Self> {
        control(file, libc::F_OFD_SETLKW, if exclusive { libc::F_WRLCK } else { libc::F_RDLCK }, &range)?;
        Ok(Self { file, range })
    }

    pub fn is_supported(file: &File) -> bool {
        control(file, libc::F_OFD_GETLK, libc::F_RDLCK, &(0..1)).is_ok()
    }

    /// On NFS this writes the data back, so it can fail as a write does.
    pub fn release(self) -> io::Result<()> {
        let lock = std::mem::ManuallyDrop::new(self);
        control(lock.file, libc::F_OFD_SETLK, libc::F_UNLCK, &lock.range)
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        let _ = control(self.file, libc::F_OFD_SETLK, libc::F_UNLCK, &self.range);
    }
}

fn control(file: &File, command: i32, kind: i32, range: &Range<i64>) -> io::Result<()> {
    let (l_type, l_whence) = (kind as i16, libc::SEEK_SET as i16);
    let mut lock = libc::flock { l_type, l_whence, l_start: range.start, l_len: range.end - range.start, l_pid: 0 };
    // SAFETY: these commands take the address of a `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } != 0 {
        let cause = io::Error::last_os_error();
        if cause.kind() != ErrorKind::Interrupted {
            return Err(cause);
        }
    }
    Ok(())
}

/// Reserves space for the first `len` bytes, and keeps what is there.
pub fn preallocate(file: &File, len: i64) -> io::Result<()> {
    // SAFETY: it takes no pointer. Unlike the system call, it also works where the file system has no support.
    match if len == 0 { 0 } else { unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len) } } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}
