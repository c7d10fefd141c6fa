//! The operations of reductions.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use crate::ending::has_ended;
use crate::error::{check, output};
use crate::plain::Datatype;
use crate::raw::*;
use crate::request::Kept;
use crate::sealed::Sealed;
use crate::{Comm, Funneled, Integer, Level, Multiple, Number, Plain, Result};

/// An operation with its datatype, and how many of that make one value.
pub type Combiner = (MPI_Op, MPI_Datatype, usize);

/// How a reduction combines two values: [`Sum`] or its kin, a closure, or a reference to an [`Operation`].
///
/// A closure must be associative, and gets the value of the lower ranks first. A panic in it aborts the process.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(3)?;
/// let world = ferry::init()?;
/// let (mut product, modulus) = (world.rank() + 2, 7);
/// world.all_reduce(&mut product, |a: usize, b: usize| a * b % modulus)?;
/// assert_eq!(product, 2 * 3 * 4 % 7);
/// # Ok(()) }
/// ```
///
/// # Safety
/// Only this crate may implement it.
pub unsafe trait Op<T: Plain> {
    /// The caller must be allowed to call MPI. The combiner lasts until `call` returns.
    #[doc(hidden)]
    unsafe fn lend(&self, call: impl FnOnce(Combiner) -> Result<()>) -> Result<()>;
}

/// An operation that MPI has built in, as windows demand.
pub trait PredefinedOp<T: Plain>: Op<T> + Sealed {
    /// Its handle.
    const RAW: MPI_Op;
}

/// An operation for a nonblocking reduction: a predefined one or, at the level [`Multiple`], an [`Operation`].
///
/// # Safety
/// Only this crate may implement it.
pub unsafe trait AsyncOp<T: Plain, L>: Op<T> {
    /// What makes the combiner last.
    #[doc(hidden)]
    fn kept(&self) -> Option<Arc<Kept>> {
        None
    }
}

macro_rules! predefined {
    ($(#[$doc:meta] $name:ident = $raw:ident for $bound:ident;)*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        // SAFETY: the datatype is the value's own.
        unsafe impl<T: $bound> Op<T> for $name {
            #[inline(always)]
            unsafe fn lend(&self, call: impl FnOnce(Combiner) -> Result<()>) -> Result<()> {
                // SAFETY: the caller's promise.
                call(($raw, unsafe { T::datatype() }, T::ELEMENTS))
            }
        }

        // SAFETY: it lasts for ever.
        unsafe impl<T: $bound, L> AsyncOp<T, L> for $name {}

        impl Sealed for $name {}

        impl<T: $bound> PredefinedOp<T> for $name {
            const RAW: MPI_Op = $raw;
        }
    )*};
}

predefined! {
    /// Adds.
    Sum = MPI_SUM for Number;
    /// Multiplies.
    Product = MPI_PROD for Number;
    /// Takes the lesser.
    Min = MPI_MIN for Number;
    /// Takes the greater.
    Max = MPI_MAX for Number;
    /// Takes the bits that both have.
    BitAnd = MPI_BAND for Integer;
    /// Takes the bits that either has.
    BitOr = MPI_BOR for Integer;
    /// Takes the bits in which they differ.
    BitXor = MPI_BXOR for Integer;
}

/// MPI passes a function no context but the datatype. So each closure has a datatype, with its address as an attribute.
pub struct Registration {
    op: MPI_Op,
    datatype: Datatype,
}

static KEY: OnceLock<Result<c_int>> = OnceLock::new();

impl Registration {
    /// The closure must outlive the result. The threads that make and drop that must be allowed to call MPI.
    unsafe fn new<T: Plain, F: Fn(T, T) -> T + Sync>(closure: *const F, commutes: bool) -> Result<Self> {
        // SAFETY: the caller's promise. The datatype covers the padding too, so MPI's own buffers hold whole values.
        unsafe {
            let key = KEY.get_or_init(|| output(|key| MPI_Type_create_keyval(None, None, key, null_mut()))).clone()?;
            let datatype = Datatype::new(|new| MPI_Type_contiguous_c(size_of::<T>() as i64, MPI_BYTE, new))?;
            check(MPI_Type_set_attr(datatype.0, key, closure.cast_mut().cast()))?;
            Ok(Self { op: output(|op| MPI_Op_create_c(Some(apply::<T, F>), commutes.into(), op))?, datatype })
        }
    }

    fn combiner(&self) -> Combiner {
        (self.op, self.datatype.0, 1)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !has_ended() {
            // SAFETY: it is ours, and no reduction uses it any more.
            unsafe { MPI_Op_free(&mut self.op) };
        }
    }
}

unsafe extern "C" fn apply<T: Plain, F: Fn(T, T) -> T>(
    left: *mut c_void,
    right: *mut c_void,
    len: *mut MPI_Count,
    datatype: *mut MPI_Datatype,
) {
    let (mut closure, left, right) = (std::ptr::null::<F>(), left.cast::<T>(), right.cast::<T>());
    let key = KEY.get().and_then(|key| key.as_ref().ok()).expect("a registration has made it");
    // SAFETY: MPI passes the registration's datatype, and that many values in each buffer, aligned or not.
    unsafe {
        MPI_Type_get_attr(*datatype, *key, (&raw mut closure).cast(), &mut 0);
        let closure = closure.as_ref().expect("MPI passes the datatype that it was given");
        for at in 0..*len as usize {
            right.add(at).write_unaligned(closure(left.add(at).read_unaligned(), right.add(at).read_unaligned()));
        }
    }
}

/// For when MPI ends. No closure may be registered afterwards.
pub(crate) unsafe fn free_key() {
    // SAFETY: the caller's promise.
    KEY.get().into_iter().flatten().for_each(|&key| _ = unsafe { MPI_Type_free_keyval(&mut { key }) });
}

// SAFETY: the registration is for this type, and ends before the borrow does.
unsafe impl<T: Plain, F: Fn(T, T) -> T + Sync> Op<T> for F {
    unsafe fn lend(&self, call: impl FnOnce(Combiner) -> Result<()>) -> Result<()> {
        // SAFETY: the caller's promise.
        call(unsafe { Registration::new(self, false) }?.combiner())
    }
}

/// A closure that MPI has been told of once, which spares each reduction that work.
pub struct Operation<T, L = Funneled> {
    combiner: Combiner,
    kept: Arc<Kept>,
    marker: PhantomData<(T, L)>,
}

impl<L: Level> Comm<L> {
    /// Prepares a closure for many reductions, on any communicator. One that `commutes` may be quicker.
    pub fn operation<T: Plain>(
        &self,
        commutes: bool,
        closure: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Operation<T, L>> {
        let closure = Arc::new(closure);
        // SAFETY: the result keeps the closure, and has the communicator's level.
        let registration = unsafe { Registration::new(Arc::as_ptr(&closure), commutes) }?;
        let combiner = registration.combiner();
        let kept = Arc::new(Kept::Closure { _registration: registration, _closure: closure });
        Ok(Operation { combiner, kept, marker: PhantomData })
    }
}

// SAFETY: the registration is for this type.
unsafe impl<T: Plain, L> Op<T> for &Operation<T, L> {
    #[inline(always)]
    unsafe fn lend(&self, call: impl FnOnce(Combiner) -> Result<()>) -> Result<()> {
        call(self.combiner)
    }
}

// SAFETY: at this level, any thread may drop the registration.
unsafe impl<T: Plain> AsyncOp<T, Multiple> for &Operation<T, Multiple> {
    fn kept(&self) -> Option<Arc<Kept>> {
        Some(self.kept.clone())
    }
}
