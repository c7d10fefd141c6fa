//! The constants of the ABI that this library was linked for.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// One row of `api/constants.txt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    index: u16,
    /// The rows from here on that have the same C type.
    run: u16,
}

/// Every constant, without its `MPI_`.
#[allow(dead_code)]
pub mod c {
    use super::Constant;

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

// SAFETY: the installer generates both arrays, read-only, from the same table as `ROWS`.
unsafe extern "C" {
    safe static ferry_constants: [i64; c::ROWS];
    safe static ferry_fortran_constants: [i32; c::ROWS];
}

/// The value of a constant that the ABI lacks.
const ABSENT: i64 = i64::MIN;

impl Constant {
    #[inline(always)]
    pub fn value(self) -> i64 {
        ferry_constants[self.index as usize]
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.value() as usize
    }

    pub fn exists(self) -> bool {
        self.value() != ABSENT
    }

    /// The integer that stands for this handle in Fortran.
    #[inline]
    pub fn fortran(self) -> i32 {
        ferry_fortran_constants[self.index as usize]
    }

    pub fn name(self) -> &'static str {
        c::NAMES[self.index as usize]
    }

    /// This constant and those of its C type that follow it: from a null handle, all handles of its type.
    pub fn and_kin(self) -> impl Iterator<Item = Constant> {
        (0..self.run).map(move |nth| self.kin(nth.into()))
    }

    /// The one of `and_kin` that fits `key`. It remembers where that was, since there may be a hundred.
    #[inline]
    pub fn find_kin(self, key: i64, fits: impl Fn(Constant) -> bool) -> Option<Constant> {
        static PLACES: [AtomicU8; 1024] = [const { AtomicU8::new(0) }; _];
        let place = &PLACES[((key as u32 ^ u32::from(self.index) << 12).wrapping_mul(0x9e37_79b1) >> 22) as usize];
        let known = Some(place.load(Relaxed)).filter(|&nth| u16::from(nth) < self.run).map(|nth| self.kin(nth.into()));
        known.filter(|&constant| fits(constant)).or_else(|| {
            let nth = self.and_kin().position(&fits)?;
            place.store(nth as u8, Relaxed);
            Some(self.kin(nth))
        })
    }

    #[inline]
    pub fn kin(self, nth: usize) -> Constant {
        Constant { index: self.index + nth as u16, run: self.run - nth as u16 }
    }
}

/// Drops what a register holds beyond the ABI's handle.
#[inline(always)]
pub fn trim_handle(raw: i64) -> i64 {
    raw & c::HANDLE_MASK.value()
}
