//! The calling thread's stack, and a last word before a crash. Nothing here allocates once it is set up.

use std::ffi::{CStr, c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::OnceLock;

const MOST_FRAMES: usize = 96;
const CRASHES: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
const HANDLER_STACK_BYTES: usize = 128 << 10;

pub struct Frame<'a> {
    /// The program or library that holds the code.
    pub module: &'a [u8],
    /// The address within the calling instruction, as that file counts it.
    pub offset: usize,
    /// Empty unless the function is exported.
    pub symbol: &'a [u8],
    /// It is in the same file as this code.
    pub is_ours: bool,
    /// A signal came here.
    pub is_interrupted: bool,
}

// SAFETY: the unwinder declares them so, in `unwind.h`.
unsafe extern "C" {
    fn _Unwind_Backtrace(step: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut c_int) -> usize;
}

/// Visits the frames, innermost first, each as soon as it is found: a damaged stack may end the walk with a crash.
pub fn walk(mut visit: impl FnMut(Frame<'_>)) {
    type Step<'a> = &'a mut dyn FnMut(usize, bool) -> bool;
    unsafe extern "C" fn step(context: *mut c_void, data: *mut c_void) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its context, and the `Step` that `walk` gave it.
        unsafe {
            let address = _Unwind_GetIPInfo(context, &mut is_interrupted);
            c_int::from(!(*data.cast::<Step<'_>>())(address, is_interrupted != 0))
        }
    }
    let (mut room, mut frames) = ([0; 1024], 0..MOST_FRAMES);
    let program = rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self/exe", &mut room[..]).unwrap_or(0);
    let ours = module_of(module_of as *const () as usize).map(|(_, bias)| bias);
    let mut each: Step<'_> = &mut |address, is_interrupted| {
        // A return address is already in the next instruction, which may be on another line.
        let address = address.wrapping_sub(usize::from(!is_interrupted));
        let found = module_of(address);
        if found.is_some() || is_interrupted {
            let (name, bias) = found.unwrap_or((b"?", 0));
            let (module, is_ours) = (if name.is_empty() { &room[..program] } else { name }, Some(bias) == ours);
            visit(Frame { module, offset: address - bias, symbol: symbol_at(address), is_ours, is_interrupted });
        }
        frames.next().is_some()
    };
    // SAFETY: `each` outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut each).cast()) };
}

/// The loaded file's name, which is empty for the program, and how far its addresses were shifted.
fn module_of<'a>(address: usize) -> Option<(&'a [u8], usize)> {
    type Search<'a> = (usize, Option<(&'a [u8], usize)>);
    unsafe extern "C" fn look(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader describes a file, whose name lasts while its code runs, and passes the `Search` on.
        unsafe {
            let (info, (address, found)) = (&*info, &mut *data.cast::<Search<'_>>());
            let offset = (*address as u64).wrapping_sub(info.dlpi_addr);
            let mut parts = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).iter();
            if parts.any(|part| part.p_type == libc::PT_LOAD && offset.wrapping_sub(part.p_vaddr) < part.p_memsz) {
                *found = Some((CStr::from_ptr(info.dlpi_name).to_bytes(), info.dlpi_addr as usize));
            }
            found.is_some().into()
        }
    }
    let mut search: Search<'a> = (address, None);
    // SAFETY: `search` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    search.1
}

fn symbol_at<'a>(address: usize) -> &'a [u8] {
    // SAFETY: any address may be asked about, and a name lasts while the function runs.
    unsafe {
        let mut info: libc::Dl_info = zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        if info.dli_sname.is_null() { b"" } else { CStr::from_ptr(info.dli_sname).to_bytes() }
    }
}

/// The process that asked, and what to call. A forked child says nothing.
static LAST_WORD: OnceLock<(u32, fn())> = OnceLock::new();

/// Has `say` called before a crash ends the process, for the signals that the program has left alone. It must neither
/// allocate nor lock. The calling thread also gets a spare stack, in case its own overflows.
pub fn on_crash(say: fn()) {
    LAST_WORD.get_or_init(|| (std::process::id(), say));
    // SAFETY: all zero is valid for both structs, and the spare stack is never freed.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        if libc::sigaltstack(null_mut(), &mut stack) == 0 && stack.ss_flags & libc::SS_DISABLE != 0 {
            let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let ss_sp = libc::mmap(null_mut(), HANDLER_STACK_BYTES, access, flags, -1, 0);
            if ss_sp != libc::MAP_FAILED {
                libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: HANDLER_STACK_BYTES }, null_mut());
            }
        }
        for signal in CRASHES {
            let mut action: libc::sigaction = zeroed();
            if libc::sigaction(signal, null_mut(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                (action.sa_sigaction, action.sa_flags) = (crashed as *const () as usize, libc::SA_ONSTACK);
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
}

extern "C" fn crashed(signal: c_int) {
    // SAFETY: both calls are allowed in a handler. The signal stays blocked until this returns, so a core dump shows
    // the place of the crash.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        LAST_WORD.get().filter(|(process, _)| *process == std::process::id()).inspect(|(_, say)| say());
        libc::raise(signal);
    }
}
