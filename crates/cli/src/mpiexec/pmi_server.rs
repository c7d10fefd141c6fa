//! The launcher's side of PMI-1.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use ferry_pmi::diagnosis::{self, Told};
use ferry_pmi::wire::{KEY_MAX, KVSNAME_MAX, LINE_MAX, Message, PROCESS_MAPPING, VALUE_MAX};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use super::plan::Plan;
use super::verdict::Event;
use super::watch::{self, Interest, Sources};

struct Connection {
    /// `None` where an agent holds it.
    socket: Option<UnixStream>,
    appnum: usize,
    /// The start of a request whose end has yet to arrive.
    input: Vec<u8>,
}

pub struct PmiServer {
    sources: Sources,
    connections: BTreeMap<usize, Connection>,
    job_id: u64,
    size: usize,
    universe_size: usize,
    values: BTreeMap<String, String>,
    in_barrier: Vec<usize>,
    /// The ranks that the job goes on without.
    lost: BTreeSet<usize>,
    events: Vec<(usize, Event)>,
    /// The sockets that came with `start_launcher` requests.
    pub launcher_sockets: Vec<OwnedFd>,
    /// For agents to write to their ranks' sockets. `None` closes one.
    pub to_relay: Vec<(usize, Option<String>)>,
    /// Each a rank, and another that it cannot reach.
    pub unreachable: Vec<(usize, usize)>,
}

impl PmiServer {
    pub fn new(plan: &Plan) -> io::Result<Self> {
        Ok(Self {
            sources: Sources::new()?,
            connections: BTreeMap::new(),
            job_id: plan.job_id,
            size: plan.size,
            universe_size: plan.universe_size,
            values: [(PROCESS_MAPPING.into(), plan.layout.to_string())].into(),
            in_barrier: Vec::new(),
            events: Vec::new(),
            launcher_sockets: Vec::new(),
            lost: BTreeSet::new(),
            to_relay: Vec::new(),
            unreachable: Vec::new(),
        })
    }

    pub fn add(&mut self, rank: usize, appnum: usize, socket: UnixStream) -> io::Result<()> {
        self.sources.add(&socket, rank)?;
        self.connections.insert(rank, Connection { socket: Some(socket), appnum, input: Vec::new() });
        Ok(())
    }

    /// For a rank whose requests come through `take_in`.
    pub fn add_relayed(&mut self, rank: usize, appnum: usize) {
        self.connections.insert(rank, Connection { socket: None, appnum, input: Vec::new() });
    }

    /// No barrier waits for this rank any more.
    pub fn write_off(&mut self, rank: usize) {
        self.lost.insert(rank);
        self.in_barrier.retain(|&other| other != rank);
        self.open_barrier_if_full();
    }

