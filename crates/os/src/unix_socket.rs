//! Who is at the other end of a Unix socket, and descriptors that travel over one.
//!
//! The kernel gives the id 0 for a process outside this PID namespace. rustix's credentials cannot hold that.

use std::io::{self, IoSlice};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::Pid;

fn peer(socket: BorrowedFd<'_>) -> Option<libc::ucred> {
    let (mut peer, mut len) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `len` bytes to `peer`.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len)
    };
    (status == 0).then_some(peer)
}

pub fn is_same_user(socket: impl AsFd) -> bool {
    peer(socket.as_fd()).is_some_and(|peer| peer.uid == rustix::process::geteuid().as_raw())
}

/// The process that made the other end, if it is within this PID namespace.
pub fn peer_process(socket: impl AsFd) -> Option<Pid> {
    Pid::from_raw(peer(socket.as_fd())?.pid)
}

/// Sends a few bytes with a descriptor.
pub fn send_with(socket: impl AsFd, bytes: &[u8], passed: impl AsFd) -> io::Result<()> {
    let (mut room, passed) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [passed.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    retry_on_intr(|| net::sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

pub struct Received {
    pub len: usize,
    /// It is closed on `exec`.
    pub passed: Option<OwnedFd>,
    /// Known only on a socket with `SO_PASSCRED`, where one read never mixes two processes' bytes.
    pub sender: Option<Pid>,
}

/// Reads once.
pub fn receive(socket: impl AsFd, buffer: &mut [u8]) -> Result<Received, Errno> {
    let mut room = [0u64; 8];
    let mut piece = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: all zero is a valid header.
    let mut header: libc::msghdr = unsafe { zeroed() };
    (header.msg_iov, header.msg_iovlen) = (&raw mut piece, 1);
    (header.msg_control, header.msg_controllen) = (room.as_mut_ptr().cast(), size_of_val(&room) as _);
    let len = retry_on_intr(|| {
        // SAFETY: the header describes `buffer` and `room`.
        let len = unsafe { libc::recvmsg(socket.as_fd().as_raw_fd(), &mut header, libc::MSG_CMSG_CLOEXEC) };
        usize::try_from(len).map_err(|_| Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    })?;
    let mut received = Received { len, passed: None, sender: None };
    // SAFETY: the kernel has filled `room` with whole messages of the types that they name. Descriptors in them are new.
    unsafe {
        let mut next = libc::CMSG_FIRSTHDR(&header);
        while let Some(message) = next.as_ref() {
            let (data, len) = (libc::CMSG_DATA(next), message.cmsg_len - libc::CMSG_LEN(0) as usize);
            if message.cmsg_type == libc::SCM_CREDENTIALS {
                received.sender = Pid::from_raw(data.cast::<libc::ucred>().read().pid);
            } else if message.cmsg_type == libc::SCM_RIGHTS {
                for &fd in std::slice::from_raw_parts(data.cast::<RawFd>(), len / size_of::<RawFd>()) {
                    received.passed = Some(OwnedFd::from_raw_fd(fd));
                }
            }
            next = libc::CMSG_NXTHDR(&header, next);
        }
    }
    Ok(received)
}
