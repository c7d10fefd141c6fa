//! The inner loops of packing, which copy at fixed widths without calling `memcpy`.

use crate::{Run, copy};

/// An address, and the distance from each run to the next.
pub(crate) type Side = (*mut u8, isize);

/// Copies `count` runs of `len` bytes, in a loop made for that length.
///
/// # Safety
/// Every run must be readable in `from` and writable in `to`.
pub(crate) unsafe fn runs(from: Side, to: Side, count: usize, len: usize) {
    // SAFETY: each arm copies exactly `len` bytes of each run.
    unsafe {
        match len {
            1 => each(from, to, count, |from, to| copy::fixed::<1>(from, to)),
            2 => each(from, to, count, |from, to| copy::fixed::<2>(from, to)),
            3 => each(from, to, count, |from, to| copy::both_ends::<2>(from, to, 3)),
            4 => each(from, to, count, |from, to| copy::fixed::<4>(from, to)),
            5..8 => each(from, to, count, |from, to| copy::both_ends::<4>(from, to, len)),
            8 => each(from, to, count, |from, to| copy::fixed::<8>(from, to)),
            9..16 => each(from, to, count, |from, to| copy::both_ends::<8>(from, to, len)),
            16 => each(from, to, count, |from, to| copy::fixed::<16>(from, to)),
            17..=32 => each(from, to, count, |from, to| copy::both_ends::<16>(from, to, len)),
            33..=40 => each(from, to, count, |from, to| {
                copy::fixed::<16>(from, to);
                copy::fixed::<16>(from.add(16), to.add(16));
                copy::fixed::<8>(from.add(len - 8), to.add(len - 8));
            }),
            41..=64 => each(from, to, count, |from, to| copy::both_ends::<32>(from, to, len)),
            65..=128 => each(from, to, count, |from, to| copy::both_ends::<64>(from, to, len)),
            _ => each(from, to, count, |from, to| std::ptr::copy(from, to, len)),
        }
    }
}

#[inline(always)]
fn each((mut from, from_stride): Side, (mut to, to_stride): Side, count: usize, copy: impl Fn(*mut u8, *mut u8)) {
    for _ in 0..count {
        copy(from, to);
        (from, to) = (from.wrapping_offset(from_stride), to.wrapping_offset(to_stride));
    }
}

const MAX_MOVES: usize = 8;

/// A short list of runs as moves of one width. The last move of a run may overlap the one before it.
pub(crate) struct Moves {
    width: usize,
    /// Where each move lies in the item, and in its packed bytes.
    user: Vec<isize>,
    packed: Vec<isize>,
}

impl Moves {
    /// `None` if the runs take too many moves.
    pub fn new(runs: &[Run]) -> Option<Moves> {
        let width = [16, 8, 4].into_iter().find(|&width| runs.iter().all(|run| run.len >= width))?;
        if runs.iter().map(|run| run.len.div_ceil(width)).sum::<usize>() > MAX_MOVES {
            return None;
        }
        let (mut moves, mut start) = (Moves { width, user: Vec::new(), packed: Vec::new() }, 0);
        for run in runs {
            for at in (0..run.len).step_by(width).map(|at| at.min(run.len - width)) {
                moves.user.push(run.offset.wrapping_add_unsigned(at));
                moves.packed.push((start + at) as isize);
            }
            start += run.len;
        }
        Some(moves)
    }

    /// Copies `count` items, to packed bytes if `pack` and otherwise from them.
    ///
    /// # Safety
    /// Every item must be readable in `from` and writable in `to`.
    pub unsafe fn repeat(&self, from: Side, to: Side, count: usize, pack: bool) {
        let (sources, targets) = if pack { (&self.user, &self.packed) } else { (&self.packed, &self.user) };
        let unrolled = match self.width {
            4 => loops::<4>(),
            8 => loops::<8>(),
            _ => loops::<16>(),
        };
        // SAFETY: the caller's promise; each move lies within a run.
        unsafe { unrolled[sources.len() - 1](from, to, count, sources, targets) }
    }
}

type Unrolled = unsafe fn(Side, Side, usize, &[isize], &[isize]);

/// The loop for each number of moves.
const fn loops<const W: usize>() -> &'static [Unrolled; MAX_MOVES] {
    &[
        items::<W, 1>,
        items::<W, 2>,
        items::<W, 3>,
        items::<W, 4>,
        items::<W, 5>,
        items::<W, 6>,
        items::<W, 7>,
        items::<W, 8>,
    ]
}

/// # Safety
/// At each step, `WIDTH` bytes must be readable at every source and writable at every target.
unsafe fn items<const WIDTH: usize, const MOVES: usize>(
    from: Side,
    to: Side,
    count: usize,
    sources: &[isize],
    targets: &[isize],
) {
    let moves: [_; MOVES] = std::array::from_fn(|index| (sources[index], targets[index]));
    let ((mut from, from_stride), (mut to, to_stride)) = (from, to);
    for _ in 0..count {
        for (source, target) in moves {
            // SAFETY: the caller's promise.
            unsafe { copy::fixed::<WIDTH>(from.wrapping_offset(source), to.wrapping_offset(target)) };
        }
        (from, to) = (from.wrapping_offset(from_stride), to.wrapping_offset(to_stride));
    }
}
