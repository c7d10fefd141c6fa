//! Buffers seen as one block per rank, and scratch memory.

use std::ops::Range;

use ferry_datatype::{BYTE, Buffer, Reduction, Source, Target};
use smallvec::SmallVec;

use super::transfers::Result;
use crate::Fault;

/// Gives the block to read for a rank.
pub trait Sources<'a>: Fn(usize) -> Source<'a> + Send + Sync {}
impl<'a, F: Fn(usize) -> Source<'a> + Send + Sync> Sources<'a> for F {}

/// The block to write for each rank.
pub type Targets<'a> = SmallVec<[Target<'a>; 4]>;

pub fn listed(blocks: &[Buffer]) -> impl Sources<'_> {
    |rank| blocks[rank].source()
}

pub fn targets(blocks: &mut [Buffer]) -> Targets<'_> {
    blocks.iter_mut().map(Buffer::target).collect()
}

pub fn even_sources(whole: Source<'_>, blocks: usize) -> impl Sources<'_> {
    Cuts::even(whole.count(), blocks).sources(whole)
}

pub fn even_targets(whole: Target<'_>, blocks: usize) -> Targets<'_> {
    Cuts::even(whole.count(), blocks).targets(whole, blocks)
}

/// Where items are cut into consecutive blocks, so that neighbouring blocks can travel as one message.
#[derive(Clone, Copy)]
pub enum Cuts<'a> {
    /// The first `longer` blocks have one unit of items more.
    Even { units: usize, longer: usize, unit: usize },
    /// Each block's first item, and then the end of the last.
    At(&'a [usize]),
}

impl Cuts<'_> {
    pub fn even(items: usize, blocks: usize) -> Self {
        Self::Even { units: items / blocks, longer: items % blocks, unit: 1 }
    }

    /// Cuts `len` bytes between the values of a predefined operation, whatever datatypes the ranks group them into.
    pub fn between_values(len: usize, blocks: usize, reduction: &Reduction) -> Self {
        let unit = reduction.item_size().unwrap_or(1);
        Self::Even { units: len / unit / blocks, longer: len / unit % blocks, unit }
    }

    pub fn start(self, block: usize) -> usize {
        match self {
            Self::Even { units, longer, unit } => (block * units + block.min(longer)) * unit,
            Self::At(starts) => starts[block],
        }
    }

    /// The items of these blocks.
    pub fn span(self, blocks: Range<usize>) -> Range<usize> {
        self.start(blocks.start)..self.start(blocks.end)
    }

    pub fn block(self, block: usize) -> Range<usize> {
        self.span(block..block + 1)
    }

    pub fn sources<'a>(self, whole: Source<'a>) -> impl Sources<'a> {
        move |block| whole.items(self.block(block))
    }

    pub fn targets(self, mut whole: Target<'_>, blocks: usize) -> Targets<'_> {
        (0..blocks).map(|block| whole.split_off(self.block(block).len())).collect()
    }
}

/// The cuts for [`Cuts::At`].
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

    pub fn parts(&mut self) -> (Target<'_>, Cuts<'_>) {
        (self.bytes.target(), Cuts::At(&self.starts))
    }

    pub fn unpack(&self, blocks: &mut [Buffer]) {
        let staged = Cuts::At(&self.starts).sources(self.bytes.source());
        blocks.iter_mut().enumerate().for_each(|(rank, block)| block.target().copy_from(staged(rank)));
    }
}

/// Items as packed bytes: [their own](own_bytes), or else a copy.
pub struct Packed<'a> {
    items: Target<'a>,
    copy: Option<Buffer>,
}

impl<'a> Packed<'a> {
    /// Unless `is_read`, a copy starts with any contents.
    pub fn of(items: Target<'a>, is_read: bool) -> Result<Self> {
        let copy = || if is_read { packed_copy(items.source()) } else { bytes_beside(items.source(), items.len()) };
        Ok(Self { copy: own_bytes(items.source(), 0..items.len()).is_none().then(copy).transpose()?, items })
    }

    pub fn bytes(&mut self) -> Target<'_> {
        let len = self.items.len();
        self.copy.as_mut().map(Buffer::target).or(self.items.reborrow().any_bytes(0, len)).expect("they are dense")
    }

    /// Brings the items up to date with the bytes.
    pub fn store(mut self) {
        self.copy.inspect(|copy| self.items.copy_from(copy.source()));
    }
}

/// `None` if the data has gaps, or if so little of a device's is better worked on in a host copy.
fn own_bytes(data: Source<'_>, range: Range<usize>) -> Option<Source<'_>> {
    let on_device = || data.any_bytes(range.start, range.len()).filter(Source::is_long_on_device);
    data.bytes(range.start, range.len()).or_else(on_device)
}

/// Some of the data's own bytes, or else a packed copy of them, which `keeper` holds.
pub fn readable_bytes<'a>(data: Source<'a>, range: Range<usize>, keeper: &'a mut Buffer) -> Result<Source<'a>> {
    if let Some(bytes) = own_bytes(data, range.clone()) {
        return Ok(bytes);
    }
    *keeper = if range.len() == data.len() { bytes_beside(data, data.len()) } else { scratch_bytes(range.len()) }?;
    data.pack_into(range.start, keeper.target());
    Ok(keeper.source())
}

/// A message from a rank to itself.
#[inline(always)]
pub fn deliver(data: Source<'_>, mut into: Target<'_>) -> Result {
    into.copy_from(data);
    if data.len() > into.len() { Err(Fault::Truncated { sent: data.len(), room: into.len() }) } else { Ok(()) }
}

pub fn scratch_bytes(len: usize) -> Result<Buffer> {
    Buffer::scratch(len, BYTE).map_err(|_| Fault::OutOfMemory)
}

/// On the device that holds `data`, if that is long.
pub fn bytes_beside(data: Source<'_>, len: usize) -> Result<Buffer> {
    Buffer::scratch_beside(data, len, BYTE).map_err(|_| Fault::OutOfMemory)
}

/// Scratch beside `model` and with its layout, which a user's operation relies on.
pub fn scratch_like(model: Source<'_>) -> Result<Buffer> {
    Buffer::scratch_beside(model, model.count(), model.datatype()).map_err(|_| Fault::OutOfMemory)
}

/// `scratch_like` where it is needed, and otherwise an empty buffer.
pub fn scratch_if(is_needed: bool, model: Source<'_>) -> Result<Buffer> {
    if is_needed { scratch_like(model) } else { Ok(Buffer::default()) }
}

pub fn packed_copy(data: Source<'_>) -> Result<Buffer> {
    data.packed_beside().map_err(|_| Fault::OutOfMemory)
}
