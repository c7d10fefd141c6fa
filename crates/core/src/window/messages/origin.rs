//! The origin's side: a queue of operations for each target, turned into records as far as room and credit allow.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU64};

use ferry_datatype::{Buffer, Datatype, Run, Source, Stride, Target};

use super::outbox::{Data, Outbox};
use super::record::{ANSWER_HEAD, Action, EncodedStrip, Header, PIECE, Runs, STRIPS, Strip};
use crate::window::access::Located;

/// Longer runs are streamed.
pub(super) const SHORT: usize = 8 << 10;
const LONGEST_STREAMED: usize = 1 << 30;
/// With so much gathered, operations wait without a copy of their data.
const MOST_GATHERED: usize = 64 << 10;
/// The bytes of answers that one origin may have a target hold.
const CREDIT: usize = 512 << 10;
/// What the answer to a streamed get counts for, since its data is never copied aside.
const STREAMED_COST: usize = 256;

/// One that takes several records, or has to wait.
pub(super) struct Operation {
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
    pub fn new(action: Action, target: &Located<'_>, data: Option<Buffer>, result: Option<Buffer>) -> Self {
        let (fetches, layout) =
            (result.is_some(), target.run().is_none().then(|| (target.count, target.datatype.clone())));
        let len = if fetches { target.len } else { data.as_ref().map_or(0, Buffer::len) };
        Self { action, base: target.run().unwrap_or(target.base), layout, len, done: 0, data, fetches, result }
    }

    fn plain(action: Action) -> Self {
        Self { action, base: 0, layout: None, len: 0, done: 0, data: None, fetches: false, result: None }
    }

    /// The header of the next piece, and the target bytes in it.
    fn next_piece<'a>(&self, strips: &'a mut Vec<EncodedStrip>) -> (Header<'a>, usize) {
        let (action, fetches, left) = (self.action, self.fetches, self.len - self.done);
        let may_stream = if fetches { action == Action::Copy } else { left <= LONGEST_STREAMED };
        let is_streamed = left > SHORT && self.layout.is_none() && may_stream;
        let most = if is_streamed { LONGEST_STREAMED } else { PIECE - ANSWER_HEAD - size_of::<EncodedStrip>() };
        let mut len = left.min(most - most % action.element_size());
        let runs = match &self.layout {
            Some((count, datatype)) => {
                (*strips, len) = self.describe(*count, datatype, len);
                Runs::Strips(strips)
            }
            None if len > 0 => Runs::One(Run { offset: self.base + self.done as isize, len }),
            None => Runs::None,
        };
        let data = self.data.as_ref().map_or(0, Buffer::len).saturating_sub(self.done);
        (
            Header {
                action,
                fetches,
                is_streamed,
                runs,
                data: if action == Action::Swap { data } else { data.min(len) },
            },
            len,
        )
    }

    /// The strips of up to `limit` bytes, and how many they hold.
    fn describe(&self, count: usize, datatype: &Datatype, mut limit: usize) -> (Vec<EncodedStrip>, usize) {
        let (mut strides, mut strips, mut len) = (datatype.strides(count, self.done), Vec::<Strip>::new(), 0);
        while len < limit
            && let Some(stride) = strides.next()
        {
            let stride = Stride { offset: self.base.wrapping_add(stride.offset), ..stride };
            let whole = Stride { count: stride.count.min((limit - len) / stride.len), ..stride };
            let cut = if whole.count < stride.count { (limit - len) % stride.len } else { 0 };
            for part in [whole, Stride::once(stride.run(whole.count).offset, cut)] {
                len += part.count * part.len;
                let joins = |last: &mut Strip| part.count == 1 && last.extend(part.run(0));
                if part.count * part.len > 0 && !strips.last_mut().is_some_and(joins) {
                    strips.push(Strip(part));
                }
            }
            if strips.len() >= STRIPS {
                limit = limit.min(len.next_multiple_of(self.action.element_size()));
            }
        }
        (strips.into_iter().map(Strip::encode).collect(), len)
    }
}

#[inline(always)]
fn is_answered(action: Action, fetches: bool) -> bool {
    fetches || !matches!(action, Action::Copy | Action::Update { .. })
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
    /// For continuations: of `sent`, and of `confirmed`.
    pub alarms: [crate::progress::Alarm; 2],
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
    /// The most bytes that the answers to come can hold.
    pub owed: usize,
    /// Streamed gets. The target reads its memory as late as it sends it, so the lock must last.
    last_streamed_get: u64,
}

