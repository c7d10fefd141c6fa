//! The copy of consecutive bytes.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

/// Copies `len` bytes, with inline moves up to 32. The ranges may overlap.
///
/// # Safety
/// `len` bytes must be readable at `from` and writable at `to`.
#[inline(always)]
pub(crate) unsafe fn dense(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { short_or(from, to, len, || long::<false, 1>(from, to, len)) }
}

/// # Safety
/// As for [`dense`].
#[inline(always)]
unsafe fn short_or(from: *const u8, to: *mut u8, len: usize, longer: impl FnOnce()) {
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
            longer();
        }
    }
}

/// Appends with the copy that is fastest here.
#[inline(always)]
pub fn append<const N: usize>(to: &mut SmallVec<[u8; N]>, bytes: &[u8]) {
    to.reserve(bytes.len());
    // SAFETY: there is room for the bytes, and they are written before the length covers them.
    unsafe {
        dense(bytes.as_ptr(), to.as_mut_ptr().add(to.len()), bytes.len());
        to.set_len(to.len() + bytes.len());
    }
}

/// From here, a buffer fills as fast in two streams from a cache, and up to a sixth faster from memory.
const TWO_STREAM_BYTES: usize = 128 << 10;
/// A buffer this large would push everything else out of the caches, and its own start too.
const UNCACHED_BYTES: usize = 8 << 20;

/// Like [`dense`], into part of a buffer of `whole` bytes.
///
/// # Safety
/// As for [`dense`].
#[inline(always)]
pub(crate) unsafe fn dense_into(whole: usize, from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        short_or(
            from,
            to,
            len,
            #[inline(always)]
            || match whole {
                ..TWO_STREAM_BYTES => long::<false, 1>(from, to, len),
                TWO_STREAM_BYTES..UNCACHED_BYTES => long::<false, 2>(from, to, len),
                _ => uncached(from, to, len),
            },
        )
    }
}

/// Like [`dense`], with stores that bypass the caches on processors where that has been measured to pay.
///
/// # Safety
/// As for [`dense`].
#[inline(always)]
pub(crate) unsafe fn uncached(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { long::<true, 1>(from, to, len) }
}

/// Whether [`Source::pack_uncached_into`](crate::Source::pack_uncached_into) really bypasses the caches on this processor.
pub fn has_uncached_stores() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *x86::BEST_COPY == x86::Method::Vectors;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether a plain store has been measured to be slow on this processor where a distant core has read the line.
pub fn rewrites_slowly() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *x86::BEST_COPY != x86::Method::Library;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// From here the C library may copy with `rep movsb`.
#[cfg(target_arch = "x86_64")]
const STRING_MOVE_BYTES: usize = 2048;

/// Copies `STREAMS` parts of the range in step.
///
/// # Safety
/// As for [`dense`].
#[inline(never)]
unsafe fn long<const UNCACHED: bool, const STREAMS: usize>(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len >= STRING_MOVE_BYTES {
        // SAFETY: the caller's promise.
        return unsafe { x86::long::<UNCACHED, STREAMS>(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy(from, to, len) }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::{__cpuid, __m256i, _mm_sfence, _mm256_stream_si256};
    use std::sync::LazyLock;

    use super::dense;

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Method {
        Library,
        /// Before Zen 5, `rep movsb` is five times slower when the target lies a few bytes after the source modulo 4 KiB,
        /// which is just how a buffer from `malloc` lies against a block of shared memory.
        Vectors,
        /// From Zen 5, it writes whole lines without fetching them from their last reader. The C library may not use it.
        StringMove,
    }

    const ZEN_5_FAMILY: u32 = 0x1A;

    pub static BEST_COPY: LazyLock<Method> = LazyLock::new(|| {
        let signature = __cpuid(1).eax;
        match is_x86_feature_detected!("avx2") && __cpuid(0).ebx == u32::from_le_bytes(*b"Auth") {
            true if (signature >> 8 & 0xF) + (signature >> 20 & 0xFF) >= ZEN_5_FAMILY => Method::StringMove,
            true => Method::Vectors,
            false => Method::Library,
        }
    });

    /// # Safety
    /// The two ranges are valid, and at least `STEP` bytes long.
    #[inline(never)]
    pub unsafe fn long<const UNCACHED: bool, const STREAMS: usize>(from: *const u8, to: *mut u8, len: usize) {
        let are_apart = from.addr().abs_diff(to.addr()) >= len;
        // SAFETY: the caller's promise. By hand, the processor has AVX2 and the ranges are apart.
        unsafe {
            match if are_apart { *BEST_COPY } else { Method::Library } {
                Method::Library => std::ptr::copy(from, to, len),
                Method::StringMove if !UNCACHED => by_string_move(from, to, len),
                Method::Vectors | Method::StringMove => by_vectors::<UNCACHED, STREAMS>(from, to, len),
            }
        }
    }

    /// # Safety
    /// The two ranges are valid and apart.
    #[inline(always)]
    unsafe fn by_string_move(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise. Later stores stay after those of the whole string.
        unsafe {
            asm!("rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _, options(nostack, preserves_flags));
        }
    }

    type Step = [__m256i; 4];
    const STEP: usize = size_of::<Step>();

    /// # Safety
    /// AVX2 is present, and the two ranges are valid, apart and at least `STEP` bytes long.
    #[target_feature(enable = "avx2")]
    unsafe fn by_vectors<const UNCACHED: bool, const STREAMS: usize>(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: every step lies within `len` bytes, and those of the loop start on a cache line of the target.
        unsafe {
            let start = to.addr().wrapping_neg() % 64;
            let stream = (len - start) / (STREAMS * STEP) * STEP;
            dense(from, to, start);
            let mut first = start;
            while first < start + stream {
                for at in (0..STREAMS).map(|nth| first + nth * stream) {
                    let vectors = from.add(at).cast::<Step>().read_unaligned();
                    for (nth, vector) in vectors.into_iter().enumerate() {
                        let place = to.add(at).cast::<__m256i>().add(nth);
                        // Volatile, or the compiler turns the loop back into a call of `memcpy`.
                        if UNCACHED { _mm256_stream_si256(place, vector) } else { place.write_volatile(vector) }
                    }
                }
                first += STEP;
            }
            // Not back over the lines before: a cached store there would have to fetch them from memory again.
            let end = start + STREAMS * stream;
            dense(from.add(end), to.add(end), len - end);
            if UNCACHED {
                _mm_sfence();
            }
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

#[cfg(test)]
mod tests {
    #[test]
    fn exactly_the_range_is_copied_at_any_length_and_alignment() {
        let source: Vec<u8> = (0..2700).map(|at| (at % 251) as u8 + 1).collect();
        for len in (0..70).chain(2040..2630) {
            for (shift, whole) in [(0, 0), (1, usize::MAX), (16, 1 << 20), (63, 0), (64, usize::MAX)] {
                let mut target = vec![0; 2700];
                // SAFETY: both vectors hold the range.
                unsafe { super::dense_into(whole, source[3..].as_ptr(), target[shift..].as_mut_ptr(), len) };
                assert_eq!(target[shift..shift + len], source[3..3 + len]);
                assert!(target[..shift].iter().chain(&target[shift + len..]).all(|&byte| byte == 0));
            }
        }
    }
}
