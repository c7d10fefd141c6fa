//! Published names. Each is a socket of its publisher with an abstract name, so it needs no server, leaves no file, and
//! ends with its publisher. Both ends check that the other is the same user.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::process::geteuid;

use super::port::{blocking, receive, send};
use super::{Address, socket};

/// As a request, it only asks. Any other request is a port name to withdraw.
const LOOK_UP: &[u8] = b"";

fn address(service: &[u8]) -> Address {
    let halves = [0, 1].map(|half| {
        let mut hasher = DefaultHasher::new();
        (half, service).hash(&mut hasher);
        hasher.finish()
    });
    Address::Local(format!("ferry-name/{}/{:016x}{:016x}", geteuid().as_raw(), halves[0], halves[1]))
}

fn to_same_user(socket: OwnedFd) -> io::Result<UnixStream> {
    if ferry_os::unix_socket::is_same_user(&socket) {
        blocking(socket)
    } else {
        Err(ErrorKind::PermissionDenied.into())
    }
}

/// Fails with `AddrInUse` if the service is published already. `port` must not be empty.
pub fn publish(service: &[u8], port: Vec<u8>) -> io::Result<()> {
    let listener = UnixListener::from(socket::listen(&address(service))?);
    listener.set_nonblocking(false)?;
    ferry_os::spawn_without_signals("ferry/name", move || answer_until_withdrawn(listener, &port)).map(drop)
}

fn answer_until_withdrawn(listener: UnixListener, port: &[u8]) {
    while let Ok((socket, _)) = listener.accept() {
        let Ok(mut stream) = to_same_user(socket.into()) else { continue };
        let Ok(request) = receive(&mut stream) else { continue };
        if request == port {
            // The name is free before the answer says so.
            drop(listener);
            return drop(send(&mut stream, port));
        }
        let _ = send(&mut stream, port);
    }
}

fn ask(service: &[u8], request: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = to_same_user(socket::dial(&address(service))?)?;
    send(&mut stream, request)?;
    receive(&mut stream)
}

/// Blocks, like the calls on ports.
pub fn look_up(service: &[u8]) -> io::Result<Vec<u8>> {
    ask(service, LOOK_UP)
}

/// Tells whether the service stood for this port, and so was withdrawn. Blocks, like the calls on ports.
pub fn withdraw(service: &[u8], port: &[u8]) -> io::Result<bool> {
    Ok(ask(service, port)? == port)
}
