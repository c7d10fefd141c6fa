//! The origin's side: a queue of operations for each target, sent in pieces as far as credit allows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use ferry_datatype::{Buffer, Datatype, Predefined, Run, Source};

use super::format::{Action, Header, PIECE, STRIPS, Strip};
use crate::window::access::Located;

/// The bytes that may be on their way to one target or back. This bounds the memory that either side holds.
const CREDIT: usize = 512 << 10;
/// What a message counts for beyond its bytes.
const OVERHEAD: usize = 128;

pub(in crate::window) struct Operation {
    action: Action,
    base: isize,
    count: usize,
    datatype: Datatype,
    /// The target bytes to access, and how many of them have been asked for.
    len: usize,
    done: usize,
    data: Buffer,
    fetches: bool,
    /// Until the first piece is asked for.
    result: Option<Buffer>,
}

impl Operation {
    pub fn new(action: Action, target: Located<'_>, data: Option<Buffer>, result: Option<Buffer>) -> Self {
        let (data, fetches, datatype) = (data.unwrap_or_default(), result.is_some(), target.datatype.clone());
        let len = if fetches { target.len } else { data.len() };
        Self { action, base: target.base, count: target.count, datatype, len, done: 0, data, fetches, result }
    }

    pub(super) fn plain(action: Action) -> Self {
        let (datatype, data) = (Predefined::Byte.into(), Buffer::default());
        Self { action, base: 0, count: 0, datatype, len: 0, done: 0, data, fetches: false, result: None }
    }

    fn is_answered(&self) -> bool {
        self.fetches || !matches!(self.action, Action::Update { .. })
    }

    /// The header of the next piece, and the target bytes in it. No element is split, so each stays atomic.
    fn next_piece(&self) -> (Header, usize) {
        let element = if let Action::Update { element, .. } = self.action { element.size() } else { 1 };
        let (mut header, mut len) = (Header::plain(self.action), 0);
        let mut limit = (self.len - self.done).min(PIECE - PIECE % element);
        let mut runs = self.datatype.runs(self.count, self.done);
        while len < limit
            && let Some(run) = runs.next()
        {
            let run = Run { offset: self.base.wrapping_add(run.offset), len: run.len.min(limit - len) };
            len += run.len;
            if !header.strips.last_mut().is_some_and(|strip| strip.extend(run)) {
                header.strips.push(Strip::of(run));
            }
            if header.strips.len() == STRIPS {
                limit = limit.min(len.next_multiple_of(element));
            }
        }
        (header, len)
    }
}

/// How many of a link's operations have got how far. Requests read these under an endpoint's lock.
#[derive(Default)]
pub(super) struct Marks {
    /// Their data has left the program's buffers.
    sent: AtomicU64,
    /// The target has done them, and their results are in place.
    confirmed: AtomicU64,
}

/// A point in a link's progress.
#[derive(Clone, Copy, Default)]
pub(super) struct Goal {
    pub sent: u64,
    pub confirmed: u64,
}

impl Marks {
    pub fn reached(&self, goal: Goal) -> bool {
        // Partners: the stores in `TargetState`.
        self.sent.load(Acquire) >= goal.sent && self.confirmed.load(Acquire) >= goal.confirmed
    }
}

/// A piece that the target will answer. Answers come in order.
struct Awaited {
    /// Its own, and that of the unanswered pieces before it.
    cost: usize,
    confirms: u64,
    /// Where in the oldest result its data goes, and whether that is the last of it.
    fetched: Option<(usize, bool)>,
}

#[derive(Default)]
pub(super) struct TargetState {
    pub marks: Arc<Marks>,
    /// All operations so far, and the number of the last one that is answered.
    pub latest: Goal,
    /// An address that the target found not to be attached.
    pub stray: Option<isize>,
    backlog: VecDeque<Operation>,
    awaited: VecDeque<Awaited>,
    results: VecDeque<Buffer>,
    in_flight: usize,
    unanswered: usize,
}

impl TargetState {
    /// Returns when the operation will be complete at the origin.
    pub fn push(&mut self, operation: Operation) -> Goal {
        self.latest.sent += 1;
        let confirmed = if operation.is_answered() { self.latest.sent } else { 0 };
        self.latest.confirmed = self.latest.confirmed.max(confirmed);
        self.backlog.push_back(operation);
        Goal { sent: self.latest.sent, confirmed }
    }

    /// The next message, if there is one and credit for it.
    pub fn next_message(&mut self) -> Option<Buffer> {
        let number = self.latest.sent + 1 - self.backlog.len() as u64;
        let operation = self.backlog.front_mut().filter(|_| self.in_flight < CREDIT)?;
        let ((mut header, len), offset) = (operation.next_piece(), operation.done);
        let data = operation.data.len().saturating_sub(offset);
        let data = if operation.action == Action::Swap { data } else { data.min(len) };
        let cost = OVERHEAD + header.len() + len;
        (self.in_flight, self.unanswered) = (self.in_flight + cost, self.unanswered + cost);
        header.fetches = operation.fetches;
        self.results.extend(operation.result.take());
        header.wants_answer = operation.is_answered() || self.unanswered >= CREDIT / 4;
        let mut message = header.write(data);
        let room = message.target().items(header.len()..header.len() + data);
        operation.data.source().pack_into(offset.min(operation.data.len()), room);

        operation.done += len;
        let is_last = operation.done == operation.len;
        if header.wants_answer {
            let (cost, confirms) = (std::mem::take(&mut self.unanswered), number - u64::from(!is_last));
            self.awaited.push_back(Awaited { cost, confirms, fetched: operation.fetches.then_some((offset, is_last)) });
        }
        if is_last {
            self.backlog.pop_front();
            self.marks.sent.store(number, Release);
        }
        Some(message)
    }

    pub fn take_answer(&mut self, header: &Header, data: Source<'_>) {
        let Awaited { cost, confirms, fetched } = self.awaited.pop_front().expect("an answer was asked for");
        if let Some((offset, is_last)) = fetched {
            self.results[0].target().unpack_from(offset, data);
            self.results.pop_front_if(|_| is_last);
        }
        self.stray = self.stray.or(header.strips.first().map(|strip| strip.offset));
        self.in_flight -= cost;
        self.marks.confirmed.store(confirms, Release);
    }
}
