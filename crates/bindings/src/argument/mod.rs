//! Arguments, from what C passes to what a routine's body takes. The body's parameter type picks the conversion.
//!
//! Every pointer cast is written here, once. A value that wraps a pointer stands for the caller's promise that it is
//! valid as the standard demands for this routine; bodies keep to the lengths that the standard gives.

mod array;
mod blocks;
mod buffer;
mod form;
mod function;
mod indirect;
mod place;
mod status;
mod text;
mod value;

pub use array::Array;
pub use blocks::{Items, typed_blocks};
pub use buffer::Address;
use ferry_core::error;
use ferry_core::error::{Error, Result};
pub use form::Form;
pub use indirect::{Argv, LateStr, Pointers};
pub use place::{InOut, Out};
pub use status::{StatusOut, StatusRef, Statuses};
pub use text::{Str, StrOut};
pub(crate) use value::enumeration;
pub use value::{Count, Decode, Encode, Late};

use crate::abi::c;

/// One word, which keeps error paths out of the way of fast ones.
pub type Name = &'static &'static str;

/// An argument passed by value.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub value: i64,
    pub name: Name,
}

/// An argument passed by address.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: *mut u8,
    /// Of the integers or handles that it points to.
    pub width: Width,
    pub name: Name,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Int,
    Long,
    Handle,
}

pub trait Argument<Raw>: Sized {
    /// # Safety
    /// `raw` is what the program passed for a parameter of the matching kind.
    unsafe fn from_c(raw: Raw) -> Result<Self>;
}

/// For a pointer that the body does not use, or passes on unread.
impl Argument<Pointer> for Pointer {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(raw)
    }
}

impl Pointer {
    #[inline(always)]
    pub fn non_null(self) -> Result<Self> {
        if self.address.is_null() { Err(null_pointer(self.name)) } else { Ok(self) }
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.width == Width::Long || (self.width == Width::Handle && c::HANDLE_BYTES.value() == 8)
    }

    /// # Safety
    /// The pointer is valid for `index + 1` items.
    #[inline(always)]
    unsafe fn load(self, index: usize) -> i64 {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_long() {
                self.address.cast::<i64>().add(index).read_unaligned()
            } else {
                self.address.cast::<i32>().add(index).read_unaligned().into()
            }
        }
    }

    /// # Safety
    /// The pointer is valid for `index + 1` items.
    #[inline(always)]
    unsafe fn store(self, index: usize, value: i64) -> Result<()> {
        if self.width == Width::Int && i32::try_from(value).is_err() {
            return Err(too_large(self.name, value));
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_long() {
                self.address.cast::<i64>().add(index).write_unaligned(value);
            } else {
                self.address.cast::<i32>().add(index).write_unaligned(value as i32);
            }
        }
        Ok(())
    }
}

/// A handle, passed by value or by address.
pub trait Source {
    /// # Safety
    /// A pointer must be null or readable.
    unsafe fn value_or_zero(self) -> i64;
}

impl Source for Scalar {
    #[inline(always)]
    unsafe fn value_or_zero(self) -> i64 {
        self.value
    }
}

impl Source for Pointer {
    unsafe fn value_or_zero(self) -> i64 {
        // SAFETY: the caller's promise.
        if self.address.is_null() { 0 } else { unsafe { self.load(0) } }
    }
}

#[cold]
#[inline(never)]
fn null_pointer(name: Name) -> Error {
    error!(Arg, "{name} is a null pointer")
}

#[cold]
#[inline(never)]
fn too_large(name: Name, value: i64) -> Error {
    error!(ValueTooLarge, "{name} would be {value}, which does not fit in an int; use the routine's _c form")
}
