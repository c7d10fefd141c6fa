//! Descriptors known only by a number in the environment, which may have been closed or reused since.

use std::fmt::Display;
use std::fs;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;

use rustix::fs::OFlags;
use rustix::io::{FdFlags, fcntl_setfd};

use crate::door::SEGMENT_LABEL;

/// mpiexec hands down low numbers, and an ancestor may have thousands of files open.
const FIRST_FDS: usize = 64;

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

/// The size of the job whose shared memory this process or a wrapper around it was handed, if no MPI program has claimed it.
pub fn size_of_unclaimed_job() -> Option<usize> {
    let segment = |entry: fs::DirEntry| {
        let target = fs::read_link(entry.path()).ok()?;
        let size = target.to_str()?.strip_prefix("/memfd:")?.strip_prefix(SEGMENT_LABEL)?.split(' ').next()?;
        Some((entry.file_name().to_str()?.parse().ok()?, size.parse().ok()?))
    };
    let held_by = |process: String| {
        let (fd, size) =
            fs::read_dir(format!("/proc/{process}/fd")).ok()?.flatten().take(FIRST_FDS).find_map(segment)?;
        Some((process == "self" || !closes_on_exec(&process, fd)).then_some(size))
    };
    std::iter::once("self".into()).chain(ancestors().map(|pid| pid.to_string())).find_map(held_by)?
}

/// Whether the nearest ancestor that holds the launcher's socket has claimed it. That is then no wrapper, but the rank's
/// MPI program.
pub fn is_claimed_by_an_ancestor(fd: RawFd, inode: u64) -> bool {
    let socket = format!("socket:[{inode}]");
    ancestors()
        .find(|pid| fs::read_link(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|target| target.as_os_str() == &*socket))
        .is_some_and(|pid| closes_on_exec(pid, fd) && has_loaded_mpi(pid))
}

/// Whether another launcher's socket got only as far as a wrapper, with no MPI program between that and this process.
pub fn is_left_with_a_wrapper(fd: RawFd) -> bool {
    let holds_a_socket =
        |pid| fs::metadata(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|file| file.file_type().is_socket());
    ancestors().take_while(|&pid| !has_loaded_mpi(pid)).any(holds_a_socket)
}

fn ancestors() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(parent_id()), |pid| proc_field(&format!("/proc/{pid}/status"), "PPid:", 10))
}

fn has_loaded_mpi(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/maps")).is_ok_and(|maps| String::from_utf8_lossy(&maps).contains("/libmpi"))
}

/// An MPI program marks what it claims so, but some wrappers, such as Node.js, mark all that they inherit.
fn closes_on_exec(process: impl Display, fd: RawFd) -> bool {
    let flags = proc_field(&format!("/proc/{process}/fdinfo/{fd}"), "flags:", 8);
    flags.is_some_and(|flags| flags & OFlags::CLOEXEC.bits() != 0)
}

fn proc_field(path: &str, label: &str, radix: u32) -> Option<u32> {
    let text = fs::read_to_string(path).ok()?;
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(label))?.trim(), radix).ok()
}
