//! `MPI_Status`, in the ABI's layout.

use ferry_core::error;
use ferry_core::error::{Code, Result};
use ferry_core::status::{Completion, Status};

use super::{Argument, Decode, Encode, Pointer};
use crate::abi::{Constant, c};

const CANCELLED: u64 = 1 << 63;

/// A status that really is there.
#[derive(Clone, Copy)]
pub struct StatusRef(pub(super) *mut i32);

impl Argument<Pointer> for StatusRef {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { StatusOut::from_c(raw) }?.place().ok_or_else(|| error!(Arg, "{} is MPI_STATUS_IGNORE", raw.name))
    }
}

impl StatusRef {
    /// Lends an empty status to one of the program's callbacks, and returns what it made of it.
    pub fn filled_by<R>(fill: impl FnOnce(*mut i32) -> R) -> Result<(Status, R)> {
        let mut room = [0_u64; 4];
        let status = StatusRef(room.as_mut_ptr().cast());
        status.write(Status::EMPTY)?;
        let result = fill(status.0);
        Ok((status.read()?, result))
    }

    /// `field` is `F_SOURCE`, `F_TAG` or `F_ERROR`.
    #[inline(always)]
    pub fn get<T: Decode>(self, field: Constant) -> Result<T> {
        // SAFETY: the ABI has this field in a status.
        T::decode(unsafe { self.0.add(field.size()).read() }.into())
    }

    #[inline(always)]
    pub fn set(self, field: Constant, value: impl Encode) -> Result<()> {
        // SAFETY: the ABI has this field in a status.
        unsafe { self.0.add(field.size()).write(value.encode()? as i32) };
        Ok(())
    }

    #[inline(always)]
    fn count(self) -> *mut u64 {
        self.0.wrapping_add(c::STATUS_COUNT.size()).cast()
    }

    /// Copies the unused words too, since programs compare statuses as bytes.
    pub fn copy_from(self, other: StatusRef) {
        // SAFETY: both are statuses of this ABI.
        unsafe { self.0.copy_from(other.0, c::F_STATUS_SIZE.size()) }
    }

    pub fn read(self) -> Result<Status> {
        // SAFETY: the ABI leaves these two ints to the library.
        let count = unsafe { self.count().read_unaligned() };
        let (len, cancelled) = ((count & !CANCELLED) as usize, count & CANCELLED != 0);
        Ok(Status { source: self.get(c::F_SOURCE)?, tag: self.get(c::F_TAG)?, len, cancelled })
    }

    /// Leaves the error field alone, as the standard demands of most routines.
    #[inline(always)]
    pub fn write(self, status: Status) -> Result<()> {
        // SAFETY: the ABI leaves these two ints to the library.
        unsafe { self.count().write_unaligned(status.len as u64 | if status.cancelled { CANCELLED } else { 0 }) };
        self.set(c::F_SOURCE, status.source)?;
        self.set(c::F_TAG, status.tag)
    }
}

/// Where a status goes, unless it is ignored.
#[derive(Clone, Copy)]
pub struct StatusOut(*mut i32);

impl Argument<Pointer> for StatusOut {
    #[inline(always)]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        if raw.address.is_null() && c::STATUS_IGNORE.value() != 0 {
            raw.non_null()?;
        }
        Ok(Self(raw.address.cast()))
    }
}

impl StatusOut {
    #[inline(always)]
    fn place(self) -> Option<StatusRef> {
        (self.0 as i64 != c::STATUS_IGNORE.value()).then_some(StatusRef(self.0))
    }

    #[inline(always)]
    pub fn write(self, status: impl Into<Status>) -> Result<()> {
        self.write_at(0, status)
    }

    /// Writes a later status of the same array.
    #[inline(always)]
    pub fn write_at(self, index: usize, status: impl Into<Status>) -> Result<()> {
        match self.place() {
            Some(first) => StatusRef(first.0.wrapping_add(index * c::F_STATUS_SIZE.size())).write(status.into()),
            None => Ok(()),
        }
    }

    /// A later status of the same array.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        self.place().map_or(self, |first| Self(first.0.wrapping_add(count * c::F_STATUS_SIZE.size())))
    }

    /// Writes the status, and returns the operation's error.
    #[inline(always)]
    pub fn report(self, completion: Completion) -> Result<()> {
        self.write(completion.status)?;
        completion.error.map_or(Ok(()), Err)
    }

    /// For a null or inactive request.
    pub fn write_empty(self) -> Result<()> {
        self.write(Status::EMPTY)?;
        self.write_error(Code::Success)
    }

    pub fn write_error(self, code: Code) -> Result<()> {
        self.place().map_or(Ok(()), |place| place.set(c::F_ERROR, code))
    }
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`. It may be null as long as none is touched.
#[derive(Clone, Copy)]
pub struct Statuses(Pointer);

impl Argument<Pointer> for Statuses {
    #[inline(always)]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl Statuses {
    #[inline(always)]
    pub fn at(&self, index: usize) -> Result<StatusOut> {
        // SAFETY: the body keeps to the number of statuses that the standard gives this array.
        Ok(unsafe { StatusOut::from_c(self.0) }?.skip(index))
    }
}
