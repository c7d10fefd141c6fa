//! The limit on the size of a file.

use std::io::{self, ErrorKind};

use rustix::process::{Resource, getrlimit};

/// `ulimit -f` in bytes. The kernel kills a process that writes or grows a regular file past it.
#[derive(Clone, Copy)]
pub struct SizeLimit(pub u64);

impl SizeLimit {
    pub fn current() -> Self {
        Self(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX))
    }

    pub fn admit(self, end: u64) -> io::Result<()> {
        let Self(limit) = self;
        let cause = || format!("it takes a file of {end} bytes, and the limit on file size (ulimit -f) is {limit}");
        if end <= limit { Ok(()) } else { Err(io::Error::new(ErrorKind::FileTooLarge, cause())) }
    }
}
