//! Direct routes in a dynamic window. Each member shows its host a table of the memory that it has attached. What has
//! found no room there is reached by messages, as is an operation on several regions.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use ferry_datatype::{Memory, Shared};
use ferry_os::ProcessKey;
use ferry_transport::Foreign;

use super::Window;
use super::access::Located;
use super::messages::Ticket;

/// Outside the heap, the kernel would seldom be asked to copy in a smaller region.
const SMALLEST_PRIVATE: usize = 4 << 10;

/// By place.
pub(super) struct Attachments(pub Box<[Neighbour]>);

pub(super) struct Neighbour {
    slot: usize,
    /// `None` if the kernel is not to copy its memory.
    process: Option<ProcessKey>,
    /// The [`Ticket::number`] of the latest accumulate that went to it as a message.
    latest_update: AtomicU64,
}

impl Neighbour {
    pub fn new(slot: usize, process: Option<ProcessKey>) -> Self {
        Self { slot, process, latest_update: AtomicU64::new(0) }
    }
}

/// All zero in a free row. So is the place of memory outside the heap.
#[derive(Clone, Copy, Default)]
struct Region {
    address: usize,
    len: usize,
    place_in_heap: usize,
}

/// A region after its version, which is odd while the row's owner writes.
#[derive(Clone, Copy)]
struct Row<'a>(&'a [AtomicU64; 4]);

impl Row<'_> {
    fn write(self, Region { address, len, place_in_heap }: Region) {
        let [version, words @ ..] = self.0;
        version.fetch_add(1, Relaxed);
        fence(Release); // Partner: the fence in `read`.
        words.iter().zip([address, len, place_in_heap]).for_each(|(word, value)| word.store(value as u64, Relaxed));
        version.fetch_add(1, Release); // Partner: the first load in `read`.
    }

    /// `None` while it changes, when no correct program accesses its region.
    fn read(self) -> Option<Region> {
        let [version, words @ ..] = self.0;
        let before = version.load(Acquire);
        let [address, len, place_in_heap] = words.each_ref().map(|word| word.load(Relaxed) as usize);
        fence(Acquire);
        (before % 2 == 0 && version.load(Relaxed) == before).then_some(Region { address, len, place_in_heap })
    }

    /// Rows are taken in order, so the rest are unused too.
    fn is_unused(self) -> bool {
        self.0[0].load(Relaxed) == 0
    }
}

impl Window {
    fn rows(&self, place: usize) -> impl Iterator<Item = Row<'_>> {
        self.control.table(place).as_chunks().0.iter().map(Row)
    }

    fn own_row_with(&self, address: usize) -> Option<Row<'_>> {
        self.rows(self.control.own()).find(|row| row.read().is_some_and(|region| region.address == address))
    }

    /// One thread at a time calls this or [`Window::hide_attached`].
    pub(super) fn show_attached(&self, memory: &Shared) {
        let (address, len) = (memory.address(), memory.size());
        let place_in_heap = self.comm.runtime.progress.heap.place_of(address, len).unwrap_or(0);
        let is_of_use =
            memory.source().memory() == Memory::Host && len >= if place_in_heap == 0 { SMALLEST_PRIVATE } else { 1 };
        if self.attachments.is_some() && is_of_use {
            self.own_row_with(0).inspect(|row| row.write(Region { address, len, place_in_heap }));
        }
    }

    pub(super) fn hide_attached(&self, memory: &Shared) {
        self.own_row_with(memory.address()).inspect(|row| row.write(Region::default()));
    }

    fn neighbour(&self, rank: usize) -> Option<(&Neighbour, usize)> {
        let (Attachments(neighbours), place) = (self.attachments.as_ref()?, self.members[rank].place?);
        Some((&neighbours[place], place))
    }

    /// The region that holds all of the target.
    fn region_of(&self, target: Located<'_>) -> Option<(&Neighbour, Region)> {
        let ((neighbour, place), (lowest, span)) = (self.neighbour(target.rank)?, target.datatype.span(target.count)?);
        let start = target.base.wrapping_add(lowest) as usize;
        let holds = |region: &Region| region.address <= start && start + span <= region.address + region.len;
        Some((neighbour, self.rows(place).take_while(|row| !row.is_unused()).filter_map(Row::read).find(holds)?))
    }

    /// The target's region, if this process can map it, and the target's base in that.
    #[allow(unsafe_code)]
    pub(super) fn map_attached(&self, target: Located<'_>) -> Option<(Shared, isize)> {
        let (neighbour, Region { address, len, place_in_heap }) = self.region_of(target)?;
        // SAFETY: the member has attached these bytes, and as in `exposed`.
        let memory = unsafe { self.comm.runtime.progress.heap.bytes(neighbour.slot, place_in_heap, len) }?;
        Some((memory, target.base - address as isize))
    }

    /// The same for an accumulate, which must not overtake an earlier one.
    pub(super) fn map_attached_in_order(&self, target: Located<'_>) -> Option<(Shared, isize)> {
        let latest = self.neighbour(target.rank)?.0.latest_update.load(Relaxed);
        self.messages().has_done(target.rank, latest).then(|| self.map_attached(target))?
    }

    #[inline(always)]
    pub(super) fn note_update(&self, rank: usize, ticket: Ticket) {
        self.neighbour(rank).inspect(|(neighbour, _)| _ = neighbour.latest_update.fetch_max(ticket.number(), Relaxed));
    }

    /// The target's region, if the kernel may be able to copy it, and where the target's one run starts in that.
    #[allow(unsafe_code)]
    pub(super) fn foreign_attached(&self, target: Located<'_>) -> Option<(Foreign, usize)> {
        let (neighbour, Region { address, len, .. }) = self.region_of(target)?;
        // SAFETY: the member has attached these bytes.
        let bytes = unsafe { Foreign::new(neighbour.slot, neighbour.process?, address, len) };
        Some((bytes, target.run()? as usize - address))
    }
}
