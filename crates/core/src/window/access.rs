//! Puts, gets and accumulates: their checks, and the direct way of doing them.

use ferry_datatype::{BuiltinOp, Datatype, Group, Loan, Predefined, Reduction, Shared, Side, Source, Target};
use ferry_os::out_of_line;

use super::latch::{Latch, Word};
use super::request::UnderWay;
use super::{Flavor, Member, Window};
use crate::error::{Error, Result};
use crate::status::Rank;
use crate::{ensure, error};

/// The widest type that `MPI_Compare_and_swap` takes.
const WIDEST_INTEGER: usize = 16;

/// The target arguments of a call.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub rank: Rank,
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Datatype,
}

/// A place that may be accessed now, and is inside the window as far as the origin knows.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub rank: usize,
    /// In bytes from the start of the target's memory.
    pub base: isize,
    pub count: usize,
    pub datatype: &'a Datatype,
    pub len: usize,
    memory: Option<&'a Shared>,
}

/// What an accumulate brings, and where it puts what it finds.
pub(super) struct Update<'a> {
    pub op: BuiltinOp,
    /// `None` for `MPI_NO_OP`.
    pub origin: Option<Loan<'a>>,
    pub result: Option<Loan<'a>>,
}

/// `None` if the operation is already complete.
pub type Started = Result<Option<UnderWay>>;

impl Window {
    #[inline(always)]
    pub fn put(&self, origin: Loan<'_>, place: Place<'_>) -> Started {
        let Some(target) = self.locate(place)? else { return Ok(None) };
        check_room("origin", origin.source().len(), "target", target.len)?;
        let Some(memory) = target.memory else {
            return out_of_line(move || self.put_unmapped(origin, target));
        };
        match target.bytes(memory) {
            Some(mut bytes) => bytes.copy_from(origin.source()),
            None => out_of_line(move || target.items(memory).copy_from(origin.source())),
        }
        Ok(None)
    }

    #[inline(always)]
    pub fn get(&self, mut origin: Loan<'_>, place: Place<'_>) -> Started {
        let Some(target) = self.locate(place)? else { return Ok(None) };
        check_room("target", target.len, "origin", origin.source().len())?;
        let Some(memory) = target.memory else {
            return out_of_line(move || self.get_unmapped(origin, target));
        };
        match target.bytes(memory) {
            Some(bytes) => origin.target().copy_from(bytes.source()),
            None => out_of_line(move || origin.target().copy_from(target.items(memory).source())),
        }
        Ok(None)
    }

    /// The same as `accumulate`, for one element of a predefined type.
    #[inline(always)]
    pub fn fetch_and_op(
        &self,
        op: BuiltinOp,
        origin: Option<Loan<'_>>,
        mut result: Loan<'_>,
        place: Place<'_>,
    ) -> Result<()> {
        if let Some(origin) = origin.as_ref().filter(|_| op == BuiltinOp::Sum)
            && let Some(element) = place.datatype.as_predefined().filter(|element| element.group() == Group::Integer)
            && let Some(rank) = place.rank.below(self.members.len()).filter(|&rank| self.admits_access(rank))
            && let Some(offset) = place.displacement.checked_mul(self.members[rank].unit as isize)
            && let Some(memory) = &self.members[rank].memory
            && let Some((word, _allowed)) = self.word(rank, memory, offset, origin.source().len())
        {
            word.store_in(word.update(op, element, word.value_of(origin.source())), result.target());
            return Ok(());
        }
        self.accumulate(op, origin, Some(result), place).map(drop)
    }

    /// Every accumulate but compare-and-swap. `origin` is `None` for `MPI_NO_OP`.
    #[inline(always)]
    pub fn accumulate(
        &self,
        op: BuiltinOp,
        origin: Option<Loan<'_>>,
        result: Option<Loan<'_>>,
        place: Place<'_>,
    ) -> Started {
        let Some(reduction) = Reduction::builtin(op, place.datatype) else {
            return out_of_line(move || undefined(op, place));
        };
        let Some(target) = self.locate(place)? else { return Ok(None) };
        if let Some(origin) = origin.as_ref().map(Loan::source) {
            check_room("origin", origin.len(), "target", target.len)?;
            if !origin.datatype().is_same(place.datatype) {
                out_of_line(move || check_elements(op, origin, place.datatype))?;
            }
        }
        if let Some(result) = &result {
            check_room("target", target.len, "result", result.source().len())?;
        }
        let update = Update { op, origin, result };
        match target.memory.filter(|_| self.atomic_adapter(target).is_none()) {
            Some(memory) => self.update_mapped(update, &reduction, target, memory),
            None => out_of_line(move || self.update_unmapped(update, &reduction, target)),
        }
    }

