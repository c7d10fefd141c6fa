//! The origin's side: a queue of operations for each target, turned into records as far as room and credit allow.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU64};

use ferry_datatype::{Buffer, Datatype, Run, Target};

use super::outbox::{Data, Outbox};
use super::record::{Action, Header, PIECE, STRIPS, Strip};
use crate::window::access::Located;

/// Longer runs are streamed.
pub(super) const SHORT: usize = 8 << 10;
const LONGEST_STREAMED: usize = 1 << 30;
/// With so much gathered, operations wait without a copy of their data.
const MOST_GATHERED: usize = 64 << 10;
/// The bytes of answers that one origin may have a target hold.
const CREDIT: usize = 512 << 10;
/// What an answer counts for beyond its data.
const OVERHEAD: usize = 64;

pub(in crate::window) struct Operation {
    action: Action,
    base: isize,
    /// The target's count and datatype, if its bytes are not one run.
    layout: Option<(usize, Datatype)>,
    /// The target bytes to access, and how many of them have been asked for.
    len: usize,
    done: usize,
    data: Option<Buffer>,
    fetches: bool,
    /// Until the first piece is asked for.
    result: Option<Buffer>,
}

impl Operation {
    #[inline(always)]
    pub fn new(action: Action, target: Located<'_>, data: Option<Buffer>, result: Option<Buffer>) -> Self {
        let (fetches, layout) =
            (result.is_some(), target.run().is_none().then(|| (target.count, target.datatype.clone())));
        let len = if fetches { target.len } else { data.as_ref().map_or(0, Buffer::len) };
        Self { action, base: target.run().unwrap_or(target.base), layout, len, done: 0, data, fetches, result }
    }

    #[inline(always)]
    pub(super) fn plain(action: Action) -> Self {
        Self { action, base: 0, layout: None, len: 0, done: 0, data: None, fetches: false, result: None }
    }

    #[inline(always)]
    fn is_answered(&self) -> bool {
        self.fetches || !matches!(self.action, Action::Copy | Action::Update { .. })
    }

    /// The header of the next piece, and the target bytes in it.
    #[inline(always)]
    fn next_piece(&self) -> (Header, usize) {
        let (mut header, left) = (Header { fetches: self.fetches, ..Header::plain(self.action) }, self.len - self.done);
        let mut len = left;
        if left > SHORT {
            let may_stream = self.layout.is_none() && (self.action == Action::Copy || !self.fetches);
            header.is_streamed = may_stream && (self.fetches || left <= LONGEST_STREAMED);
            let most = if header.is_streamed { LONGEST_STREAMED } else { PIECE };
            len = left.min(most - most % self.action.element_size());
        }
        match &self.layout {
            Some((count, datatype)) => len = self.describe(*count, datatype, len, &mut header),
            None if len > 0 => header.strips.push(Strip::of(Run { offset: self.base + self.done as isize, len })),
            None => {}
        }
        let data = self.data.as_ref().map_or(0, Buffer::len).saturating_sub(self.done);
        header.data = if self.action == Action::Swap { data } else { data.min(len) };
        (header, len)
    }

    /// Adds the strips of up to `limit` bytes, and tells how many they hold.
    #[inline(never)]
    fn describe(&self, count: usize, datatype: &Datatype, mut limit: usize, header: &mut Header) -> usize {
        let (mut runs, mut len) = (datatype.runs(count, self.done), 0);
        while len < limit
            && let Some(run) = runs.next()
        {
            let run = Run { offset: self.base.wrapping_add(run.offset), len: run.len.min(limit - len) };
            len += run.len;
            if !header.strips.last_mut().is_some_and(|strip| strip.extend(run)) {
                header.strips.push(Strip::of(run));
            }
            if header.strips.len() == STRIPS {
                limit = limit.min(len.next_multiple_of(self.action.element_size()));
            }
        }
        len
    }
}

/// How many of a link's operations have got how far. Waiting threads read these with no lock.
#[derive(Default)]
pub(super) struct Marks {
    /// Their data has left the program's buffers.
    sent: AtomicU64,
    /// The target has done them, and their results are in place.
    confirmed: AtomicU64,
    /// The address in the target's first objection, with its sign flipped, so that zero is none.
    objection: AtomicIsize,
}

/// A point in a link's progress.
#[derive(Clone, Copy, Default)]
pub(super) struct Goal {
    pub sent: u64,
    pub confirmed: u64,
}

impl Marks {
    #[inline(always)]
    pub fn reached(&self, goal: Goal) -> bool {
        // Partners: the stores in `Origin`.
        self.sent.load(Acquire) >= goal.sent && self.confirmed.load(Acquire) >= goal.confirmed
    }

    #[inline(always)]
    pub fn has_objection(&self) -> bool {
        self.objection.load(Relaxed) != 0
    }

