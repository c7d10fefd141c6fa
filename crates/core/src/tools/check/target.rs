//! The target's side of a window: the recent accesses to its memory, and the clocks that locks and flags hand on.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use ferry_datatype::Buffer;
use ferry_engine::Envelope;

use super::clock::Clock;
use super::footprint::{Footprint, Index};
use super::post::{self, Span, Wire, wire};
use super::report::{Reports, Site};
use super::stores::Stores;
use super::{Checker, Operation, State, Typed};
use crate::error::Result;
use crate::progress::Route;

/// The tags in a window's stream. A bell follows each letter, which has then arrived whole.
pub(super) const LETTER: i32 = 0;
pub(super) const BELL: i32 = 1;
pub(super) const POSTED: i32 = 2;
pub(super) const COMPLETED: i32 = 3;
pub(super) const FIRST_REPLY: i32 = 4;

/// A write no longer than this may be a flag that some rank polls.
pub(super) const LONGEST_FLAG: usize = 64;
/// The bytes that a window's history may take.
const MOST_REMEMBERED: usize = 4 << 20;

/// The clocks that a target keeps for others, as bits.
pub(super) mod slots {
    /// Of all unlocks of each kind.
    pub const EXCLUSIVE: u8 = 1;
    pub const SHARED: u8 = 2;
    /// Of all short writes in passive epochs, since whoever polls may have seen them.
    pub const FLAGS: u8 = 4;
    /// The target's own.
    pub const OWN: u8 = 8;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
    /// An accumulate with `MPI_NO_OP`.
    Fetch,
    Update,
}

impl Effect {
    pub(super) fn writes(self) -> bool {
        matches!(self, Effect::Write | Effect::Update)
    }

    pub(super) fn is_atomic(self) -> bool {
        matches!(self, Effect::Fetch | Effect::Update)
    }

    pub(super) fn deed(self) -> &'static str {
        ["reads them in", "writes them in", "fetches them in", "updates them in"][self as usize]
    }
}

impl Wire for Effect {
    fn put(&self, out: &mut Vec<u8>) {
        (*self as u8).put(out);
    }

    fn take(from: &mut &[u8]) -> Self {
        [Effect::Read, Effect::Write, Effect::Fetch, Effect::Update][usize::from(u8::take(from))]
    }
}

pub(super) struct Access {
    pub site: Site,
    pub effect: Effect,
    pub typed: Typed,
    /// It follows what this clock shows, and precedes what knows of its rank's tick `ended`.
    pub begun: Clock,
    pub ended: u64,
    /// A tick that the target had reached before it started, whether or not anything orders the two.
    pub lands_after: u64,
    pub displacement: isize,
    pub footprint: Footprint,
    /// What a put writes, where the origin has said.
    pub quote: Vec<u8>,
    /// Its data may still be on the way.
    pub may_linger: bool,
    /// It uses the window's memory as a buffer.
    pub is_local: bool,
}

wire!(Access { site, effect, typed, begun, ended, lands_after, displacement, footprint, quote, may_linger, is_local });

pub(super) const ORDERING_ADVICE: &str = "complete one (fence, flush or unlock) and then synchronise with the other \
    (fence, barrier or message); or use exclusive locks, or accumulates";

impl Access {
    pub fn new(
        site: Site,
        effect: Effect,
        typed: Typed,
        begun: Clock,
        displacement: isize,
        footprint: Footprint,
        quote: Vec<u8>,
    ) -> Self {
        Self {
            site,
            effect,
            typed,
            begun,
            ended: 0,
            lands_after: 0,
            displacement,
            footprint,
            quote,
            may_linger: false,
            is_local: false,
        }
    }

    pub fn precedes(&self, clock: &Clock) -> bool {
        clock.of(self.site.rank) >= self.ended
    }

    /// In a window that is polled, a flag may be seen to have landed before its origin has completed it.
    pub fn may_precede(&self, clock: &Clock, is_polled: bool) -> bool {
        let is_flag =
            is_polled && self.effect.writes() && !self.is_local && self.footprint.bounds.len() <= LONGEST_FLAG;
        self.precedes(clock) || is_flag && clock.of(self.site.rank) >= self.begun.of(self.site.rank)
    }

