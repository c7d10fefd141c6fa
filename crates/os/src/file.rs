//! Byte-range locks, preallocation, and whole reads and writes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::fs::{Mode, OFlags};
pub use rustix::io::Errno;

/// A lock that belongs to one opening of a file: closing another descriptor does not drop it, and threads share it.
pub struct RangeLock<'a> {
    file: &'a File,
    range: Range<i64>,
}

impl<'a> RangeLock<'a> {
    /// Waits for the bytes, of which there must be some.
    pub fn new(file: &'a File, range: Range<i64>, exclusive: bool) -> io::Result<Self> {
        let range = range.start.min(NOTICE.start - 1)..range.end.min(NOTICE.start);
        control(file, libc::F_OFD_SETLKW, if exclusive { libc::F_WRLCK } else { libc::F_RDLCK }, &range)?;
        Ok(Self { file, range })
    }

    pub fn is_supported(file: &File) -> bool {
        control(file, libc::F_OFD_GETLK, libc::F_RDLCK, &(0..1)).is_ok()
    }

    /// Tries it, on a byte that no file has.
    pub fn is_granted(file: &File) -> bool {
        let range = i64::MAX - 1..i64::MAX;
        let is_write_only = rustix::fs::fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::WRONLY));
        match control(file, libc::F_OFD_SETLK, if is_write_only { libc::F_WRLCK } else { libc::F_RDLCK }, &range) {
            Ok(_) => RangeLock { file, range }.release().is_ok(),
            Err(cause) => cause.kind() == ErrorKind::WouldBlock,
        }
    }

    /// On NFS this writes the data back.
    pub fn release(self) -> io::Result<()> {
        let lock = std::mem::ManuallyDrop::new(self);
        control(lock.file, libc::F_OFD_SETLK, libc::F_UNLCK, &lock.range).map(drop)
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        let _ = control(self.file, libc::F_OFD_SETLK, libc::F_UNLCK, &self.range);
    }
}

/// A byte that no file has, and no [`RangeLock`] covers.
const NOTICE: Range<i64> = i64::MAX - 2..i64::MAX - 1;

/// Tells every other opening of the file that this one writes without locks. Returns whether it may.
///
/// The notice is a shared lock on one byte. It begins as one on all bytes, so it fails if a writer has already looked
/// for it under a lock, and not finished. The opening must hold no lock.
pub fn post_notice(file: &File) -> bool {
    control(file, libc::F_OFD_SETLK, libc::F_RDLCK, &(0..NOTICE.end)).is_ok()
        && control(file, libc::F_OFD_SETLK, libc::F_UNLCK, &(0..NOTICE.start)).is_ok()
}

pub fn withdraw_notice(file: &File) {
    let _ = control(file, libc::F_OFD_SETLK, libc::F_UNLCK, &NOTICE);
}

/// Whether another opening may write without locks. A no holds for as long as the caller's exclusive lock.
pub fn finds_notice(file: &File) -> bool {
    !control(file, libc::F_OFD_GETLK, libc::F_WRLCK, &NOTICE).is_ok_and(|obstacle| obstacle == libc::F_UNLCK)
}

/// Returns the kind that the kernel leaves in the request.
fn control(file: &File, command: i32, kind: i32, range: &Range<i64>) -> io::Result<i32> {
    let (l_type, l_whence) = (kind as i16, libc::SEEK_SET as i16);
    let mut lock = libc::flock { l_type, l_whence, l_start: range.start, l_len: range.end - range.start, l_pid: 0 };
    // SAFETY: these commands take the address of a `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } != 0 {
        let cause = io::Error::last_os_error();
        if cause.kind() != ErrorKind::Interrupted {
            return Err(cause);
        }
    }
    Ok(lock.l_type.into())
}

/// Closes a file that has other owners. Its descriptor stays theirs, and whatever they do with it fails.
pub fn close_early(file: &File) -> io::Result<()> {
    let nothing = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    // SAFETY: it takes no pointer, and both descriptors stay open.
    match unsafe { libc::dup3(nothing.as_raw_fd(), file.as_raw_fd(), libc::O_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Reserves space for the first `len` bytes, and keeps what is there.
pub fn preallocate(file: &File, len: i64) -> io::Result<()> {
    // SAFETY: it takes no pointer. Unlike the system call, it also works where the file system has no support.
    match if len == 0 { 0 } else { unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len) } } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Returns the bytes read, which are fewer than `len` only at the end of the file.
///
/// # Safety
/// `len` bytes must be writable at `start`. They need not be initialised.
pub unsafe fn read_fully(file: &File, start: *mut u8, len: usize, offset: i64) -> io::Result<usize> {
    // SAFETY: `repeat` stays within those bytes.
    repeat(len, offset, |done, at| unsafe { libc::pread(file.as_raw_fd(), start.add(done).cast(), len - done, at) })
}

/// # Safety
/// `len` bytes must be readable at `start`. They need not be initialised.
pub unsafe fn write_fully(file: &File, start: *const u8, len: usize, offset: i64) -> io::Result<()> {
    // SAFETY: `repeat` stays within those bytes.
    let write = |done, at| unsafe { libc::pwrite(file.as_raw_fd(), start.add(done).cast(), len - done, at) };
    if repeat(len, offset, write)? == len { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
}

/// Calls until all is moved, or a call moves nothing.
fn repeat(len: usize, offset: i64, call: impl Fn(usize, i64) -> isize) -> io::Result<usize> {
    let mut done = 0;
    while done < len {
        match usize::try_from(call(done, offset.saturating_add(done as i64))).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => break,
            Ok(moved) => done += moved,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(done)
}