    #[inline(always)]
    pub(super) fn update_mapped(
        &self,
        Update { op, origin, mut result }: Update<'_>,
        reduction: &Reduction,
        target: Located<'_>,
        memory: &Shared,
    ) -> Started {
        if let Some(element) = target.datatype.as_predefined().filter(|_| target.count == 1)
            && origin.as_ref().is_none_or(|origin| origin.source().len() == target.len)
            && let Some((word, _allowed)) = self.word(target.rank, memory, target.base, target.len)
        {
            let old = match &origin {
                Some(origin) => word.update(op, element, word.value_of(origin.source())),
                None => word.load(),
            };
            result.iter_mut().for_each(|result| word.store_in(old, result.target()));
            return Ok(None);
        }
        let (mut items, _latch) = (target.items(memory), self.latch(target.rank)?);
        if let Some(result) = &mut result {
            result.target().copy_from(items.source());
        }
        if let Some(origin) = &origin {
            reduction.combine(origin.source(), Side::Left, None, items.reborrow(), 0);
        }
        Ok(None)
    }

    /// Each buffer holds one item of the place's datatype.
    pub fn compare_and_swap(
        &self,
        origin: Source<'_>,
        compare: Source<'_>,
        result: Loan<'_>,
        place: Place<'_>,
    ) -> Started {
        let group = place.datatype.as_predefined().map(Predefined::group);
        let comparable = matches!(group, Some(Group::Integer | Group::Logical | Group::Byte));
        ensure!(comparable, Type, "datatype is {:?}: it must be an integer, a logical or MPI_BYTE", place.datatype);
        let Some(target) = self.locate(place)? else { return Ok(None) };
        let (mut operands, len) = ([0; 2 * WIDEST_INTEGER], target.len);
        origin.pack(0, &mut operands[..len]);
        compare.pack(0, &mut operands[len..2 * len]);
        match target.memory.filter(|_| self.atomic_adapter(target).is_none()) {
            Some(memory) => self.swap_mapped(&operands[..2 * len], result, target, memory),
            None => self.swap_unmapped(&operands[..2 * len], result, target),
        }
    }

    /// The operands are a new value, then the value that it may replace.
    #[inline(always)]
    pub(super) fn swap_mapped(
        &self,
        operands: &[u8],
        mut result: Loan<'_>,
        target: Located<'_>,
        memory: &Shared,
    ) -> Started {
        let (new, expected) = operands.split_at(target.len);
        if let Some((word, _allowed)) = self.word(target.rank, memory, target.base, target.len) {
            let [expected, new] = [expected, new].map(|bytes| word.value_of(Source::of(bytes)));
            word.store_in(word.swap_if(expected, new), result.target());
            return Ok(None);
        }
        let old = &mut [0; WIDEST_INTEGER][..target.len];
        let (mut item, _latch) = (target.items(memory), self.latch(target.rank)?);
        item.source().pack(0, old);
        if old == expected {
            item.unpack(0, new);
        }
        result.target().unpack(0, old);
        Ok(None)
    }

    /// `None` if there is nothing to access.
    #[inline(always)]
    fn locate<'a>(&'a self, place: Place<'a>) -> Result<Option<Located<'a>>> {
        let Some(rank) = self.check_rank("target_rank", place.rank)? else { return Ok(None) };
        let (member, Place { count, datatype, .. }) = (&self.members[rank], place);
        self.check_access(rank)?;
        let located = || {
            let base = place.displacement.checked_mul(member.unit as isize)?;
            let len = count.checked_mul(datatype.size())?;
            let (lowest, span) =
                if datatype.is_dense(count) { (datatype.true_lower_bound(), len) } else { datatype.span(count)? };
            let end = usize::try_from(base.checked_add(lowest)?).ok()?.checked_add(span)?;
            let located = Located { rank, base, count, datatype, len, memory: member.memory.as_ref() };
            (end <= member.size && len > 0).then_some(located)
        };
        match located() {
            None if count > 0 && datatype.size() > 0 => Err(out_of_line(move || self.outside(member, place))),
            None => Ok(None),
            located => Ok(located),
        }
    }

