//! The inner loops of packing, which copy at fixed widths without calling `memcpy`.
//!
//! `PACK` is the direction: true from the user's memory to the packed bytes.

use std::hint::{black_box, select_unpredictable};

use crate::copy::{both_ends, fixed};
use crate::pattern::{Row, Run, Steps};

/// Stores a multiple of this apart, as in the face of an array whose edge is a power of two, fall in a few cache sets.
/// On a Zen 3, an unrolled loop then takes up to twice as long. At other strides it is up to a third faster.
const CLASHING_STRIDE: isize = 512;

/// The two sides as source and destination.
#[inline(always)]
pub(crate) fn direct<const PACK: bool, T>(user: T, packed: T) -> (T, T) {
    if PACK { (user, packed) } else { (packed, user) }
}

/// Where runs of one length lie.
pub(crate) trait Walk {
    /// Gives `copy` the source and the destination of each run.
    fn each<const PACK: bool>(&self, base: *mut u8, packed: *mut u8, copy: impl Fn(*mut u8, *mut u8));
}

/// A row at each step. In the packed bytes, its runs lie `pitch` apart.
pub(crate) struct Grid {
    pub steps: Steps,
    pub row: Row,
    pub pitch: usize,
}

impl Walk for Grid {
    #[inline(always)]
    fn each<const PACK: bool>(&self, base: *mut u8, packed: *mut u8, copy: impl Fn(*mut u8, *mut u8)) {
        if PACK || self.row.stride % CLASHING_STRIDE != 0 {
            return self.in_order::<PACK>(base, packed, copy);
        }
        self.in_order::<PACK>(base, packed, |from, to| {
            copy(from, to);
            // Keeps the compiler from unrolling the loop.
            black_box(());
        })
    }
}

impl Grid {
    #[inline(always)]
    fn in_order<const PACK: bool>(&self, base: *mut u8, mut packed: *mut u8, copy: impl Fn(*mut u8, *mut u8)) {
        let Grid { steps, row, pitch } = *self;
        for step in 0..steps.count {
            let mut user = base.wrapping_offset(steps.at(step));
            for _ in 0..row.count {
                let (from, to) = direct::<PACK, _>(user, packed);
                copy(from, to);
                (user, packed) = (user.wrapping_offset(row.stride), packed.wrapping_add(pitch));
            }
        }
    }
}

/// Runs of at least `len` bytes, at these offsets from each step.
pub(crate) struct Places<'a> {
    pub steps: Steps,
    pub offsets: &'a [isize],
    pub len: usize,
}

impl Walk for Places<'_> {
    #[inline(always)]
    fn each<const PACK: bool>(&self, base: *mut u8, mut packed: *mut u8, copy: impl Fn(*mut u8, *mut u8)) {
        let Places { steps, offsets, len } = *self;
        for origin in (0..steps.count).map(|step| base.wrapping_offset(steps.at(step))) {
            for &offset in offsets {
                let (from, to) = direct::<PACK, _>(origin.wrapping_offset(offset), packed);
                copy(from, to);
                packed = packed.wrapping_add(len);
            }
        }
    }
}

/// Copies runs of `len` bytes, in a loop made for that length.
///
/// # Safety
/// Every run must be readable at its source and writable at its destination.
#[inline(never)]
pub(crate) unsafe fn equal<const PACK: bool>(walk: &impl Walk, base: *mut u8, packed: *mut u8, len: usize) {
    macro_rules! each {
        ($copy:expr) => {
            walk.each::<PACK>(base, packed, $copy)
        };
    }
    // SAFETY: each arm copies exactly `len` bytes of each run.
    unsafe {
        match len {
            1 => each!(|from, to| fixed::<1>(from, to)),
            2 => each!(|from, to| fixed::<2>(from, to)),
            3 => each!(|from, to| both_ends::<2>(from, to, 3)),
            4 => each!(|from, to| fixed::<4>(from, to)),
            5..8 => each!(|from, to| both_ends::<4>(from, to, len)),
            8 => each!(|from, to| fixed::<8>(from, to)),
            9..16 => each!(|from, to| both_ends::<8>(from, to, len)),
            16 => each!(|from, to| fixed::<16>(from, to)),
            17..=24 => each!(|from, to| with_tail::<16>(from, to, len)),
            25..=32 => each!(|from, to| both_ends::<16>(from, to, len)),
            33..=40 => each!(|from, to| with_tail::<32>(from, to, len)),
            41..=64 => each!(|from, to| both_ends::<32>(from, to, len)),
            65..=128 => each!(|from, to| both_ends::<64>(from, to, len)),
            _ => each!(|from, to| std::ptr::copy(from, to, len)),
        }
    }
}

/// Copies runs that lie between the packed offsets `starts`, the first of which is at `packed`.
///
/// # Safety
/// As for [`equal`].
#[inline(never)]
pub(crate) unsafe fn unequal<const PACK: bool>(places: &Places<'_>, starts: &[usize], base: *mut u8, packed: *mut u8) {
    // SAFETY: the caller's promise, and no run is shorter than the width.
    unsafe {
        match places.len {
            ..4 => unequal_from::<PACK, 1>(places, starts, base, packed),
            4..8 => unequal_from::<PACK, 4>(places, starts, base, packed),
            8..16 => unequal_from::<PACK, 8>(places, starts, base, packed),
            16.. => unequal_from::<PACK, 16>(places, starts, base, packed),
        }
    }
}

