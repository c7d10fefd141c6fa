//! Ports, where two processes that know nothing of each other meet and trade one message.
//! The calls here block, and belong on a thread that takes no `SIGPIPE`.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::calls::{CONNECT_TIME, MOST_STRANGERS};
use super::handshake::{Callee, Caller, Door};
use super::{Address, Name, interfaces, socket};

const SCHEME: &str = "ferry-port";
/// How long a process that has proved itself may take over its message.
const MESSAGE_TIME: Duration = Duration::from_secs(60);
/// The least `MPI_MAX_PORT_NAME` of the ABIs, without the terminator.
const LONGEST_NAME: usize = 255;

/// Whoever knows it gets in.
#[derive(Clone, PartialEq, Eq)]
pub struct PortName {
    id: u64,
    secret: u128,
    pub host: String,
    /// Empty unless other hosts can call.
    pub addresses: Vec<SocketAddr>,
}

impl PortName {
    fn door(&self) -> Door {
        Door { name: Name { job: self.id, rank: 0 }, secret: self.secret }
    }

    fn address(&self) -> Address {
        Address::Local(format!("{SCHEME}/{:x}", self.id))
    }

    /// Waits until the port's owner accepts, then trades `message` for its own.
    pub fn connect(&self, message: &[u8], deadline: Option<Instant>) -> io::Result<Vec<u8>> {
        self.connect_and_keep(message, deadline).map(|(_, theirs)| theirs)
    }

    /// Gives the connection too.
    pub fn connect_and_keep(&self, message: &[u8], deadline: Option<Instant>) -> io::Result<(OwnedFd, Vec<u8>)> {
        let is_near = self.host == ferry_os::host_name();
        let socket = if is_near {
            self.get_in(socket::dial(&self.address())?, deadline)
        } else {
            self.get_in_from_afar(deadline)
        };
        let mut stream = blocking(socket?)?;
        send(&mut stream, message)?;
        receive(&mut stream).map(|theirs| (stream.into(), theirs))
    }

    fn get_in(&self, socket: OwnedFd, deadline: Option<Instant>) -> io::Result<OwnedFd> {
        let mut caller = Caller::new(socket, self.door().name, self.door());
        while caller.step()?.is_none() {
            wait(&mut [PollFd::new(&caller.socket, PollFlags::IN)], deadline)?;
        }
        Ok(caller.socket)
    }

    fn get_in_from_afar(&self, deadline: Option<Instant>) -> io::Result<OwnedFd> {
        let (own, mut addresses, mut failures) = (interfaces::all()?, self.addresses.clone(), Vec::new());
        // What this host has too, such as a container bridge, seldom leads to the other.
        addresses.sort_by_key(|address| own.iter().any(|(_, ip)| *ip == address.ip()));
        for address in addresses {
            match reach(address, deadline).and_then(|socket| self.get_in(socket, deadline)) {
                Ok(socket) => return Ok(socket),
                Err(cause) => failures.push(format!("{address} ({cause})")),
            }
        }
        Err(io::Error::other(format!("tried {}", failures.join(", "))))
    }
}

fn reach(address: SocketAddr, deadline: Option<Instant>) -> io::Result<OwnedFd> {
    let (socket, soon) = (socket::dial(&Address::Tcp(address))?, Instant::now() + CONNECT_TIME);
    wait(&mut [PollFd::new(&socket, PollFlags::OUT)], Some(deadline.map_or(soon, |at| at.min(soon))))?;
    // The owner may take any time to accept, but its host must stay.
    socket::tune(&socket, MESSAGE_TIME);
    Ok(socket)
}

impl fmt::Display for PortName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}:{:016x}:{:032x}:{}", self.id, self.secret, self.host)?;
        self.addresses.iter().try_for_each(|address| write!(out, "/{address}"))
    }
}

impl FromStr for PortName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [SCHEME, id, secret, place] = text.splitn(4, ':').collect::<Vec<_>>()[..] else { return Err(()) };
        let (id, secret) =
            (u64::from_str_radix(id, 16).map_err(drop)?, u128::from_str_radix(secret, 16).map_err(drop)?);
        let mut place = place.split('/');
        let host = place.next().ok_or(())?.into();
        Ok(Self { id, secret, host, addresses: place.map(str::parse).collect::<Result<_, _>>().map_err(drop)? })
    }
}

pub struct Port {
    pub name: PortName,
    listeners: Vec<OwnedFd>,
    /// Those who have called and proved nothing yet, oldest first.
    callers: Mutex<VecDeque<Callee>>,
}

