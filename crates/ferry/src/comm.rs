//! Communicators, and the making of new ones.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::ending::may_free_collectively;
use crate::error::{check, ensure, int, output};
use crate::group::Group;
use crate::raw::*;
use crate::{Funneled, Level, Result};

/// A group of ranks, with messages of its own. Dropping it frees it, except in a panic.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(4)?;
/// let world = ferry::init()?;
/// let half = world.split(world.rank() % 2, 0)?;
/// assert_eq!(half.all_gather(&world.rank())?, [world.rank() % 2, world.rank() % 2 + 2]);
/// # Ok(()) }
/// ```
pub struct Comm<L = Funneled> {
    pub(crate) raw: MPI_Comm,
    rank: usize,
    size: usize,
    is_owned: bool,
    is_in_collective: AtomicBool,
    /// The thread whose collective method is under way, or zero.
    turn: AtomicUsize,
    level: PhantomData<L>,
}

/// Keeps other threads' collective calls off a communicator. It is empty within another turn, or with only one thread.
pub(crate) struct Turn<'a>(Option<&'a AtomicUsize>);

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.inspect(|turn| turn.store(0, Release)); // Partner: `Comm::turn`.
    }
}

impl<L: Level> Comm<L> {
    /// Borrows a communicator of C's or Fortran's, whose errors are returned from now on.
    ///
    /// # Safety
    /// It must outlive the result, and MPI must allow the threads that `L` does. No other thread may make a collective
    /// call on it while the result does.
    pub unsafe fn from_raw(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (is_inter, rank, size) = unsafe {
            check(MPI_Comm_set_errhandler(raw, MPI_ERRORS_RETURN))?;
            let [is_inter, rank, size] =
                [MPI_Comm_test_inter, MPI_Comm_rank, MPI_Comm_size].map(|query| output(|answer| query(raw, answer)));
            (is_inter? != 0, rank? as usize, size? as usize)
        };
        ensure!(!is_inter, MPI_ERR_COMM, "it is an intercommunicator, which only ferry::raw takes");
        let (is_in_collective, turn) = Default::default();
        Ok(Self { raw, rank, size, is_owned: false, is_in_collective, turn, level: PhantomData })
    }

    /// The promise is that of `from_raw`, and nothing else may free it.
    pub(crate) unsafe fn owning(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller's promise.
        let mut comm = unsafe { Self::from_raw(raw) }?;
        comm.is_owned = true;
        Ok(comm)
    }

    /// The handle, for C and for [`raw`](crate::raw). `MPI_Comm_toint` turns it into Fortran's.
    pub fn as_raw(&self) -> MPI_Comm {
        self.raw
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Ends the whole job, with this exit code.
    pub fn abort(&self, code: i32) -> ! {
        // SAFETY: the communicator is alive.
        unsafe { MPI_Abort(self.raw, code) };
        std::process::exit(code)
    }

    /// For a method of several collective calls, between which no other thread's may come.
    #[inline(always)]
    pub(crate) fn turn(&self) -> Result<Turn<'_>> {
        thread_local!(static MARK: u8 = const { 0 });
        let me = || MARK.with(|mark| std::ptr::from_ref(mark).addr());
        if L::RAW != MPI_THREAD_MULTIPLE || self.turn.load(Relaxed) == me() {
            return Ok(Turn(None));
        }
        let is_free = self.turn.compare_exchange(0, me(), Acquire, Relaxed).is_ok();
        ensure!(is_free, MPI_ERR_COMM, "another thread is in a collective call on this communicator");
        Ok(Turn(Some(&self.turn)))
    }

    /// Makes a collective call, which MPI forbids two threads to do at once.
    #[inline(always)]
    pub(crate) fn collective(&self, call: impl FnOnce(MPI_Comm) -> c_int) -> Result<()> {
        if L::RAW != MPI_THREAD_MULTIPLE {
            return check(call(self.raw));
        }
        let _turn = self.turn()?;
        // A callback may run within this thread's own call.
        ensure!(
            !self.is_in_collective.load(Relaxed),
            MPI_ERR_COMM,
            "a collective call on this communicator is under way"
        );
        self.is_in_collective.store(true, Relaxed);
        let code = call(self.raw);
        self.is_in_collective.store(false, Relaxed);
        check(code)
    }

    #[inline(always)]
    pub(crate) fn collective_output<T: Default>(&self, call: impl FnOnce(MPI_Comm, *mut T) -> c_int) -> Result<T> {
        let mut value = T::default();
        self.collective(|comm| call(comm, &mut value)).map(|()| value)
    }

    /// `construct` must be one of MPI's constructors, which makes this rank a member.
    pub(crate) unsafe fn derive(&self, construct: impl FnOnce(MPI_Comm, *mut MPI_Comm) -> c_int) -> Result<Self> {
        // SAFETY: the new communicator is ours, and has this one's level.
        unsafe { Self::owning(self.collective_output(construct)?) }
    }

    /// The same ranks, with separate messages. Collective.
    pub fn duplicate(&self) -> Result<Self> {
        // SAFETY: every rank is a member.
        unsafe { self.derive(|comm, new| MPI_Comm_dup(comm, new)) }
    }

    /// The ranks that give the same `color`, ordered by `key` and then as here. Collective.
    pub fn split(&self, color: usize, key: i32) -> Result<Self> {
        ensure!(c_int::try_from(color).is_ok(), MPI_ERR_ARG, "color is {color}, which is above {}", c_int::MAX);
        // SAFETY: every rank has a color.
        unsafe { self.derive(|comm, new| MPI_Comm_split(comm, int(color), key, new)) }
    }

    /// The ranks that share memory with this one. Collective.
    pub fn split_by_host(&self) -> Result<Self> {
        // SAFETY: every rank has a host.
        unsafe { self.derive(|comm, new| MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, new)) }
    }

    /// These ranks, in this order. Only they call it, each with the same list.
    pub fn subset(&self, ranks: &[usize]) -> Result<Self> {
        ensure!(ranks.contains(&self.rank), MPI_ERR_RANK, "rank {} is not in the subset that it makes", self.rank);
        let group = Group::of(self)?.subset(ranks)?;
        // SAFETY: this rank is in the group.
        unsafe { self.derive(|comm, new| MPI_Comm_create_group(comm, group.0, 0, new)) }
    }
}

impl<L> Drop for Comm<L> {
    fn drop(&mut self) {
        if self.is_owned && may_free_collectively() {
            // SAFETY: it is ours, and operations that use it keep it alive themselves.
            unsafe { MPI_Comm_free(&mut self.raw) };
        }
    }
}
