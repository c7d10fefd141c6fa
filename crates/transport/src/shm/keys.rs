//! Offers whose receiver copies the data out of the sender's memory.
//!
//! A key is its kind, a serial number, and what that kind needs. The sender shows the number in the pair's ring for as
//! long as the memory holds the data, and the receiver believes a copy only if the number is still there afterwards.

use ferry_datatype::{Export, Memory, Source, Target};
use ferry_engine::{Fetch, Header, Peer, Wire};
use ferry_os::OtherProcess;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::ring::{INLINE, KEYS};
use super::{CrossMemory, Doorbell, Foreign, Heap, SharedMemory};
use crate::sync::{Acquire, AtomicU32, Relaxed, SeqCst, fence};

const DEVICE: u8 = 1;
/// With the place in the sender's heap.
const HEAP: u8 = 2;
/// With the address, and the key of the sender's process.
const PRIVATE: u8 = 3;
/// Added to a kind if the sender has keys out with `MANY_RECEIVERS` others.
const AMONG_MANY: u8 = 0x80;
const MANY_RECEIVERS: usize = 2;
/// A synchronous send is offered however short it is. Up to here, the way through the host takes as few copies.
const LONGEST_WITHOUT_KEY: usize = 128 << 10;

#[derive(Default)]
pub struct Keys {
    /// By send, each with its receiver.
    out: FxHashMap<u32, (Peer, &'static AtomicU32, Option<Export>)>,
    made: u32,
    host_memory: Option<HostMemory>,
}

/// What keys to host memory need.
pub struct HostMemory {
    pub heap: &'static Heap,
    pub cross_memory: Option<&'static CrossMemory>,
    /// By slot.
    pub doorbells: Box<[Doorbell]>,
    pub is_crowded: bool,
}

impl HostMemory {
    fn key_to(&self, data: Source<'_>) -> Option<(u8, SmallVec<[u64; 4]>)> {
        let address = data.dense_start()?.addr();
        let in_heap = self.heap.place_of(address, data.len()).map(|place| (HEAP, smallvec![place as u64]));
        let private = |_| (PRIVATE, [address as u64].into_iter().chain(OtherProcess::own_key()).collect());
        in_heap.or_else(|| self.cross_memory.map(private))
    }

    /// A sender that is at hand makes one of two copies while the receiver makes the other. That beats the kernel's one
    /// copy, and between the cache complexes of AMD processors a plain one too.
    /// One that feeds many would have to make all their first copies in turn.
    fn suits(&self, kind: u8, slot: usize, is_fanning_out: bool) -> bool {
        is_fanning_out
            || self.doorbells[slot].is_away()
            || kind == HEAP && (self.is_crowded || !ferry_datatype::rewrites_slowly())
    }

    /// # Safety
    /// The rank in this slot made the key, for at least `len` bytes.
    unsafe fn fetch(&self, kind: u8, slot: usize, key: &[u8], mut into: Target<'_>, len: usize) -> Option<()> {
        let words: SmallVec<[u64; 4]> = key.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        // SAFETY: the caller's promise. If the bytes change meanwhile, the key has been taken back.
        unsafe {
            match (kind, &words[..]) {
                (HEAP, &[place]) => {
                    self.heap.bytes(slot, place as usize, len).map(|bytes| into.copy_from(bytes.source()))
                }
                (PRIVATE, &[address, id, word, value]) => {
                    let bytes = Foreign::new(slot, [id, word, value], address as usize, len);
                    self.cross_memory?.read(&bytes, 0, into.bytes(0, len)?)
                }
                _ => None,
            }
        }
    }
}

impl Keys {
    fn has_many_besides(&self, to: Peer) -> bool {
        let mut others = SmallVec::<[Peer; MANY_RECEIVERS]>::new();
        self.out.values().any(|&(receiver, ..)| {
            others.extend((receiver != to && !others.contains(&receiver)).then_some(receiver));
            others.len() == MANY_RECEIVERS
        })
    }

