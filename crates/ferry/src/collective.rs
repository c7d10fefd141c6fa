//! Collectives that move data.

use std::ffi::{c_int, c_void};

use crate::buffer::count_of;
use crate::error::{ensure, int};
use crate::plain::zeroed;
use crate::ragged::room;
use crate::raw::*;
use crate::reduction::{check_parts, share};
use crate::{Buffer, BufferMut, Comm, Items, Level, Plain, Ragged, Request, Result};

/// The routines for equal parts, then those for ragged ones.
pub(crate) type Exchange = unsafe extern "C" fn(
    *const c_void,
    MPI_Count,
    MPI_Datatype,
    *mut c_void,
    MPI_Count,
    MPI_Datatype,
    MPI_Comm,
) -> c_int;
pub(crate) type RaggedExchange = unsafe extern "C" fn(
    *const c_void,
    *const MPI_Count,
    *const MPI_Aint,
    MPI_Datatype,
    *mut c_void,
    *const MPI_Count,
    *const MPI_Aint,
    MPI_Datatype,
    MPI_Comm,
) -> c_int;

/// # Collectives
///
/// Results are in the order of the ranks. The `ragged` forms take parts of any lengths, which they exchange first. In the
/// others, all parts have one length.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(3)?;
/// let world = ferry::init()?;
/// let all = world.all_gather_ragged(&vec![world.rank(); world.rank()])?;
/// assert_eq!((all.values(), &all[1]), (&[1, 2, 2][..], &[1][..]));
/// # Ok(()) }
/// ```
impl<L: Level> Comm<L> {
    /// Waits until all ranks have called it.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        // SAFETY: the communicator is alive.
        self.collective(|comm| unsafe { MPI_Barrier(comm) })
    }

    /// Copies the root's buffer into the others'.
    #[inline]
    pub fn broadcast(&self, buffer: &mut (impl BufferMut + ?Sized), root: usize) -> Result<()> {
        // SAFETY: the buffer is borrowed until the call returns.
        unsafe {
            let (address, count, datatype) = buffer.region_mut();
            self.collective(|comm| MPI_Bcast_c(address, count, datatype, int(root), comm))
        }
    }

    /// Like [`broadcast`](Self::broadcast), and the others' `Vec`s take the length of the root's.
    pub fn broadcast_vec<T: Plain>(&self, values: &mut Vec<T>, root: usize) -> Result<()> {
        let _turn = self.turn()?;
        let len = self.root_says(values.len(), root)?;
        if len != values.len() {
            *values = room(len)?;
        }
        self.broadcast(values, root)
    }

    fn root_says(&self, mut len: usize, root: usize) -> Result<usize> {
        self.broadcast(&mut len, root).map(|()| len)
    }

    /// Gives the root all ranks' items.
    pub fn gather<B: Items + ?Sized>(&self, own: &B, root: usize) -> Result<Option<Vec<B::Item>>> {
        let (own, is_root) = (own.items(), root == self.rank());
        let mut all = if is_root { room(own.len().saturating_mul(self.size()))? } else { Vec::new() };
        self.gather_into(own, &mut all, root).map(|()| is_root.then_some(all))
    }

    /// Like [`gather`](Self::gather), into memory that exists. The others' `all` is ignored.
    #[inline]
    pub fn gather_into<T: Plain>(&self, own: &[T], all: &mut [T], root: usize) -> Result<()> {
        if root == self.rank() {
            check_parts(all.len(), self.size(), own.len())?;
        }
        // SAFETY: at the root, `all` holds a part for each rank.
        unsafe {
            let ((own, count, datatype), (all, ..)) = (own.region(), all.region_mut());
            self.collective(|comm| MPI_Gather_c(own, count, datatype, all, count, datatype, int(root), comm))
        }
    }

    /// Like [`gather`](Self::gather).
    pub fn gather_ragged<T: Plain>(&self, own: &[T], root: usize) -> Result<Option<Ragged<T>>> {
        let _turn = self.turn()?;
        let mut all = Ragged::<T>::zeroed(&self.gather(&own.len(), root)?.unwrap_or_default())?;
        let (counts, starts) = all.layout();
        // SAFETY: at the root, the layout has a part of `all` for each rank.
        unsafe {
            let ((own, count, datatype), (all, ..)) = (own.region(), all.values.region_mut());
            let (counts, starts) = (counts.as_ptr(), starts.as_ptr());
            self.collective(|comm| {
                MPI_Gatherv_c(own, count, datatype, all, counts, starts, datatype, int(root), comm)
            })?;
        }
        Ok((root == self.rank()).then_some(all))
    }

    /// Gives every rank all ranks' items.
    pub fn all_gather<B: Items + ?Sized>(&self, own: &B) -> Result<Vec<B::Item>> {
        let own = own.items();
        let mut all = room(own.len().saturating_mul(self.size()))?;
        self.all_gather_into(own, &mut all).map(|()| all)
    }

    /// Like [`all_gather`](Self::all_gather), into memory that exists.
    #[inline]
    pub fn all_gather_into<T: Plain>(&self, own: &[T], all: &mut [T]) -> Result<()> {
        // SAFETY: it sends one part, and receives one from each rank.
        unsafe { self.exchange(MPI_Allgather_c, own, own.len(), all, self.size()) }
    }

    /// Like [`all_gather`](Self::all_gather).
    pub fn all_gather_ragged<T: Plain>(&self, own: &[T]) -> Result<Ragged<T>> {
        let _turn = self.turn()?;
        let mut all = Ragged::<T>::zeroed(&self.all_gather(&own.len())?)?;
        let (counts, starts) = all.layout();
        // SAFETY: the layout has a part of `all` for each rank.
        unsafe {
            let ((own, count, datatype), (all, ..)) = (own.region(), all.values.region_mut());
            let (counts, starts) = (counts.as_ptr(), starts.as_ptr());
            self.collective(|comm| MPI_Allgatherv_c(own, count, datatype, all, counts, starts, datatype, comm))?;
        }
        Ok(all)
    }

    /// Cuts the root's items into equal parts, and gives each rank its own. The others' `all` is ignored.
    pub fn scatter<T: Plain>(&self, all: &[T], root: usize) -> Result<Vec<T>> {
        let _turn = self.turn()?;
        let mut own = room(share(self.root_says(all.len(), root)?, self.size())?)?;
        self.scatter_into(all, &mut own, root).map(|()| own)
    }

    /// Like [`scatter`](Self::scatter), into memory that exists, which spares telling the ranks its length.
    #[inline]
    pub fn scatter_into<T: Plain>(&self, all: &[T], own: &mut [T], root: usize) -> Result<()> {
        if root == self.rank() {
            check_parts(all.len(), self.size(), own.len())?;
        }
        // SAFETY: at the root, `all` holds a part for each rank.
        unsafe {
            let ((all, ..), (own, count, datatype)) = (all.region(), own.region_mut());
            self.collective(|comm| MPI_Scatter_c(all, count, datatype, own, count, datatype, int(root), comm))
        }
    }

    /// Like [`scatter`](Self::scatter). The root has a part for each rank.
    pub fn scatter_ragged<T: Plain>(&self, all: &Ragged<T>, root: usize) -> Result<Vec<T>> {
        let _turn = self.turn()?;
        let (lens, (counts, starts)) = (self.scatter(&all.lens(), root)?, all.layout());
        ensure!(lens.len() == 1, MPI_ERR_COUNT, "the root has {} parts for each rank", lens.len());
        let mut own = room(lens[0])?;
        // SAFETY: at the root, the layout has a part of `all` for each rank.
        unsafe {
            let ((all, ..), (own, count, datatype)) = (all.values.region(), own.region_mut());
            let (counts, starts) = (counts.as_ptr(), starts.as_ptr());
            self.collective(|comm| {
                MPI_Scatterv_c(all, counts, starts, datatype, own, count, datatype, int(root), comm)
            })?;
        }
        Ok(own)
    }

    /// Cuts the items into equal parts, sends the nth to rank n, and gives those that came.
    pub fn all_to_all<T: Plain>(&self, parts: &[T]) -> Result<Vec<T>> {
        let mut received = zeroed(parts.len());
        self.all_to_all_into(parts, &mut received).map(|()| received)
    }

    /// Like [`all_to_all`](Self::all_to_all), into memory that exists.
    #[inline]
    pub fn all_to_all_into<T: Plain>(&self, parts: &[T], into: &mut [T]) -> Result<()> {
        // SAFETY: it sends a part to each rank, and receives one from each.
        unsafe { self.exchange(MPI_Alltoall_c, parts, share(parts.len(), self.size())?, into, self.size()) }
    }

    /// Like [`all_to_all`](Self::all_to_all). There is a part for each rank.
    pub fn all_to_all_ragged<T: Plain>(&self, parts: &Ragged<T>) -> Result<Ragged<T>> {
        let _turn = self.turn()?;
        ensure!(parts.len() == self.size(), MPI_ERR_COUNT, "there are {} parts for {} ranks", parts.len(), self.size());
        // SAFETY: both sides have an entry for each rank.
        unsafe { self.exchange_ragged(MPI_Alltoallv_c, parts, &self.all_to_all(&parts.lens())?) }
    }

    /// The routine must read no more parts of `each` items than `out` holds, and write at most `sources`.
    #[inline(always)]
    pub(crate) unsafe fn exchange<T: Plain>(
        &self,
        routine: Exchange,
        out: &[T],
        each: usize,
        into: &mut [T],
        sources: usize,
    ) -> Result<()> {
        check_parts(into.len(), sources, each)?;
        let count = count_of::<T>(each);
        // SAFETY: the caller's promise.
        unsafe {
            let ((out, _, datatype), (into, ..)) = (out.region(), into.region_mut());
            self.collective(|comm| routine(out, count, datatype, into, count, datatype, comm))
        }
    }

    /// The routine must take as many parts as `parts` has, and give as many as `lens` does.
    pub(crate) unsafe fn exchange_ragged<T: Plain>(
        &self,
        routine: RaggedExchange,
        parts: &Ragged<T>,
        lens: &[usize],
    ) -> Result<Ragged<T>> {
        let mut received = Ragged::<T>::zeroed(lens)?;
        let (sent, got) = (parts.layout(), received.layout());
        // SAFETY: the caller's promise, and each layout is that of its buffer.
        unsafe {
            let ((out, _, item), (into, ..)) = (parts.values.region(), received.values.region_mut());
            self.collective(|comm| {
                routine(out, sent.0.as_ptr(), sent.1.as_ptr(), item, into, got.0.as_ptr(), got.1.as_ptr(), item, comm)
            })?;
        }
        Ok(received)
    }

    /// Starts a [`barrier`](Self::barrier).
    #[inline]
    pub fn ibarrier(&self) -> Result<Request<(), L>> {
        // SAFETY: it uses no memory.
        unsafe { Ok(Request::new(self.collective_output(|comm, request| MPI_Ibarrier(comm, request))?, ())) }
    }

    /// `start` must keep to the buffer that it is given.
    #[inline(always)]
    unsafe fn start_in_place<T: Plain>(
        &self,
        mut values: Vec<T>,
        start: impl FnOnce(*mut c_void, MPI_Datatype, MPI_Comm, *mut MPI_Request) -> c_int,
    ) -> Result<Request<Vec<T>, L>> {
        // SAFETY: the request owns the values.
        unsafe {
            let (address, _, datatype) = values.region_mut();
            Ok(Request::new(self.collective_output(|comm, request| start(address, datatype, comm, request))?, values))
        }
    }

    /// Starts a [`broadcast`](Self::broadcast).
    #[inline]
    pub fn ibroadcast<T: Plain>(&self, values: Vec<T>, root: usize) -> Result<Request<Vec<T>, L>> {
        let (count, root) = (count_of::<T>(values.len()), int(root));
        // SAFETY: the count is that of the values.
        unsafe { self.start_in_place(values, |all, item, comm, new| MPI_Ibcast_c(all, count, item, root, comm, new)) }
    }

    /// Starts an [`all_gather`](Self::all_gather) of a copy of the items.
    pub fn iall_gather<B: Items + ?Sized>(&self, own: &B) -> Result<Request<Vec<B::Item>, L>> {
        let own = own.items();
        let (mut all, count) = (room(own.len().saturating_mul(self.size()))?, count_of::<B::Item>(own.len()));
        all[own.len() * self.rank()..][..own.len()].copy_from_slice(own);
        // SAFETY: `all` holds a part for each rank.
        unsafe {
            self.start_in_place(all, |all, item, comm, new| {
                MPI_Iallgather_c(MPI_IN_PLACE, 0, item, all, count, item, comm, new)
            })
        }
    }

    /// Starts an [`all_to_all`](Self::all_to_all), whose result replaces the parts.
    pub fn iall_to_all<T: Plain>(&self, parts: Vec<T>) -> Result<Request<Vec<T>, L>> {
        let count = count_of::<T>(share(parts.len(), self.size())?);
        // SAFETY: there is a part for each rank.
        unsafe {
            self.start_in_place(parts, |all, item, comm, new| {
                MPI_Ialltoall_c(MPI_IN_PLACE, 0, item, all, count, item, comm, new)
            })
        }
    }
}
