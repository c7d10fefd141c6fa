//! Offers whose receiver copies the data out of the sender's memory.
//!
//! A key is its kind, a serial number, and what that kind needs. The sender shows the number in the pair's ring for as
//! long as the memory holds the data, and the receiver believes a copy only if the number is still there afterwards.

use ferry_datatype::{Export, Memory, Source, Target};
use ferry_engine::{Fetch, Header, Peer, Wire};
use rustc_hash::FxHashMap;

use super::SharedMemory;
use super::ring::{INLINE, KEYS};
use crate::sync::{Acquire, AtomicU32, Relaxed, SeqCst, fence};

const DEVICE: u8 = 1;
/// A synchronous send is offered however short it is. Up to here, the way through the host takes as few copies.
const LONGEST_WITHOUT_KEY: usize = 128 << 10;

#[derive(Default)]
pub struct Keys {
    /// By send.
    out: FxHashMap<u32, (&'static AtomicU32, Export)>,
    made: u32,
}

impl Keys {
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
    pub fn offer_with_key(&mut self, to: Peer, header: Header, send: u32, data: Source<'_>) -> Option<bool> {
        let mut payload = smallvec::SmallVec::<[u8; INLINE]>::from_slice(&send.to_le_bytes());
        let shown = self.segment.ring(self.me, to.index()).keys();
        let wants_key = data.memory() == Memory::Device && data.len() > LONGEST_WITHOUT_KEY && to.index() != self.me;
        // An export copies, so it is made only if the frame is sure to go.
        if wants_key
            && self.outbox.has_room(to.index())
            && let Some(serial) = self.keys.next_serial(shown)
            && let Some(export) = data.export()
        {
            payload.extend([DEVICE].into_iter().chain(serial.to_le_bytes()).chain(export.key));
            let place = &shown[serial as usize % KEYS];
            // The frame's stamp publishes it.
            place.store(serial, Relaxed);
            self.keys.out.insert(send, (place, export));
        }
        assert!(!payload.spilled(), "a key fits a cell, so it goes whole");
        self.send(to, header, payload.len(), |out| out.copy_from_slice(&payload)).map(|len| len > size_of::<u32>())
    }

    pub fn take_back_key(&mut self, send: u32) {
        if let Some((place, _export)) = self.keys.out.remove(&send) {
            place.store(0, Relaxed);
            fence(SeqCst); // Partner: `fetch_by_key`. The memory changes only after this.
        }
    }

    pub fn fetch_by_key(&mut self, from: Peer, key: &[u8], mut into: Target<'_>, len: usize) -> Fetch {
        let Some((&[kind, ref serial @ ..], rest)) = key.split_first_chunk::<5>() else { return Fetch::Refused };
        let (serial, shown) = (u32::from_le_bytes(*serial), self.segment.ring(from.index(), self.me).keys());
        let is_valid = || shown[serial as usize % KEYS].load(Acquire) == serial;
        // SAFETY: the sender made the key for at least so many bytes.
        let has_copied = is_valid() && kind == DEVICE && unsafe { into.fetch(from.index(), rest, len) };
        fence(SeqCst); // Partner: `take_back_key`.
        if has_copied && is_valid() { Fetch::Done } else { Fetch::Refused }
    }
}
