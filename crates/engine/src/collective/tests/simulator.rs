//! Runs the ranks of a job on one thread, and picks at random which rank runs or which message lands next.

use std::collections::VecDeque;
use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use ferry_datatype::{Buffer, Loan, Reduction, Side, Source, Target};
use rustc_hash::FxHashMap;

use crate::collective::transfers::Result;
use crate::collective::{Step, Team};
use crate::{Ending, Fault, Outcome};

#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    pub size: usize,
    pub crowded: bool,
    pub seed: u64,
    /// Never runs. Transfers that name it fail at once; all others fail when nothing else can happen.
    pub dead: Option<usize>,
}

#[derive(Debug)]
pub struct Report {
    pub results: Vec<Result>,
    pub messages: usize,
    /// The longest chain of messages, each sent after the one before it was received.
    pub depth: usize,
}

struct Outgoing {
    slot: usize,
    /// The bytes when the send began.
    bytes: Vec<u8>,
    /// The sender's buffer, if the send lasts until it is delivered.
    held: Option<Buffer>,
    depth: usize,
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
        self.complete(send.slot, Ok(()));
        self.complete(receive.slot, if sent > room { Err(Fault::Truncated { sent, room }) } else { Ok(()) });
    }

    fn announce_death(&mut self) {
        assert!(self.job.dead.is_some() && !self.death_is_known, "deadlock in {:?}", self.job);
        self.death_is_known = true;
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
}

impl Member {
    /// The local and remote teams of an intercommunicator between the ranks below `border` and the rest.
    pub fn split(&self, border: usize) -> (Self, Self) {
        let (low, high) = (0..border, border..self.size());
        let (local, remote) = if self.rank < border { (low, high) } else { (high, low) };
        let rank = self.rank - local.start;
        let team = |peers| Self { network: self.network.clone(), rank, peers, ..*self };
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
            let send = Outgoing { slot, bytes, held, depth: network.depths[self.process] + 1 };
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
    let network = Arc::new(Mutex::new(Network {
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
    let member =
        |rank| Member { network: network.clone(), process: rank, rank, peers: 0..job.size, crowded: job.crowded };
    let tasks = (0..job.size).map(|rank| (job.dead != Some(rank)).then(|| Box::pin(body(member(rank))) as Task));
    let results = schedule(job, &network, tasks.collect());
    let network = network.lock().unwrap();
    let tidy = network.channels.is_empty() && network.matched.is_empty();
    assert!(tidy || job.dead.is_some(), "a transfer is left over in {job:?}");
    Report { results, messages: network.messages, depth: network.depths.iter().copied().max().unwrap_or(0) }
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