    /// A number that is not zero, and whose place among `shown` is free.
    fn next_serial(&mut self, shown: &[AtomicU32; KEYS]) -> Option<u32> {
        let numbers = std::iter::repeat_with(|| {
            self.made = self.made.wrapping_add(1);
            self.made
        });
        numbers.take(KEYS).find(|&serial| serial != 0 && shown[serial as usize % KEYS].load(Relaxed) == 0)
    }
}

/// As in [`Wire`], with slots for peers.
impl SharedMemory {
    /// Until this, only device memory gets keys.
    pub fn allow_host_keys(&mut self, host_memory: HostMemory) {
        self.keys.host_memory = Some(host_memory);
    }

    pub fn offer_with_key(&mut self, to: Peer, header: Header, send: u32, data: Source<'_>) -> Option<bool> {
        let mut payload = SmallVec::<[u8; INLINE]>::from_slice(&send.to_le_bytes());
        let shown = self.segment.ring(self.me, to.index()).keys();
        let wants_key = data.len() > LONGEST_WITHOUT_KEY && to.index() != self.me;
        // An export copies, so it is made only if the frame is sure to go.
        if wants_key
            && ferry_settings::GPU_DIRECT.get()
            && self.outbox.has_room(to.index())
            && let Some(serial) = self.keys.next_serial(shown)
            && let Some((kind, words, export)) = match data.memory() {
                Memory::Device => data.export().map(|export| (DEVICE, SmallVec::new(), Some(export))),
                Memory::Host => self
                    .keys
                    .host_memory
                    .as_ref()
                    .and_then(|it| it.key_to(data))
                    .map(|(kind, words)| (kind, words, None)),
            }
        {
            let kind = if self.keys.has_many_besides(to) { kind | AMONG_MANY } else { kind };
            payload.extend([kind].into_iter().chain(serial.to_le_bytes()));
            payload.extend(words.into_iter().flat_map(u64::to_le_bytes).chain(export.iter().flat_map(|it| it.key)));
            let place = &shown[serial as usize % KEYS];
            // The frame's stamp publishes it.
            place.store(serial, Relaxed);
            self.keys.out.insert(send, (to, place, export));
        }
        assert!(!payload.spilled(), "a key fits a cell, so it goes whole");
        self.send(to, header, payload.len(), |out| out.copy_from_slice(&payload)).map(|len| len > size_of::<u32>())
    }

    pub fn take_back_key(&mut self, send: u32) {
        if let Some((_, place, _export)) = self.keys.out.remove(&send) {
            place.store(0, Relaxed);
            fence(SeqCst); // Partner: `fetch_by_key`. The memory changes only after this.
        }
    }

    pub fn fetch_by_key(&mut self, from: Peer, key: &[u8], mut into: Target<'_>, len: usize) -> Fetch {
        let Some((&[kind, ref serial @ ..], rest)) = key.split_first_chunk::<5>() else { return Fetch::Refused };
        let (serial, shown) = (u32::from_le_bytes(*serial), self.segment.ring(from.index(), self.me).keys());
        // In an exchange both have as much to do, unless they would wait for each other's turns on a core.
        let is_free = self.keys.out.is_empty() || self.keys.host_memory.as_ref().is_some_and(|host| host.is_crowded);
        let (kind, is_fanning_out) = (kind & !AMONG_MANY, kind & AMONG_MANY != 0 && is_free);
        let is_valid = || shown[serial as usize % KEYS].load(Acquire) == serial;
        // SAFETY: the sender made the key for at least so many bytes.
        let has_copied = unsafe {
            match &self.keys.host_memory {
                _ if kind == DEVICE => is_valid() && into.fetch(from.index(), rest, len),
                Some(host) if host.suits(kind, from.index(), is_fanning_out) && is_valid() => {
                    host.fetch(kind, from.index(), rest, into, len).is_some()
                }
                _ => false,
            }
        };
        fence(SeqCst); // Partner: `take_back_key`.
        if has_copied && is_valid() { Fetch::Done } else { Fetch::Refused }
    }
}
