//! Talks to Valgrind's Memcheck and to AddressSanitizer. Without them all this does nothing.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::LazyLock;

/// From `valgrind.h` and `memcheck.h`.
const CHANGE_ERROR_DISABLEMENT: usize = 0x1801;
const MEMCHECK: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
const MAKE_NOACCESS: usize = MEMCHECK;
const MAKE_DEFINED: usize = MEMCHECK + 2;
const CHECK_ADDRESSABLE: usize = MEMCHECK + 4;

/// Valgrind's answer, or zero.
fn ask_valgrind(request: usize, first: usize, second: usize) -> usize {
    let (words, mut answer) = ([request, first, second, 0, 0, 0], 0);
    // SAFETY: the rotations add up to whole turns, so a processor changes nothing. Valgrind reads the six words.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") answer, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10",
            in("x4") words.as_ptr(), inout("x3") answer, options(nostack),
        );
    }
    answer
}

/// It takes a start and a length. Only `__asan_region_is_poisoned` returns anything.
type OfRegion<R> = Option<unsafe extern "C" fn(usize, usize) -> R>;

fn of_sanitizer<R>(name: &CStr) -> OfRegion<R> {
    // SAFETY: the names that this module asks for have that signature.
    unsafe { std::mem::transmute::<*mut c_void, OfRegion<R>>(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())) }
}

fn call<R>(function: OfRegion<R>, bytes: &Range<usize>) -> Option<R> {
    // SAFETY: they touch only the sanitizer's own records, and take any range.
    function.map(|function| unsafe { function(bytes.start, bytes.len()) })
}

/// The first of these bytes that the program may not touch.
pub fn first_forbidden(bytes: Range<usize>) -> Option<usize> {
    static IS_POISONED: LazyLock<OfRegion<usize>> = LazyLock::new(|| of_sanitizer(c"__asan_region_is_poisoned"));
    let first = call(*IS_POISONED, &bytes).unwrap_or_else(|| ask_valgrind(CHECK_ADDRESSABLE, bytes.start, bytes.len()));
    (first != 0).then_some(first)
}

/// Has the tool report any load or store there.
pub fn hide(bytes: Range<usize>) {
    static POISON: LazyLock<OfRegion<()>> = LazyLock::new(|| of_sanitizer(c"__asan_poison_memory_region"));
    call(*POISON, &bytes);
    ask_valgrind(MAKE_NOACCESS, bytes.start, bytes.len());
}

pub fn reveal(bytes: Range<usize>) {
    static UNPOISON: LazyLock<OfRegion<()>> = LazyLock::new(|| of_sanitizer(c"__asan_unpoison_memory_region"));
    call(*UNPOISON, &bytes);
    ask_valgrind(MAKE_DEFINED, bytes.start, bytes.len());
}

/// While it lasts, Valgrind reports nothing of this thread's.
pub struct Quiet(());

impl Quiet {
    pub fn begin() -> Self {
        ask_valgrind(CHANGE_ERROR_DISABLEMENT, 1, 0);
        Self(())
    }
}

impl Drop for Quiet {
    fn drop(&mut self) {
        ask_valgrind(CHANGE_ERROR_DISABLEMENT, usize::MAX, 0);
    }
}
