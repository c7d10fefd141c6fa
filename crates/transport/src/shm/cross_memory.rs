//! The private memory of the host's other ranks, copied by the kernel with no help from them.

use std::sync::OnceLock;

use ferry_datatype::{Source, Target};
use ferry_os::{OtherProcess, ProcessKey};

/// The kernel copies with `rep movsb`, which on AMD processors is four times slower if the target lies less than this
/// far after the source, modulo 4 KiB.
const SLOW_DISTANCE: usize = 32;

/// Which ranks can be reached, by slot. Each is tried once, when it is first needed.
pub struct CrossMemory(Box<[OnceLock<Option<OtherProcess>>]>);

/// Bytes in another process.
#[derive(Clone, Copy)]
pub struct Foreign {
    slot: usize,
    process: ProcessKey,
    address: usize,
    len: usize,
}

impl Foreign {
    /// # Safety
    /// The rank in this slot has offered these bytes for what will be done with them.
    pub unsafe fn new(slot: usize, process: ProcessKey, address: usize, len: usize) -> Self {
        Self { slot, process, address, len }
    }

    fn address_of(&self, offset: usize, len: usize) -> Option<usize> {
        (offset.checked_add(len)? <= self.len).then(|| self.address + offset)
    }
}

impl CrossMemory {
    pub fn new(slots: usize) -> Self {
        Self((0..slots).map(|_| OnceLock::new()).collect())
    }

    fn reach(&self, bytes: &Foreign, from: usize, to: usize) -> Option<OtherProcess> {
        let is_slow =
            ferry_datatype::has_uncached_stores() && (1..SLOW_DISTANCE).contains(&(to.wrapping_sub(from) % 4096));
        self.0.get(bytes.slot).filter(|_| !is_slow)?.get_or_init(|| OtherProcess::reach(bytes.process)).to_owned()
    }

    /// `None` if the bytes must go another way, though some may have been copied.
    pub fn read(&self, bytes: &Foreign, offset: usize, into: Target<'_>) -> Option<()> {
        let (from, to) = (bytes.address_of(offset, into.len())?, into.source().dense_start()?.cast_mut());
        // SAFETY: a dense target may be written for its length.
        unsafe { self.reach(bytes, from, to.addr())?.read(from, to, into.len()) }.then_some(())
    }

    /// See [`CrossMemory::read`].
    pub fn write(&self, bytes: &Foreign, offset: usize, data: Source<'_>) -> Option<()> {
        let (from, to) = (data.dense_start()?, bytes.address_of(offset, data.len())?);
        // SAFETY: the range lies in bytes that were offered.
        unsafe { self.reach(bytes, from.addr(), to)?.write(to, from, data.len()) }.then_some(())
    }
}