/// A mispredicted branch costs more than a few needless moves, so each branch serves lengths a factor of four apart.
///
/// # Safety
/// As for [`equal`], and every run has at least `WIDTH` bytes.
#[inline(always)]
unsafe fn unequal_from<const PACK: bool, const WIDTH: usize>(
    &Places { steps, offsets, .. }: &Places<'_>,
    starts: &[usize],
    base: *mut u8,
    mut packed: *mut u8,
) {
    for origin in (0..steps.count).map(|step| base.wrapping_offset(steps.at(step))) {
        let mut start = starts[0];
        for (&offset, &end) in offsets.iter().zip(&starts[1..]) {
            let ((from, to), len) = (direct::<PACK, _>(origin.wrapping_offset(offset), packed), end - start);
            // SAFETY: each arm copies exactly the run.
            unsafe {
                match len {
                    _ if len <= 4 * WIDTH => in_four_moves::<WIDTH>(from, to, len),
                    ..=16 => in_four_moves::<4>(from, to, len),
                    17..=64 => in_four_moves::<16>(from, to, len),
                    _ => std::ptr::copy(from, to, len),
                }
            }
            (start, packed) = (end, packed.wrapping_add(len));
        }
    }
}

/// Copies `N` to `4 * N` bytes without a branch.
///
/// # Safety
/// `len` must be in that range, and that many bytes readable at `from` and writable at `to`.
#[inline(always)]
unsafe fn in_four_moves<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    let inward = select_unpredictable(len > 2 * N, N, 0);
    for at in [0, inward, len - N - inward, len - N] {
        // SAFETY: each move lies within `len` bytes.
        unsafe { fixed::<N>(from.add(at), to.add(at)) };
    }
}

/// Copies `N` to `N + 8` bytes. Where they are doubles, no move overlaps another.
///
/// # Safety
/// As for [`in_four_moves`], and `N` is a multiple of 16.
#[inline(always)]
unsafe fn with_tail<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each move lies within `len` bytes.
    unsafe {
        (0..N / 16).for_each(|nth| fixed::<16>(from.add(16 * nth), to.add(16 * nth)));
        fixed::<8>(from.add(len - 8), to.add(len - 8));
    }
}

/// A short list of runs as moves of one width. The last move of a run may overlap the one before it.
pub(crate) struct Moves {
    width: usize,
    count: usize,
    size: usize,
    /// Where each move lies in the item, and in its packed bytes.
    places: [(isize, isize); Moves::MOST],
}

impl Moves {
    pub const MOST: usize = 8;

    /// For two runs or more. `None` if they take too many moves.
    #[inline]
    pub fn new(runs: impl Iterator<Item = Run>, shortest: usize) -> Option<Moves> {
        let width = [16, 8, 4].into_iter().find(|&width| shortest >= width)?;
        let mut moves = Moves { width, count: 0, size: 0, places: [(0, 0); _] };
        for run in runs {
            let mut end = 0;
            while end < run.len {
                end = run.len.min(end + width);
                let at = end - width;
                *moves.places.get_mut(moves.count)? = (run.skip(at).offset, (moves.size + at) as isize);
                moves.count += 1;
            }
            moves.size += run.len;
        }
        Some(moves)
    }

    /// Copies the runs at each step.
    ///
    /// # Safety
    /// As for [`equal`].
    #[inline(always)]
    pub unsafe fn repeat<const PACK: bool>(&self, steps: Steps, base: *mut u8, packed: *mut u8) {
        let unrolled = match self.width {
            4 => loops::<PACK, 4>(),
            8 => loops::<PACK, 8>(),
            _ => loops::<PACK, 16>(),
        };
        // SAFETY: the caller's promise; each move lies within a run.
        unsafe { unrolled[self.count - 2](self, base.wrapping_offset(steps.offset), steps.stride, steps.count, packed) }
    }
}

type Unrolled = unsafe fn(&Moves, *mut u8, isize, usize, *mut u8);

/// The loop for each number of moves.
const fn loops<const PACK: bool, const W: usize>() -> &'static [Unrolled; Moves::MOST - 1] {
    &[
        items::<PACK, W, 2>,
        items::<PACK, W, 3>,
        items::<PACK, W, 4>,
        items::<PACK, W, 5>,
        items::<PACK, W, 6>,
        items::<PACK, W, 7>,
        items::<PACK, W, 8>,
    ]
}

/// # Safety
/// For each of `count` items, `WIDTH` bytes must be readable at every source and writable at every destination.
unsafe fn items<const PACK: bool, const WIDTH: usize, const MOVES: usize>(
    moves: &Moves,
    mut user: *mut u8,
    stride: isize,
    count: usize,
    mut packed: *mut u8,
) {
    let (places, size): ([_; MOVES], _) = (std::array::from_fn(|index| moves.places[index]), moves.size);
    for _ in 0..count {
        for (in_user, in_packed) in places {
            let (from, to) = direct::<PACK, _>(user.wrapping_offset(in_user), packed.wrapping_offset(in_packed));
            // SAFETY: the caller's promise.
            unsafe { fixed::<WIDTH>(from, to) };
        }
        (user, packed) = (user.wrapping_offset(stride), packed.wrapping_add(size));
    }
}
