//! Runs the ranks of a job on one thread, and picks at random which rank runs or which message lands next.

use std::collections::VecDeque;
use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use ferry_datatype::{Buffer, Loan, Reduction, Side, Source, Target};
use rustc_hash::FxHashMap;

use super::board::{Host, Seat};
use super::machine::{Costs, Machine, Meter};
use crate::collective::transfers::Result;
use crate::collective::{Hosts, Pattern, Placed, Placement, Plan, Step, Team, Way};
use crate::{Ending, Fault, Outcome};

#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    pub size: usize,
    pub crowded: bool,
    pub seed: u64,
    /// Never runs. Transfers that name it fail at once; all others fail when nothing else can happen.
    pub dead: Option<usize>,
    /// Without one, no rank knows where any runs.
    pub layout: Option<Layout>,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub machine: Machine,
    pub has_boards: bool,
    pub longest_post: usize,
    /// In place of the selector's.
    pub way: Option<Way>,
}

#[derive(Debug)]
pub struct Report {
    pub results: Vec<Result>,
    pub messages: usize,
    /// The longest chain of messages, each sent after the one before it was received.
    pub depth: usize,
    pub costs: Costs,
}

struct Outgoing {
    slot: usize,
    /// The bytes when the send began.
    bytes: Vec<u8>,
    /// The sender's buffer, if the send lasts until it is delivered.
    held: Option<Buffer>,
    depth: usize,
    from: usize,
    sent_at: f64,
}

/// With the receiver's own operand, unless that is in the output.
type Combining = (Reduction, Side, Option<Buffer>);

struct Incoming {
    slot: usize,
    out: Buffer,
    combining: Option<Combining>,
}

#[derive(Default)]
struct Channel {
    sends: VecDeque<Outgoing>,
    receives: VecDeque<Incoming>,
}

#[derive(Default)]
struct Slot {
    result: Option<Result>,
    depth: usize,
    /// For a receive: the sender, the time and the length of its message.
    message: Option<(usize, f64, usize)>,
    waker: Option<Waker>,
    /// Its memory is no longer lent.
    is_dropped: bool,
}

struct Network {
    job: Job,
    random: fastrand::Rng,
    /// Of 4 sends, how many finish without their receive.
    eagerness: u8,
    channels: FxHashMap<(usize, usize), Channel>,
    matched: Vec<(Outgoing, Incoming)>,
    slots: Vec<Slot>,
    depths: Vec<usize>,
    messages: usize,
    death_is_known: bool,
    meter: Option<Arc<Mutex<Meter>>>,
    hosts: Vec<Arc<Mutex<Host>>>,
}

impl Network {
    /// A new slot, already failed if the transfer cannot take place.
    fn open(&mut self, peer: usize) -> (usize, bool) {
        let failed = self.death_is_known || self.job.dead == Some(peer);
        self.slots.push(Slot { result: failed.then_some(Err(Fault::PeerFailed)), ..Slot::default() });
        (self.slots.len() - 1, !failed)
    }

    fn post(&mut self, pair: (usize, usize), add: impl FnOnce(&mut Channel)) {
        let channel = self.channels.entry(pair).or_default();
        add(channel);
        if !channel.sends.is_empty() && !channel.receives.is_empty() {
            self.matched.extend(channel.sends.pop_front().zip(channel.receives.pop_front()));
        }
        if channel.sends.is_empty() && channel.receives.is_empty() {
            self.channels.remove(&pair);
        }
    }

    fn complete(&mut self, slot: usize, result: Result) {
        self.slots[slot].result.get_or_insert(result);
        if let Some(waker) = self.slots[slot].waker.take() {
            waker.wake();
        }
    }

    fn deliver(&mut self, send: Outgoing, mut receive: Incoming) {
        if let Some(held) = send.held.filter(|_| !self.slots[send.slot].is_dropped) {
            assert!(held.to_vec() == send.bytes, "a buffer changed while it was being sent");
        }
        let (sent, room) = (send.bytes.len(), receive.out.len());
        let bytes = &send.bytes[..sent.min(room)];
        match receive.combining {
            _ if self.slots[receive.slot].is_dropped => {}
            Some((reduction, side, own)) => {
                reduction.combine(Source::of(bytes), side, own.as_ref().map(Buffer::source), receive.out.target(), 0)
            }
            None => receive.out.target().unpack(0, bytes),
        }
        self.slots[receive.slot].depth = send.depth;
        self.slots[receive.slot].message = Some((send.from, send.sent_at, sent));
        self.complete(send.slot, Ok(()));
        self.complete(receive.slot, if sent > room { Err(Fault::Truncated { sent, room }) } else { Ok(()) });
    }

    fn announce_death(&mut self) {
        assert!(self.job.dead.is_some() && !self.death_is_known, "deadlock in {:?}", self.job);
        self.death_is_known = true;
        self.hosts.iter().for_each(|host| host.lock().unwrap().fail());
        (0..self.slots.len()).for_each(|slot| self.complete(slot, Err(Fault::PeerFailed)));
    }
}

