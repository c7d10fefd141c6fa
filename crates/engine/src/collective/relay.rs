//! Blocks that travel through a tree together, though only their senders know their lengths.

use ferry_datatype::Source;

use super::tuning::RELAYED_BLOCK;

const LENGTH_BYTES: usize = size_of::<u16>();
/// In place of the length of a block that is too long to relay, and follows in a message of its own.
const APART: u16 = u16::MAX;

/// The blocks of consecutive ranks, each after its length.
pub struct Bundle {
    bytes: Vec<u8>,
    /// Where each block's length starts, and then the end of the last block.
    starts: Vec<usize>,
}

impl Bundle {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), starts: vec![0] }
    }

    /// Room to receive a bundle of so many blocks.
    pub fn room(blocks: usize) -> Vec<u8> {
        vec![0; blocks * (LENGTH_BYTES + RELAYED_BLOCK)]
    }

    pub fn takes(block: Source<'_>) -> bool {
        block.len() <= RELAYED_BLOCK
    }

    pub fn push(&mut self, block: Source<'_>) {
        self.push_packed(Self::takes(block).then(|| block.to_vec()).as_deref());
    }

    fn push_packed(&mut self, block: Option<&[u8]>) {
        self.bytes.extend(block.map_or(APART, |block| block.len() as u16).to_le_bytes());
        self.bytes.extend(block.unwrap_or_default());
        self.starts.push(self.bytes.len());
    }

    /// Adds the `blocks` that were received into a `room`.
    pub fn append(&mut self, mut rest: &[u8], blocks: usize) {
        for _ in 0..blocks {
            let block = first_block(rest);
            self.push_packed(block);
            rest = &rest[LENGTH_BYTES + block.map_or(0, <[u8]>::len)..];
        }
    }

    /// `None` if it travels apart.
    pub fn block(&self, nth: usize) -> Option<Source<'_>> {
        first_block(&self.bytes[self.starts[nth]..]).map(Source::of)
    }

    pub fn message(&self, blocks: std::ops::Range<usize>) -> Source<'_> {
        Source::of(&self.bytes[self.starts[blocks.start]..self.starts[blocks.end]])
    }
}

fn first_block(bundle: &[u8]) -> Option<&[u8]> {
    let (&length, rest) = bundle.split_first_chunk()?;
    Some(u16::from_le_bytes(length)).filter(|&length| length != APART).map(|length| &rest[..length.into()])
}
