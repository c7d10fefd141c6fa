//! Buffers seen as one block per rank, and scratch memory.

use std::ops::Range;

use ferry_datatype::{Buffer, Reduction};

use super::transfers::Result;
use crate::Fault;

pub trait Blocks: Sync {
    fn block(&self, rank: usize) -> Buffer;
}

impl Blocks for [Buffer] {
    fn block(&self, rank: usize) -> Buffer {
        self[rank].clone()
    }
}

/// One block for everyone.
pub struct Same<'a>(pub &'a Buffer);

impl Blocks for Same<'_> {
    fn block(&self, _: usize) -> Buffer {
        self.0.clone()
    }
}

/// A buffer cut between items into consecutive blocks, so that neighbouring blocks can travel as one message.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub whole: &'a Buffer,
    cuts: Cuts<'a>,
}

#[derive(Clone, Copy)]
enum Cuts<'a> {
    /// The first `longer` blocks have one unit of items more.
    Even {
        units: usize,
        longer: usize,
        unit: usize,
    },
    At(&'a [usize]),
}

impl<'a> Parts<'a> {
    pub fn even(whole: &'a Buffer, blocks: usize) -> Self {
        Self { whole, cuts: Cuts::Even { units: whole.count() / blocks, longer: whole.count() % blocks, unit: 1 } }
    }

    /// Cuts `bytes` between the values of a predefined operation, whatever datatypes the ranks group them into.
    pub fn between_values(bytes: &'a Buffer, blocks: usize, reduction: &Reduction) -> Self {
        let unit = reduction.item_size().unwrap_or(1);
        let values = bytes.len() / unit;
        Self { whole: bytes, cuts: Cuts::Even { units: values / blocks, longer: values % blocks, unit } }
    }

    /// `starts` has each block's first item, and then the end of the last.
    pub fn at(whole: &'a Buffer, starts: &'a [usize]) -> Self {
        Self { whole, cuts: Cuts::At(starts) }
    }

    /// The same cuts in another buffer.
    pub fn over(self, whole: &'a Buffer) -> Self {
        Self { whole, ..self }
    }

    pub fn start(&self, block: usize) -> usize {
        match self.cuts {
            Cuts::Even { units, longer, unit } => (block * units + block.min(longer)) * unit,
            Cuts::At(starts) => starts[block],
        }
    }

    pub fn span(&self, blocks: Range<usize>) -> Buffer {
        let first = self.start(blocks.start);
        self.whole.items(first, self.start(blocks.end) - first)
    }
}

impl Blocks for Parts<'_> {
    fn block(&self, rank: usize) -> Buffer {
        self.span(rank..rank + 1)
    }
}

/// The cuts for [`Parts::at`].
pub fn starts(counts: impl Iterator<Item = usize>) -> Vec<usize> {
    let ends = counts.scan(0, |end, count| {
        *end += count;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// The packed bytes of a list of blocks, side by side.
pub struct Staging {
    bytes: Buffer,
    starts: Vec<usize>,
}

impl Staging {
    pub fn for_blocks(blocks: &[Buffer]) -> Result<Self> {
        let starts = starts(blocks.iter().map(Buffer::len));
        Ok(Self { bytes: scratch_bytes(starts[blocks.len()])?, starts })
    }

    pub fn parts(&self) -> Parts<'_> {
        Parts::at(&self.bytes, &self.starts)
    }

    pub fn unpack(&self, blocks: &[Buffer]) {
        for (rank, block) in blocks.iter().enumerate() {
            block.copy_from(&self.parts().block(rank));
        }
    }
}

/// A message from a rank to itself.
pub fn deliver(data: &Buffer, into: &Buffer) -> Result {
    into.copy_from(data);
    if data.len() > into.len() { Err(Fault::Truncated { sent: data.len(), room: into.len() }) } else { Ok(()) }
}

pub fn scratch_bytes(len: usize) -> Result<Buffer> {
    Buffer::zeroed(len).map_err(|_| Fault::OutOfMemory)
}

/// Scratch with the layout of `model`, which a user's operation relies on.
pub fn scratch_like(model: &Buffer) -> Result<Buffer> {
    Buffer::scratch(model.count(), model.datatype()).map_err(|_| Fault::OutOfMemory)
}

/// The buffer's own bytes if it is dense, and else a packed copy.
pub fn readable_bytes(data: &Buffer) -> Result<Buffer> {
    data.byte_range(0, data.len()).map_or_else(|| packed_copy(data), Ok)
}

/// The buffer's own bytes if it is dense, and else scratch. Copy them back afterwards, which is free if it is dense.
pub fn writable_bytes(data: &Buffer) -> Result<Buffer> {
    data.byte_range(0, data.len()).map_or_else(|| scratch_bytes(data.len()), Ok)
}

pub fn packed_copy(data: &Buffer) -> Result<Buffer> {
    data.packed_copy().map_err(|_| Fault::OutOfMemory)
}
