//! Arguments for a [shortcut](crate::shortcut): only the ordinary values, and `None` rather than an error.

use std::marker::PhantomData;

use super::{Address, Out, Pointer, Scalar, StatusOut, StatusRef};
use crate::abi::c;
use crate::handle::{Kind, Ref};

pub trait Glance<Raw>: Sized {
    /// # Safety
    /// `raw` is what the program passed for a parameter of the matching kind.
    unsafe fn glance(raw: Raw) -> Option<Self>;
}

/// A count, a rank or a tag. Every ABI's special ranks and tags are negative.
impl Glance<Scalar> for usize {
    #[inline(always)]
    unsafe fn glance(raw: Scalar) -> Option<Self> {
        raw.value.try_into().ok()
    }
}

impl<T: Kind> Glance<Scalar> for Ref<T> {
    #[inline(always)]
    unsafe fn glance(raw: Scalar) -> Option<Self> {
        Ref::cached(raw.value)
    }
}

impl Glance<Pointer> for Address {
    #[inline(always)]
    unsafe fn glance(raw: Pointer) -> Option<Self> {
        Some(Address(raw))
    }
}

impl<T> Glance<Pointer> for Out<T> {
    #[inline(always)]
    unsafe fn glance(raw: Pointer) -> Option<Self> {
        (!raw.address.is_null()).then_some(Out(raw, PhantomData))
    }
}

impl Glance<Pointer> for StatusOut {
    #[inline(always)]
    unsafe fn glance(raw: Pointer) -> Option<Self> {
        if raw.address as i64 == c::STATUS_IGNORE.value() {
            return Some(StatusOut(None));
        }
        (!raw.address.is_null()).then_some(StatusOut(Some(StatusRef(raw.address.cast()))))
    }
}
