//! A heap for each rank in the job's memory file, which the host's other ranks can map.
//!
//! It consists of chunks that double in size. A chunk's size is also its place in the heap, so a block is named by one
//! number. Chunks stay mapped for ever, and only their pages come and go, so no mapping is ever stale.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use ferry_datatype::Shared;
use ferry_os::{BiasedLock, Mapping};
use rustc_hash::FxHashMap;

/// Slot n has the file from n + 1 times twice this: one range for its windows, and the next for its heap.
pub const FILE_RANGE: u64 = 1 << 49;
const SMALLEST_CHUNK: usize = 16 << 20;
const CHUNKS: usize = 22;
/// Once the heap has shrunk by this much, its free pages go back to the system.
const MOST_IDLE: usize = 64 << 20;

type Chunks = [OnceLock<Option<Arc<Mapping>>>; CHUNKS];

pub struct Heap {
    file: BorrowedFd<'static>,
    me: usize,
    /// By slot.
    chunks: Box<[OnceLock<Box<Chunks>>]>,
    ledger: BiasedLock<Ledger>,
    /// A forked child must leave the file alone.
    owner: u32,
}

/// All by place in the heap.
#[derive(Default)]
struct Ledger {
    /// The length of each block, and of each free run.
    taken: FxHashMap<usize, usize>,
    /// The latest freed block, while it is not merged with its neighbours. The next block is often as long.
    spare: Option<(usize, usize)>,
    free: BTreeMap<usize, usize>,
    free_by_length: BTreeSet<(usize, usize)>,
    /// The bytes that have been freed and not taken again since pages last went back.
    idle: usize,
}

impl Heap {
    pub fn new(file: BorrowedFd<'static>, me: usize, slots: usize) -> Self {
        let chunks = (0..slots).map(|_| OnceLock::new()).collect();
        Self { file, me, chunks, ledger: BiasedLock::new(Ledger::default()), owner: std::process::id() }
    }

    /// The address of a new block. `alignment` is a power of two. `None` if the heap cannot hold it.
    pub fn allocate(&self, len: usize, alignment: usize) -> Option<usize> {
        let len = len.max(1).checked_next_multiple_of(64)?;
        let (room, mut ledger) = (len.checked_add(alignment.saturating_sub(64))?, self.ledger.lock());
        if let Some((start, _)) = ledger.spare.take_if(|spare| spare.1 == room && room == len) {
            ledger.taken.insert(start, len);
            ledger.idle = ledger.idle.saturating_sub(len);
            return self.address_of(start);
        }
        ledger.merge_spare();
        if room > SMALLEST_CHUNK && room > ferry_os::host_memory() {
            return None;
        }
        let best_fit = ledger.free_by_length.range((room, 0)..).next().map(|&(_, start)| start);
        let start = best_fit.or_else(|| self.grow(room, &mut ledger))?;
        let (end, address) = (start + ledger.remove_run(start), self.address_of(start)?);
        let lead = address.wrapping_neg() % alignment.max(64);
        ledger.add_run(start, lead);
        ledger.add_run(start + lead + len, end - (start + lead + len));
        ledger.taken.insert(start + lead, len);
        ledger.idle = ledger.idle.saturating_sub(len);
        Some(address + lead)
    }

    /// `None` if no block starts there.
    pub fn free(&self, address: usize) -> Option<()> {
        let (start, mut ledger) = (self.place_of(address, 1)?, self.ledger.lock());
        let len = ledger.taken.remove(&start)?;
        ledger.idle += len;
        ledger.merge_spare();
        ledger.spare = Some((start, len));
        if ledger.idle > MOST_IDLE && self.owner == std::process::id() {
            ledger.idle = 0;
            ledger.merge_spare();
            for &(len, start) in ledger.free_by_length.range((2 * ferry_os::page_size(), 0)..) {
                self.chunk(self.me, start).inspect(|chunk| chunk.discard(range_in(chunk, start, len)));
            }
        }
        Some(())
    }

    /// What the others need to find these bytes, if they lie in this rank's heap. It is never zero.
    pub fn place_of(&self, address: usize, len: usize) -> Option<usize> {
        self.find(self.me, address, len).map(|(_, place)| place)
    }

    /// For what [`Heap::bytes`] gave of another rank. An adapter must not keep those pages, which their owner may free.
    pub fn let_go(&self, slot: usize, bytes: &Shared) {
        if let Some((chunk, place)) = self.find(slot, bytes.address(), bytes.size()) {
            chunk.let_go(range_in(chunk, place, bytes.size()));
        }
    }

    fn find(&self, slot: usize, address: usize, len: usize) -> Option<(&Mapping, usize)> {
        self.chunks[slot].get()?.iter().filter_map(|chunk| chunk.get()?.as_deref()).find_map(|chunk| {
            let offset = address.checked_sub(chunk.start().addr().get())?;
            (offset.checked_add(len)? <= chunk.size()).then(|| (chunk, chunk.size() + offset))
        })
    }

    /// Another rank's bytes. `None` if they cannot be mapped.
    ///
    /// # Safety
    /// That rank has offered them, and as for [`Shared::of_buffer`].
    pub unsafe fn bytes(&self, slot: usize, place: usize, len: usize) -> Option<Shared> {
        let chunk = self.chunk(slot, place)?;
        // SAFETY: the caller's promise, for the only part that leaves.
        unsafe { Shared::of_mapping(chunk.clone()) }.part(place - chunk.size(), len)
    }

