//! Loads libfabric. It is never unloaded.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::mem::{transmute_copy, zeroed};
use std::ptr::null_mut;

use super::abi::{Any, fi_fabric_attr, fi_info, fid_fabric};

/// The release whose interface `abi` describes. The symbols asked for date from 1.9.
const KNOWN_VERSION: u32 = 1 << 16 | 17;

#[derive(Clone, Copy)]
pub struct Library {
    pub version: u32,
    pub getinfo: unsafe extern "C" fn(u32, Any, Any, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Any) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    pub fn load(file: &[u8]) -> io::Result<Self> {
        let file = CString::new(file)?;
        // SAFETY: the name is a C string, and each symbol has, in that version, the type of its field.
        unsafe {
            let library = found(keeping_signal_handlers(|| libc::dlopen(file.as_ptr(), libc::RTLD_NOW)))?;
            let version: unsafe extern "C" fn() -> u32 = symbol(library, c"fi_version", c"FABRIC_1.0")?;
            Ok(Self {
                version: version().min(KNOWN_VERSION),
                getinfo: symbol(library, c"fi_getinfo", c"FABRIC_1.3")?,
                dupinfo: symbol(library, c"fi_dupinfo", c"FABRIC_1.3")?,
                freeinfo: symbol(library, c"fi_freeinfo", c"FABRIC_1.3")?,
                fabric: symbol(library, c"fi_fabric", c"FABRIC_1.1")?,
                strerror: symbol(library, c"fi_strerror", c"FABRIC_1.0")?,
            })
        }
    }

    pub fn failure(&self, call: &str, code: isize) -> io::Error {
        // SAFETY: any code gives a C string.
        let cause = unsafe { text((self.strerror)(code.unsigned_abs() as c_int)) };
        io::Error::other(format!("{call} failed: {cause}"))
    }

    pub fn check(&self, call: &str, code: c_int) -> io::Result<()> {
        if code < 0 { Err(self.failure(call, code as isize)) } else { Ok(()) }
    }
}

/// # Safety
/// `string` is null or a C string.
pub unsafe fn text(string: *const c_char) -> String {
    // SAFETY: as promised.
    if string.is_null() { String::new() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned() }
}

/// The version pins the layout of the structures, which a plain `dlsym` would leave to the newest release.
///
/// # Safety
/// `library` is loaded, and `F` is the symbol's function pointer type.
unsafe fn symbol<F>(library: Any, name: &CStr, version: &CStr) -> io::Result<F> {
    // SAFETY: as promised.
    unsafe { Ok(transmute_copy(&found(libc::dlvsym(library, name.as_ptr(), version.as_ptr()))?)) }
}

fn found(address: Any) -> io::Result<Any> {
    // SAFETY: `dlerror` gives null or a C string.
    let cause = || unsafe { text(libc::dlerror()) };
    if address.is_null() { Err(io::Error::other(format!("it cannot be loaded: {}", cause()))) } else { Ok(address) }
}

/// The PSM libraries, which libfabric may be linked with, take over these signals merely by being loaded.
fn keeping_signal_handlers<T>(load: impl FnOnce() -> T) -> T {
    let signals = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGINT, libc::SIGTERM];
    // SAFETY: each action is one that the system gave for that signal.
    unsafe {
        let before = signals.map(|signal| {
            let mut action = zeroed();
            libc::sigaction(signal, null_mut(), &mut action);
            (signal, action)
        });
        let loaded = load();
        for (signal, action) in before {
            libc::sigaction(signal, &action, null_mut());
        }
        loaded
    }
}
