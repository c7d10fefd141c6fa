//! The rank's side of PMI-1.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::net::{RecvFlags, SendFlags};

use crate::client::{Facts, Job, Protocol};
use crate::diagnosis::{Probe, Reporter};
use crate::door::{self, Entry};
use crate::environment::{self, Greeting, Launch, STANDING, chosen_appnum};
use crate::spawn::Slots;
use crate::wire::{self, Message};
use crate::{Layout, PmiError, inherited};

pub(crate) const INIT: &str = "cmd=init pmi_version=1 pmi_subversion=1\n";
/// One that lists hosts is longer than PMI allows.
const LONGEST_REPLY: u64 = 1 << 20;

pub(crate) struct Pmi1 {
    /// Open for the life of the process: that is how its children see that the rank is taken.
    pub socket: ManuallyDrop<BufReader<UnixStream>>,
    kvsname: String,
    /// Ferry's mpiexec needs nobody to wait for its replies to `init` and `finalize`.
    ferry_launcher: bool,
    init_reply_unread: bool,
    /// The latest that has been read and not taken.
    probe: Option<Probe>,
}

impl Pmi1 {
    fn new(socket: UnixStream, ferry_launcher: bool) -> Self {
        let socket = ManuallyDrop::new(BufReader::with_capacity(wire::LINE_MAX, socket));
        Self { socket, kvsname: String::new(), ferry_launcher, init_reply_unread: false, probe: None }
    }

    /// Under another launcher than Ferry's.
    pub fn claim(launch: &Launch) -> Result<Self, PmiError> {
        claim_once()?;
        // SAFETY: `is_ours` found the launcher's socket there, and it is taken only once.
        Ok(Self::new(unsafe { inherited::claim(launch.fd) }?.into(), false))
    }

    /// `None` for a process that the rank's MPI program has started.
    pub fn join_ferry(launch: &Launch, greeting: &Greeting) -> Result<Option<(Self, Job)>, PmiError> {
        claim_once()?;
        let layout = environment::layout(launch.size)?;
        // SAFETY: this is the first time.
        let entry = unsafe { door::enter(launch, greeting) }?;
        STANDING.get_or_init(|| entry.as_ref().map(|entry| entry.earlier_programs.unwrap_or(0)));
        let Some(Entry { socket, segment, earlier_programs }) = entry else { return Ok(None) };
        let mut pmi1 = Self { kvsname: greeting.job_id.to_string(), ..Self::new(socket, true) };
        match earlier_programs {
            None => pmi1.init_reply_unread = true,
            Some(nonce) => pmi1.init_anew(nonce)?,
        }
        let earlier_programs = earlier_programs.unwrap_or(0);
        if greeting.is_debugged && earlier_programs == 0 {
            pmi1.barrier()?;
        }
        let job = Job {
            id: greeting.job_id.wrapping_add(earlier_programs as u64),
            secret: greeting.secret,
            rank: launch.rank,
            size: launch.size,
            appnum: chosen_appnum().or(Some(greeting.appnum)),
            universe_size: Some(greeting.universe_size),
            cores: greeting.cores,
            busy_cores: greeting.busy_cores,
            layout: layout.unwrap_or_else(|| Layout::one_host(launch.size)),
            has_spare_hosts: greeting.has_spare_hosts,
            segment,
        };
        Ok(Some((pmi1, job)))
    }

    /// Replies to the rank's earlier program may still be on their way from another host.
    fn init_anew(&mut self, nonce: usize) -> io::Result<()> {
        self.send(&format!("{} nonce={nonce}\n", INIT.trim_end()))?;
        while self.read_line()?.is_none_or(|reply| Message::new(&reply).number("nonce") != Some(nonce)) {}
        Ok(())
    }

    pub fn join_other(&mut self, &Launch { rank, size, .. }: &Launch) -> Result<Facts, PmiError> {
        self.command(INIT, "response_to_init")?;
        let reply = self.command("cmd=get_my_kvsname\n", "my_kvsname")?;
        self.kvsname = Message::new(&reply).field("kvsname").unwrap_or_default().into();
        Ok(Facts {
            rank,
            size,
            appnum: Message::new(&self.ask("cmd=get_appnum\n", "appnum")?).number("appnum"),
            universe_size: Message::new(&self.ask("cmd=get_universe_size\n", "universe_size")?).number("size"),
            layout: self.get(0, wire::PROCESS_MAPPING)?.and_then(|text| Layout::parse(&text, size)),
        })
    }

    pub fn reporter(&self) -> Reporter {
        // SAFETY: the socket is never closed.
        Reporter(unsafe { BorrowedFd::borrow_raw(self.socket.get_ref().as_raw_fd()) })
    }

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

    pub fn start_launcher(&mut self, socket: BorrowedFd<'_>, ranks: usize) -> Result<Slots, PmiError> {
        let reply = self.ask(&format!("cmd=ferry_get_slots count={ranks}\n"), "ferry_slots")?;
        ferry_os::unix_socket::send_with(self.socket.get_ref(), b"cmd=start_launcher\n", socket)?;
        let list = |key| Message::new(&reply).field(key).unwrap_or_default().into();
        Ok(Slots { hosts: list("hosts"), spare: list("spare") })
    }

    /// Like `ask`, for a request that has to succeed.
    pub fn command(&mut self, request: &str, expected: &'static str) -> Result<String, PmiError> {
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

    pub fn send(&self, line: &str) -> io::Result<()> {
        send_all(self.socket.get_ref(), line)
    }

    /// `None` for a probe, which is put aside.
    fn read_line(&mut self) -> io::Result<Option<String>> {
        let mut line = String::new();
        if self.socket.by_ref().take(LONGEST_REPLY).read_line(&mut line)? == 0 {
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

impl Protocol for Pmi1 {
    fn put(&mut self, key: &str, value: &str) -> Result<(), PmiError> {
        self.command(&format!("cmd=put kvsname={} key={key} value={value}\n", self.kvsname), "put_result").map(drop)
    }

    fn get(&mut self, _owner: usize, key: &str) -> Result<Option<String>, PmiError> {
        let reply = self.ask(&format!("cmd=get kvsname={} key={key}\n", self.kvsname), "get_result")?;
        let reply = Message::new(&reply);
        Ok(reply.field("value").filter(|_| reply.succeeded()).map(String::from))
    }

    fn barrier(&mut self) -> Result<(), PmiError> {
        self.command("cmd=barrier_in\n", "barrier_out").map(drop)
    }

    fn finalize(&mut self) -> Result<(), PmiError> {
        if !self.ferry_launcher {
            return self.command("cmd=finalize\n", "finalize_ack").map(drop);
        }
        Ok(self.send("cmd=finalize\n")?)
    }

    fn abort(&mut self, code: i32) {
        // If the launcher is gone, the caller's exit is all that is left to do.
        let _ = self.send(&format!("cmd=abort exitcode={code}\n"));
    }

    fn to_ferry(&mut self) -> Option<&mut Pmi1> {
        self.ferry_launcher.then_some(self)
    }
}

fn claim_once() -> Result<(), PmiError> {
    static CLAIMED: AtomicBool = AtomicBool::new(false);
    if CLAIMED.swap(true, Ordering::Relaxed) { Err(PmiError::RankUsed) } else { Ok(()) }
}

/// Raises no `SIGPIPE`.
pub(crate) fn send_all(socket: &UnixStream, text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        rest = &rest[rustix::io::retry_on_intr(|| rustix::net::send(socket, rest, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}
