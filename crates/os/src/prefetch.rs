//! Hints that fetch a cache line early. Any address is allowed.

macro_rules! hint {
    ($name:ident, $x86:literal, $arm:literal) => {
        #[inline(always)]
        pub fn $name<T>(place: *const T) {
            // SAFETY: a prefetch changes nothing that a program can see.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                std::arch::asm!(concat!($x86, " [{}]"), in(reg) place.addr(), options(nostack, preserves_flags, readonly));
                #[cfg(target_arch = "aarch64")]
                std::arch::asm!(concat!("prfm ", $arm, ", [{}]"), in(reg) place.addr(), options(nostack, preserves_flags, readonly));
            }
        }
    };
}

hint!(for_writing, "prefetchw", "pstl1keep");
hint!(for_reading, "prefetcht0", "pldl1keep");

const LINE: usize = 64;

/// Gives `hint` each cache line of these bytes, so that they set out together.
#[inline(always)]
pub fn lines<T>(start: *const T, len: usize, hint: impl Fn(*const u8)) {
    let (mut at, end) = (start.cast::<u8>(), start.cast::<u8>().wrapping_add(len));
    while at < end {
        hint(at);
        at = at.wrapping_add(LINE);
    }
}
