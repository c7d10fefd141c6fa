//! The system calls. Every socket is nonblocking, and closed on `exec`.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use ferry_datatype::{Source, Target};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SendFlags, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::{Address, interfaces};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
/// The kernel probes an idle connection this many times within the longest silence.
pub const PROBES: u32 = 6;
const LOCAL_SEND_BUFFER: usize = 1 << 20;
const RECEIVE_QUEUE: libc::c_int = 2 << 20;

fn open(address: &Address) -> io::Result<(OwnedFd, SocketAddrAny)> {
    let address: SocketAddrAny = match address {
        Address::Local(name) => SocketAddrUnix::new_abstract_name(name.as_bytes())?.into(),
        Address::Tcp(address) => (*address).into(),
    };
    ferry_os::reserve_standard_descriptors();
    Ok((net::socket_with(address.address_family(), SocketType::STREAM, FLAGS, None)?, address))
}

pub fn listen(address: &Address) -> io::Result<OwnedFd> {
    let (socket, address) = open(address)?;
    if address.address_family() == AddressFamily::INET6 {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    net::bind(&socket, &address)?;
    net::listen(&socket, i32::MAX)?;
    Ok(socket)
}

/// Where a TCP listener can be called. One on the unspecified address answers on every interface.
pub fn addresses_of(listener: &OwnedFd) -> io::Result<Vec<SocketAddr>> {
    let bound = SocketAddr::try_from(net::getsockname(listener)?)?;
    if !bound.ip().is_unspecified() {
        return Ok(vec![bound]);
    }
    Ok(outward_addresses(bound.is_ipv6())?.into_iter().map(|ip| SocketAddr::new(ip, bound.port())).collect())
}

/// Where other hosts can call this one, in the order that they try.
pub fn outward_addresses(with_ipv6: bool) -> io::Result<Vec<IpAddr>> {
    let usable = interfaces::all()?.into_iter().map(|(_, ip)| ip);
    let usable = usable.filter(|ip| !ip.is_loopback() && (with_ipv6 || ip.is_ipv4()));
    Ok(usable.collect())
}

/// Starts to connect; the first read tells how that went. `WouldBlock` means that the listener's queue is full.
pub fn dial(address: &Address) -> io::Result<OwnedFd> {
    let (socket, address) = open(address)?;
    match net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
        Err(error) => Err(error.into()),
    }
}

pub fn accept(listener: &OwnedFd) -> io::Result<Option<OwnedFd>> {
    ferry_os::reserve_standard_descriptors();
    match net::accept_with(listener, FLAGS) {
        Ok(socket) => Ok(Some(socket)),
        Err(error @ (Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM)) => Err(error.into()),
        // Nobody is there, or the fault is that caller's alone.
        Err(_) => Ok(None),
    }
}

/// Prepares a connection for messages. It works even where the system refuses a setting.
pub fn tune(socket: &OwnedFd, longest_silence: Duration) {
    let pause = (longest_silence / PROBES).max(Duration::from_secs(1));
    if sockopt::set_tcp_nodelay(socket, true).is_ok() {
        let _ = sockopt::set_socket_keepalive(socket, true)
            .and(sockopt::set_tcp_keepidle(socket, pause))
            .and(sockopt::set_tcp_keepcnt(socket, PROBES - 1))
            .and(sockopt::set_tcp_keepintvl(socket, pause));
    } else {
        let _ = sockopt::set_socket_send_buffer_size(socket, LOCAL_SEND_BUFFER);
    }
}

/// BBR is made for long paths. It paces a message by the rate of earlier ones, which the program's pauses keep low.
pub fn avoid_pacing(socket: &OwnedFd, longest_round_trip: Duration) {
    if sockopt::tcp_congestion(socket).is_ok_and(|algorithm| algorithm.starts_with("bbr"))
        && Duration::from_micros(tcp_info(socket).tcpi_min_rtt.into()) <= longest_round_trip
    {
        // Any user may choose the second.
        let _ = sockopt::set_tcp_congestion(socket, "cubic").or_else(|_| sockopt::set_tcp_congestion(socket, "reno"));
    }
}

