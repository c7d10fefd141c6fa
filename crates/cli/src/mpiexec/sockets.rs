//! The PMI sockets of the ranks on this host, and the [door](ferry_pmi::door) at which a process without one asks for
//! its rank. Only the same user gets in, and only with the job's secret.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use ferry_os::unix_socket::{self, Received};
use ferry_pmi::door::{self, Answer, Call};
use ferry_pmi::wire::LINE_MAX;
use rustix::io::Errno;
use rustix::process::Pid;

use super::news::News;
use super::plan::Plan;
use super::processes::{self, Process};
use super::segments::Segments;
use super::watch::{self, Interest, Sources};
use crate::failure::Failure;

/// Its number among the sources. Those of its callers follow.
const DOOR: usize = 1 << 31;
/// Of the socket of a rank that has exited. A process that it left behind could write for ever.
const LAST_READS: usize = 256;

struct Rank {
    socket: Option<UnixStream>,
    /// The process that was started as this rank, until it exits.
    started: Option<Pid>,
    /// Its latest MPI program, unless that is the same process.
    wrapped: Option<Process>,
    programs: usize,
}

pub struct Sockets {
    sources: Sources,
    ranks: BTreeMap<usize, Rank>,
    /// Where a sandbox forbids it, ranks need their descriptors.
    door: Option<UnixListener>,
    callers: BTreeMap<usize, UnixStream>,
    secret: u128,
    pub segments: Segments,
    pub news: Vec<News>,
    /// Each came from this rank, with a request to start a launcher.
    pub passed: Vec<(usize, OwnedFd)>,
}

impl Sockets {
    pub fn new(plan: &Plan) -> io::Result<Self> {
        let (sources, (ranks, callers, news, passed)) = (Sources::new()?, Default::default());
        let door = door::address(plan.job_id, plan.local_ranks[0]).and_then(|name| UnixListener::bind_addr(&name)).ok();
        door.iter().try_for_each(|door| sources.add(door, DOOR))?;
        Ok(Self { sources, ranks, door, callers, secret: plan.secret, segments: Segments::new(plan), news, passed })
    }

    /// The socket must pass credentials.
    pub fn add(&mut self, rank: usize, pid: Pid, socket: UnixStream) -> io::Result<()> {
        self.sources.add(&socket, rank)?;
        self.ranks.insert(rank, Rank { socket: Some(socket), started: Some(pid), wrapped: None, programs: 0 });
        self.news.push(News::RunsAs(rank, pid.as_raw_pid()));
        Ok(())
    }

    /// The MPI programs that scripts and tools have started, with their ranks.
    pub fn wrapped(&self) -> impl Iterator<Item = (usize, Process)> {
        self.ranks.iter().filter_map(|(&number, rank)| Some((number, rank.wrapped?)))
    }

