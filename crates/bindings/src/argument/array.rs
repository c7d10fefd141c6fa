//! Arrays of integers or handles.

use std::marker::PhantomData;
use std::ops::Range;

use ferry_core::error::{Error, Result};

use super::{Argument, Decode, Encode, Name, Pointer};
use crate::abi::{Constant, trim_handle};

const SKIPPED_AT_ONCE: usize = 8;

/// Its length comes from other arguments. It may be null as long as no item is touched.
#[derive(Clone, Copy)]
pub struct Array<T>(pub(super) Pointer, pub(super) PhantomData<T>);

impl<T> Argument<Pointer> for Array<T> {
    #[inline(always)]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw, PhantomData))
    }
}

impl<T> Array<T> {
    /// Whether the program passed a sentinel such as `MPI_UNWEIGHTED`.
    pub fn is(&self, sentinel: Constant) -> bool {
        self.0.address as i64 == sentinel.value()
    }

    /// The first index in the range whose item is not this handle, or else its end.
    #[inline(always)]
    pub fn skip_all(&self, handle: Constant, Range { start, end }: Range<usize>) -> usize {
        // SAFETY: the body keeps to the length that the standard gives this array.
        let difference = |index: usize| trim_handle(unsafe { self.0.load(index) }) ^ handle.value();
        if self.0.address.is_null() || start >= end || difference(start) != 0 {
            return start.min(end);
        }
        let mut at = start;
        while end - at >= SKIPPED_AT_ONCE && (0..SKIPPED_AT_ONCE).fold(0, |all, nth| all | difference(at + nth)) == 0 {
            at += SKIPPED_AT_ONCE;
        }
        (at..end).find(|&index| difference(index) != 0).unwrap_or(end)
    }

    /// Tells the compiler the width of the items, where it cannot see that.
    #[inline(always)]
    pub fn of_handles(self) -> Self {
        Self(Pointer { width: super::Width::Handle, ..self.0 }, PhantomData)
    }

    /// From item `count` on.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        let address = self.0.address.wrapping_add(count * if self.0.is_long() { 8 } else { 4 });
        Self(Pointer { address, ..self.0 }, PhantomData)
    }

    /// For an output, before the routine does anything that cannot be undone.
    #[inline(always)]
    pub fn check_room(&self, len: usize) -> Result<()> {
        if len > 0 { self.0.non_null().map(drop) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: T) -> Result<()>
    where
        T: Encode,
    {
        // SAFETY: the body keeps to the length that the standard gives this array.
        unsafe { self.0.non_null()?.store(index, value.encode()?) }
    }

    pub fn write(&self, values: impl IntoIterator<Item = T>) -> Result<()>
    where
        T: Encode,
    {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.set(index, value))
    }
}

impl<T: Decode> Array<T> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Result<T> {
        // SAFETY: the body keeps to the length that the standard gives this array.
        let value = unsafe { self.0.non_null()?.load(index) };
        T::decode(value).map_err(|error| blame::<T>(error, self.0.name, index, value))
    }

    pub fn read(&self, len: usize) -> Result<Vec<T>> {
        // A wild length must not allocate before a wrong item is found.
        let mut items = Vec::with_capacity(len.min(1 << 12));
        (0..len).try_for_each(|index| self.get(index).map(|item| items.push(item))).map(|()| items)
    }
}

#[cold]
#[inline(never)]
fn blame<T: Decode>(error: Error, name: Name, index: usize, value: i64) -> Error {
    error.argument(format_args!("{name}[{index}]"), T::show(value))
}
