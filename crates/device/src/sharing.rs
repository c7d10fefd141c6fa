//! Device memory that other processes of this host, or a network library, get to use.
//!
//! A program must not free memory that a peer still maps, and Ferry does not learn when it frees any. So only mappings of
//! the peers' arenas are kept. One of the program's memory is closed before its sender learns that the transfer has ended.

use std::sync::MutexGuard;

use crate::driver::IpcHandle;
use crate::{Allocation, Context, driver, locate, lock};

pub const KEY_BYTES: usize = size_of::<IpcHandle>() + 2 * size_of::<u64>();

/// Names a byte of this process's device memory.
pub struct Key {
    handle: IpcHandle,
    offset: usize,
    /// By the exporting process's numbers.
    device: u8,
    /// The allocation's id, if it is an arena.
    arena: Option<u64>,
}

/// Of the arena that each peer has used last on each of its devices.
#[derive(Default)]
pub(crate) struct Mappings(Vec<Mapping>);

struct Mapping {
    /// With its device.
    peer: (usize, u8),
    arena: u64,
    /// `None` if it cannot be opened, as between devices that do not reach each other.
    start: Option<usize>,
}

/// A peer's byte, within reach of a context.
pub struct Import {
    pub address: usize,
    context: &'static Context,
    /// The start of a mapping that is not kept.
    passing: Option<usize>,
    /// Older drivers refuse to open a handle that is open.
    _turn: MutexGuard<'static, Mappings>,
}

/// What a network library must be told of device memory.
#[derive(Clone, Copy, PartialEq)]
pub struct Home {
    context: &'static Context,
    pub ordinal: i32,
}

/// The allocation that holds all the bytes, if it is of the plain kind. No other has handles, or suits every network library.
fn plain(address: usize, len: usize) -> Option<Allocation> {
    locate(address).filter(|found| found.is_exportable && address + len <= found.range.end)
}

impl Home {
    /// `None` unless one plain allocation holds all the bytes.
    pub fn of(address: usize, len: usize) -> Option<Self> {
        let allocation = plain(address, len)?;
        Some(Self { context: allocation.context().ok()?, ordinal: allocation.ordinal })
    }

    /// Gives the thread the memory's context for that long. Should that fail, so do the library's own calls of the driver.
    pub fn visit<T>(self, work: impl FnOnce() -> T) -> T {
        let has_entered = driver().enter(self.context.entrance.0).is_ok();
        let outcome = work();
        _ = has_entered.then(|| driver().leave());
        outcome
    }
}

impl Key {
    /// `None` unless one plain allocation holds all the bytes.
    pub fn of(address: usize, len: usize) -> Option<Self> {
        let allocation = plain(address, len)?;
        let (context, start) = (allocation.context().ok()?, allocation.range.start);
        let handle = context.entrance.within(|driver| driver.export(start)).ok()?;
        Some(Self {
            handle,
            offset: address - start,
            device: allocation.ordinal as u8,
            arena: context.owns(address).then_some(allocation.id),
        })
    }

    pub fn encode(&self) -> [u8; KEY_BYTES] {
        let words =
            [(self.offset as u64) << 8 | u64::from(self.device), self.arena.unwrap_or(u64::MAX)].map(u64::to_le_bytes);
        [&self.handle, words.as_flattened()].concat().try_into().expect("that is their length")
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&handle, words) = bytes.split_first_chunk()?;
        let [place, id] = <[_; 2]>::try_from(words.as_chunks().0).ok()?.map(u64::from_le_bytes);
        Some(Self {
            handle,
            offset: (place >> 8) as usize,
            device: place as u8,
            arena: Some(id).filter(|&id| id != u64::MAX),
        })
    }
}

impl Context {
    /// `peer` is any number that tells the key's process from the others.
    pub fn import(&'static self, peer: usize, key: &Key) -> Option<Import> {
        let mut mappings = lock(&self.mappings);
        let open = || self.entrance.within(|driver| driver.open(key.handle)).ok();
        let (kept, peer) = (&mut mappings.0, (peer, key.device));
        let start = match (key.arena, kept.iter().find(|it| it.peer == peer && Some(it.arena) == key.arena)) {
            (_, Some(mapping)) => mapping.start,
            (Some(arena), None) => {
                // The peer's last arena may have gone with its context.
                kept.extract_if(.., |it| it.peer == peer).for_each(|last| self.close(last.start));
                kept.push(Mapping { peer, arena, start: open() });
                kept.last()?.start
            }
            (None, None) => open(),
        }?;
        let passing = key.arena.is_none().then_some(start);
        Some(Import { address: start + key.offset, context: self, passing, _turn: mappings })
    }

    pub(crate) fn close_mappings(&self) {
        lock(&self.mappings).0.drain(..).for_each(|mapping| self.close(mapping.start));
    }

    /// Nothing more can be done about a mapping that will not close.
    fn close(&self, start: Option<usize>) {
        start.inspect(|&start| _ = self.entrance.within(|driver| driver.close(start)));
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        self.context.close(self.passing);
    }
}
