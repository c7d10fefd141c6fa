//! Cross-memory attach: reading and writing another process's memory, where the kernel's ptrace rules allow it.

use std::sync::LazyLock;

/// A process's id, and the address and value of a random word of its own. The word tells it from the process that has
/// the same id in another PID namespace.
pub type ProcessKey = [u64; 3];

#[derive(Clone, Copy)]
pub struct OtherProcess(libc::pid_t);

impl OtherProcess {
    /// What another process needs to reach this one.
    pub fn own_key() -> ProcessKey {
        static KEY: LazyLock<ProcessKey> = LazyLock::new(|| {
            let Ok(bits) = crate::random_bits() else { return [0; _] };
            [std::process::id().into(), std::ptr::from_ref(Box::leak(Box::new(bits as u64))).addr() as u64, bits as u64]
        });
        *KEY
    }

    /// `None` if it may not be reached.
    pub fn reach([id, address, value]: ProcessKey) -> Option<Self> {
        let (process, mut word) = (Self(id as libc::pid_t), [0; 8]);
        // SAFETY: the array holds that many bytes.
        let was_read = unsafe { process.read(address as usize, word.as_mut_ptr(), word.len()) };
        (was_read && u64::from_ne_bytes(word) == value).then_some(process)
    }

    /// Returns whether all was read.
    ///
    /// # Safety
    /// `len` bytes at `own` may be written.
    pub unsafe fn read(self, theirs: usize, own: *mut u8, len: usize) -> bool {
        // SAFETY: the caller's promise.
        copy(theirs, own, len, |own, theirs| unsafe { libc::process_vm_readv(self.0, own, 1, theirs, 1, 0) })
    }

    /// Returns whether all was written.
    ///
    /// # Safety
    /// The other process has offered those bytes for writing.
    pub unsafe fn write(self, theirs: usize, own: *const u8, len: usize) -> bool {
        // SAFETY: the caller's promise. The kernel checks that `own` can be read.
        copy(theirs, own.cast_mut(), len, |own, theirs| unsafe {
            libc::process_vm_writev(self.0, own, 1, theirs, 1, 0)
        })
    }
}

/// One call moves less than 2 GiB.
fn copy(theirs: usize, own: *mut u8, len: usize, call: impl Fn(&libc::iovec, &libc::iovec) -> isize) -> bool {
    let mut done = 0;
    while done < len {
        let rest = |start: *mut u8| libc::iovec { iov_base: start.wrapping_add(done).cast(), iov_len: len - done };
        let moved @ 1.. = call(&rest(own), &rest(std::ptr::without_provenance_mut(theirs))) else { return false };
        done += moved as usize;
    }
    true
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_process_with_another_word_is_not_reached() {
        let [id, address, value] = OtherProcess::own_key();
        assert!(OtherProcess::reach([id, address, !value]).is_none() && OtherProcess::reach([id, 0, value]).is_none());
    }
}
