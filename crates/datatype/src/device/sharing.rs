//! Copies from one process's device memory to another's.

use ferry_device::{Direction, KEY_BYTES, Key, Scratch};

use super::{Place, address_of, must, start};
use crate::{Source, Target};

/// From here, mapping the program's memory for one transfer takes less time than a way through the host.
const WORTH_A_MAPPING: usize = 4 << 20;

/// Data on a device that other processes of the host can fetch, for as long as this and the data last.
pub struct Export {
    pub key: [u8; KEY_BYTES],
    _copy: Option<Scratch>,
}

impl Source<'_> {
    /// The key names a packed copy where there is room for one, since peers keep their mappings of such memory. That also
    /// serves data with gaps, and the kinds of memory that have no keys.
    pub fn export(self) -> Option<Export> {
        let (context, run, len) = (self.0.context()?, address_of((self.0, 0)), self.len());
        let is_scratch = run.is_some_and(|address| context.owns(address));
        let copy = if is_scratch { None } else { context.scratch(len) };
        let address = match &copy {
            Some(copy) => copy.start().addr(),
            None => run.filter(|_| is_scratch || len >= WORTH_A_MAPPING)?,
        };
        let key = Key::of(address, len)?.encode();
        if copy.is_some() {
            // SAFETY: a source may be read, and the copy is new.
            must(context.with_lane(|lane| unsafe { start(lane, Direction::Pack, (self.0, 0), address, len) }));
        }
        Some(Export { key, _copy: copy })
    }
}

impl Target<'_> {
    /// Stores the first `len` bytes of an export. Returns false, and does nothing, unless the items are on a device that
    /// reaches it. `peer` is any number that tells the exporting process from the others.
    ///
    /// # Safety
    /// The key must be that of an export with so many bytes.
    pub unsafe fn fetch(&mut self, peer: usize, key: &[u8], len: usize) -> bool {
        assert!(0 < len && len <= self.len(), "fetching beyond the end of the buffer");
        let Some((context, key)) = Place::of((self.0, 0), len).context().zip(Key::decode(key)) else { return false };
        let Some(import) = context.import(peer, &key) else { return false };
        // SAFETY: a target may be written, and the caller vouches for the export.
        must(context.with_lane(|lane| unsafe { start(lane, Direction::Unpack, (self.0, 0), import.address, len) }));
        true
    }
}
