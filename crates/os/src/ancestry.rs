//! What the processes above this one have loaded.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The shared library whose file's name starts with `name`, in the nearest ancestor that has one and can be seen.
pub fn library_of_ancestor(name: &str) -> Option<PathBuf> {
    let parent = rustix::process::getppid().map(|pid| pid.as_raw_pid());
    let mut ancestors = std::iter::successors(parent, |&pid| parent_of(pid));
    ancestors.find_map(|pid| mapped_file(&fs::read(format!("/proc/{pid}/maps")).ok()?, name))
}

fn parent_of(pid: i32) -> Option<i32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}

fn mapped_file(maps: &[u8], name: &str) -> Option<PathBuf> {
    let paths = maps
        .split(|&byte| byte == b'\n')
        .filter_map(|line| Some(Path::new(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..]))));
    let is_named = |path: &&Path| path.file_name().is_some_and(|file| file.as_bytes().starts_with(name.as_bytes()));
    // In a container, this process may not have the file.
    paths.filter(is_named).find(|path| path.exists()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_runners_c_library_is_found() {
        assert!(library_of_ancestor("libc").is_some_and(|path| path.is_file()));
        assert_eq!(library_of_ancestor("libabsent.so"), None);
    }
}
