//! Collectives that combine the ranks' values.

use std::ffi::{c_int, c_void};

use crate::buffer::address;
use crate::error::{ensure, int};
use crate::plain::zeroed;
use crate::raw::*;
use crate::{AsyncOp, Comm, Items, ItemsMut, Level, Op, Plain, Request, Result};

/// A routine that blocks, and gives each rank a result.
type Reduce = unsafe extern "C" fn(*const c_void, *mut c_void, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm) -> c_int;

/// # Reductions
///
/// All are collective. They work item by item, so every rank gives the same number of items.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(3)?;
/// let world = ferry::init()?;
/// let before = world.exclusive_scan(&10, ferry::Sum)?;
/// assert_eq!(before.map_or(0, |sums| sums[0]), 10 * world.rank());
/// # Ok(()) }
/// ```
impl<L: Level> Comm<L> {
    /// `call` must keep to the buffer that it is given, and have done with it and the operation when it returns.
    #[inline(always)]
    unsafe fn reduce_with<T: Plain>(
        &self,
        values: &mut [T],
        op: &impl Op<T>,
        call: impl FnOnce(*mut c_void, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm) -> c_int,
    ) -> Result<()> {
        let (first, len) = (address(values.as_mut_ptr(), values.len()), values.len());
        let reduce =
            |(op, datatype, each)| self.collective(|comm| call(first, (len * each) as i64, datatype, op, comm));
        // SAFETY: a thread that has the communicator may call MPI.
        unsafe { op.lend(reduce) }
    }

    #[inline(always)]
    fn reduce_in_place<T: Plain>(&self, reduce: Reduce, values: &mut [T], op: impl Op<T>) -> Result<()> {
        // SAFETY: the call blocks.
        unsafe {
            self.reduce_with(values, &op, |values, count, item, op, comm| {
                reduce(MPI_IN_PLACE, values, count, item, op, comm)
            })
        }
    }

    /// Replaces each rank's values by the combination of all ranks'.
    #[inline]
    pub fn all_reduce<B: ItemsMut + ?Sized>(&self, values: &mut B, op: impl Op<B::Item>) -> Result<()> {
        self.reduce_in_place(MPI_Allreduce_c, values.items_mut(), op)
    }

    /// Replaces the root's values by the combination of all ranks'. The others' stay as they are.
    #[inline]
    pub fn reduce<B: ItemsMut + ?Sized>(&self, values: &mut B, op: impl Op<B::Item>, root: usize) -> Result<()> {
        // SAFETY: the call blocks.
        unsafe {
            self.reduce_with(values.items_mut(), &op, |values, count, datatype, op, comm| {
                let (own, result) = if root == self.rank() { (MPI_IN_PLACE, values) } else { (values, MPI_BOTTOM) };
                MPI_Reduce_c(own, result, count, datatype, op, int(root), comm)
            })
        }
    }

    /// Replaces each rank's values by the combination of those of the ranks up to it.
    #[inline]
    pub fn scan<B: ItemsMut + ?Sized>(&self, values: &mut B, op: impl Op<B::Item>) -> Result<()> {
        self.reduce_in_place(MPI_Scan_c, values.items_mut(), op)
    }

    /// The combination of the values of the ranks before this one, of which rank 0 has none.
    pub fn exclusive_scan<B: Items + ?Sized>(&self, values: &B, op: impl Op<B::Item>) -> Result<Option<Vec<B::Item>>> {
        let mut values = values.items().to_vec();
        self.reduce_in_place(MPI_Exscan_c, &mut values, op)?;
        Ok((self.rank() > 0).then_some(values))
    }

    /// Combines all ranks' values, cuts the result into equal parts, and gives each rank its own.
    pub fn reduce_scatter<T: Plain>(&self, values: &[T], op: impl Op<T>) -> Result<Vec<T>> {
        let mut part = zeroed(share(values.len(), self.size())?);
        self.reduce_scatter_into(values, &mut part, op).map(|()| part)
    }

    /// Like [`reduce_scatter`](Self::reduce_scatter), into memory that exists.
    #[inline]
    pub fn reduce_scatter_into<T: Plain>(&self, values: &[T], part: &mut [T], op: impl Op<T>) -> Result<()> {
        check_parts(values.len(), self.size(), part.len())?;
        let all = address(values.as_ptr().cast_mut(), values.len());
        // SAFETY: the call blocks, and `values` holds a part for each rank.
        unsafe {
            self.reduce_with(part, &op, |part, count, datatype, op, comm| {
                MPI_Reduce_scatter_block_c(all, part, count, datatype, op, comm)
            })
        }
    }

    /// Starts an [`all_reduce`](Self::all_reduce).
    #[inline]
    pub fn iall_reduce<T: Plain>(&self, mut values: Vec<T>, op: impl AsyncOp<T, L>) -> Result<Request<Vec<T>, L>> {
        let mut raw = MPI_REQUEST_NULL;
        // SAFETY: the request takes over the values and the operation.
        unsafe {
            self.reduce_with(&mut values, &op, |values, count, datatype, op, comm| {
                MPI_Iallreduce_c(MPI_IN_PLACE, values, count, datatype, op, comm, &mut raw)
            })?;
            Ok(Request::keeping(raw, values, op.kept()))
        }
    }
}

/// The length of each of so many equal parts.
#[inline]
pub(crate) fn share(len: usize, parts: usize) -> Result<usize> {
    ensure!(len.is_multiple_of(parts), MPI_ERR_COUNT, "{len} items cannot be cut into {parts} equal parts");
    Ok(len.checked_div(parts).unwrap_or(0))
}

#[inline]
pub(crate) fn check_parts(len: usize, parts: usize, each: usize) -> Result<()> {
    ensure!(each.checked_mul(parts) == Some(len), MPI_ERR_COUNT, "{len} items are not {parts} parts of {each}");
    Ok(())
}
