//! A lock for hosts that do not see each other's byte-range locks. Only one can make a directory, on any file system.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Nothing removes the directory of a rank that dies while it holds the lock.
const PATIENCE: Duration = Duration::from_secs(300);
const LONGEST_NAP_MICROS: u64 = 50_000;

pub(super) struct LockDirectory(PathBuf);

impl LockDirectory {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        let (start, mut nap) = (Instant::now(), 200);
        loop {
            match fs::create_dir(&path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| Self(path)),
            }
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other(format!("others have held {} for {PATIENCE:?}", path.display())));
            }
            std::thread::sleep(Duration::from_micros(fastrand::u64(..nap)));
            nap = LONGEST_NAP_MICROS.min(2 * nap);
        }
    }
}

impl Drop for LockDirectory {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}