    pub fn interest(&self) -> Interest<'_> {
        watch::readable(&self.sources)
    }

    /// Call when `interest` is ready.
    pub fn read_ready(&mut self) {
        for number in self.sources.ready() {
            match number {
                ..DOOR => _ = self.read(number),
                DOOR => self.accept(),
                caller => self.hear(caller),
            }
        }
    }

    /// Takes in the last words of a rank that has exited.
    pub fn finish(&mut self, rank: usize) {
        self.read_rest(rank);
        self.hang_up(rank);
        self.ranks.entry(rank).and_modify(|rank| rank.started = None);
    }

    /// False if the rank reads no replies, and so was cut off. One that has exited may still have requests to read.
    pub fn write(&mut self, rank: usize, bytes: &[u8]) -> bool {
        let Some(Rank { socket: Some(socket), .. }) = self.ranks.get(&rank) else { return true };
        let is_full =
            rustix::io::write(socket, bytes).map_or_else(|error| error == Errno::AGAIN, |len| len < bytes.len());
        if is_full {
            self.hang_up(rank);
        }
        !is_full
    }

    pub fn hang_up(&mut self, rank: usize) {
        self.ranks.get_mut(&rank).and_then(|rank| rank.socket.take()).inspect(|socket| self.sources.remove(socket));
    }

    fn read_rest(&mut self, rank: usize) {
        (0..LAST_READS).all(|_| self.read(rank));
    }

    /// Reads once, and tells whether there may be more.
    fn read(&mut self, number: usize) -> bool {
        let Some(Rank { socket: Some(socket), programs, .. }) = self.ranks.get(&number) else { return false };
        let mut buffer = [0; LINE_MAX];
        match unix_socket::receive(socket, &mut buffer) {
            Err(Errno::AGAIN) => return false,
            Ok(Received { len: 0, .. }) | Err(_) => self.hang_up(number),
            Ok(Received { len, sender, .. }) if Call::parse(&buffer[..len]).is_some() => self.welcome(number, sender),
            Ok(Received { len, sender, passed }) => {
                if *programs == 0 {
                    self.note_program(number, sender);
                }
                self.news.push(News::Request(number, buffer[..len].into()));
                self.passed.extend(passed.map(|socket| (number, socket)));
            }
        }
        true
    }

    fn note_program(&mut self, number: usize, pid: Option<Pid>) {
        let Some(rank) = self.ranks.get_mut(&number) else { return };
        let wrapped = pid.filter(|_| pid != rank.started).map(Process::new);
        let has_moved = std::mem::replace(&mut rank.wrapped, wrapped).or(wrapped).is_some();
        rank.programs += 1;
        self.news.extend(pid.filter(|_| has_moved).map(|pid| News::RunsAs(number, pid.as_raw_pid())));
    }

    fn welcome(&mut self, number: usize, pid: Option<Pid>) {
        let Some(&Rank { socket: Some(ref socket), programs, .. }) = self.ranks.get(&number) else { return };
        match self.segments.of_program(programs) {
            // If the caller has gone, its rank's end says more.
            Ok(segment) => {
                _ = unix_socket::send_with(socket, Answer::Welcome(programs).to_string().as_bytes(), segment)
            }
            Err(cause) => self.fail(number, cause),
        }
        self.note_program(number, pid);
        let running = self.ranks.values().filter(|rank| rank.started.is_some());
        self.segments.release_before(running.map(|rank| rank.programs).min().unwrap_or(0));
    }

    fn fail(&mut self, rank: usize, cause: io::Error) {
        self.news.push(News::Failed(Failure::new(1, format!("cannot let the program of rank {rank} join: {cause}"))));
    }

    fn accept(&mut self) {
        match self.door.as_ref().map(UnixListener::accept) {
            Some(Ok((caller, _))) => {
                let number = self.callers.last_key_value().map_or(DOOR, |(&last, _)| last) + 1;
                if unix_socket::is_same_user(&caller) && self.sources.add(&caller, number).is_ok() {
                    self.callers.insert(number, caller);
                }
            }
            Some(Err(error)) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {}
            // Out of descriptors, it would be ready for ever. Its callers then say that they cannot join.
            _ => self.door = None,
        }
    }

    fn hear(&mut self, number: usize) {
        let Some(caller) = self.callers.remove(&number) else { return };
        self.sources.remove(&caller);
        let mut buffer = [0; LINE_MAX];
        let call = rustix::io::read(&caller, &mut buffer).ok().and_then(|len| Call::parse(&buffer[..len]));
        let Some(Call { rank, joins, .. }) = call.filter(|call| call.secret == self.secret) else { return };
        self.read_rest(rank);
        let pid = unix_socket::peer_process(&caller);
        match self.ranks.get(&rank).map_or(Answer::Late, |rank| rank.answer_to(pid)) {
            Answer::Welcome(_) if joins => {
                self.hang_up(rank);
                if let Err(cause) = self.sources.add(&caller, rank) {
                    return self.fail(rank, cause);
                }
                self.ranks.entry(rank).and_modify(|rank| rank.socket = Some(caller));
                self.welcome(rank, pid);
            }
            answer => _ = rustix::io::write(&caller, answer.to_string().as_bytes()),
        }
    }
}

impl Rank {
    fn answer_to(&self, caller: Option<Pid>) -> Answer {
        let Some(started) = self.started else { return if self.programs == 0 { Answer::Late } else { Answer::Alone } };
        let program = self.wrapped.map_or(Some(started), |program| program.lives().then_some(program.pid));
        // A program may `exec` the next.
        let Some(program) = program.filter(|_| self.programs > 0 && program != caller) else {
            return Answer::Welcome(self.programs);
        };
        // An orphan has this process for a parent, and most likely comes from `system("program &")`.
        let known = [program, rustix::process::getpid(), started];
        match caller.into_iter().flat_map(processes::ancestors).find(|ancestor| known.contains(ancestor)) {
            Some(nearest) if known[..2].contains(&nearest) => Answer::Alone,
            _ => Answer::Taken,
        }
    }
}
