//! Pointers to one integer or handle.

use std::marker::PhantomData;
use std::sync::Arc;

use ferry_core::error::Result;

use super::value::decode_named;
use super::{Argument, Decode, Encode, Pointer, Width};
use crate::handle::{self, HandleKind, Lent, Ref};

/// Where a result goes. It is not null.
pub struct Out<T>(pub(super) Pointer, pub(super) PhantomData<T>);

impl<T> Argument<Pointer> for Out<T> {
    #[inline(always)]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw.non_null()?, PhantomData))
    }
}

/// `None` for a null pointer.
impl<T> Argument<Pointer> for Option<Out<T>> {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok((!raw.address.is_null()).then_some(Out(raw, PhantomData)))
    }
}

impl<T: Encode> Out<T> {
    #[inline(always)]
    pub fn write(&self, value: T) -> Result<()> {
        // SAFETY: the program passed a place for one item.
        unsafe { self.0.store(0, value.encode()?) }
    }
}

impl Out<Option<usize>> {
    /// Writes `MPI_UNDEFINED` for a value that does not fit, as the standard asks of sizes and counts.
    pub fn write_if_it_fits(&self, value: Option<usize>) -> Result<()> {
        let most = if self.0.width == Width::Int { i32::MAX as usize } else { i64::MAX as usize };
        self.write(value.filter(|&value| value <= most))
    }
}

/// A value that the routine reads and then replaces. It is not null.
pub struct InOut<T>(Pointer, PhantomData<T>);

impl<T> Argument<Pointer> for InOut<T> {
    #[inline(always)]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw.non_null()?, PhantomData))
    }
}

/// `None` for a null pointer.
impl<T> Argument<Pointer> for Option<InOut<T>> {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok((!raw.address.is_null()).then_some(InOut(raw, PhantomData)))
    }
}

impl<T: Decode> InOut<T> {
    #[inline(always)]
    pub fn read(&self) -> Result<T> {
        // SAFETY: the program passed one item.
        decode_named(unsafe { self.0.load(0) }, self.0.name)
    }

    #[inline(always)]
    pub fn write(&self, value: impl Encode) -> Result<()> {
        // SAFETY: the program passed one item.
        unsafe { self.0.store(0, value.encode()?) }
    }
}

impl<T: HandleKind> InOut<Ref<T>> {
    /// The object, which the program must be allowed to free.
    #[inline]
    pub fn freeable(&self) -> Result<Arc<T>> {
        self.lent_to_free().map(|object| object.share())
    }

    #[inline(always)]
    pub fn lent_to_free(&self) -> Result<Lent<T>> {
        // SAFETY: the program passed one item.
        let object: Lent<T> = decode_named(unsafe { self.0.load(0) }, self.0.name)?;
        handle::check_freeable(&**object, self.0.name).map(|()| object)
    }

    /// Gives up the handle and sets it to null. The object lives on while anything else uses it.
    #[inline]
    pub fn free(&self) -> Result<()> {
        self.release(self.lent_to_free()?)
    }

    #[inline(always)]
    pub fn release(&self, object: Lent<T>) -> Result<()> {
        handle::release(object);
        self.write(None::<Arc<T>>)
    }
}

/// Where a nonblocking call puts its result, from whichever thread finishes it.
pub struct Later<T>(Out<T>);

// SAFETY: the program leaves the place alone until the request is complete.
unsafe impl<T> Send for Later<T> {}

impl<T: Encode> Later<T> {
    pub fn write(self, value: T) -> Result<()> {
        self.0.write(value)
    }
}

impl<T> Out<T> {
    pub fn later(self) -> Later<T> {
        Later(self)
    }
}

impl<T> InOut<T> {
    /// Of one item.
    #[inline(always)]
    pub fn as_array(&self) -> super::Array<T> {
        super::Array(self.0, PhantomData)
    }

    pub fn later(self) -> Later<T> {
        Later(Out(self.0, PhantomData))
    }
}
