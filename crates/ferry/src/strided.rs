//! Views of every nth item, such as the columns of a matrix.

use std::marker::PhantomData;

use crate::buffer::{Region, count_of};
use crate::error::ensure;
use crate::plain::Datatype;
use crate::raw::*;
use crate::{Buffer, BufferMut, Comm, Error, Funneled, Level, Plain, Result};

/// A pattern of evenly spaced blocks of items. Make it once, and lay it over any slice.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// let (world, mut matrix) = (ferry::init()?, [1, 0, 2, 0, 3, 0]);
/// let column = world.strided(3, 1, 2)?;
/// let [left, mut right] = column.views_mut(&mut matrix, [0, 1])?;
/// world.send_receive(&left, world.rank(), &mut right, world.rank(), 0)?;
/// assert_eq!(matrix, [1, 1, 2, 2, 3, 3]);
/// # Ok(()) }
/// ```
pub struct Strided<T, L = Funneled> {
    datatype: Datatype,
    block: usize,
    stride: usize,
    /// From its first item to just beyond its last.
    span: usize,
    marker: PhantomData<(T, L)>,
}

/// The items of a slice that a [`Strided`] picks, to be sent.
pub struct View<'a>(Region, PhantomData<&'a ()>);

/// The items of a slice that a [`Strided`] picks, to be received into or sent.
pub struct ViewMut<'a>(Region, PhantomData<&'a mut ()>);

impl<L: Level> Comm<L> {
    /// The pattern of `count` blocks of `block` items, which start `stride` items apart. It serves any communicator.
    pub fn strided<T: Plain>(&self, count: usize, block: usize, stride: usize) -> Result<Strided<T, L>> {
        ensure!(
            0 < block && block <= stride,
            MPI_ERR_ARG,
            "block is {block}: it must be from 1 to the stride, {stride}"
        );
        let bytes = count.max(1).checked_mul(stride).and_then(|items| items.checked_mul(size_of::<T>().max(1)));
        ensure!(bytes.is_some_and(|it| it <= isize::MAX as usize), MPI_ERR_COUNT, "the pattern fits in no memory");
        // SAFETY: the level of the communicator is that of the result.
        let datatype = unsafe {
            let (block, stride) = (count_of::<T>(block), count_of::<T>(stride));
            Datatype::new(|new| MPI_Type_vector_c(count as i64, block, stride, T::datatype(), new))?
        };
        let span = (count * stride).saturating_sub(stride - block);
        Ok(Strided { datatype, block, stride, span, marker: PhantomData })
    }
}

impl<T: Plain, L> Strided<T, L> {
    /// The pattern from `items[start]` on. It fails if that reaches beyond the end.
    #[inline]
    pub fn view<'a>(&'a self, items: &'a [T], start: usize) -> Result<View<'a>> {
        Ok(View(self.region(items.as_ptr().cast_mut(), items.len(), start)?, PhantomData))
    }

    /// Like [`view`](Self::view), for writing.
    #[inline]
    pub fn view_mut<'a>(&'a self, items: &'a mut [T], start: usize) -> Result<ViewMut<'a>> {
        self.views_mut(items, [start]).map(|[view]| view)
    }

    /// Several views of one slice. They may interleave, but it fails if they share an item.
    #[inline]
    pub fn views_mut<'a, const N: usize>(&'a self, items: &'a mut [T], starts: [usize; N]) -> Result<[ViewMut<'a>; N]> {
        let (first, mut regions) = (items.as_mut_ptr(), [(MPI_BOTTOM, 0, self.datatype.0); N]);
        for (nth, &start) in starts.iter().enumerate() {
            regions[nth] = self.region(first, items.len(), start)?;
            let overlaps = starts[..nth].iter().any(|other| self.meets_itself(other.abs_diff(start)));
            ensure!(!overlaps, MPI_ERR_BUFFER, "the view at {start} shares items with an earlier one");
        }
        Ok(regions.map(|region| ViewMut(region, PhantomData)))
    }

    fn meets_itself(&self, shift: usize) -> bool {
        let within = shift % self.stride;
        shift < self.span && (within < self.block || self.stride - within < self.block)
    }

    #[inline]
    fn region(&self, first: *mut T, len: usize, start: usize) -> Result<Region> {
        match len.checked_sub(start).is_some_and(|room| self.span <= room) {
            true => Ok((first.wrapping_add(start).cast(), 1, self.datatype.0)),
            false => Err(beyond_the_end(self.span, start, len)),
        }
    }
}

#[cold]
fn beyond_the_end(span: usize, start: usize, len: usize) -> Error {
    Error::new(MPI_ERR_BUFFER, format_args!("a pattern that spans {span} items from {start} on is not within {len}"))
}

// SAFETY: a view borrows its slice and its datatype, and lies within the slice.
unsafe impl Buffer for View<'_> {
    #[inline]
    unsafe fn region(&self) -> Region {
        self.0
    }
}

// SAFETY: as for `View`.
unsafe impl Buffer for ViewMut<'_> {
    #[inline]
    unsafe fn region(&self) -> Region {
        self.0
    }
}

// SAFETY: its items are plain, and no other view has them.
unsafe impl BufferMut for ViewMut<'_> {
    #[inline]
    unsafe fn region_mut(&mut self) -> Region {
        self.0
    }
}