    fn races_with(&self, other: &Access, is_polled: bool) -> bool {
        // Atomicity holds element by element, and one origin's accumulates keep their order.
        let are_alike = self.has_elements_of(other) || self.site.rank == other.site.rank;
        let are_atomic = self.effect.is_atomic() && other.effect.is_atomic() && are_alike;
        let is_polled = is_polled && self.site.rank != other.site.rank;
        let are_ordered = self.may_precede(&other.begun, is_polled) || other.may_precede(&self.begun, is_polled);
        !(are_atomic || self.is_local && other.is_local || are_ordered)
    }

    fn has_elements_of(&self, other: &Access) -> bool {
        let is_out_of_step = match (&*self.footprint.runs, &*other.footprint.runs) {
            ([own], [theirs]) => self.typed.cuts_element_of(other.typed, own.start.abs_diff(theirs.start)),
            _ => false,
        };
        !is_out_of_step && !self.typed.element_differs_from(other.typed)
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.begun.weight() + size_of_val(&*self.footprint.runs) + self.quote.len()
    }
}

pub(super) struct Exchange {
    pub gives: u8,
    pub takes: u8,
    /// Of the reply.
    pub tag: i32,
    pub clock: Clock,
}

wire!(Exchange { gives, takes, tag, clock });

pub(super) enum Letter {
    Access(Access),
    Exchange(Exchange),
    /// The origin has made accesses that it does not tell of.
    Missed,
    /// The origin has the address of this rank's memory.
    Shared,
    Stop,
}

impl Wire for Letter {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Letter::Access(access) => out.extend([vec![0], access.encode()].concat()),
            Letter::Exchange(exchange) => out.extend([vec![1], exchange.encode()].concat()),
            Letter::Missed => out.push(2),
            Letter::Shared => out.push(3),
            Letter::Stop => out.push(4),
        }
    }

    fn take(from: &mut &[u8]) -> Self {
        match u8::take(from) {
            0 => Letter::Access(Wire::take(from)),
            1 => Letter::Exchange(Wire::take(from)),
            2 => Letter::Missed,
            3 => Letter::Shared,
            _ => Letter::Stop,
        }
    }
}

pub(super) struct Target {
    base: isize,
    unit: isize,
    /// Those that only read, and those that write.
    pub history: [Index<Arc<Access>>; 2],
    oldest_first: VecDeque<(u64, Arc<Access>)>,
    weight: usize,
    serial: u64,
    slots: [Clock; 3],
    pub stores: Stores,
}

impl Target {
    pub fn new(base: isize, unit: isize, clock: &Clock) -> Self {
        let (history, oldest_first, weight, serial, stores) = Default::default();
        Self { base, unit, history, oldest_first, weight, serial, slots: [(); _].map(|()| clock.before_all()), stores }
    }

    pub fn offer_with_flags(&mut self, clock: &Clock) {
        self.slots[slots::FLAGS.ilog2() as usize].merge(clock);
        self.stores.is_polled = true;
    }

    pub fn headline(&self, Span { start, end }: Span, rank: usize) -> String {
        match self.base {
            0 => format!("race on {} bytes at {start:#x} in rank {rank}'s window", end - start),
            base => format!("race on bytes {} to {} of rank {rank}'s window", start - base, end - base - 1),
        }
    }