    pub fn interest(&self) -> Interest<'_> {
        watch::readable(&self.sources)
    }

    pub fn barrier_is_waiting(&self) -> bool {
        !self.in_barrier.is_empty()
    }

    /// What the ranks' requests have told since the last call.
    pub fn take_events(&mut self) -> Vec<(usize, Event)> {
        std::mem::take(&mut self.events)
    }

    /// Call when `interest` is ready.
    pub fn serve_ready(&mut self) {
        for rank in self.sources.ready() {
            self.serve(rank);
        }
    }

    /// Serves the last words of a rank that has exited.
    pub fn serve_rest(&mut self, rank: usize) {
        while self.serve(rank) {}
        self.close(rank);
    }

    /// Reads once, and tells whether there may be more.
    fn serve(&mut self, rank: usize) -> bool {
        let Some(Connection { socket: Some(socket), .. }) = self.connections.get(&rank) else { return false };
        let mut buffer = [0; LINE_MAX];
        match receive(socket, &mut buffer, &mut self.launcher_sockets) {
            Err(Errno::AGAIN) => return false,
            Ok(0) | Err(_) => self.close(rank),
            Ok(count) => self.take_in(rank, &buffer[..count]),
        }
        true
    }

    /// Serves the requests that these bytes complete.
    pub fn take_in(&mut self, rank: usize, bytes: &[u8]) {
        let Some(connection) = self.connections.get_mut(&rank) else { return };
        let lines = take_lines(&mut connection.input, bytes);
        let (appnum, overlong) = (connection.appnum, connection.input.len() > LINE_MAX);
        String::from_utf8_lossy(&lines).lines().for_each(|line| self.answer(rank, appnum, line));
        if overlong {
            self.reject(rank, format!("sent a PMI request of more than {LINE_MAX} bytes"));
        }
    }

    fn answer(&mut self, rank: usize, appnum: usize, line: &str) {
        let request = Message::new(line);
        let reply = match request.command() {
            Some("init") => self.init(rank, request),
            Some("get_maxes") => {
                format!("maxes rc=0 kvsname_max={KVSNAME_MAX} keylen_max={KEY_MAX} vallen_max={VALUE_MAX}")
            }
            Some("get_appnum") => format!("appnum rc=0 appnum={appnum}"),
            Some("get_my_kvsname") => format!("my_kvsname rc=0 kvsname={}", self.job_id),
            Some("get_universe_size") => format!("universe_size rc=0 size={}", self.universe_size),
            Some("put") => self.put(request).into(),
            Some("get") => self.get(request),
            Some("start_launcher") => return,
            Some("barrier_in") => return self.enter_barrier(rank),
            Some("abort") => return self.events.push((rank, Event::Aborted(request.number("exitcode").unwrap_or(1)))),
            Some("ferry_unreachable") => {
                return self.unreachable.extend(request.number("rank").map(|other| (rank, other)));
            }
            Some("ferry_closed") => return self.events.push((rank, Event::Closed)),
            Some("ferry_reopened") => return self.events.push((rank, Event::Reopened)),
            Some(diagnosis::COMMAND) => {
                return self.events.extend(Told::parse(line).map(|told| (rank, Event::Told(told))));
            }
            Some("finalize") => {
                self.events.push((rank, Event::Finalized));
                "finalize_ack rc=0".into()
            }
            _ => return self.reject(rank, format!("sent a PMI request that mpiexec does not support: {line:?}")),
        };
        self.reply(rank, &reply);
    }

    fn init(&mut self, rank: usize, request: Message<'_>) -> String {
        let supported = request.field("pmi_version") == Some("1");
        self.events.extend(supported.then_some((rank, Event::Initialized)));
        format!("response_to_init rc={} pmi_version=1 pmi_subversion=1", if supported { 0 } else { -1 })
    }

    fn put(&mut self, request: Message<'_>) -> &'static str {
        let (Some(key), Some(value)) = (request.field("key"), request.field("value")) else {
            return "put_result rc=-1 msg=missing_key_or_value";
        };
        self.values.insert(key.into(), value.into());
        "put_result rc=0"
    }

    fn get(&self, request: Message<'_>) -> String {
        match request.field("key").and_then(|key| self.values.get(key)) {
            Some(value) => format!("get_result rc=0 value={value}"),
            None => "get_result rc=-1 msg=key_not_found".into(),
        }
    }

    fn enter_barrier(&mut self, rank: usize) {
        self.in_barrier.push(rank);
        self.open_barrier_if_full();
    }

    fn open_barrier_if_full(&mut self) {
        if self.in_barrier.len() + self.lost.len() >= self.size {
            std::mem::take(&mut self.in_barrier).into_iter().for_each(|rank| self.reply(rank, "barrier_out rc=0"));
        }
    }

    pub fn reply(&mut self, rank: usize, reply: &str) {
        let Some(connection) = self.connections.get(&rank) else { return };
        let line = format!("cmd={reply}\n");
        let Some(socket) = &connection.socket else { return self.to_relay.push((rank, Some(line))) };
        match rustix::io::write(socket, line.as_bytes()) {
            Ok(count) if count == line.len() => {}
            Ok(_) | Err(Errno::AGAIN) => self.reject(rank, "does not read the replies to its PMI requests".into()),
            // The rank has exited without waiting for the reply.
            Err(_) => {}
        }
    }

    fn reject(&mut self, rank: usize, fault: String) {
        self.events.push((rank, Event::BrokeProtocol(fault)));
        self.close(rank);
    }

    fn close(&mut self, rank: usize) {
        match self.connections.remove(&rank).map(|connection| connection.socket) {
            Some(Some(socket)) => self.sources.remove(socket),
            Some(None) => self.to_relay.push((rank, None)),
            None => {}
        }
    }
}

/// Reads once, and adds the descriptor that came along, if any, to `passed`.
pub fn receive(socket: &UnixStream, buffer: &mut [u8], passed: &mut Vec<OwnedFd>) -> Result<usize, Errno> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    let received = rustix::net::recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    if let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() {
        passed.extend(descriptors);
    }
    Ok(received.bytes)
}

/// Adds `bytes` to `input`, and takes the complete lines out of it.
fn take_lines(input: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
    input.extend_from_slice(bytes);
    let end = input.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    input.drain(..end).collect()
}