pub struct Member {
    network: Arc<Mutex<Network>>,
    /// The rank in the whole job.
    process: usize,
    rank: usize,
    peers: Range<usize>,
    crowded: bool,
    seat: Option<(Seat, Layout)>,
}

impl Member {
    pub fn placed(&self, pattern: Pattern<'_>) -> Placed<'_, Self, Seat> {
        let Some((seat, layout)) = &self.seat else {
            return Placed { team: self, placement: None, plan: Plan::MESSAGES, board: None };
        };
        let (placement, mut plan) = (&seat.placement, seat.placement.plan(pattern));
        let may_be_forced = placement.site.size() > 1 && (placement.hosts.is_none() || plan.by_hosts);
        plan.way = layout.way.filter(|_| may_be_forced).unwrap_or(plan.way);
        let has_board = layout.has_boards && layout.way != Some(Way::Messages) && placement.wants_board(plan);
        Placed { team: self, placement: Some(placement), plan, board: has_board.then_some(seat) }
    }

    /// The local and remote teams of an intercommunicator between the ranks below `border` and the rest.
    pub fn split(&self, border: usize) -> (Self, Self) {
        let (low, high) = (0..border, border..self.size());
        let (local, remote) = if self.rank < border { (low, high) } else { (high, low) };
        let rank = self.rank - local.start;
        let team = |peers| Self { network: self.network.clone(), rank, peers, seat: None, ..*self };
        (team(local), team(remote))
    }

    fn process_of(&self, peer: usize) -> usize {
        assert!(peer < self.size(), "no rank {peer}");
        self.peers.start + peer
    }

    fn post_send(&self, to: usize, data: Buffer) -> Transfer {
        let (to, mut network) = (self.process_of(to), self.network.lock().unwrap());
        let (slot, possible) = network.open(to);
        if possible {
            let (bytes, held) = (data.to_vec(), (network.random.u8(..4) >= network.eagerness).then_some(data));
            if held.is_none() {
                network.complete(slot, Ok(()));
            }
            let sent_at =
                network.meter.as_ref().map_or(0.0, |meter| meter.lock().unwrap().send(self.process, bytes.len()));
            let (depth, from) = (network.depths[self.process] + 1, self.process);
            let send = Outgoing { slot, bytes, held, depth, from, sent_at };
            network.messages += 1;
            network.post((self.process, to), |channel| channel.sends.push_back(send));
        }
        Transfer { network: self.network.clone(), process: self.process, slot }
    }

    fn post_receive<'a>(&self, from: usize, out: Target<'a>, combining: Option<Combining>) -> Step<'a, Transfer> {
        let (from, mut network) = (self.process_of(from), self.network.lock().unwrap());
        let (slot, possible) = network.open(from);
        let start = |out: Loan| {
            if possible {
                let receive = Incoming { slot, out: out.keep(), combining };
                network.post((from, self.process), |channel| channel.receives.push_back(receive));
            }
            Transfer { network: self.network.clone(), process: self.process, slot }
        };
        // SAFETY: `deliver` leaves the memory of a dropped transfer alone.
        Step { transfer: unsafe { out.lend(start) }, due: 0 }
    }
}

impl Team for Member {
    type Transfer = Transfer;

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.peers.len()
    }

    fn crowded(&self) -> bool {
        self.crowded
    }

    fn send<'a>(&self, to: usize, data: Source<'a>) -> Step<'a, Transfer> {
        // SAFETY: `deliver` only reads the memory, and not that of a dropped transfer.
        Step { transfer: unsafe { data.lend(|data| self.post_send(to, data.keep())) }, due: 0 }
    }

    fn receive<'a>(&self, from: usize, into: Target<'a>) -> Step<'a, Transfer> {
        self.post_receive(from, into, None)
    }

    fn receive_combined<'a>(
        &self,
        from: usize,
        reduction: &Reduction,
        side: Side,
        own: Option<Source<'a>>,
        out: Target<'a>,
    ) -> Step<'a, Transfer> {
        assert!(reduction.is_builtin() && own.is_none_or(|own| own.is_dense()) && out.source().is_dense());
        // SAFETY: the step borrows it too, and `deliver` only reads it, along with `out`.
        let keep = |own: Source| unsafe { Loan::from_raw(own.base().cast_mut(), own.count(), own.datatype()) }.keep();
        self.post_receive(from, out, Some((reduction.clone(), side, own.map(keep))))
    }
}

/// Steps here are due no bytes, so the length does not matter.
pub fn outcome(result: Result) -> Outcome {
    Outcome { ending: result.map_or_else(Ending::Failed, |()| Ending::Delivered), ..Outcome::SENT }
}

pub struct Transfer {
    network: Arc<Mutex<Network>>,
    process: usize,
    slot: usize,
}