    #[inline(always)]
    pub fn take_objection(&self) -> Option<isize> {
        let objection = if self.has_objection() { self.objection.swap(0, Relaxed) } else { 0 };
        (objection != 0).then_some(objection ^ isize::MIN)
    }

    pub fn object(&self, address: isize) {
        _ = self.objection.compare_exchange(0, address ^ isize::MIN, Relaxed, Relaxed);
    }
}

/// A piece that the target will answer. Answers come in order.
struct Awaited {
    cost: usize,
    confirms: u64,
    /// Where in the oldest result its data goes.
    offset: usize,
    ends_result: bool,
}

#[derive(Default)]
pub(super) struct Origin {
    /// All operations so far, and the number of the last one that is answered.
    pub latest: Goal,
    backlog: VecDeque<Operation>,
    awaited: VecDeque<Awaited>,
    results: VecDeque<Buffer>,
    owed: usize,
    /// Streamed gets. The target reads its memory as late as it sends it, so the lock must last.
    last_streamed_get: u64,
}

impl Origin {
    /// Returns when the operation will be complete at the origin.
    #[inline(always)]
    pub fn push(&mut self, mut operation: Operation, out: &mut Outbox, marks: &Marks) -> Goal {
        self.latest.sent += 1;
        let confirmed = if operation.is_answered() { self.latest.sent } else { 0 };
        self.latest.confirmed = self.latest.confirmed.max(confirmed);
        if !(self.backlog.is_empty() && self.gather(&mut operation, self.latest.sent, out)) {
            self.backlog.push_back(operation);
        }
        self.note_sent(out, marks);
        Goal { sent: self.latest.sent, confirmed }
    }

    #[inline(always)]
    pub fn awaits_answers(&self) -> bool {
        !self.awaited.is_empty()
    }

    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Call this when the outbox has shrunk, or an answer has come.
    #[inline(always)]
    pub fn resume(&mut self, out: &mut Outbox, marks: &Marks) {
        if self.has_backlog() {
            self.gather_backlog(out);
        }
        self.note_sent(out, marks);
    }

    #[inline(never)]
    fn gather_backlog(&mut self, out: &mut Outbox) {
        while let Some(mut operation) = self.backlog.pop_front() {
            if !self.gather(&mut operation, self.latest.sent - self.backlog.len() as u64, out) {
                return self.backlog.push_front(operation);
            }
        }
    }

    #[inline(always)]
    fn note_sent(&self, out: &Outbox, marks: &Marks) {
        let gathered = self.latest.sent - self.backlog.len() as u64;
        marks.sent.store(out.first_borrower().map_or(gathered, |number| number - 1), Release);
    }

    /// Writes as many pieces as it may. Returns whether that was all.
    #[inline(always)]
    fn gather(&mut self, operation: &mut Operation, number: u64, out: &mut Outbox) -> bool {
        let is_unlock = matches!(operation.action, Action::Unlock(_));
        if is_unlock && self.awaited.front().is_some_and(|first| first.confirms <= self.last_streamed_get) {
            return false;
        }
        while out.gathered() < MOST_GATHERED && self.owed < CREDIT {
            let ((header, len), offset) = (operation.next_piece(), operation.done);
            header.write(out);
            if let Some(data) = operation.data.take_if(|_| header.is_streamed) {
                out.lend(Data::Origin(data, number), offset..offset + header.data);
            } else if let Some(data) = operation.data.as_ref().filter(|_| header.data > 0) {
                data.source().pack(offset, out.append(header.data));
            }
            operation.done += len;
            let is_last = operation.done == operation.len;
            if operation.is_answered() {
                let cost = OVERHEAD + if header.is_streamed { 0 } else { len };
                self.owed += cost;
                self.last_streamed_get = if header.is_streamed { number } else { self.last_streamed_get };
                let (confirms, ends_result) = (number - u64::from(!is_last), is_last && operation.fetches);
                self.awaited.push_back(Awaited { cost, confirms, offset, ends_result });
                operation.result.take().into_iter().for_each(|result| self.results.push_back(result));
            }
            if is_last {
                return true;
            }
        }
        false
    }

    /// The result that the next answer's data is for, and where in it the next `len` bytes of that go.
    #[inline(always)]
    pub fn next_room(&mut self, len: usize) -> (Target<'_>, usize) {
        let offset = &mut self.awaited[0].offset;
        (self.results[0].target(), std::mem::replace(offset, *offset + len))
    }

    #[inline(always)]
    pub fn end_answer(&mut self, out: &mut Outbox, marks: &Marks) {
        let Awaited { cost, confirms, ends_result, .. } = self.awaited.pop_front().expect("an answer was asked for");
        self.results.pop_front_if(|_| ends_result);
        self.owed -= cost;
        self.resume(out, marks);
        marks.confirmed.store(confirms, Release);
    }
}
