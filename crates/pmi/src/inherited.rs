//! Descriptors known only by a number in the environment, which may have been closed or reused since.

use std::fs;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;

use rustix::fs::OFlags;
use rustix::io::{FdFlags, fcntl_setfd};

use crate::door::SEGMENT_LABEL;

fn inspect<T>(fd: RawFd, query: impl FnOnce(BorrowedFd<'_>) -> Option<T>) -> Option<T> {
    // SAFETY: the number is not -1, and the queries change nothing; on a closed descriptor they fail with EBADF.
    (fd >= 0).then(|| query(unsafe { BorrowedFd::borrow_raw(fd) }))?
}

pub fn has_inode(fd: RawFd, inode: u64) -> bool {
    inspect(fd, |fd| rustix::fs::fstat(fd).ok()).is_some_and(|stat| stat.st_ino == inode)
}

/// Whether `fd` is one end of a socket pair that another process made, as a launcher's is.
pub fn is_socket_pair_from_elsewhere(fd: RawFd) -> bool {
    let from_elsewhere = inspect(fd, |fd| {
        let peer = UnixStream::from(fd.try_clone_to_owned().ok()?).peer_addr().ok()?;
        let maker = ferry_os::unix_socket::peer_process(fd);
        Some(peer.is_unnamed() && maker != Some(rustix::process::getpid()))
    });
    from_elsewhere == Some(true)
}

/// Takes `fd` over and keeps it from the programs that this process starts.
///
/// # Safety
/// `fd` is open, and nothing else in this process owns it.
pub unsafe fn claim(fd: RawFd) -> std::io::Result<OwnedFd> {
    // SAFETY: the caller's promise.
    let fd = unsafe { OwnedFd::from_raw_fd(fd) };
    fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
    Ok(fd)
}

/// Leaves a mark that all who share the socket see. Appending means nothing to a socket.
pub fn is_first_use(socket: &UnixStream) -> std::io::Result<bool> {
    let flags = rustix::fs::fcntl_getfl(socket)?;
    rustix::fs::fcntl_setfl(socket, flags | OFlags::APPEND)?;
    Ok(!flags.contains(OFlags::APPEND))
}

/// The size of the job whose shared memory this process was handed, and no MPI program has claimed.
pub fn size_of_unclaimed_job() -> Option<usize> {
    let size = |entry: fs::DirEntry| {
        let target = fs::read_link(entry.path()).ok()?;
        target.to_str()?.strip_prefix("/memfd:")?.strip_prefix(SEGMENT_LABEL)?.split(' ').next()?.parse().ok()
    };
    fs::read_dir("/proc/self/fd").ok()?.flatten().find_map(size)
}

/// Whether the nearest ancestor that holds the launcher's socket has claimed it. That is then no wrapper, but the rank's
/// MPI program.
pub fn is_claimed_by_an_ancestor(fd: RawFd, inode: u64) -> bool {
    let socket = format!("socket:[{inode}]");
    let parent = |pid: &u32| proc_field(&format!("/proc/{pid}/status"), "PPid:", 10);
    std::iter::successors(Some(parent_id()), parent)
        .find(|pid| fs::read_link(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|target| target.as_os_str() == &*socket))
        .and_then(|pid| proc_field(&format!("/proc/{pid}/fdinfo/{fd}"), "flags:", 8))
        .is_some_and(|flags| flags & OFlags::CLOEXEC.bits() != 0)
}

fn proc_field(path: &str, label: &str, radix: u32) -> Option<u32> {
    let text = fs::read_to_string(path).ok()?;
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(label))?.trim(), radix).ok()
}