impl Future for Transfer {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Outcome> {
        let network = &mut *self.network.lock().unwrap();
        let slot = &mut network.slots[self.slot];
        // Taking the result makes a second wait for one transfer a deadlock.
        let Some(result) = slot.result.take() else {
            slot.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        network.depths[self.process] = network.depths[self.process].max(slot.depth);
        if let (Some(meter), Some((from, sent_at, len))) = (&network.meter, slot.message) {
            meter.lock().unwrap().receive(from, self.process, sent_at, len);
        }
        Poll::Ready(outcome(result))
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if let Ok(mut network) = self.network.lock() {
            network.slots[self.slot].is_dropped = true;
        }
    }
}

struct Alarm {
    rank: usize,
    runnable: Arc<Mutex<Vec<usize>>>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.runnable.lock().unwrap().push(self.rank);
    }
}

type Task<'a> = Pin<Box<dyn Future<Output = Result> + Send + 'a>>;

/// Panics on a deadlock, and on a message or a receive that is left over.
pub fn simulate<F: Future<Output = Result> + Send>(job: Job, body: impl Fn(Member) -> F) -> Report {
    let meter = job.layout.map(|layout| Arc::new(Mutex::new(Meter::new(layout.machine, job.size))));
    let mut seats = job.layout.zip(meter.as_ref()).map_or(Vec::new(), |(layout, meter)| seats(job, layout, meter));
    let network = Arc::new(Mutex::new(Network {
        meter: meter.clone(),
        hosts: seats.iter().flatten().map(|seat| seat.host.clone()).collect(),
        job,
        random: fastrand::Rng::with_seed(!job.seed),
        eagerness: [0, 2, 4][job.seed as usize % 3],
        channels: FxHashMap::default(),
        matched: Vec::new(),
        slots: Vec::new(),
        depths: vec![0; job.size],
        messages: 0,
        death_is_known: false,
    }));
    let mut member = |rank| {
        let seat = seats.get_mut(rank).and_then(Option::take).zip(job.layout);
        Member { network: network.clone(), process: rank, rank, peers: 0..job.size, crowded: job.crowded, seat }
    };
    let tasks = (0..job.size).map(|rank| (job.dead != Some(rank)).then(|| Box::pin(body(member(rank))) as Task));
    let results = schedule(job, &network, tasks.collect());
    let network = network.lock().unwrap();
    let tidy = network.channels.is_empty() && network.matched.is_empty();
    assert!(tidy || job.dead.is_some(), "a transfer is left over in {job:?}");
    let costs = meter.map_or(Costs::default(), |meter| meter.lock().unwrap().costs());
    Report { costs, results, messages: network.messages, depth: network.depths.iter().copied().max().unwrap_or(0) }
}

fn seats(job: Job, layout: Layout, meter: &Arc<Mutex<Meter>>) -> Vec<Option<Seat>> {
    let (Layout { machine, longest_post, .. }, cores) = (layout, layout.machine.cores_of_ranks());
    let (hosts, mut shared) = (Hosts::new(job.size, |rank| cores[rank] / machine.host), FxHashMap::default());
    let seat = |rank| {
        let places = Vec::from_iter(hosts.neighbors(rank).map(|neighbor| machine.place(cores[neighbor])));
        let placement = Placement::new(rank, hosts.clone(), &places, job.crowded, true);
        let host =
            shared.entry(cores[rank] / machine.host).or_insert_with(|| Arc::new(Mutex::new(Host::new(places.len()))));
        let ranks = (0..places.len()).map(|member| placement.rank_of(rank, member)).collect();
        Some(Seat { placement, host: host.clone(), meter: meter.clone(), ranks, longest_post })
    };
    (0..job.size).map(seat).collect()
}

fn schedule(job: Job, network: &Mutex<Network>, mut tasks: Vec<Option<Task>>) -> Vec<Result> {
    let runnable = Arc::new(Mutex::new(Vec::from_iter(0..job.size)));
    let wakers: Vec<Waker> =
        (0..job.size).map(|rank| Arc::new(Alarm { rank, runnable: runnable.clone() }).into()).collect();
    let mut random = fastrand::Rng::with_seed(job.seed);
    let mut results = vec![Err(Fault::PeerFailed); job.size];
    let mut unfinished = tasks.iter().flatten().count();
    while unfinished > 0 {
        let (ranks, mut state) = (runnable.lock().unwrap().len(), network.lock().unwrap());
        let choices = ranks + state.matched.len();
        let Some(choice) = random.choice(0..choices) else {
            state.announce_death();
            continue;
        };
        if let Some(message) = choice.checked_sub(ranks) {
            let (send, receive) = state.matched.swap_remove(message);
            state.deliver(send, receive);
            continue;
        }
        drop(state);
        let rank = runnable.lock().unwrap().swap_remove(choice);
        let Some(task) = &mut tasks[rank] else { continue };
        if let Poll::Ready(result) = task.as_mut().poll(&mut Context::from_waker(&wakers[rank])) {
            (results[rank], tasks[rank]) = (result, None);
            unfinished -= 1;
        }
    }
    results
}
