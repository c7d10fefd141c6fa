//! One-sided communication.

mod epoch;

use std::marker::PhantomData;
use std::mem;

pub use epoch::Epoch;
use epoch::Targets;

use crate::ending::may_free_collectively;
use crate::error::{check, ensure, int};
use crate::group::Group;
use crate::raw::*;
use crate::{Comm, Funneled, Level, Plain, Result};

/// An array on each rank, which the others read and write within epochs.
///
/// All ranks give it the same type of item. Dropping it is collective. In a panic, or once an epoch has failed, it is leaked instead.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(3)?;
/// let world = ferry::init()?;
/// let mut window = world.window::<u64>(1)?;
/// window.fence(|epoch| epoch.accumulate(&2, ferry::Sum, 0, 0))?;
/// assert_eq!(window.local(|own| own[0])?, if world.rank() == 0 { 6 } else { 0 });
/// # Ok(()) }
/// ```
pub struct Window<T, L = Funneled> {
    raw: MPI_Win,
    base: usize,
    rank: usize,
    /// Of every rank's array.
    lens: Vec<usize>,
    group: Group,
    /// Between calls, it means that an epoch was never closed.
    is_in_epoch: bool,
    marker: PhantomData<(T, L)>,
}

/// Who else may have a rank's array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Others who hold it shared.
    Shared,
    /// Nobody.
    Exclusive,
}

impl<L: Level> Comm<L> {
    /// Allocates a window in which this rank has `len` items, all zero. Collective.
    pub fn window<T: Plain>(&self, len: usize) -> Result<Window<T, L>> {
        let _turn = self.turn()?;
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 16, "an item needs a size, and alignment up to 16") };
        let (all, group) = (self.all_gather(&[len, size_of::<T>()])?, Group::of(self)?);
        let is_alike = all.iter().all(|&[_, size]| size == size_of::<T>());
        ensure!(is_alike, MPI_ERR_TYPE, "another rank's items are not of the size of {}", std::any::type_name::<T>());
        let lens = Vec::from_iter(all.iter().map(|&[len, _]| len));
        let fits = lens.iter().all(|&len| len <= isize::MAX as usize / size_of::<T>());
        ensure!(fits, MPI_ERR_SIZE, "a rank's array fits in no memory");
        let (bytes, unit, mut base) =
            ((len * size_of::<T>()) as isize, size_of::<T>() as isize, std::ptr::null_mut::<T>());
        // SAFETY: the outputs are ours, and no other rank touches the memory before the barrier.
        let raw = unsafe {
            let place = (&raw mut base).cast();
            let raw =
                self.collective_output(|comm, new| MPI_Win_allocate_c(bytes, unit, MPI_INFO_NULL, comm, place, new))?;
            check(MPI_Win_set_errhandler(raw, MPI_ERRORS_RETURN))?;
            base = if len == 0 { std::ptr::dangling_mut() } else { base };
            ensure!(base.is_aligned(), MPI_ERR_BASE, "the library has not aligned the window's memory");
            base.write_bytes(0, len);
            raw
        };
        self.barrier()?;
        let (base, rank) = (base.expose_provenance(), self.rank());
        Ok(Window { raw, base, rank, lens, group, is_in_epoch: false, marker: PhantomData })
    }
}

impl<T: Plain, L: Level> Window<T, L> {
    /// The number of items that each rank has.
    pub fn lens(&self) -> &[usize] {
        &self.lens
    }

    /// `open` and `close` must be those of one kind of epoch. Only a lock's is closed in a panic.
    #[inline]
    unsafe fn epoch<'env, R, const IS_LOCKED: bool>(
        &'env mut self,
        targets: Targets<'env>,
        open: impl FnOnce(MPI_Win) -> Result<()>,
        body: impl FnOnce(&Epoch<'env, T, IS_LOCKED>) -> Result<R>,
        close: impl Fn(MPI_Win) -> Result<()>,
    ) -> Result<R> {
        let Self { raw, lens, is_in_epoch, .. } = self;
        ensure!(!mem::replace(is_in_epoch, true), MPI_ERR_RMA_SYNC, "an earlier epoch of this window was not closed");
        open(*raw).inspect_err(|_| *is_in_epoch = !IS_LOCKED)?;
        let epoch = Epoch::new(*raw, lens, targets);
        let in_a_panic = OnDrop(|| match IS_LOCKED && close(*raw).is_ok() {
            true => *is_in_epoch = false,
            false => epoch.stays_open("panicked"),
        });
        let result = body(&epoch);
        mem::forget(in_a_panic);
        close(*raw).inspect_err(|error| epoch.stays_open(format_args!("failed ({error})")))?;
        *is_in_epoch = false;
        result
    }

