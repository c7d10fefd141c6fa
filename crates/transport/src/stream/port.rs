//! Ports, where two processes that know nothing of each other meet and trade one message.
//! The calls here block, and belong on a thread that takes no `SIGPIPE`.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::calls::MOST_STRANGERS;
use super::handshake::{Callee, Caller, Door};
use super::{Address, Name, socket};

const SCHEME: &str = "ferry-port";
/// How long a process that has proved itself may take over its message.
const MESSAGE_TIME: Duration = Duration::from_secs(60);

/// Whoever knows it gets in.
#[derive(Clone, PartialEq, Eq)]
pub struct PortName {
    id: u64,
    secret: u128,
    pub host: String,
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
        let mut caller = Caller::new(socket::dial(&self.address())?, self.door().name, self.door());
        while caller.step()?.is_none() {
            wait(&mut [PollFd::new(&caller.socket, PollFlags::IN)], deadline)?;
        }
        let mut stream = blocking(caller.socket)?;
        send(&mut stream, message)?;
        receive(&mut stream)
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}:{:016x}:{:032x}:{}", self.id, self.secret, self.host)
    }
}

impl FromStr for PortName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [SCHEME, id, secret, host] = text.splitn(4, ':').collect::<Vec<_>>()[..] else { return Err(()) };
        let (id, secret) =
            (u64::from_str_radix(id, 16).map_err(drop)?, u128::from_str_radix(secret, 16).map_err(drop)?);
        Ok(Self { id, secret, host: host.into() })
    }
}

pub struct Port {
    pub name: PortName,
    listener: OwnedFd,
    /// Those who have called and proved nothing yet, oldest first.
    callers: Mutex<VecDeque<Callee>>,
}

impl Port {
    pub fn open() -> io::Result<Self> {
        let (id, secret) = (ferry_os::random_bits()? as u64, ferry_os::random_bits()?);
        let name = PortName { id, secret, host: ferry_os::host_name() };
        Ok(Self { listener: socket::listen(&name.address())?, name, callers: Mutex::default() })
    }

    /// Waits for a caller, and trades `message` for its own. Gives `None` if `abandon` becomes readable first.
    pub fn accept(&self, message: &[u8], abandon: BorrowedFd<'_>) -> io::Result<Option<Vec<u8>>> {
        let mut callers = self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let sockets = callers.iter().map(|callee| &callee.socket).chain([&self.listener]);
            let mut watched: Vec<_> = sockets.map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
            watched.push(PollFd::new(&abandon, PollFlags::IN));
            wait(&mut watched, None)?;
            match watched.iter().rposition(|socket| !socket.revents().is_empty()) {
                Some(at) if at > callers.len() => return Ok(None),
                Some(at) if at == callers.len() => self.greet(&mut callers)?,
                _ => {}
            }
            if let Some(theirs) = (0..callers.len()).rev().find_map(|at| serve(&mut callers, at, message)) {
                return Ok(Some(theirs));
            }
        }
    }

    fn greet(&self, callers: &mut VecDeque<Callee>) -> io::Result<()> {
        if callers.len() == MOST_STRANGERS {
            callers.pop_front();
        }
        callers.extend(socket::accept(&self.listener)?.and_then(|socket| Callee::new(socket, self.name.door()).ok()));
        Ok(())
    }
}

/// A caller that fails is dropped, and the port waits for another.
fn serve(callers: &mut VecDeque<Callee>, at: usize, message: &[u8]) -> Option<Vec<u8>> {
    let heard = callers[at].step().transpose()?;
    let callee = callers.remove(at).filter(|_| heard.is_ok())?;
    let mut stream = callee.answer(true).and_then(blocking).ok()?;
    receive(&mut stream).ok().filter(|_| send(&mut stream, message).is_ok())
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
