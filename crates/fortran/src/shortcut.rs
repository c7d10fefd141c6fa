//! The way of a hot routine whose arguments only need to be read. It makes no call but the routine's own.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::abi::{self, BUFFERS, NUMBER_MASK};
use crate::ambiguous;
use crate::call::{self, MOST_ARGUMENTS, Routine, for_each_conversion};
use crate::conversion::{Conversion, Direction};
use crate::given::Given;
use crate::handle::UNTOUCHED;
use crate::section::{Descriptor, staging};

const CLOSED: u64 = u64::MAX;

/// The bits of the special buffers, such as `MPI_IN_PLACE`, or else all bits. So one test of a buffer tells both that
/// it is ordinary and that the way is open. Relaxed is enough, as for `staging::any_waiting`.
static FILTER: AtomicU64 = AtomicU64::new(CLOSED);

#[inline(always)]
fn bit_of(address: i64) -> u32 {
    (address as u32).wrapping_mul(0x9e37_79b1) >> 26
}

/// The way is for times when no copy of an array section waits for its request.
pub fn set_open(is_open: bool) {
    let filter = BUFFERS.iter().flat_map(|sentinel| sentinel.places).fold(0, |bits, place| bits | 1 << bit_of(place));
    FILTER.store(if is_open && NUMBER_MASK != 0 { filter } else { CLOSED }, Relaxed);
}

/// For a call that has not taken the way.
#[inline(always)]
pub fn open_if_new() {
    if NUMBER_MASK != 0 && FILTER.load(Relaxed) == CLOSED && !staging::any_waiting() {
        staging::review();
    }
}

/// `None`, with nothing done, if an argument needs more.
///
/// # Safety
/// As for [`call::run`].
#[inline(always)]
pub unsafe fn try_run(routine: &'static Routine, given: &[Given]) -> Option<i64> {
    let (filter, mut has_buffer) = (FILTER.load(Relaxed), false);
    let (mut c, mut cells) = ([0; _], [0; MOST_ARGUMENTS]);
    let mut ordinary = |address| {
        has_buffer = true;
        (filter >> bit_of(address) & 1 == 0).then_some(address)
    };
    for_each_conversion!(routine, |at, conversion| {
        let number = || i64::from(given[at].read::<i32>());
        c[at] = match *conversion {
            Conversion::Buffer => ordinary(given[at].address())?,
            Conversion::Choice(_) => ordinary(Descriptor::plain_base(given[at])?.address())?,
            Conversion::Handle(kind) if ambiguous::find(kind, given[at].read()).is_some() => return None,
            Conversion::Handle(_) => number() & NUMBER_MASK,
            Conversion::HandleAt(_, Direction::Out) => call::holding(&mut cells[at], UNTOUCHED),
            Conversion::HandleAt(..) => call::holding(&mut cells[at], number() & NUMBER_MASK),
            Conversion::Int => number(),
            Conversion::Long => given[at].read(),
            Conversion::AsIs => given[at].address(),
            Conversion::Special(sentinels) => abi::translate(sentinels, given[at].address()),
            _ => return None,
        }
    });
    (has_buffer || filter != CLOSED).then_some(())?;
    let outcome = routine.call_c(c);
    for_each_conversion!(routine, |at, conversion| if let Conversion::HandleAt(_, direction) = *conversion {
        // As in `HandleKind::write_back`.
        let before = if direction == Direction::Out { UNTOUCHED as i32 } else { given[at].read() };
        if cells[at] as i32 != before {
            given[at].write(cells[at] as i32);
        }
    });
    given[routine.conversions.len()].write_if_present(outcome as i32);
    Some(outcome)
}
