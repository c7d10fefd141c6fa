//! The rank's side of PMI-1.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, Read};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::net::{RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::diagnosis::{Probe, Teller};
use crate::environment::{Greeting, Launch, chosen_appnum};
use crate::wire::{self, Message};
use crate::{PmiError, inherited};

const INIT: &str = "cmd=init pmi_version=1 pmi_subversion=1\n";

/// This process's place in its job.
#[derive(Debug)]
pub struct Job {
    /// The same in every rank, and different in every job.
    pub id: u64,
    /// What a connection to one of its ranks must know. Only Ferry's mpiexec gives one.
    pub secret: Option<u128>,
    pub rank: usize,
    pub size: usize,
    pub appnum: Option<usize>,
    pub universe_size: Option<usize>,
    /// How many processors the whole job may keep busy.
    pub cores: usize,
    /// A memory file that all ranks share, empty at the start. Only Ferry's mpiexec makes one.
    pub segment: Option<OwnedFd>,
}

/// The connection to the launcher.
#[derive(Debug)]
pub struct Client {
    /// Open for the life of the process: that is how its children see that the rank is taken.
    socket: ManuallyDrop<BufReader<UnixStream>>,
    kvsname: String,
    /// Ferry's mpiexec needs nobody to wait for its replies to `init` and `finalize`.
    ferry_launcher: bool,
    init_reply_unread: bool,
    /// The latest that has been read and not taken.
    probe: Option<Probe>,
}

impl Client {
    /// Joins the job, once in a process's life. Gives `None` where no launcher started this process.
    pub fn connect() -> Result<Option<(Client, Job)>, PmiError> {
        let Some(launch) = Launch::read()? else { return Ok(None) };
        if !launch.is_ours() {
            return match launch.greeting {
                Some(greeting) if inherited::left_with_a_wrapper(launch.fd, greeting.socket_inode) => {
                    Err(PmiError::DescriptorClosed(launch.fd))
                }
                _ => Ok(None),
            };
        }
        let mut client = Self::claim(&launch)?;
        let job = match launch.greeting {
            Some(greeting) => client.join_ferry(&launch, greeting)?,
            None => client.join_other(&launch)?,
        };
        Ok(Some((client, job)))
    }

    fn claim(launch: &Launch) -> Result<Self, PmiError> {
        static CLAIMED: AtomicBool = AtomicBool::new(false);
        if CLAIMED.swap(true, Ordering::Relaxed) {
            return Err(PmiError::RankUsed);
        }
        // SAFETY: `is_ours` found the launcher's socket there, and CLAIMED lets it be taken only once.
        let socket = UnixStream::from(unsafe { inherited::claim(launch.fd) }?);
        Ok(Self {
            socket: ManuallyDrop::new(BufReader::with_capacity(wire::LINE_MAX, socket)),
            kvsname: String::new(),
            ferry_launcher: launch.greeting.is_some(),
            init_reply_unread: false,
            probe: None,
        })
    }

