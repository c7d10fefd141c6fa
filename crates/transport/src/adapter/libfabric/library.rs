//! libfabric's exported functions.

use std::ffi::{OsStr, c_char, c_int};
use std::io;

use super::abi::{fi_fabric_attr, fi_info, fid_fabric};
use crate::adapter::foreign::{Any, load, text};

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
    pub fn load(file: &OsStr) -> io::Result<Self> {
        let library = load(file)?;
        // SAFETY: each symbol has, in that version, the type of its field.
        unsafe {
            let version: unsafe extern "C" fn() -> u32 = library.symbol("fi_version", Some(c"FABRIC_1.0"))?;
            Ok(Self {
                version: version().min(KNOWN_VERSION),
                getinfo: library.symbol("fi_getinfo", Some(c"FABRIC_1.3"))?,
                dupinfo: library.symbol("fi_dupinfo", Some(c"FABRIC_1.3"))?,
                freeinfo: library.symbol("fi_freeinfo", Some(c"FABRIC_1.3"))?,
                fabric: library.symbol("fi_fabric", Some(c"FABRIC_1.1"))?,
                strerror: library.symbol("fi_strerror", Some(c"FABRIC_1.0"))?,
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
