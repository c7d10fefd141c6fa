//! How a process takes its rank under Ferry's mpiexec.
//!
//! A rank's first MPI program finds its socket and the job's memory among its descriptors, and waits for nothing. Any
//! other sends a [`Call`] and gets an [`Answer`]: a script's later programs on that socket, and those whose descriptors
//! were closed at the *door*, where mpiexec or its agent listens.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use ferry_os::unix_socket::{is_same_user, receive};

use crate::environment::{Greeting, Launch};
use crate::pmi1::{INIT, send_all};
use crate::wire::{LINE_MAX, Message};
use crate::{PmiError, inherited};

/// The name of a job's shared memory goes on with the job's size.
pub const SEGMENT_LABEL: &str = "ferry-job-of-";

/// One machine can stand for several hosts, so the name has the first rank on this one.
pub fn address(job_id: u64, first_rank: usize) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("ferry-join/{job_id:x}/{first_rank}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub secret: u128,
    pub rank: usize,
    /// Otherwise it only asks whether it could.
    pub joins: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The rank has run this many MPI programs before. To one that joins, the shared memory comes along.
    Welcome(usize),
    /// The rank's MPI program has started the caller, which is a job of its own.
    Alone,
    /// Another process has the rank.
    Taken,
    /// What mpiexec started as this rank has ended.
    Late,
}

impl Call {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let call = Message::new(str::from_utf8(bytes.strip_prefix(b"cmd=ferry_join ")?).ok()?);
        Some(Self { secret: call.number("secret")?, rank: call.number("rank")?, joins: call.number("joins")? })
    }

    /// Skips what an earlier program left unread.
    fn make(self, socket: &UnixStream) -> io::Result<(Answer, Option<OwnedFd>)> {
        let Self { secret, rank, joins } = self;
        send_all(socket, &format!("cmd=ferry_join secret={secret} rank={rank} joins={joins}\n"))?;
        let (mut heard, mut buffer) = (Vec::new(), [0; LINE_MAX]);
        loop {
            let received = Some(receive(socket, &mut buffer)?).filter(|received| received.len > 0);
            let received = received.ok_or(ErrorKind::UnexpectedEof)?;
            heard.extend(&buffer[..received.len]);
            let text = String::from_utf8_lossy(&heard);
            if let Some(answer) = text.split_inclusive('\n').find_map(Answer::parse) {
                return Ok((answer, received.passed));
            }
        }
    }
}

impl Answer {
    fn parse(line: &str) -> Option<Self> {
        match line.strip_prefix("cmd=ferry_answer is=")?.strip_suffix('\n')? {
            "alone" => Some(Self::Alone),
            "taken" => Some(Self::Taken),
            "late" => Some(Self::Late),
            program => program.parse().ok().map(Self::Welcome),
        }
    }
}

/// The line, with its end.
impl Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word: &dyn Display = match self {
            Self::Welcome(program) => program,
            Self::Alone => &"alone",
            Self::Taken => &"taken",
            Self::Late => &"late",
        };
        writeln!(out, "cmd=ferry_answer is={word}")
    }
}

pub(crate) struct Entry {
    pub socket: UnixStream,
    pub segment: OwnedFd,
    /// `None` for a first program that has asked nothing, and has sent its `init` already.
    pub earlier_programs: Option<usize>,
}

/// `None` for a process that the rank's MPI program has started.
///
/// # Safety
/// It is called once in a process's life.
pub(crate) unsafe fn enter(launch: &Launch, greeting: &Greeting) -> Result<Option<Entry>, PmiError> {
    // SAFETY: the inode shows that it is the launcher's descriptor, and the caller takes it only once.
    let claim = |fd, inode| inherited::has_inode(fd, inode).then(|| unsafe { inherited::claim(fd) }).transpose();
    let (segment, socket) =
        (claim(greeting.segment_fd, greeting.segment_inode)?, claim(launch.fd, greeting.socket_inode)?);
    let call = Call { secret: greeting.secret, rank: launch.rank, joins: true };
    if let Some(socket) = socket.map(UnixStream::from) {
        if let Some(segment) = segment
            && inherited::is_first_use(&socket)?
            && send_all(&socket, INIT).is_ok()
        {
            return Ok(Some(Entry { socket, segment, earlier_programs: None }));
        }
        // mpiexec has closed it if an earlier program came by the door.
        if let Ok(answer) = call.make(&socket) {
            return follow(answer, socket);
        }
        // This process's children look for it.
        std::mem::forget(socket);
    } else if inherited::is_claimed_by_an_ancestor(launch.fd, greeting.socket_inode) {
        return Ok(None);
    }
    let (answer, socket) = call_at_door(call, greeting).map_err(PmiError::NoDoor)?;
    follow(answer, socket)
}

/// Whether [`enter`] would give this process the rank, or an error.
pub(crate) fn is_rank(launch: &Launch, greeting: &Greeting) -> bool {
    let call = Call { secret: greeting.secret, rank: launch.rank, joins: false };
    inherited::has_inode(launch.fd, greeting.socket_inode)
        || !inherited::is_claimed_by_an_ancestor(launch.fd, greeting.socket_inode)
            && !matches!(call_at_door(call, greeting), Ok(((Answer::Alone, _), _)))
}

fn call_at_door(call: Call, greeting: &Greeting) -> io::Result<((Answer, Option<OwnedFd>), UnixStream)> {
    let door = UnixStream::connect_addr(&address(greeting.job_id, greeting.first_local_rank)?)?;
    let door = Some(door).filter(|door| is_same_user(door)).ok_or_else(|| io::Error::other("it is another user's"))?;
    Ok((call.make(&door)?, door))
}

fn follow(answer: (Answer, Option<OwnedFd>), socket: UnixStream) -> Result<Option<Entry>, PmiError> {
    match answer {
        (Answer::Welcome(earlier), Some(segment)) => {
            Ok(Some(Entry { socket, segment, earlier_programs: Some(earlier) }))
        }
        (Answer::Welcome(_), None) => Err(PmiError::Sharing(io::Error::other("no descriptor came; see ulimit -n"))),
        (Answer::Alone, _) => Ok(None),
        (Answer::Taken, _) => Err(PmiError::RankTaken),
        (Answer::Late, _) => Err(PmiError::RankEnded),
    }
}