    fn record(&mut self, access: Access, rank: usize, reports: &mut Reports) {
        self.stores.is_polled |= access.effect == Effect::Fetch;
        let (writes, access) = (usize::from(access.effect.writes()), Arc::new(access));
        let near = self.history[1 - writes..].iter().flat_map(|index| index.meeting(&access.footprint.bounds));
        let mut rivals = near.filter(|other| access.races_with(other, self.stores.is_polled));
        if let Some((other, both)) = rivals.find_map(|other| Some((other, access.footprint.overlap(&other.footprint)?)))
        {
            let parties = [other, &access].map(|it| (it.site, it.effect.deed()));
            let advice = match access.effect.is_atomic() && other.effect.is_atomic() {
                true => "accumulates are atomic only where they use the same predefined type, with the same boundaries",
                false if access.site.rank == other.site.rank => "put a flush, an unlock or a fence between the two",
                false => ORDERING_ADVICE,
            };
            reports.fault(self.headline(both, rank), &parties, advice);
        }
        drop(rivals);
        self.stores.confront(&access, rank);
        (self.serial, self.weight) = (self.serial + 1, self.weight + access.weight());
        self.history[writes].insert(&access.footprint.bounds, self.serial, access.clone());
        self.oldest_first.push_back((self.serial, access));
        while self.weight > MOST_REMEMBERED {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some((serial, access)) = self.oldest_first.pop_front() else { return };
        self.history[usize::from(access.effect.writes())].remove(&access.footprint.bounds, serial);
        self.weight -= access.weight();
    }

    /// For a clock that all members have caught up with.
    pub fn forget_before(&mut self, clock: &Clock) {
        while self.oldest_first.front().is_some_and(|(_, access)| access.precedes(clock)) {
            self.forget_oldest();
        }
    }
}

/// Reads the letters to one window, until it is freed.
pub(super) async fn serve(checker: &'static Checker, key: usize, context: u64) -> Result<()> {
    let endpoint = checker.runtime.progress.first_endpoint();
    loop {
        let bell = Envelope { context, source: Envelope::ANY, tag: BELL };
        let source = endpoint.receive_owned(bell, Buffer::default()).await.source;
        let letter = endpoint.lock().engine.take_whole(&Envelope { context, source, tag: LETTER });
        if !checker.with(|state| letter.is_some_and(|letter| state.read(key, source as usize, Letter::decode(&letter))))
        {
            return Ok(());
        }
    }
}

impl State {
    /// Returns whether more may come.
    fn read(&mut self, key: usize, source: usize, letter: Letter) -> bool {
        let (Some(window), rank) = (self.windows.get_mut(&key), self.runtime.process.job.rank) else { return false };
        let own = &mut window.own;
        match letter {
            Letter::Access(mut access) => {
                access.footprint.shift(own.base.wrapping_add(access.displacement.wrapping_mul(own.unit)));
                own.record(access, rank, &mut self.reports);
            }
            Letter::Exchange(Exchange { gives, takes, tag, clock }) => {
                let mut reply = if takes & slots::OWN == 0 { clock.before_all() } else { self.clock.clone() };
                for (nth, slot) in own.slots.iter_mut().enumerate() {
                    if gives >> nth & 1 == 1 {
                        slot.merge(&clock);
                    }
                    if takes >> nth & 1 == 1 {
                        reply.merge(slot);
                    }
                }
                // The program may poll its own memory by plain loads.
                if gives & slots::FLAGS != 0 {
                    self.clock.merge(&clock);
                    self.news += 1;
                }
                let (endpoint, envelope) =
                    (self.runtime.progress.first_endpoint(), post::envelope(window.context, window.rank(), tag));
                post::send(Route { endpoint, peer: window.group.peer(source), envelope }, &reply.encode());
            }
            Letter::Missed => own.stores.is_blind = true,
            Letter::Shared => {
                own.stores.is_blind = true;
                self.stop_comparing(key);
            }
            Letter::Stop => return false,
        }
        true
    }

    /// For an operation whose buffers may lie in windows. It follows whatever its end follows, such as its message's send.
    pub(super) fn record_local_accesses(&mut self, operation: &Operation, ticks: RangeInclusive<u64>, written: usize) {
        for (side, (effect, len)) in operation.sides.iter().zip([(Effect::Read, usize::MAX), (Effect::Write, written)])
        {
            let mut keys: Vec<_> = self.exposed.meeting(&side.footprint.bounds).copied().collect();
            keys.dedup();
            for key in keys {
                let (footprint, begun) = (Footprint::of_blocks(&side.blocks, len).0, self.stamp());
                let access = Access::new(operation.site, effect, Typed::default(), begun, 0, footprint, Vec::new());
                let Some(window) = self.windows.get_mut(&key) else { continue };
                // Whoever has got a message knows that it has been read, before its sender does.
                let ends_unseen = operation.is_freed || effect == Effect::Read && operation.access.is_none();
                let (lands_after, ended) = (*ticks.start(), if ends_unseen { *ticks.start() } else { *ticks.end() });
                let access = Access { ended, lands_after, is_local: true, ..access };
                window.own.record(access, operation.site.rank, &mut self.reports);
            }
        }
    }
}
