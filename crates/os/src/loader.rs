//! Shared libraries: loading one, and noticing one that the program has loaded for itself.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// Asks `dladdr1` for the symbol's entry.
const RTLD_DL_SYMENT: c_int = 1;
const WORDS_TO_COUNT: usize = 2 * size_of::<libc::pthread_mutex_t>() / size_of::<u64>();

static UNKNOWN: AtomicU64 = AtomicU64::new(0);

/// Waits for a library to appear in the process, at the cost of one comparison a look.
///
/// The loader counts the files that it has ever loaded. `dl_iterate_phdr` tells that count under a lock, so the watch
/// finds the word that holds it. Where it cannot be sure of the word, every look takes the lock.
pub struct LoadWatch {
    count: AtomicPtr<AtomicU64>,
    /// A count at which the library was absent. The count only rises, so a stale value merely causes a search.
    searched: AtomicU64,
}

/// It stays loaded.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

impl LoadWatch {
    pub const fn unsearched() -> Self {
        Self { count: AtomicPtr::new((&raw const UNKNOWN).cast_mut()), searched: AtomicU64::new(u64::MAX) }
    }

    /// The program orders its loading before its use of the library, so no ordering is needed here.
    #[inline(always)]
    pub fn is_surely_absent(&self) -> bool {
        // SAFETY: it points to a static, or into the loader's own data.
        unsafe { (*self.count.load(Relaxed)).load(Relaxed) == self.searched.load(Relaxed) }
    }

    /// The library whose file name starts so, which must be the same in every call. Nothing is loaded.
    pub fn search(&self, name: &str) -> Option<Library> {
        let (mut count, mut found) = (0, None);
        each_loaded(|file| {
            count = file.dlpi_adds;
            // SAFETY: the loader gives each file a name.
            let path = unsafe { CStr::from_ptr(file.dlpi_name) };
            let file_name = path.to_bytes().rsplit(|&byte| byte == b'/').next();
            found = file_name.is_some_and(|file_name| file_name.starts_with(name.as_bytes())).then(|| path.into());
            found.is_none() && count != self.searched.load(Relaxed)
        });
        if let Some::<CString>(path) = found {
            // SAFETY: the path is a C string, and no code runs, since the file is loaded already.
            return NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
                .map(Library);
        }
        if self.searched.swap(count, Relaxed) != count && std::ptr::eq(self.count.load(Relaxed), &UNKNOWN) {
            find_count().inspect(|&word| self.count.store(std::ptr::from_ref(word).cast_mut(), Relaxed));
        }
        None
    }
}

impl Library {
    pub fn load(file: impl AsRef<OsStr>) -> io::Result<Self> {
        let file = CString::new(file.as_ref().as_bytes())?;
        // SAFETY: the name is a C string.
        found(unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_NOW) }).map(Self)
    }

    /// A version pins the layout of the structures, which is otherwise that of the newest release.
    ///
    /// # Safety
    /// `F` is the symbol's function pointer type.
    pub unsafe fn symbol<F>(self, name: &str, version: Option<&CStr>) -> io::Result<F> {
        let (library, name) = (self.0.as_ptr(), CString::new(name)?);
        // SAFETY: as promised.
        unsafe {
            let address = match version {
                Some(version) => libc::dlvsym(library, name.as_ptr(), version.as_ptr()),
                None => libc::dlsym(library, name.as_ptr()),
            };
            Ok(std::mem::transmute_copy(&found(address)?))
        }
    }
}

fn found(address: *mut c_void) -> io::Result<NonNull<c_void>> {
    // SAFETY: `dlerror` gives null or a C string.
    let cause = || unsafe { libc::dlerror().as_ref().map_or(c"", |text| CStr::from_ptr(text)) }.to_string_lossy();
    NonNull::new(address).ok_or_else(|| io::Error::other(cause()))
}

/// In glibc's state the count follows the lock that `dl_iterate_phdr` holds, and at most one more lock. So it is the first
/// word with its value soon after this thread's id as the lock's one user.
fn find_count() -> Option<&'static AtomicU64> {
    // SAFETY: the name is a C string, and `dladdr1` gives the symbol's entry, whose size says how far the state reaches.
    let state = unsafe {
        let start = libc::dlvsym(libc::RTLD_DEFAULT, c"_rtld_global".as_ptr(), c"GLIBC_PRIVATE".as_ptr());
        let (mut place, mut entry) = (std::mem::zeroed::<libc::Dl_info>(), null_mut());
        let is_known = !start.is_null() && libc::dladdr1(start, &mut place, &mut entry, RTLD_DL_SYMENT) != 0;
        let size = entry.cast::<libc::Elf64_Sym>().as_ref().filter(|_| is_known && place.dli_saddr == start)?.st_size;
        std::slice::from_raw_parts(start.cast::<AtomicU64>(), size as usize / size_of::<u64>())
    };
    let mut found = None;
    let owner = 1 << 32 | rustix::thread::gettid().as_raw_pid() as u64;
    each_loaded(|file| {
        let lock = state.iter().rposition(|word| word.load(Relaxed) == owner).unwrap_or(state.len());
        found = state[lock..].iter().take(WORDS_TO_COUNT).find(|word| word.load(Relaxed) == file.dlpi_adds);
        false
    });
    found
}

/// The program comes first. It goes on while `visit` returns true.
pub(crate) fn each_loaded<F: FnMut(&libc::dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&libc::dl_phdr_info) -> bool>(
        file: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a file, and passes the closure on.
        unsafe { (!(*visit.cast::<F>())(&*file)).into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_noticed_even_if_it_takes_the_place_of_another() {
        let watch = LoadWatch::unsearched();
        let other = Library::load("libanl.so.1").unwrap();
        assert!(!watch.is_surely_absent() && watch.search("libutil.so").is_none());
        assert!(!std::ptr::eq(watch.count.load(Relaxed), &UNKNOWN), "the count has been found");
        // SAFETY: nothing uses it.
        unsafe { libc::dlclose(other.0.as_ptr()) };
        Library::load("libutil.so.1").unwrap();
        assert!(!watch.is_surely_absent() && watch.search("libutil.so").is_some() && !watch.is_surely_absent());
    }
}
