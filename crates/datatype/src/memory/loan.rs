//! Memory that an operation may use until it ends.

use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Buffer, Region, Source, Target};
use crate::Datatype;

/// The lifetime is that of the datatype alone. [`Loan::keep`] frees it of that.
pub struct Loan<'t>(Region<'t>);

impl<'t> Loan<'t> {
    /// A null `base` is `MPI_BOTTOM`.
    ///
    /// # Safety
    /// `count * datatype.size()` must not overflow. Until the operation that gets the loan has ended, the items must be
    /// valid for what it does, and nothing else may write them, or read them if it writes.
    #[inline(always)]
    pub unsafe fn from_raw(base: *mut u8, count: usize, datatype: &'t Datatype) -> Self {
        Self(Region::new(base, count, datatype))
    }

    #[inline(always)]
    pub fn source(&self) -> Source<'_> {
        Source(self.0)
    }

    #[inline(always)]
    pub fn target(&mut self) -> Target<'_> {
        Target(self.0)
    }

    #[inline(always)]
    pub fn into_source(self) -> Source<'t> {
        Source(self.0)
    }

    #[inline(always)]
    pub fn into_target(self) -> Target<'t> {
        Target(self.0)
    }

    #[inline(always)]
    pub fn keep(self) -> Buffer {
        Buffer::lent(self.0)
    }
}

impl<'a> Source<'a> {
    /// # Safety
    /// What `start` returns must only read the items, and not after it has ended or been dropped.
    #[inline(always)]
    pub unsafe fn lend<T>(self, start: impl FnOnce(Loan<'a>) -> T) -> Borrowing<'a, T> {
        Borrowing(start(Loan(self.0)), PhantomData)
    }
}

impl<'a> Target<'a> {
    /// # Safety
    /// What `start` returns must not touch the items after it has ended or been dropped.
    #[inline(always)]
    pub unsafe fn lend<T>(self, start: impl FnOnce(Loan<'a>) -> T) -> Borrowing<'a, T> {
        Borrowing(start(Loan(self.0)), PhantomData)
    }
}

/// An operation that is under way on borrowed memory, which stays borrowed until this is dropped:
///
/// ```compile_fail,E0506
/// let mut bytes = [0; 8];
/// // SAFETY: the operation does nothing.
/// let operation = unsafe { ferry_datatype::Target::of(&mut bytes).lend(|_| ()) };
/// bytes[0] = 1;
/// ```
///
/// It must not be leaked. The crates that hold one deny `mem::forget`.
#[must_use]
pub struct Borrowing<'a, T>(T, PhantomData<&'a mut ()>);

impl<T> Drop for Borrowing<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {}
}

impl<T> Deref for Borrowing<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Future + Unpin> Future for Borrowing<'_, T> {
    type Output = T::Output;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T::Output> {
        Pin::new(&mut self.0).poll(context)
    }
}
