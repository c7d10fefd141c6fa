//! What keeps the accumulates on one member's memory atomic.
//!
//! At first each is one atomic instruction, so that any number of origins work side by side. An accumulate that cannot
//! be one, as of several elements, turns the member over to its latch for good, and waits until no origin is between its
//! look at that switch and its instruction.

use std::convert::Infallible;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use ferry_datatype::{BuiltinOp, Group, Predefined, Reduction, Shared, Side, Source, Target};

use super::control::Control;

const LATCH: usize = 0;
/// Whether accumulates on this member take the latch.
const IS_LATCHED: usize = 1;
/// Held by this member, as an origin, around an atomic instruction on any target.
const IN_ATOMIC: usize = 16;

const SPINS: u32 = 200;
/// After this long the holder is stopped or has much to do, and a waiter sleeps as long between looks.
const NAP: Duration = Duration::from_micros(200);

/// Held for the length of one accumulate.
pub(super) struct Latch<'a>(&'a AtomicU64);

impl Drop for Latch<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

impl Control {
    /// While it is held, atomic instructions may be used on the member. `None` if they may not.
    #[inline(always)]
    pub fn allow_atomics(&self, place: usize) -> Option<Latch<'_>> {
        let (is_latched, own) = (self.word(place, IS_LATCHED), self.word(self.own(), IN_ATOMIC));
        if is_latched.load(Relaxed) != 0 {
            return None;
        }
        let Ok(latch) = take(own, &never_fail);
        (is_latched.load(SeqCst) == 0).then_some(latch) // Partner: `turn_over`.
    }

    /// `is_hopeless` is asked during a long wait.
    #[inline(always)]
    pub fn latch<E>(&self, place: usize, is_hopeless: &dyn Fn() -> Result<(), E>) -> Result<Latch<'_>, E> {
        let latch = take(self.word(place, LATCH), is_hopeless)?;
        if self.word(place, IS_LATCHED).load(Relaxed) == 0 {
            self.turn_over(place, is_hopeless)?;
        }
        Ok(latch)
    }

    /// For the agent. Where a member may die, no other process takes the latch of a member that has one.
    #[inline(always)]
    pub fn latch_own(&self) -> Latch<'_> {
        let Ok(latch) = self.latch(self.own(), &never_fail);
        latch
    }

    #[cold]
    fn turn_over<E>(&self, place: usize, is_hopeless: &dyn Fn() -> Result<(), E>) -> Result<(), E> {
        self.word(place, IS_LATCHED).store(1, SeqCst); // Partner: `allow_atomics`.
        (0..self.len()).try_for_each(|origin| await_free(self.word(origin, IN_ATOMIC), is_hopeless))
    }
}

fn never_fail() -> Result<(), Infallible> {
    Ok(())
}

#[inline(always)]
fn take<'a, E>(word: &'a AtomicU64, is_hopeless: &dyn Fn() -> Result<(), E>) -> Result<Latch<'a>, E> {
    // Partners: the release in `Latch::drop`, and the loads in `await_free`.
    while word.swap(1, SeqCst) != 0 {
        await_free(word, is_hopeless)?;
    }
    Ok(Latch(word))
}

/// The holder needs nothing but a core, unless it has died. It wakes nobody, since that would cost every accumulate a
/// further atomic instruction.
#[cold]
fn await_free<E>(word: &AtomicU64, is_hopeless: &dyn Fn() -> Result<(), E>) -> Result<(), E> {
    let (mut spins, mut since) = (0..SPINS, None);
    while word.load(SeqCst) != 0 {
        if spins.next().is_none() {
            is_hopeless()?;
            match since.get_or_insert_with(Instant::now).elapsed() < NAP {
                true => std::thread::yield_now(),
                false => std::thread::sleep(NAP),
            }
        }
        std::hint::spin_loop();
    }
    Ok(())
}

/// One element that the processor can update atomically. A short one's value is the low half of a `u64`.
#[derive(Clone, Copy)]
pub(super) enum Word<'a> {
    Short(&'a std::sync::atomic::AtomicU32),
    Long(&'a AtomicU64),
}

impl<'a> Word<'a> {
    #[inline(always)]
    pub fn at(memory: &'a Shared, offset: usize, len: usize) -> Option<Self> {
        match len {
            8 => memory.long_word(offset).map(Word::Long),
            4 => memory.word(offset).map(Word::Short),
            _ => None,
        }
    }

    /// `item` holds as many bytes as the word.
    #[inline(always)]
    pub fn value_of(self, item: Source<'_>) -> u64 {
        match self {
            Word::Short(_) => u32::from_ne_bytes(item.to_array()).into(),
            Word::Long(_) => u64::from_ne_bytes(item.to_array()),
        }
    }

    #[inline(always)]
    pub fn store_in(self, value: u64, mut item: Target<'_>) {
        match self {
            Word::Short(_) => item.unpack(0, &(value as u32).to_ne_bytes()),
            Word::Long(_) => item.unpack(0, &value.to_ne_bytes()),
        }
    }

    /// These all give the old value.
    #[inline(always)]
    pub fn load(self) -> u64 {
        match self {
            Word::Short(word) => word.load(Acquire).into(),
            Word::Long(word) => word.load(Acquire),
        }
    }

    #[inline(always)]
    pub fn swap_if(self, expected: u64, new: u64) -> u64 {
        match self {
            Word::Short(word) => {
                word.compare_exchange(expected as u32, new as u32, SeqCst, SeqCst).unwrap_or_else(|old| old).into()
            }
            Word::Long(word) => word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|old| old),
        }
    }

    #[inline(always)]
    pub fn update(self, op: BuiltinOp, element: Predefined, operand: u64) -> u64 {
        match self {
            _ if op != BuiltinOp::Sum || element.group() != Group::Integer => {
                self.update_by_kernel(op, element, operand)
            }
            Word::Short(word) => word.fetch_add(operand as u32, SeqCst).into(),
            Word::Long(word) => word.fetch_add(operand, SeqCst),
        }
    }

    #[inline(never)]
    fn update_by_kernel(self, op: BuiltinOp, element: Predefined, operand: u64) -> u64 {
        let mut old = self.load();
        loop {
            match self.swap_if(old, combined(op, element, operand, old)) {
                found if found == old => return old,
                found => old = found,
            }
        }
    }
}

/// What an update makes of an element of up to 8 bytes. Each value starts at its word's low byte.
pub(super) fn combined(op: BuiltinOp, element: Predefined, operand: u64, old: u64) -> u64 {
    let (reduction, mut new) = (Reduction::builtin(op, &element.into()), old.to_le_bytes());
    let operand = &operand.to_le_bytes()[..element.size()];
    reduction.expect("the caller checked it").combine(Source::of(operand), Side::Left, None, Target::of(&mut new), 0);
    u64::from_le_bytes(new)
}
