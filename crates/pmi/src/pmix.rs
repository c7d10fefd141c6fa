//! PMIx, through the launcher's library or else the system's, which is loaded only under a launcher that speaks it.

use std::ffi::{CStr, CString, c_char, c_int};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::{env, mem, ptr};

use crate::client::{Facts, Protocol, Result};
use crate::layout::Layout;
use crate::{PmiError, environment};

const LIBRARY: &str = "libpmix.so.2";
const WHOLE_JOB: u32 = u32::MAX - 1;
const GLOBAL_SCOPE: u8 = 3;
const BOOL: u16 = 1;
const STRING: u16 = 3;
const INT: u16 = 6;
const UINT32: u16 = 14;

#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [c_char; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    string: *mut c_char,
    int: c_int,
    uint32: u32,
    widest: [usize; 3],
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

impl Info {
    fn flag(key: &[u8]) -> Self {
        let mut info = Self { key: [0; _], flags: 0, value: Value { kind: BOOL, data: Data { flag: true } } };
        info.key[..key.len()].copy_from_slice(key);
        info
    }
}

struct Library {
    init: unsafe extern "C" fn(*mut Proc, *const Info, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Proc, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

pub(crate) struct Pmix {
    library: Library,
    me: Proc,
}

impl Library {
    fn load() -> Result<Self> {
        // Open MPI often brings its own, which is on no search path.
        let path = ferry_os::library_of_ancestor(LIBRARY).unwrap_or(LIBRARY.into());
        // SAFETY: the fields' types are those of the PMIx standard.
        let functions = ferry_os::Library::load(path).and_then(|library| unsafe {
            Ok(Self {
                init: library.symbol("PMIx_Init", None)?,
                finalize: library.symbol("PMIx_Finalize", None)?,
                abort: library.symbol("PMIx_Abort", None)?,
                put: library.symbol("PMIx_Put", None)?,
                commit: library.symbol("PMIx_Commit", None)?,
                fence: library.symbol("PMIx_Fence", None)?,
                get: library.symbol("PMIx_Get", None)?,
                error_string: library.symbol("PMIx_Error_string", None)?,
            })
        });
        functions.map_err(|cause| PmiError::NoPmixLibrary(cause.to_string()))
    }

    fn check(&self, call: &'static str, status: c_int) -> Result {
        // SAFETY: it gives a static text for any number.
        let cause = || unsafe { CStr::from_ptr((self.error_string)(status)) }.to_string_lossy().into();
        if status == 0 { Ok(()) } else { Err(PmiError::Pmix { call, cause: cause() }) }
    }
}

/// Whether this host has the library that a PMIx launcher needs.
pub fn find_pmix() -> Result {
    Library::load().map(drop)
}

impl Pmix {
    pub fn connect() -> Result<Option<(Self, Facts)>> {
        if !environment::offers_pmix() || is_child_of_rank() {
            return Ok(None);
        }
        let (library, mut me) = (Library::load()?, Proc { namespace: [0; _], rank: 0 });
        // SAFETY: `me` is a place for the result.
        library.check("PMIx_Init", unsafe { (library.init)(&mut me, ptr::null(), 0) })?;
        let (pmix, rank) = (Self { library, me }, me.rank as usize);
        let size = pmix.number(WHOLE_JOB, c"pmix.job.size").filter(|&size| rank < size);
        let size = size.ok_or(PmiError::Pmix { call: "PMIx_Get", cause: "the job has no size".into() })?;
        let (appnum, universe_size) = (pmix.number(me.rank, c"pmix.appnum"), pmix.number(WHOLE_JOB, c"pmix.univ.size"));
        let facts = Facts { rank, size, appnum, universe_size, layout: pmix.layout(size) };
        Ok(Some((pmix, facts)))
    }

    fn layout(&self, size: usize) -> Option<Layout> {
        let mapping = self.fetch(WHOLE_JOB, c"pmix.anlmap", true).and_then(|text| Layout::parse(&text, size));
        let nodes = || (0..size as u32).map(|rank| self.number(rank, c"pmix.nodeid")).collect::<Option<Vec<_>>>();
        mapping.or_else(|| nodes().map(Layout::of))
    }

    fn number(&self, rank: u32, key: &CStr) -> Option<usize> {
        self.fetch(rank, key, true)?.parse().ok()
    }

    /// A text or a number. What `came_at_start` is not waited for.
    fn fetch(&self, rank: u32, key: &CStr, came_at_start: bool) -> Option<String> {
        let info = Info::flag(b"pmix.optional");
        let (info, count) = if came_at_start { (&raw const info, 1) } else { (ptr::null(), 0) };
        let (owner, mut found) = (Proc { rank, ..self.me }, ptr::null_mut());
        // SAFETY: the arguments outlive the call. Its result is ours to free, and is read as the kind that it names.
        unsafe {
            if (self.library.get)(&owner, key.as_ptr(), info, count, &mut found) != 0 {
                return None;
            }
            let text = match *found.as_ref()? {
                Value { kind: INT, data: Data { int } } => Some(int.to_string()),
                Value { kind: UINT32, data: Data { uint32 } } => Some(uint32.to_string()),
                Value { kind: STRING, data: Data { string } } if !string.is_null() => {
                    let text = CStr::from_ptr(string).to_string_lossy().into_owned();
                    libc::free(string.cast());
                    Some(text)
                }
                _ => None,
            };
            libc::free(found.cast());
            text
        }
    }
}

/// A rank's children inherit its variables. So the rank holds a socket's name for its life, which they find taken.
fn is_child_of_rank() -> bool {
    let mut hasher = DefaultHasher::new();
    ["PMIX_NAMESPACE", "PMIX_RANK", "PMIX_SERVER_URI2"].map(env::var_os).hash(&mut hasher);
    let Ok(name) = SocketAddr::from_abstract_name(format!("ferry-rank/{:x}", hasher.finish())) else { return false };
    UnixListener::bind_addr(&name).map(mem::forget).is_err()
        && UnixStream::connect_addr(&name).is_ok_and(|holder| ferry_os::unix_socket::is_same_user(&holder))
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| PmiError::BadText(text.into()))
}

impl Protocol for Pmix {
    fn put(&mut self, key: &str, value: &str) -> Result {
        let (key, text) = (c_string(key)?, c_string(value)?);
        let mut value = Value { kind: STRING, data: Data { string: text.as_ptr().cast_mut() } };
        // SAFETY: the call copies both texts.
        self.library.check("PMIx_Put", unsafe { (self.library.put)(GLOBAL_SCOPE, key.as_ptr(), &mut value) })
    }

    fn get(&mut self, owner: usize, key: &str) -> Result<Option<String>> {
        Ok(self.fetch(owner as u32, &c_string(key)?, false))
    }

    /// It collects the values. If left to fetch them on demand, Slurm answers with those of an earlier barrier.
    fn barrier(&mut self) -> Result {
        let (library, everyone) = (&self.library, Proc { rank: WHOLE_JOB, ..self.me });
        // SAFETY: the library is initialized, and each list has one entry.
        unsafe {
            library.check("PMIx_Commit", (library.commit)())?;
            library.check("PMIx_Fence", (library.fence)(&everyone, 1, &Info::flag(b"pmix.collect"), 1))
        }
    }

    fn finalize(&mut self) -> Result {
        // SAFETY: the library is initialized.
        self.library.check("PMIx_Finalize", unsafe { (self.library.finalize)(ptr::null(), 0) })
    }

    fn abort(&mut self, code: i32) {
        // SAFETY: no list stands for the whole job.
        unsafe { (self.library.abort)(code, c"MPI_Abort".as_ptr(), ptr::null(), 0) };
    }
}
