//! What files need: data to and from one with no copy on the way, and types laid out for another representation.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd};

use crate::memory::Region;
use crate::{Datatype, Result, Source, Target, TypeError};

impl Datatype {
    /// For a type whose distances are all whole items of `old`: the same arrangement of items of `new`.
    pub fn with_element(&self, old: &Datatype, new: &Datatype) -> Result<Datatype> {
        if self.is_same(old) {
            return Ok(new.clone());
        }
        let scale = |bytes| Datatype::rescale(bytes, old, new);
        Datatype::of_shape(self.shape().converted(scale, |part| part.with_element(old, new))?)
    }

    /// The bytes across as many items of `new` as `bytes` are of `old`.
    pub fn rescale(bytes: isize, old: &Datatype, new: &Datatype) -> Result<isize> {
        bytes.checked_div(old.extent()).unwrap_or(0).checked_mul(new.extent()).ok_or(TypeError::Overflow)
    }
}

impl Target<'_> {
    /// Returns the bytes read, which are fewer than the buffer holds only at the end of the file.
    pub fn read_from(&mut self, file: BorrowedFd<'_>, offset: i64) -> io::Result<usize> {
        // SAFETY: `repeat` stays within the buffer's data.
        self.0.repeat(offset, |at, len, offset| unsafe { libc::pread(file.as_raw_fd(), at.cast(), len, offset) })
    }
}

impl Source<'_> {
    /// Writes everything, or fails.
    pub fn write_to(&self, file: BorrowedFd<'_>, offset: i64) -> io::Result<()> {
        // SAFETY: `repeat` stays within the buffer's data.
        let write = |at: *mut u8, len, offset| unsafe { libc::pwrite(file.as_raw_fd(), at.cast(), len, offset) };
        if self.0.repeat(offset, write)? == self.len() { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
    }
}

impl Region<'_> {
    /// Calls until all is moved, or a call moves nothing.
    fn repeat(&self, offset: i64, call: impl Fn(*mut u8, usize, i64) -> isize) -> io::Result<usize> {
        let (start, mut done) = (self.dense_start().ok_or(ErrorKind::InvalidInput)?, 0);
        while done < self.len() {
            let moved = call(start.wrapping_add(done), self.len() - done, offset.saturating_add(done as i64));
            match usize::try_from(moved).map_err(|_| io::Error::last_os_error()) {
                Ok(0) => break,
                Ok(moved) => done += moved,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(done)
    }
}
