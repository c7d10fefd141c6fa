//! Strings.

use std::borrow::Cow;
use std::ffi::CStr;

use ferry_core::error::Result;

use super::{Argument, Pointer};

/// A string from the program, for the length of the call.
#[derive(Clone, Copy)]
pub struct Str<'a>(pub &'a [u8]);

impl Argument<Pointer> for Str<'_> {
    #[inline]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        // SAFETY: the program passed a C string.
        Ok(Str(unsafe { CStr::from_ptr(raw.non_null()?.address.cast()) }.to_bytes()))
    }
}

impl<'a> Str<'a> {
    pub fn lossy(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }
}

/// Where a string goes.
pub struct StrOut(Pointer);

impl Argument<Pointer> for StrOut {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl StrOut {
    pub fn is_null(&self) -> bool {
        self.0.address.is_null()
    }

    /// Writes what fits in `capacity` bytes, terminator included. Returns the length written.
    pub fn write(&self, text: impl AsRef<[u8]>, capacity: usize) -> Result<usize> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        let (out, text) = (self.0.non_null()?.address, text.as_ref());
        let len = text.len().min(room);
        // SAFETY: the standard gives the program's array `capacity` bytes.
        unsafe {
            out.copy_from(text.as_ptr(), len);
            out.add(len).write(0);
        }
        Ok(len)
    }
}
