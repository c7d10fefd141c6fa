//! Blocks that travel through a tree together, though only their senders know their lengths.

use ferry_datatype::Buffer;

use super::blocks::scratch_bytes;
use super::transfers::Result;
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
    pub fn room(blocks: usize) -> Result<Buffer> {
        scratch_bytes(blocks * (LENGTH_BYTES + RELAYED_BLOCK))
    }

    pub fn takes(block: &Buffer) -> bool {
        block.len() <= RELAYED_BLOCK
    }

    pub fn push(&mut self, block: &Buffer) {
        self.push_packed(Self::takes(block).then(|| block.to_vec()).as_deref());
    }

    fn push_packed(&mut self, block: Option<&[u8]>) {
        self.bytes.extend(block.map_or(APART, |block| block.len() as u16).to_le_bytes());
        self.bytes.extend(block.unwrap_or_default());
        self.starts.push(self.bytes.len());
    }

    /// Adds the `blocks` that were received into `room`.
    pub fn append(&mut self, room: &Buffer, blocks: usize) {
        let received = room.to_vec();
        let mut rest = &received[..];
        for _ in 0..blocks {
            let block = first_block(rest);
            self.push_packed(block);
            rest = &rest[LENGTH_BYTES + block.map_or(0, <[u8]>::len)..];
        }
    }

    /// `None` if it travels apart.
    pub fn block(&self, nth: usize) -> Option<Buffer> {
        first_block(&self.bytes[self.starts[nth]..]).map(Buffer::from_bytes)
    }

    pub fn message(&self, blocks: std::ops::Range<usize>) -> Buffer {
        Buffer::from_bytes(&self.bytes[self.starts[blocks.start]..self.starts[blocks.end]])
    }
}

fn first_block(bundle: &[u8]) -> Option<&[u8]> {
    let (&length, rest) = bundle.split_first_chunk()?;
    Some(u16::from_le_bytes(length)).filter(|&length| length != APART).map(|length| &rest[..length.into()])
}