    /// An epoch in which every rank may reach every other. Collective.
    #[inline]
    pub fn fence<'env, R>(&'env mut self, body: impl FnOnce(&Epoch<'env, T, false>) -> Result<R>) -> Result<R> {
        // SAFETY: two fences make an epoch.
        unsafe {
            let close = |raw| check(MPI_Win_fence(MPI_MODE_NOSUCCEED, raw));
            self.epoch(Targets::All, |raw| check(MPI_Win_fence(0, raw)), body, close)
        }
    }

    /// An epoch in which `origins` may reach this rank, and it may reach `targets`. They call it too, and name this rank.
    pub fn exchange<'env, R>(
        &'env mut self,
        origins: &[usize],
        targets: &'env [usize],
        body: impl FnOnce(&Epoch<'env, T, false>) -> Result<R>,
    ) -> Result<R> {
        let (from, to) = (self.group.subset(origins)?, self.group.subset(targets)?);
        // SAFETY: it opens and closes an exposure epoch, and within it an access epoch.
        unsafe {
            let open = |raw| check(MPI_Win_post(from.0, 0, raw)).and_then(|()| check(MPI_Win_start(to.0, 0, raw)));
            let close = |raw| check(MPI_Win_complete(raw)).and_then(|()| check(MPI_Win_wait(raw)));
            self.epoch(Targets::These(targets), open, body, close)
        }
    }

    /// An epoch on one rank, which takes no part.
    #[inline]
    pub fn lock<'env, R>(
        &'env mut self,
        rank: usize,
        lock: Lock,
        body: impl FnOnce(&Epoch<'env, T, true>) -> Result<R>,
    ) -> Result<R> {
        let (target, rank) = (Targets::One(rank), int(rank));
        let lock = if lock == Lock::Shared { MPI_LOCK_SHARED } else { MPI_LOCK_EXCLUSIVE };
        // SAFETY: a lock and its unlock make an epoch.
        unsafe {
            let open = |raw| check(MPI_Win_lock(lock, rank, 0, raw));
            self.epoch(target, open, body, |raw| check(MPI_Win_unlock(rank, raw)))
        }
    }

    /// An epoch with a shared lock on every rank. They take no part.
    #[inline]
    pub fn lock_all<'env, R>(&'env mut self, body: impl FnOnce(&Epoch<'env, T, true>) -> Result<R>) -> Result<R> {
        // SAFETY: a lock and its unlock make an epoch.
        unsafe {
            self.epoch(Targets::All, |raw| check(MPI_Win_lock_all(0, raw)), body, |raw| check(MPI_Win_unlock_all(raw)))
        }
    }

    /// Lends this rank's own array, under an exclusive lock.
    pub fn local<R>(&mut self, body: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let (base, len) = (std::ptr::with_exposed_provenance_mut(self.base), self.lens[self.rank]);
        // SAFETY: the lock keeps locking ranks out, and the others need this one to be in a fence or an exchange.
        self.lock(self.rank, Lock::Exclusive, |_| Ok(body(unsafe { std::slice::from_raw_parts_mut(base, len) })))
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    #[inline]
    fn drop(&mut self) {
        self.0();
    }
}

impl<T, L> Drop for Window<T, L> {
    fn drop(&mut self) {
        if !self.is_in_epoch && may_free_collectively() {
            // SAFETY: it is ours, and no epoch is open.
            unsafe { MPI_Win_free(&mut self.raw) };
        }
    }
}
