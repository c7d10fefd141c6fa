//! The calling thread's stack, and a last word before a crash. Walking allocates nothing once it is set up.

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
}

/// What ends the process.
#[derive(Clone, Copy)]
pub struct Crash {
    pub signal: i32,
    /// The instruction that the signal interrupted.
    address: usize,
}

impl Crash {
    /// Like [`walk`], from the interrupted instruction on.
    pub fn walk(self, visit: impl FnMut(Frame<'_>)) {
        walk_from(Some(self.address), visit);
    }
}

/// Visits the frames, innermost first, each as soon as it is found: a damaged stack may end the walk with a crash.
pub fn walk(visit: impl FnMut(Frame<'_>)) {
    walk_from(None, visit);
}

/// The first thing that `look` makes of an address within a calling instruction, innermost first.
pub fn find<T>(mut look: impl FnMut(usize) -> Option<T>) -> Option<T> {
    let mut found = None;
    let step = |frame: &backtrace::Frame| {
        found = look(frame.ip().addr().wrapping_sub(1));
        found.is_none()
    };
    // SAFETY: Linux's unwinder needs no lock around it.
    unsafe { backtrace::trace_unsynchronized(step) };
    found
}

/// The file and the offset of some code, unless that is MPI's own, or that of its bindings for another language.
pub fn place_in_program(address: usize) -> Option<(String, usize)> {
    let ours = module_of(module_of as *const () as usize).map(|(_, bias)| bias);
    let (name, bias) = module_of(address).filter(|&(_, bias)| Some(bias) != ours)?;
    let path = match name {
        b"" => std::env::current_exe().ok()?.to_string_lossy().into_owned(),
        _ => String::from_utf8_lossy(name).into_owned(),
    };
    let is_binding = ["/libferry_", "/libmpifort", "/libmpi_"].iter().any(|start| path.contains(start));
    (!is_binding).then(|| (path, address - bias))
}

fn walk_from(mut awaited: Option<usize>, mut visit: impl FnMut(Frame<'_>)) {
    let (mut room, mut frames) = ([0; 1024], 0..MOST_FRAMES);
    let program = rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self/exe", &mut room[..]).unwrap_or(0);
    let ours = module_of(module_of as *const () as usize).map(|(_, bias)| bias);
    let step = |frame: &backtrace::Frame| {
        let is_interrupted = awaited.take_if(|address| *address == frame.ip().addr()).is_some();
        // A return address is already in the next instruction, which may be on another line.
        let address = frame.ip().addr().wrapping_sub(usize::from(!is_interrupted));
        let found = module_of(address);
        if awaited.is_none() && (found.is_some() || is_interrupted) {
            let (name, bias) = found.unwrap_or((b"?", 0));
            let (module, is_ours) = (if name.is_empty() { &room[..program] } else { name }, Some(bias) == ours);
            visit(Frame { module, offset: address - bias, symbol: symbol_at(address), is_ours });
        }
        frames.next().is_some()
    };
    // SAFETY: Linux's unwinder needs no lock around it. `trace` takes one, as a signal handler must not.
    unsafe { backtrace::trace_unsynchronized(step) };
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
static LAST_WORD: OnceLock<(u32, LastWord)> = OnceLock::new();

type LastWord = Box<dyn Fn(Crash) + Send + Sync>;

/// Has `say` called before a crash ends the process, for the signals that the program has left alone. It must neither
/// allocate nor lock. The calling thread also gets a spare stack, in case its own overflows.
pub fn on_crash(say: impl Fn(Crash) + Send + Sync + 'static) {
    LAST_WORD.get_or_init(|| (std::process::id(), Box::new(say)));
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
                action.sa_sigaction = crashed as *const () as usize;
                action.sa_flags = libc::SA_ONSTACK | libc::SA_SIGINFO;
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
}

extern "C" fn crashed(signal: c_int, _: *mut libc::siginfo_t, context: *const libc::ucontext_t) {
    // SAFETY: a handler may make this call, and the kernel passes the context.
    let registers = unsafe {
        libc::signal(signal, libc::SIG_DFL);
        &(*context).uc_mcontext
    };
    #[cfg(target_arch = "x86_64")]
    let address = registers.gregs[libc::REG_RIP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    let address = registers.pc as usize;
    let last_word = LAST_WORD.get().filter(|(process, _)| *process == std::process::id());
    last_word.inspect(|(_, say)| say(Crash { signal, address }));
    // SAFETY: a handler may raise a signal. It stays blocked until this returns, so a core dump shows the crash.
    unsafe { libc::raise(signal) };
}
