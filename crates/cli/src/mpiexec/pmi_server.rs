//! The launcher's side of PMI-1. It touches no socket.

use std::collections::{BTreeMap, BTreeSet};

use ferry_pmi::diagnosis::{self, Told};
use ferry_pmi::wire::{KEY_MAX, KVSNAME_MAX, LINE_MAX, Message, PROCESS_MAPPING, VALUE_MAX};

use super::diagnosis::SourceLines;
use super::hosts::MOST_RANKS;
use super::news::Event;
use super::options::parse_count;
use super::plan::Plan;
use super::slots::Slots;

struct Connection {
    appnum: usize,
    /// How many MPI programs the rank has begun.
    programs: usize,
    /// The start of a request whose end has yet to arrive.
    input: Vec<u8>,
}

pub struct PmiServer {
    connections: BTreeMap<usize, Connection>,
    job_id: u64,
    size: usize,
    universe_size: usize,
    mapping: String,
    /// Each of the programs that the ranks run in turn has its own.
    values: BTreeMap<(usize, String), String>,
    in_barrier: Vec<usize>,
    /// For a debugger, the first barrier stays shut.
    holds_ranks: bool,
    /// The ranks that the job goes on without.
    lost: BTreeSet<usize>,
    events: Vec<(usize, Event)>,
    lines: SourceLines,
    pub slots: Slots,
    /// To be written to the ranks' sockets. `None` closes one.
    pub replies: Vec<(usize, Option<String>)>,
    /// Each a rank, and another that it cannot reach.
    pub unreachable: Vec<(usize, usize)>,
    /// Some rank has said that it uses TCP in place of an adapter.
    has_detour: bool,
}

impl PmiServer {
    pub fn new(plan: &Plan) -> Self {
        let ranks = plan.programs.iter().enumerate().flat_map(|(appnum, program)| {
            program.ranks.clone().map(move |rank| (rank, Connection { appnum, programs: 0, input: Vec::new() }))
        });
        Self {
            connections: ranks.collect(),
            job_id: plan.job_id,
            size: plan.size,
            universe_size: plan.universe_size,
            mapping: plan.layout.to_string(),
            values: BTreeMap::new(),
            in_barrier: Vec::new(),
            holds_ranks: plan.is_debugged,
            events: Vec::new(),
            lines: SourceLines::default(),
            slots: Slots::new(plan.slots.clone()),
            lost: BTreeSet::new(),
            replies: Vec::new(),
            unreachable: Vec::new(),
            has_detour: false,
        }
    }

    /// For a rank that has exited.
    pub fn forget(&mut self, rank: usize) {
        self.connections.remove(&rank);
    }

    /// No barrier waits for this rank any more.
    pub fn write_off(&mut self, rank: usize) {
        self.lost.insert(rank);
        self.in_barrier.retain(|&other| other != rank);
        self.open_barrier_if_full();
    }

    /// One of the ranks that do.
    pub fn waiting_in_barrier(&self) -> Option<usize> {
        self.in_barrier.first().copied()
    }

    /// False while a debugger waits for some rank to reach `MPI_Init`.
    pub fn holds_all_it_should(&self) -> bool {
        !self.holds_ranks || self.in_barrier.len() >= self.connections.len()
    }

    pub fn release_ranks(&mut self) {
        self.holds_ranks = false;
        self.open_barrier_if_full();
    }

    /// What the ranks' requests have told since the last call.
    pub fn take_events(&mut self) -> Vec<(usize, Event)> {
        std::mem::take(&mut self.events)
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
            Some("put") => self.put(rank, request).into(),
            Some("get") => self.get(rank, request),
            Some("ferry_get_slots") => self.promise_slots(rank, request),
            Some("ferry_get_line") => {
                let (module, offset) =
                    (request.field("module").and_then(diagnosis::unescape), request.number("offset"));
                let line = self.lines.describe(module.unwrap_or_default(), offset.unwrap_or(0));
                format!("ferry_line rc=0 text={}", diagnosis::escaped(line))
            }
            Some("start_launcher") => return,
            Some("barrier_in") => return self.enter_barrier(rank),
            Some("abort") => return self.events.push((rank, Event::Aborted(request.number("exitcode").unwrap_or(1)))),
            Some("ferry_unreachable") => {
                return self.unreachable.extend(request.number("rank").map(|other| (rank, other)));
            }
            Some("ferry_detour") => {
                format!("ferry_detour rc=0 first={}", !std::mem::replace(&mut self.has_detour, true))
            }
            Some("ferry_tied") => return self.events.push((rank, Event::Tied(request.number("is") != Some(false)))),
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

    /// A later program tells its own reply from an earlier one's by the `nonce`.
    fn init(&mut self, rank: usize, request: Message<'_>) -> String {
        let supported = request.field("pmi_version") == Some("1");
        if supported {
            self.events.push((rank, Event::Initialized));
            self.connections.entry(rank).and_modify(|connection| connection.programs += 1);
        }
        let nonce = request.number::<usize>("nonce").map(|nonce| format!(" nonce={nonce}")).unwrap_or_default();
        format!("response_to_init rc={} pmi_version=1 pmi_subversion=1{nonce}", if supported { 0 } else { -1 })
    }

    fn key(&self, rank: usize, request: Message<'_>) -> Option<(usize, String)> {
        Some((self.connections.get(&rank)?.programs, request.field("key")?.into()))
    }

    fn put(&mut self, rank: usize, request: Message<'_>) -> &'static str {
        let (Some(key), Some(value)) = (self.key(rank, request), request.field("value")) else {
            return "put_result rc=-1 msg=missing_key_or_value";
        };
        self.values.insert(key, value.into());
        "put_result rc=0"
    }

    fn get(&self, rank: usize, request: Message<'_>) -> String {
        let value =
            |key: (usize, String)| self.values.get(&key).or((key.1 == PROCESS_MAPPING).then_some(&self.mapping));
        match self.key(rank, request).and_then(value) {
            Some(value) => format!("get_result rc=0 value={value}"),
            None => "get_result rc=-1 msg=key_not_found".into(),
        }
    }

    fn promise_slots(&mut self, rank: usize, request: Message<'_>) -> String {
        let count = request.field("count").and_then(parse_count).filter(|&count| count <= MOST_RANKS);
        let [hosts, spare] = self.slots.promise(rank, count.unwrap_or(0));
        format!("ferry_slots hosts={hosts} spare={spare}")
    }

    fn enter_barrier(&mut self, rank: usize) {
        self.in_barrier.push(rank);
        self.open_barrier_if_full();
    }

    fn open_barrier_if_full(&mut self) {
        if !self.holds_ranks && self.in_barrier.len() + self.lost.len() >= self.size {
            std::mem::take(&mut self.in_barrier).into_iter().for_each(|rank| self.reply(rank, "barrier_out rc=0"));
        }
    }

    pub fn reply(&mut self, rank: usize, reply: &str) {
        if self.connections.contains_key(&rank) {
            self.replies.push((rank, Some(format!("cmd={reply}\n"))));
        }
    }

    fn reject(&mut self, rank: usize, fault: String) {
        self.events.push((rank, Event::BrokeProtocol(fault)));
        self.replies.extend(self.connections.remove(&rank).map(|_| (rank, None)));
    }
}

/// Adds `bytes` to `input`, and takes the complete lines out of it.
fn take_lines(input: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
    input.extend_from_slice(bytes);
    let end = input.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    input.drain(..end).collect()
}