    fn join_ferry(&mut self, launch: &Launch, greeting: Greeting) -> Result<Job, PmiError> {
        if !inherited::has_inode(greeting.segment_fd, greeting.segment_inode) {
            return Err(PmiError::DescriptorClosed(greeting.segment_fd));
        }
        // SAFETY: the inode shows that this is the launcher's memory file, and a process joins only once.
        let segment = unsafe { inherited::claim(greeting.segment_fd) }?;
        match self.send(INIT) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Err(PmiError::RankUsed),
            sent => sent?,
        }
        self.init_reply_unread = true;
        self.kvsname = greeting.job_id.to_string();
        Ok(Job {
            id: greeting.job_id,
            secret: Some(greeting.secret),
            rank: launch.rank,
            size: launch.size,
            appnum: chosen_appnum().or(Some(greeting.appnum)),
            universe_size: Some(greeting.universe_size),
            cores: greeting.cores,
            segment: Some(segment),
        })
    }

    fn join_other(&mut self, launch: &Launch) -> Result<Job, PmiError> {
        self.command(INIT, "response_to_init")?;
        let reply = self.command("cmd=get_my_kvsname\n", "my_kvsname")?;
        self.kvsname = Message::new(&reply).field("kvsname").unwrap_or_default().into();
        let mut hasher = DefaultHasher::new();
        self.kvsname.hash(&mut hasher);
        Ok(Job {
            id: hasher.finish(),
            secret: None,
            rank: launch.rank,
            size: launch.size,
            appnum: Message::new(&self.ask("cmd=get_appnum\n", "appnum")?).number("appnum"),
            universe_size: Message::new(&self.ask("cmd=get_universe_size\n", "universe_size")?).number("size"),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            segment: None,
        })
    }

    /// Publishes a value, which other ranks can `get` after the next `barrier`.
    pub fn put(&mut self, key: &str, value: &str) -> Result<(), PmiError> {
        let (key, value) = (checked(key, wire::KEY_MAX)?, checked(value, wire::VALUE_MAX)?);
        self.command(&format!("cmd=put kvsname={} key={key} value={value}\n", self.kvsname), "put_result").map(drop)
    }

    /// The value published under `key`, if there is one.
    pub fn get(&mut self, key: &str) -> Result<Option<String>, PmiError> {
        let request = format!("cmd=get kvsname={} key={}\n", self.kvsname, checked(key, wire::KEY_MAX)?);
        let reply = self.ask(&request, "get_result")?;
        let reply = Message::new(&reply);
        Ok(reply.field("value").filter(|_| reply.succeeded()).map(String::from))
    }

    /// Sleeps until every rank of the job has called it.
    pub fn barrier(&mut self) -> Result<(), PmiError> {
        self.command("cmd=barrier_in\n", "barrier_out").map(drop)
    }

    /// Tells Ferry's mpiexec whether an exit would now be a fault, in case it comes with no `finalize`, as by `_exit`.
    pub fn report_use(&mut self, is_in_use: bool) -> Result<(), PmiError> {
        if self.ferry_launcher {
            self.send(if is_in_use { "cmd=ferry_reopened\n" } else { "cmd=ferry_closed\n" })?;
        }
        Ok(())
    }

    /// `None` unless the launcher is Ferry's mpiexec.
    pub fn teller(&self) -> Option<Teller> {
        // SAFETY: the socket is never closed.
        self.ferry_launcher.then(|| Teller(unsafe { BorrowedFd::borrow_raw(self.socket.get_ref().as_raw_fd()) }))
    }

    /// The latest probe that has come since the last call. It does not wait.
    pub fn take_probe(&mut self) -> Option<Probe> {
        // Nothing else comes unasked, but for the reply to `init`.
        while self.has_input()
            && self.read_line().is_ok_and(|line| line.is_none_or(|_| mem::take(&mut self.init_reply_unread)))
        {}
        self.probe.take()
    }

    fn has_input(&self) -> bool {
        let peek = || rustix::net::recv(self.socket.get_ref(), &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        !self.socket.buffer().is_empty() || peek().is_ok_and(|(count, _)| count > 0)
    }

    /// Has the launcher start a [spawned job](crate::spawn)'s on this socket. Tells whether it is one that can.
    pub fn start_launcher(&mut self, socket: BorrowedFd<'_>) -> Result<bool, PmiError> {
        if self.ferry_launcher {
            let (mut room, passed) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [socket]);
            let (mut control, line) = (SendAncillaryBuffer::new(&mut room), [IoSlice::new(b"cmd=start_launcher\n")]);
            control.push(SendAncillaryMessage::ScmRights(&passed));
            let send = || rustix::net::sendmsg(self.socket.get_ref(), &line, &mut control, SendFlags::NOSIGNAL);
            rustix::io::retry_on_intr(send).map_err(io::Error::from)?;
        }
        Ok(self.ferry_launcher)
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&mut self) -> Result<(), PmiError> {
        if !self.ferry_launcher {
            return self.command("cmd=finalize\n", "finalize_ack").map(drop);
        }
        self.send("cmd=finalize\n")?;
        // A script's next MPI program then fails to connect, instead of mapping this one's used segment.
        Ok(self.socket.get_ref().shutdown(Shutdown::Write)?)
    }

    /// Asks the launcher to end the job with `code`. The caller has printed the reason, and exits next.
    pub fn abort(&mut self, code: i32) {
        // If the launcher is gone, the caller's exit is all that is left to do.
        let _ = self.send(&format!("cmd=abort exitcode={code}\n"));
    }

    /// Like `ask`, for a request that has to succeed.
    fn command(&mut self, request: &str, expected: &'static str) -> Result<String, PmiError> {
        let reply = self.ask(request, expected)?;
        if Message::new(&reply).succeeded() { Ok(reply) } else { Err(PmiError::BadReply { expected, reply }) }
    }

    fn ask(&mut self, request: &str, expected: &'static str) -> Result<String, PmiError> {
        self.send(request)?;
        if mem::take(&mut self.init_reply_unread) {
            self.receive("response_to_init")?;
        }
        self.receive(expected)
    }

    fn send(&self, line: &str) -> io::Result<()> {
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            let sent =
                rustix::io::retry_on_intr(|| rustix::net::send(self.socket.get_ref(), rest, SendFlags::NOSIGNAL))?;
            rest = &rest[sent..];
        }
        Ok(())
    }

    /// `None` for a probe, which is put aside.
    fn read_line(&mut self) -> io::Result<Option<String>> {
        let mut line = String::new();
        if self.socket.by_ref().take(wire::LINE_MAX as u64).read_line(&mut line)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let probe = Probe::parse(&line);
        self.probe = probe.or(self.probe);
        Ok(probe.is_none().then_some(line))
    }

    fn receive(&mut self, expected: &'static str) -> Result<String, PmiError> {
        let reply = loop {
            if let Some(reply) = self.read_line()? {
                break reply;
            }
        };
        if Message::new(&reply).command() == Some(expected) {
            Ok(reply)
        } else {
            Err(PmiError::BadReply { expected, reply })
        }
    }
}

fn checked(text: &str, max: usize) -> Result<&str, PmiError> {
    if wire::fits(text, max) { Ok(text) } else { Err(PmiError::BadText(text.into())) }
}
