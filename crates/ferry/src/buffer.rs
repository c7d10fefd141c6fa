//! The memory that calls read and write.

use std::ffi::c_void;
use std::sync::Arc;

use crate::Plain;
use crate::raw::*;

/// Plain values that lie side by side: one value, a slice or a `Vec`. An array counts as one value.
pub trait Items {
    /// The type of one.
    type Item: Plain;

    /// All of them.
    fn items(&self) -> &[Self::Item];
}

/// [`Items`] that can be written.
pub trait ItemsMut: Items {
    /// All of them.
    fn items_mut(&mut self) -> &mut [Self::Item];
}

macro_rules! items {
    ($($type:ty: $as_slice:expr, $as_mut_slice:expr;)*) => {$(
        impl<T: Plain> Items for $type {
            type Item = T;

            #[inline(always)]
            fn items(&self) -> &[T] {
                $as_slice(self)
            }
        }

        impl<T: Plain> ItemsMut for $type {
            #[inline(always)]
            fn items_mut(&mut self) -> &mut [T] {
                $as_mut_slice(self)
            }
        }
    )*};
}

items! {
    T: std::slice::from_ref, std::slice::from_mut;
    [T]: std::convert::identity, std::convert::identity;
    Vec<T>: Vec::as_slice, Vec::as_mut_slice;
}

impl<T: Plain> Items for Arc<[T]> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }
}

/// What MPI takes: an address, a count and a datatype.
pub type Region = (*mut c_void, MPI_Count, MPI_Datatype);

/// What a message can be sent from: any [`Items`], or a [`View`](crate::View).
///
/// # Safety
/// Only this crate may implement it.
pub unsafe trait Buffer {
    /// The caller must be allowed to call MPI. The region lasts while `self` is borrowed.
    #[doc(hidden)]
    unsafe fn region(&self) -> Region;
}

/// What a message can be received into: any [`ItemsMut`], or a [`ViewMut`](crate::ViewMut).
///
/// # Safety
/// Only this crate may implement it.
pub unsafe trait BufferMut: Buffer {
    /// Like `region`, and any bytes may be written there.
    #[doc(hidden)]
    unsafe fn region_mut(&mut self) -> Region;
}

#[inline(always)]
pub(crate) fn count_of<T: Plain>(len: usize) -> MPI_Count {
    (len * T::ELEMENTS) as MPI_Count
}

// SAFETY: the region is that of a borrowed slice.
unsafe impl<B: Items + ?Sized> Buffer for B {
    #[inline(always)]
    unsafe fn region(&self) -> Region {
        let items = self.items();
        // SAFETY: the caller's promise.
        (address(items.as_ptr().cast_mut(), items.len()), count_of::<B::Item>(items.len()), unsafe {
            B::Item::datatype()
        })
    }
}

// SAFETY: the region is that of a slice of plain values, which is borrowed alone.
unsafe impl<B: ItemsMut + ?Sized> BufferMut for B {
    #[inline(always)]
    unsafe fn region_mut(&mut self) -> Region {
        let items = self.items_mut();
        // SAFETY: the caller's promise.
        (address(items.as_mut_ptr(), items.len()), count_of::<B::Item>(items.len()), unsafe { B::Item::datatype() })
    }
}

/// An empty slice of bytes has the address 1, which is also `MPI_IN_PLACE`.
#[inline(always)]
pub(crate) fn address<T>(first: *mut T, len: usize) -> *mut c_void {
    if align_of::<T>() == 1 && (len == 0 || size_of::<T>() == 0) { std::ptr::null_mut() } else { first.cast() }
}
