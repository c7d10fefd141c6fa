//! The accesses within an epoch.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::marker::PhantomData;

use crate::error::{abort, check};
use crate::raw::*;
use crate::{Buffer, BufferMut, Error, Integer, Items, ItemsMut, Plain, PredefinedOp, Result};

/// Starts accesses, whose memory is borrowed until the epoch ends. Only then are they complete.
///
/// Offsets count items. Accesses that overlap give unspecified values, unless all read or all accumulate. If an epoch
/// that has borrowed memory cannot be closed, as after a panic between fences, the process aborts.
pub struct Epoch<'env, T, const IS_LOCKED: bool> {
    raw: MPI_Win,
    lens: &'env [usize],
    targets: Targets<'env>,
    has_borrowed: Cell<bool>,
    marker: PhantomData<*mut &'env T>,
}

/// The ranks that an epoch may reach. Any other may have lent its array out.
#[derive(Clone, Copy)]
pub(super) enum Targets<'a> {
    All,
    One(usize),
    These(&'a [usize]),
}

impl<'env, T: Plain, const IS_LOCKED: bool> Epoch<'env, T, IS_LOCKED> {
    #[inline(always)]
    pub(super) fn new(raw: MPI_Win, lens: &'env [usize], targets: Targets<'env>) -> Self {
        Self { raw, lens, targets, has_borrowed: Cell::new(false), marker: PhantomData }
    }

    #[inline]
    pub(super) fn stays_open(&self, since_it: impl Display) {
        if self.has_borrowed.get() {
            abort(format_args!("an epoch {since_it}"));
        }
    }

    /// The target and the displacement. Not every library checks them.
    #[inline(always)]
    fn locate(&self, rank: usize, offset: usize, len: usize) -> Result<(c_int, MPI_Aint)> {
        let is_target = match self.targets {
            Targets::All => true,
            Targets::One(target) => target == rank,
            Targets::These(targets) => targets.contains(&rank),
        };
        if !is_target {
            return Err(out_of_reach(rank));
        }
        let fits = self.lens.get(rank).and_then(|all| all.checked_sub(offset)).is_some_and(|room| len <= room);
        if fits { Ok((rank as c_int, offset as isize)) } else { Err(out_of_range(rank, offset, len)) }
    }

    /// For an access whose memory stays borrowed.
    #[inline(always)]
    fn start(&self, rank: usize, offset: usize, len: usize, call: impl FnOnce(c_int, MPI_Aint) -> c_int) -> Result<()> {
        let (rank, at) = self.locate(rank, offset, len)?;
        self.has_borrowed.set(true);
        check(call(rank, at))
    }

    /// Writes the items into that rank's array, from `offset` on.
    #[inline]
    pub fn put(&self, data: &'env (impl Items<Item = T> + ?Sized), rank: usize, offset: usize) -> Result<()> {
        let data = data.items();
        // SAFETY: the epoch ends while the data is still borrowed, and the target is in range.
        self.start(rank, offset, data.len(), |rank, at| unsafe {
            let (address, count, item) = data.region();
            MPI_Put_c(address, count, item, rank, at, count, item, self.raw)
        })
    }

    /// Reads that rank's items from `offset` on.
    #[inline]
    pub fn get(&self, into: &'env mut (impl ItemsMut<Item = T> + ?Sized), rank: usize, offset: usize) -> Result<()> {
        let into = into.items_mut();
        // SAFETY: the epoch ends while the buffer is still borrowed, and the target is in range.
        self.start(rank, offset, into.len(), |rank, at| unsafe {
            let (address, count, item) = into.region_mut();
            MPI_Get_c(address, count, item, rank, at, count, item, self.raw)
        })
    }

    /// Combines the items into that rank's, each number atomically.
    #[inline]
    pub fn accumulate<O: PredefinedOp<T>>(
        &self,
        data: &'env (impl Items<Item = T> + ?Sized),
        _op: O,
        rank: usize,
        offset: usize,
    ) -> Result<()> {
        let data = data.items();
        // SAFETY: as for `put`.
        self.start(rank, offset, data.len(), |rank, at| unsafe {
            let (address, count, item) = data.region();
            MPI_Accumulate_c(address, count, item, rank, at, count, item, O::RAW, self.raw)
        })
    }
}

#[cold]
fn out_of_reach(rank: usize) -> Error {
    Error::new(MPI_ERR_RMA_SYNC, format_args!("rank {rank} is no target of this epoch"))
}

#[cold]
fn out_of_range(rank: usize, offset: usize, len: usize) -> Error {
    Error::new(MPI_ERR_RMA_RANGE, format_args!("rank {rank} has no {len} items from offset {offset} on"))
}

/// Under a lock, accesses can be completed before the epoch ends.
impl<T: Plain> Epoch<'_, T, true> {
    /// Completes the accesses so far, at their targets too.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the window is locked.
        check(unsafe { MPI_Win_flush_all(self.raw) })
    }

    /// Combines one number into that rank's, atomically, and gives the one that was there.
    #[inline]
    pub fn fetch_and<O: PredefinedOp<T>>(&self, _op: O, value: T, rank: usize, offset: usize) -> Result<T> {
        // SAFETY: it reads and writes one number.
        unsafe {
            self.fetch([value; 2], rank, offset, |[value, old, _], item, rank, at| {
                MPI_Fetch_and_op(value, old, item, rank, at, O::RAW, self.raw)
            })
        }
    }

    /// Replaces that rank's number by `new` if it is `expected`, atomically, and gives the one that was there.
    #[inline]
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, offset: usize) -> Result<T>
    where
        T: Integer,
    {
        // SAFETY: it reads two numbers, and writes one.
        unsafe {
            self.fetch([new, expected], rank, offset, |[new, old, expected], item, rank, at| {
                MPI_Compare_and_swap(new, expected, old, item, rank, at, self.raw)
            })
        }
    }

    /// `start` must keep to one item at each address. They hold the first operand, the result and the second operand.
    #[inline(always)]
    unsafe fn fetch(
        &self,
        [first, second]: [T; 2],
        rank: usize,
        offset: usize,
        start: impl FnOnce([*mut c_void; 3], MPI_Datatype, c_int, MPI_Aint) -> c_int,
    ) -> Result<T> {
        const { assert!(T::ELEMENTS == 1, "an atomic operation takes one number, and no array") };
        let ((rank, at), mut places) = (self.locate(rank, offset, 1)?, [first, first, second]);
        // SAFETY: the places outlive the flush, or the process.
        unsafe {
            check(start(places.each_mut().map(|place| (&raw mut *place).cast()), T::datatype(), rank, at))?;
            if let Err(error) = check(MPI_Win_flush(rank, self.raw)) {
                abort(format_args!("an atomic operation failed ({error})"));
            }
        }
        Ok(places[1])
    }
}