/// Makes the socket writable only once `all_is_sent`, and gives the receiving side the room that the sending side loses.
pub fn queue_at_receiver(socket: &OwnedFd) {
    let set = |level, name, value: libc::c_int| {
        // SAFETY: the value is an `int`, as each of these options takes.
        unsafe {
            libc::setsockopt(socket.as_raw_fd(), level, name, (&raw const value).cast(), size_of_val(&value) as _)
        }
    };
    set(libc::IPPROTO_TCP, libc::TCP_NOTSENT_LOWAT, 1);
    // The buffer grows to hold the mark, and stays so. `SO_RCVBUF` has a lower cap, and would stop further growth.
    set(libc::SOL_SOCKET, libc::SO_RCVLOWAT, RECEIVE_QUEUE);
    set(libc::SOL_SOCKET, libc::SO_RCVLOWAT, 1);
}

/// Whether the other end has acknowledged all that was written.
pub fn all_has_arrived(socket: &OwnedFd) -> bool {
    queued(socket, libc::TIOCOUTQ) == Some(0)
}

/// Whether all that was written has gone out. A Unix socket has no such queue.
pub fn all_is_sent(socket: &OwnedFd) -> bool {
    queued(socket, libc::SIOCOUTQNSD as _).is_none_or(|unsent| unsent == 0)
}

pub fn all_is_read(socket: &OwnedFd) -> bool {
    queued(socket, libc::FIONREAD).is_none_or(|unread| unread == 0)
}

fn queued(socket: &OwnedFd, queue: libc::Ioctl) -> Option<libc::c_int> {
    let mut len: libc::c_int = 0;
    // SAFETY: each of the three requests above writes one `int`.
    (unsafe { libc::ioctl(socket.as_raw_fd(), queue, &mut len) } == 0).then_some(len)
}

/// Whether the other host has left what was sent unanswered for this long. The kernel would go on trying for a quarter
/// of an hour, and its own `TCP_USER_TIMEOUT` would also end the connection to a rank that computes and reads nothing.
pub fn is_silent(socket: &OwnedFd, longest: Duration) -> bool {
    let info = tcp_info(socket);
    info.tcpi_retransmits.max(info.tcpi_probes) > 2 && Duration::from_millis(info.tcpi_last_ack_recv.into()) > longest
}

/// All zero for a Unix socket.
fn tcp_info(socket: &OwnedFd) -> libc::tcp_info {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: all zero is a valid value, and the call writes at most `len` bytes of it.
    unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
        info
    }
}

/// Writes what fits now, which may be nothing.
pub fn write(socket: &OwnedFd, bytes: &[u8]) -> io::Result<usize> {
    unless_blocked(net::send(socket, bytes, SendFlags::NOSIGNAL).map_err(Into::into))
}

/// Like `write`, for `head` and then a dense buffer.
pub fn write_both(socket: &OwnedFd, head: &[u8], dense: Source<'_>) -> io::Result<usize> {
    let mut parts = [libc::iovec { iov_base: head.as_ptr().cast_mut().cast(), iov_len: head.len() }, part_of(dense)];
    // SAFETY: all zero is an empty message, and both parts are readable for their lengths.
    let written = unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (parts.as_mut_ptr(), 2);
        libc::sendmsg(socket.as_raw_fd(), &message, libc::MSG_NOSIGNAL)
    };
    unless_blocked(usize::try_from(written).map_err(|_| io::Error::last_os_error()))
}

/// Reads what has come, which may be nothing. The end of the stream is an error.
pub fn read(socket: &OwnedFd, into: &mut [u8]) -> io::Result<usize> {
    unless_ended(net::recv(socket, into, net::RecvFlags::empty()).map(|(len, _)| len).map_err(Into::into))
}

/// Like `read`, into a dense buffer and then `tail`.
pub fn read_both(socket: &OwnedFd, dense: Target<'_>, tail: &mut [u8]) -> io::Result<usize> {
    let parts = [part_of(dense.source()), libc::iovec { iov_base: tail.as_mut_ptr().cast(), iov_len: tail.len() }];
    // SAFETY: both parts are writable for their lengths.
    let len = unsafe { libc::readv(socket.as_raw_fd(), parts.as_ptr(), 2) };
    unless_ended(usize::try_from(len).map_err(|_| io::Error::last_os_error()))
}

fn part_of(dense: Source<'_>) -> libc::iovec {
    libc::iovec { iov_base: dense.dense_start().expect("the buffer is dense").cast_mut().cast(), iov_len: dense.len() }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
        result => result,
    }
}

fn unless_ended(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
        result => unless_blocked(result),
    }
}
