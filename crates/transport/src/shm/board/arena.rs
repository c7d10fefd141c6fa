//! The memory that each rank of a host brings to boards: blocks of a sparse range of the job's file. They are mapped when
//! first needed, in chunks that double. Their rank writes them first, so the kernel puts them on its NUMA node.

use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::OnceLock;

use ferry_datatype::Target;
use ferry_engine::collective::STAGE_BYTES;
use ferry_os::Mapping;

use super::page::{Directory, Page};
use crate::shm::mailbox::{Doorbell, MAX_RANKS};

/// Between the channels and the windows.
const FIRST_OFFSET: u64 = 1 << 49;
pub const END_OFFSET: u64 = 2 * FIRST_OFFSET;
const RANGE: u64 = FIRST_OFFSET / MAX_RANKS as u64;
const FIRST_CHUNK_BLOCKS: u32 = 4;
const CHUNKS: usize = (RANGE / STAGE_BYTES as u64 / FIRST_CHUNK_BLOCKS as u64).ilog2() as usize;
pub const PAGES_PER_BLOCK: u32 = (STAGE_BYTES / size_of::<Page>()) as u32;

/// One rank's.
pub struct Arena {
    file: BorrowedFd<'static>,
    slot: usize,
    pub directory: &'static Directory,
    pub doorbell: Doorbell,
    chunks: [OnceLock<Mapping>; CHUNKS],
}

impl Arena {
    pub fn new(file: BorrowedFd<'static>, slot: usize, directory: &'static Directory, doorbell: Doorbell) -> Self {
        Self { file, slot, directory, doorbell, chunks: [const { OnceLock::new() }; _] }
    }

    /// `None` if it cannot be mapped.
    #[inline(always)]
    fn block(&self, number: u32) -> Option<NonNull<u8>> {
        let chunk = (number / FIRST_CHUNK_BLOCKS + 1).ilog2() as usize;
        let first = FIRST_CHUNK_BLOCKS * ((1 << chunk) - 1);
        let mapping = self.chunks.get(chunk)?.get().or_else(|| self.map(chunk, first))?;
        // SAFETY: the chunk holds the block.
        Some(unsafe { mapping.start().add((number - first) as usize * STAGE_BYTES) })
    }

    #[cold]
    #[inline(never)]
    fn map(&self, chunk: usize, first: u32) -> Option<&Mapping> {
        let offset = FIRST_OFFSET + self.slot as u64 * RANGE + u64::from(first) * STAGE_BYTES as u64;
        let mapping = Mapping::at(self.file, offset, (FIRST_CHUNK_BLOCKS as usize * STAGE_BYTES) << chunk).ok()?;
        Some(self.chunks[chunk].get_or_init(|| mapping))
    }

    /// For a block that the rank uses for data.
    #[inline(always)]
    pub fn stage(&self, block: u32) -> Option<Target<'_>> {
        // SAFETY: the block stays mapped for as long as the arena, and the stamps say whose turn it is.
        self.block(block).map(|start| unsafe { Target::from_raw(start.as_ptr(), STAGE_BYTES) })
    }

    /// For one in a block that the rank uses for pages.
    pub fn page(&self, number: u32) -> Option<&Page> {
        let pages = self.block(number / PAGES_PER_BLOCK)?.cast::<Page>();
        // SAFETY: within the block and aligned; a page is atomics and cells, valid whatever they hold.
        Some(unsafe { pages.add((number % PAGES_PER_BLOCK) as usize).as_ref() })
    }
}