    #[cold]
    #[inline(never)]
    fn outside(&self, member: &Member, Place { rank, displacement, count, datatype }: Place<'_>) -> Error {
        let access = format_args!("target_disp is {displacement}: {count} x {datatype:?} there would lie outside");
        let Member { size, unit, .. } = member;
        match self.flavor {
            Flavor::Dynamic => error!(RmaRange, "{access} all memory"),
            _ if displacement < 0 => error!(Disp, "{access} the window, before its start"),
            _ => error!(RmaRange, "{access} the window, which at rank {rank} has {size} bytes in units of {unit}"),
        }
    }

    /// A predefined element in a member's memory, while it may be updated by an atomic instruction.
    #[inline(always)]
    fn word<'a>(&'a self, rank: usize, memory: &'a Shared, offset: isize, len: usize) -> Option<(Word<'a>, Latch<'a>)> {
        Some((Word::at(memory, offset as usize, len)?, self.control.allow_atomics(self.members[rank].place?)?))
    }

    /// Keeps all other accumulates away from a member's memory, which this process maps.
    #[inline(always)]
    fn latch(&self, rank: usize) -> Result<Latch<'_>> {
        // Polling tells of a holder's death. It would also run the agent, which may want the latch that this thread has.
        let must_poll = || self.comm.runtime.failures.are_tolerated() && self.messages.is_none();
        self.control.latch(self.members[rank].place.expect("a mapped member is on this host"), &|| {
            if must_poll() {
                self.comm.endpoint().advance();
                self.comm.check_intact()?;
            }
            Ok(())
        })
    }
}

impl<'a> Located<'a> {
    /// Where its bytes start, if they are one run.
    #[inline(always)]
    pub fn run(self) -> Option<isize> {
        self.datatype.is_dense(self.count).then(|| self.base.wrapping_add(self.datatype.true_lower_bound()))
    }

    /// The same items, in memory that starts elsewhere.
    pub fn based_at(self, base: isize) -> Self {
        Self { base, ..self }
    }

    /// If they are one run of host memory.
    #[inline(always)]
    fn bytes(self, memory: &'a Shared) -> Option<Target<'a>> {
        memory.target().bytes(self.run()? as usize, self.len)
    }

    /// As bytes, if they are dense.
    #[inline(always)]
    pub fn items(self, memory: &'a Shared) -> Target<'a> {
        let items = match self.run() {
            Some(start) => memory.target().any_bytes(start as usize, self.len),
            None => memory.target().cast(self.base, self.count, self.datatype),
        };
        items.expect("the place is inside the window")
    }
}

#[inline(always)]
fn check_room(source: &'static str, len: usize, sink: &'static str, room: usize) -> Result<()> {
    if len <= room { Ok(()) } else { Err(truncated(source, len, sink, room)) }
}

#[cold]
#[inline(never)]
fn truncated(source: &str, len: usize, sink: &str, room: usize) -> Error {
    error!(Truncate, "the {source}'s count and datatype make {len} bytes, but the {sink}'s hold only {room}")
}

#[cold]
#[inline(never)]
fn undefined(op: BuiltinOp, Place { datatype, count, .. }: Place<'_>) -> Started {
    match datatype.uniform() {
        _ if count == 0 || datatype.size() == 0 => Ok(None),
        Some(element) => Err(error!(Op, "op is {}: it is not defined on {}", op.name(), element.name())),
        None => Err(error!(Type, "the target's datatype mixes predefined types, which an accumulate does not allow")),
    }
}

/// Types that are held alike, such as `MPI_LONG` and `MPI_INT64_T`, pass for one another.
fn check_elements(op: BuiltinOp, origin: Source<'_>, target: &Datatype) -> Result<()> {
    let form = |datatype: &Datatype| datatype.uniform().map(|element| (element.group(), element.size()));
    let alike = op == BuiltinOp::Replace || origin.is_empty() || form(origin.datatype()) == form(target);
    ensure!(alike, Type, "the origin's and the target's datatypes are not made of the same predefined type");
    Ok(())
}
