//! The copy of consecutive bytes.

use std::mem::MaybeUninit;

/// Copies `len` bytes, with inline moves up to 32. The ranges may overlap.
///
/// # Safety
/// `len` bytes must be readable at `from` and writable at `to`.
#[inline(always)]
pub(crate) unsafe fn dense(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each branch stays within `len` bytes, for which the caller vouches.
    unsafe {
        if len <= 16 {
            if len >= 8 {
                both_ends::<8>(from, to, len);
            } else if len >= 4 {
                both_ends::<4>(from, to, len);
            } else if len >= 2 {
                both_ends::<2>(from, to, len);
            } else if len == 1 {
                fixed::<1>(from, to);
            }
        } else if len <= 32 {
            both_ends::<16>(from, to, len);
        } else {
            std::ptr::copy(from, to, len);
        }
    }
}

/// # Safety
/// `N` bytes must be readable at `from` and writable at `to`.
#[inline(always)]
pub(crate) unsafe fn fixed<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise; byte arrays need no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies `N` to `2 * N` bytes as the first `N` and the last `N`.
///
/// # Safety
/// `len` must be at least `N`, and that many bytes readable at `from` and writable at `to`.
#[inline(always)]
pub(crate) unsafe fn both_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both windows lie within `len` bytes; byte arrays need no alignment.
    unsafe {
        let tail = from.add(len - N).cast::<MaybeUninit<[u8; N]>>().read();
        fixed::<N>(from, to);
        to.add(len - N).cast::<MaybeUninit<[u8; N]>>().write(tail);
    }
}