    /// The first word of a rank's block. `None` if it cannot be mapped.
    pub fn word(&self, slot: usize, place: usize) -> Option<&AtomicU64> {
        let chunk = self.chunk(slot, place)?;
        chunk.long_words().get((place - chunk.size()) / size_of::<u64>())
    }

    fn address_of(&self, place: usize) -> Option<usize> {
        self.chunk(self.me, place).map(|chunk| chunk.start().addr().get() + (place - chunk.size()))
    }

    /// The one that holds this place.
    fn chunk(&self, slot: usize, place: usize) -> Option<&Arc<Mapping>> {
        let number = (place / SMALLEST_CHUNK).checked_ilog2()? as usize;
        let map = || {
            let size = SMALLEST_CHUNK << number;
            (self.owner == std::process::id() && !ferry_os::limits_mappings()).then_some(())?;
            let mapping = Arc::new(Mapping::at(self.file, offset_in_file(slot, size), size).ok()?);
            if slot == self.me {
                ferry_os::copy_on_fork(mapping.clone(), self.file, offset_in_file(slot, size)).ok()?;
            }
            Some(mapping)
        };
        self.chunks.get(slot)?.get_or_init(Box::default).get(number)?.get_or_init(map).as_ref()
    }

    /// Adds the smallest new chunk with so much room, and tells where it starts.
    fn grow(&self, room: usize, ledger: &mut Ledger) -> Option<usize> {
        let chunks = self.chunks[self.me].get_or_init(Box::default);
        let is_usable =
            |&number: &usize| SMALLEST_CHUNK << number >= room && !matches!(chunks[number].get(), Some(Some(_)));
        let size = self.chunk(self.me, SMALLEST_CHUNK << (0..CHUNKS).find(is_usable)?)?.size();
        ledger.add_run(size, size);
        Some(size)
    }
}

fn range_in(chunk: &Mapping, place: usize, len: usize) -> Range<usize> {
    place - chunk.size()..place - chunk.size() + len
}

fn offset_in_file(slot: usize, place: usize) -> u64 {
    (2 * slot as u64 + 3) * FILE_RANGE + place as u64
}

impl Ledger {
    fn merge_spare(&mut self) {
        let Some((mut start, mut len)) = self.spare.take() else { return };
        // Only a chunk starts at a power of two.
        if !(start + len).is_power_of_two() {
            len += self.remove_run(start + len);
        }
        let before = self.free.range(..start).next_back().filter(|&(at, len)| at + len == start);
        if let Some((&before, _)) = before.filter(|_| !start.is_power_of_two()) {
            (start, len) = (before, len + self.remove_run(before));
        }
        self.add_run(start, len);
    }

    fn add_run(&mut self, start: usize, len: usize) {
        if len > 0 {
            self.free.insert(start, len);
            self.free_by_length.insert((len, start));
        }
    }

    /// Its length, which is zero if none starts there.
    fn remove_run(&mut self, start: usize) -> usize {
        self.free.remove(&start).inspect(|&len| _ = self.free_by_length.remove(&(len, start))).unwrap_or(0)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::os::fd::{AsFd, OwnedFd};

    use super::*;

    #[test]
    fn blocks_stay_apart_and_whole_and_merge_again() {
        let file: &OwnedFd = Box::leak(Box::new(ferry_os::memory_file("test").unwrap()));
        let ([own, other], mut random) = ([0, 1].map(|me| Heap::new(file.as_fd(), me, 2)), fastrand::Rng::with_seed(1));
        let ends = |heap: &Heap, address, len: usize| {
            // SAFETY: this thread alone touches them.
            let bytes = unsafe { heap.bytes(0, own.place_of(address, len).unwrap(), len) }.unwrap();
            [0, len - 1].map(|at| bytes.part(at, 1).unwrap())
        };
        let mut blocks = BTreeMap::<usize, (usize, u8)>::new();
        for turn in 0..3100 {
            if turn < 3000 && blocks.len() < random.usize(..60) {
                let (bits, alignment, mark) = (random.u8(..26), 1 << random.u8(..22), random.u8(1..));
                let len = random.usize(1..=1 << bits);
                let address = own.allocate(len, alignment).unwrap();
                let before = blocks.range(..address + len).next_back();
                assert!(address % alignment == 0 && before.is_none_or(|(start, (len, _))| start + len <= address));
                ends(&own, address, len).iter().for_each(|byte| byte.target().unpack(0, &[mark]));
                blocks.insert(address, (len, mark));
            } else if let Some((&address, &(len, mark))) = random.choice(&blocks) {
                assert_eq!(ends(&other, address, len).map(|byte| byte.source().to_array()), [[mark]; 2]);
                assert_eq!([address + 1, address, address].map(|it| own.free(it).is_some()), [false, true, false]);
                blocks.remove(&address);
            }
        }
        own.ledger.lock().merge_spare();
        assert!(blocks.is_empty() && own.ledger.lock().free.iter().all(|(start, len)| start == len));
    }
}
