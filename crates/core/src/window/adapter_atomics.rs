//! Accumulates that network adapters do, in a window whose hints ask for it.
//!
//! An adapter's atomics are not atomic against a processor's. So in such a window the element's type alone decides: words
//! of 4 and 8 bytes go through the adapter, even on the origin's own host, and all other types never do.

use ferry_datatype::{BYTE, BuiltinOp, Group, Loan, Predefined};
use ferry_transport::adapter::{Atomic, Remote, Width};

use super::Window;
use super::access::{Located, Started, Update};
use super::adapter::Remotes;
use super::hints::ORDERING;
use super::latch::combined;
use super::request::UnderWay;
use crate::ensure;
use crate::error::Result;

/// The elements of one accumulate that are under way together.
const BATCH: usize = 256;

/// One element of an accumulate.
#[derive(Clone, Copy)]
struct Step {
    offset: usize,
    atomic: Atomic,
    operand: u64,
}

/// The words of one member.
#[derive(Clone, Copy)]
struct Words<'a> {
    window: &'a Window,
    remote: &'a Remote,
    element: Predefined,
}

impl Window {
    #[inline(always)]
    pub(super) fn has_adapter_atomics(&self) -> bool {
        self.remotes.as_ref().is_some_and(|remotes| remotes.atomic_bases.is_some())
    }

    /// With the target's element, if adapters update that.
    #[inline(always)]
    pub(super) fn atomic_adapter(&self, target: Located<'_>) -> Option<(&Remotes, Predefined)> {
        let remotes = self.remotes.as_ref().filter(|_| self.has_adapter_atomics())?;
        let is_word = |element: &Predefined| matches!(element.size(), 4 | 8) && element.alignment() == element.size();
        Some((remotes, target.datatype.uniform().filter(is_word)?))
    }

    /// One element under an operation that the adapter knows is left under way. For all else, this waits.
    #[inline(never)]
    pub(super) fn update_by_adapter(
        &self,
        remotes: &Remotes,
        Update { op, origin, mut result }: Update<'_>,
        element: Predefined,
        target: Located<'_>,
    ) -> Started {
        let (len, size) = (origin.as_ref().map_or(0, |origin| origin.source().len()), element.size());
        ensure!(len.is_multiple_of(size), Type, "the origin's {len} bytes end within one of the target's elements");
        let words = self.words(remotes, element, target)?;
        let operand = |nth: usize| {
            let (origin, mut bytes) = (origin.as_ref()?.source(), [0; 8]);
            (origin.len() > nth * size).then(|| origin.pack(nth * size, &mut bytes[..size]))?;
            Some(u64::from_le_bytes(bytes))
        };
        let mut elements = offsets(target, size).zip(0..).map(|(offset, nth)| (offset, operand(nth))).peekable();
        if target.len == size
            && result.as_ref().is_none_or(|result| result.source().len() == size)
            && let Some(step) = elements.peek().and_then(|&(offset, operand)| words.step(op, offset, operand))
        {
            words.start(step, result);
            return Ok(Some(UnderWay::Adapter(target.rank)));
        }
        let mut done = 0;
        while elements.peek().is_some() {
            for old in words.update(op, &Vec::from_iter(elements.by_ref().take(BATCH))) {
                result.iter_mut().for_each(|result| result.target().unpack(done, &old.to_le_bytes()[..size]));
                done += size;
            }
        }
        Ok(None)
    }

    /// See [`Window::swap_mapped`].
    pub(super) fn swap_by_adapter(
        &self,
        remotes: &Remotes,
        operands: &[u8],
        result: Loan<'_>,
        element: Predefined,
        target: Located<'_>,
    ) -> Started {
        let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        let (new, expected) = operands.split_at(element.size());
        let step = Step { offset: target.base as usize, atomic: Atomic::SwapIf(value(expected)), operand: value(new) };
        self.words(remotes, element, target)?.start(step, Some(result));
        Ok(Some(UnderWay::Adapter(target.rank)))
    }

