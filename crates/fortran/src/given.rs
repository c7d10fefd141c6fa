//! An argument as Fortran passes it.

/// The address of an argument, or the length of a string.
///
/// Only the program makes one. Its accessors rely on the promise made to `call::run`: that it is the argument which its
/// conversion expects.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Given(*mut u8);

impl Given {
    /// An optional argument that is absent.
    pub const NONE: Given = Given(std::ptr::null_mut());

    #[inline]
    pub fn address(self) -> i64 {
        address_of(self.0)
    }

    /// Some compilers pass a length in 32 bits.
    pub fn length(self) -> usize {
        self.0.addr() as u32 as usize
    }

    #[inline]
    pub fn read<T: Copy>(self) -> T {
        // SAFETY: the promise above.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }

    /// A negative count gives zero. C raises the error, if it is one.
    #[inline]
    pub fn count(self) -> usize {
        self.read::<i32>().try_into().unwrap_or(0)
    }

    #[inline]
    pub fn write<T: Copy>(self, value: T) {
        // SAFETY: the promise above.
        unsafe { self.0.cast::<T>().write_unaligned(value) }
    }

    #[inline]
    pub fn write_if_present(self, value: i32) {
        if !self.0.is_null() {
            self.write(value);
        }
    }

    #[inline]
    pub fn offset(self, bytes: isize) -> Given {
        Given(self.0.wrapping_offset(bytes))
    }

    /// The first elements of an array of default integers.
    #[inline]
    pub fn integers(self, count: usize) -> impl Iterator<Item = Given> {
        (0..count).map(move |nth| self.offset((nth * size_of::<i32>()) as isize))
    }

    pub fn read_bytes(self, into: &mut [u8]) {
        // SAFETY: the promise above.
        unsafe { self.0.copy_to(into.as_mut_ptr(), into.len()) }
    }

    pub fn write_bytes(self, bytes: &[u8]) {
        // SAFETY: the promise above.
        unsafe { self.0.copy_from(bytes.as_ptr(), bytes.len()) }
    }
}

/// A pointer as an argument for C.
#[inline]
pub fn address_of<T>(pointer: *const T) -> i64 {
    pointer.expose_provenance() as i64
}