impl Origin {
    /// Returns when the operation will be complete at the origin.
    #[inline(always)]
    fn count(&mut self, is_answered: bool) -> Goal {
        self.latest.sent += 1;
        if is_answered {
            self.latest.confirmed = self.latest.sent;
        }
        Goal { sent: self.latest.sent, confirmed: if is_answered { self.latest.sent } else { 0 } }
    }

    #[inline(never)]
    pub fn push(&mut self, operation: Operation, out: &mut Outbox, marks: &Marks) -> Goal {
        let goal = self.count(is_answered(operation.action, operation.fetches));
        self.backlog.push_back(operation);
        self.resume(out, marks);
        goal
    }

    /// Whether [`Origin::push_record`] may be called.
    #[inline(always)]
    pub fn has_room(&self, out: &Outbox) -> bool {
        !self.has_backlog() && self.may_gather(out)
    }

    #[inline(always)]
    fn may_gather(&self, out: &Outbox) -> bool {
        out.gathered() < MOST_GATHERED && self.owed < CREDIT
    }

    /// For an operation on one short run, or on none.
    #[inline(always)]
    pub fn push_record(
        &mut self,
        action: Action,
        run: Option<Run>,
        (data, result): (Source<'_>, Option<Buffer>),
        out: &mut Outbox,
        marks: &Marks,
    ) -> Goal {
        let (fetches, runs) = (result.is_some(), run.map_or(Runs::None, Runs::One));
        let goal = self.count(is_answered(action, fetches));
        Header { action, fetches, is_streamed: false, runs, data: data.len() }.write(out);
        if !data.is_empty() {
            data.pack(0, out.append(data.len()));
        }
        if goal.confirmed != 0 {
            self.expect(
                Awaited { cost: run.map_or(0, |run| run.len), confirms: goal.sent, offset: 0, ends_result: fetches },
                result,
            );
        }
        self.note_sent(out, marks);
        goal
    }

    #[inline(always)]
    pub fn push_plain(&mut self, action: Action, out: &mut Outbox, marks: &Marks) -> Goal {
        match action == Action::Flush && self.has_room(out) {
            true => self.push_record(action, None, (Source::default(), None), out, marks),
            false => ferry_os::out_of_line(|| self.push(Operation::plain(action), out, marks)),
        }
    }

    #[inline(always)]
    fn expect(&mut self, answer: Awaited, result: Option<Buffer>) {
        self.owed += ANSWER_HEAD + answer.cost;
        self.awaited.push_back(answer);
        result.into_iter().for_each(|result| self.results.push_back(result));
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
        let borrower = if out.has_loans() { out.first_borrower() } else { None };
        let sent = borrower.map_or(gathered, |number| number - 1);
        marks.sent.store(sent, Release);
        marks.alarms[0].ring(sent);
    }

    /// Writes as many pieces as it may. Returns whether that was all.
    fn gather(&mut self, operation: &mut Operation, number: u64, out: &mut Outbox) -> bool {
        let is_unlock = matches!(operation.action, Action::Unlock(_));
        if is_unlock && self.awaited.front().is_some_and(|first| first.confirms <= self.last_streamed_get) {
            return false;
        }
        let mut strips = Vec::new();
        while self.may_gather(out) {
            let ((header, len), offset) = (operation.next_piece(&mut strips), operation.done);
            header.write(out);
            if let Some(data) = operation.data.take_if(|_| header.is_streamed) {
                out.lend(Data::Origin(data, number), offset..offset + header.data);
            } else if let Some(data) = operation.data.as_ref().filter(|_| header.data > 0) {
                data.source().pack(offset, out.append(header.data));
            }
            operation.done += len;
            let is_last = operation.done == operation.len;
            if is_answered(operation.action, operation.fetches) {
                let cost = if header.is_streamed { STREAMED_COST } else { len };
                self.last_streamed_get = if header.is_streamed { number } else { self.last_streamed_get };
                let (confirms, ends_result) = (number - u64::from(!is_last), is_last && operation.fetches);
                self.expect(Awaited { cost, confirms, offset, ends_result }, operation.result.take());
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
        self.owed -= ANSWER_HEAD + cost;
        if self.has_backlog() {
            self.resume(out, marks);
        }
        marks.confirmed.store(confirms, Release);
        marks.alarms[1].ring(confirms);
    }
}