    /// Waits for what the next accumulate must follow, since an adapter keeps no order.
    fn words<'a>(&'a self, remotes: &'a Remotes, element: Predefined, target: Located<'_>) -> Result<Words<'a>> {
        let (Located { rank, .. }, size) = (target, element.size());
        let base = remotes.atomic_bases.as_ref().map_or(0, |bases| bases[rank]);
        let is_aligned = offsets(target, size).all(|offset| (base + offset).is_multiple_of(size));
        ensure!(is_aligned, Disp, "an element is not aligned to its {size} bytes, as acc_single_intrinsic requires");
        self.settle()?;
        if !self.hints.lock().is(ORDERING, "none") {
            remotes.complete(&self.comm, Some(rank));
        }
        let remote = remotes.reach(&self.comm, rank).expect("it was reached when the window was made");
        Ok(Words { window: self, remote, element })
    }
}

fn offsets(Located { base, count, datatype, .. }: Located<'_>, size: usize) -> impl Iterator<Item = usize> {
    let starts = move |offset: usize, len| (offset..offset + len).step_by(size);
    datatype.runs(count, 0).flat_map(move |run| starts((base + run.offset) as usize, run.len))
}

impl Words<'_> {
    /// `None` unless it is one step. With no operand, that reads. Not all adapters have bitwise operations, and those of
    /// UCX 1.13 on its own process give wrong results.
    fn step(self, op: BuiltinOp, offset: usize, operand: Option<u64>) -> Option<Step> {
        let Some(operand) = operand else { return Some(Step::read(offset)) };
        let atomic = match op {
            BuiltinOp::Sum if self.element.group() == Group::Integer => Atomic::Add,
            BuiltinOp::Replace => Atomic::Swap,
            _ => return None,
        };
        Some(Step { offset, atomic, operand })
    }

    fn start(self, Step { offset, atomic, operand }: Step, old: Option<Loan<'_>>) {
        let width = if self.element.size() == 4 { Width::Four } else { Width::Eight };
        self.remote.update(offset, width, atomic, operand, old.map(Loan::keep));
    }

    /// Takes the steps side by side, and gives what each has found.
    #[allow(unsafe_code)]
    fn take(self, steps: &[Step]) -> Vec<u64> {
        let mut found = vec![[0_u8; 8]; steps.len()];
        for (&step, old) in steps.iter().zip(&mut found) {
            // SAFETY: nothing else touches these bytes until the wait below has seen the update end.
            self.start(step, Some(unsafe { Loan::from_raw(old.as_mut_ptr(), self.element.size(), BYTE) }));
        }
        let latest = self.remote.latest();
        self.window.comm.endpoint().wait_until(|| self.remote.is_complete_up_to(latest).then_some(()));
        found.into_iter().map(u64::from_le_bytes).collect()
    }

    /// Takes offsets and operands, and gives the old values. What the adapter lacks is read, worked out here, and swapped in
    /// once nobody has come between.
    fn update(self, op: BuiltinOp, elements: &[(usize, Option<u64>)]) -> Vec<u64> {
        let known = |&(offset, operand): &(usize, Option<u64>)| self.step(op, offset, operand);
        let mut old = self.take(&Vec::from_iter(elements.iter().map(|it| known(it).unwrap_or(Step::read(it.0)))));
        let mut left = Vec::from_iter((0..elements.len()).filter(|&nth| known(&elements[nth]).is_none()));
        while !left.is_empty() {
            let swap = |&nth: &usize| {
                let (offset, operand) = elements[nth];
                let operand = operand.map_or(old[nth], |operand| combined(op, self.element, operand, old[nth]));
                Step { offset, atomic: Atomic::SwapIf(old[nth]), operand }
            };
            let found = self.take(&Vec::from_iter(left.iter().map(swap)));
            let has_changed = |&(nth, found): &(usize, u64)| std::mem::replace(&mut old[nth], found) != found;
            left = left.into_iter().zip(found).filter(has_changed).map(|(nth, _)| nth).collect();
        }
        old
    }
}

impl Step {
    fn read(offset: usize) -> Self {
        Self { offset, atomic: Atomic::Add, operand: 0 }
    }
}