impl Port {
    pub fn open() -> io::Result<Self> {
        let (id, secret) = (ferry_os::random_bits()? as u64, ferry_os::random_bits()?);
        let name = PortName { id, secret, host: ferry_os::host_name(), addresses: Vec::new() };
        Ok(Self { listeners: vec![socket::listen(&name.address())?], name, callers: Mutex::default() })
    }

    /// Like [`Streams::listen_on`](super::Streams::listen_on). The port's name gets as many addresses as fit.
    pub fn listen_on(&mut self, interface: IpAddr) -> io::Result<Vec<SocketAddr>> {
        let listener = socket::listen(&Address::Tcp((interface, 0).into()))?;
        let addresses = socket::addresses_of(&listener)?;
        self.listeners.push(listener);
        self.name.addresses.extend(&addresses);
        while self.name.to_string().len() > LONGEST_NAME {
            self.name.addresses.pop();
        }
        Ok(addresses)
    }

    /// Waits for a caller, and trades `message` for its own. Gives `None` if `abandon` becomes readable first.
    pub fn accept(&self, message: &[u8], abandon: BorrowedFd<'_>) -> io::Result<Option<Vec<u8>>> {
        Ok(self.accept_and_keep(message, abandon)?.map(|(_, theirs)| theirs))
    }

    /// Gives the connection too.
    pub fn accept_and_keep(&self, message: &[u8], abandon: BorrowedFd<'_>) -> io::Result<Option<(OwnedFd, Vec<u8>)>> {
        let mut callers = self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let sockets = callers.iter().map(|callee| &callee.socket).chain(&self.listeners);
            let mut watched: Vec<_> = sockets.map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
            watched.push(PollFd::new(&abandon, PollFlags::IN));
            wait(&mut watched, None)?;
            match watched.iter().rposition(|socket| !socket.revents().is_empty()) {
                Some(at) if at == watched.len() - 1 => return Ok(None),
                Some(at) if at >= callers.len() => self.greet(&self.listeners[at - callers.len()], &mut callers)?,
                _ => {}
            }
            if let Some(theirs) = (0..callers.len()).rev().find_map(|at| serve(&mut callers, at, message)) {
                return Ok(Some(theirs));
            }
        }
    }

    fn greet(&self, listener: &OwnedFd, callers: &mut VecDeque<Callee>) -> io::Result<()> {
        if callers.len() == MOST_STRANGERS {
            callers.pop_front();
        }
        callers.extend(socket::accept(listener)?.and_then(|socket| Callee::new(socket, self.name.door()).ok()));
        Ok(())
    }
}

/// A caller that fails is dropped, and the port waits for another.
fn serve(callers: &mut VecDeque<Callee>, at: usize, message: &[u8]) -> Option<(OwnedFd, Vec<u8>)> {
    let heard = callers[at].step().transpose()?;
    let callee = callers.remove(at).filter(|_| heard.is_ok())?;
    socket::tune(&callee.socket, MESSAGE_TIME);
    let mut stream = callee.answer(true).and_then(blocking).ok()?;
    receive(&mut stream).ok().filter(|_| send(&mut stream, message).is_ok()).map(|theirs| (stream.into(), theirs))
}

fn wait(sockets: &mut [PollFd<'_>], deadline: Option<Instant>) -> io::Result<()> {
    let ready = rustix::io::retry_on_intr(|| {
        let patience = deadline.and_then(|at| at.saturating_duration_since(Instant::now()).try_into().ok());
        rustix::event::poll(sockets, patience.as_ref())
    })?;
    if ready == 0 { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
}

pub(super) fn blocking(socket: OwnedFd) -> io::Result<UnixStream> {
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(MESSAGE_TIME))?;
    stream.set_write_timeout(Some(MESSAGE_TIME)).map(|()| stream)
}

pub(super) fn send(stream: &mut UnixStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(message.len() as u64).to_le_bytes(), message].concat())
}

pub(super) fn receive(stream: &mut UnixStream) -> io::Result<Vec<u8>> {
    let (mut len, mut message) = ([0; 8], Vec::new());
    stream.read_exact(&mut len)?;
    let len = u64::from_le_bytes(len);
    let received = stream.take(len).read_to_end(&mut message)?;
    if received as u64 == len { Ok(message) } else { Err(ErrorKind::UnexpectedEof.into()) }
}
