//! Facts about this process, and its abrupt end.

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Writes out what the program has printed through C's `stdio`.
pub fn flush_c_output() {
    // SAFETY: a null stream means every output stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Makes C's `stdout` line-buffered if it is a pipe, unless the program has used it or chosen its buffering.
pub fn line_buffer_c_output() {
    // SAFETY: the C library declares them so, in `stdio.h` and `stdio_ext.h`.
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
        fn __fbufsize(stream: *mut libc::FILE) -> usize;
    }
    let is_pipe = rustix::fs::fstat(std::io::stdout()).is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFIFO);
    // SAFETY: a stream with no buffer yet is unused, and so may still be given one.
    unsafe {
        if is_pipe && __fbufsize(stdout) == 0 && libc::fileno(stdout) == libc::STDOUT_FILENO {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
        }
    }
}

/// Call before opening a descriptor, which could else take the number of a closed standard stream, and get what the
/// program prints. The stream stays as useless as it was: it is open in the wrong direction, and closed on `exec`.
pub fn reserve_standard_descriptors() {
    use rustix::fs::{Mode, OFlags};
    for (number, access) in [(0, OFlags::WRONLY), (1, OFlags::RDONLY), (2, OFlags::RDONLY)] {
        // SAFETY: the call only asks.
        if unsafe { libc::fcntl(number, libc::F_GETFD) } == -1 {
            let null = rustix::fs::open(c"/dev/null", access | OFlags::CLOEXEC, Mode::empty());
            std::mem::forget(null.ok().filter(|null| std::os::fd::AsRawFd::as_raw_fd(null) == number));
        }
    }
}

/// Has `handler` called when the process exits in the usual way.
pub fn at_exit<F: FnOnce() + Send + 'static>(handler: F) {
    unsafe extern "C" {
        fn __cxa_atexit(
            run: extern "C" fn(*mut std::ffi::c_void),
            argument: *mut std::ffi::c_void,
            module: *mut std::ffi::c_void,
        ) -> i32;
    }
    extern "C" fn run<F: FnOnce()>(handler: *mut std::ffi::c_void) {
        // SAFETY: it is the box from below, and the C library calls this once.
        (unsafe { Box::from_raw(handler.cast::<F>()) })();
    }
    // SAFETY: the library is never unloaded, so the handler needs no module.
    unsafe { __cxa_atexit(run::<F>, Box::into_raw(Box::new(handler)).cast(), std::ptr::null_mut()) };
}

/// Ends the process without running exit handlers, which might call MPI again.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Seconds on the monotonic clock, which all processes of a host share.
#[inline]
pub fn monotonic_seconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
}

/// What all threads of this process have used.
pub fn processor_time() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// The monotonic clock's resolution in seconds.
pub fn clock_resolution() -> f64 {
    let step = rustix::time::clock_getres(rustix::time::ClockId::Monotonic);
    step.tv_sec as f64 + step.tv_nsec as f64 * 1e-9
}

/// Random bits that are fit for a secret.
pub fn random_bits() -> std::io::Result<u128> {
    let mut bytes = [0; _];
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty()))?;
    Ok(u128::from_ne_bytes(bytes))
}

/// The file that holds this code, with no symbolic link in its path.
pub fn library_path() -> std::io::Result<std::path::PathBuf> {
    // The loader's own record may be relative to a directory that the program has left.
    let here = library_path as *const () as usize;
    let maps = std::fs::read("/proc/self/maps")?;
    let holds_this = |line: &[u8]| {
        let (start, end) = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        range.contains(&here).then(|| <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path).into())
    };
    maps.split(|&byte| byte == b'\n').find_map(holds_this).ok_or(std::io::ErrorKind::NotFound.into())
}
