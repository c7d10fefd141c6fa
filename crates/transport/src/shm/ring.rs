//! An ordered ring of cells from one process to another. All zero is an empty ring.
//!
//! A cell is published by its stamp, in the same cache line as the start of its payload, so a short message costs
//! the receiver one cache miss. A somewhat longer payload runs on over the next cells, stamps and all.

use ferry_engine::Header;
use ferry_os::prefetch;

use super::block::Ticket;
use super::spares::Spares;
use crate::sync::{Acquire, AtomicU32, Relaxed, Release, UnsafeCell};

/// The payload bytes that fit in a cell.
pub const INLINE: usize = 96;
/// Those of them that lie in its first cache line.
const INLINE_IN_FIRST_LINE: usize = 32;

/// The longest payload that runs over several cells.
const LONGEST_SPAN: usize = INLINE + 3 * size_of::<Cell>();
/// A shorter ring would hold too few of those.
const FEWEST_CELLS_FOR_SPANS: u32 = 64;

/// Stores leave a core in order, so each message would wait in turn for its cell's cache line. Stores to this many
/// cells in a row wait together.
const CLAIMED_AT_ONCE: u32 = 8;

/// While a payload this long is copied, the next cell can be on its way.
const LONG_COPY: usize = 8192;

/// Further offers to one receiver go without a key.
pub const KEYS: usize = 32;

/// Two cache lines, which processors fetch as a pair.
#[repr(C, align(128))]
pub struct Cell {
    /// How many cells had been written, this one included.
    stamp: AtomicU32,
    frame: UnsafeCell<Frame>,
}

#[repr(C, packed(4))]
pub struct Frame {
    pub len: u16,
    /// For the block that holds a payload longer than `INLINE`.
    pub ticket: Ticket,
    pub header: Header,
    pub inline: [u8; INLINE],
}

#[repr(C, align(128))]
struct Line<T>(T);

#[repr(C)]
pub struct Control {
    progress: Line<Progress>,
    /// Set while the receiver polls this ring, so that the sender need not ring its doorbell.
    watched: Line<AtomicU32>,
    /// The serial numbers of the sender's keys that are out, or zeros.
    keys: Line<[AtomicU32; KEYS]>,
}

#[derive(Default)]
#[repr(C)]
struct Progress {
    consumed: AtomicU32,
    /// Set by a sender that is about to sleep until there is room.
    wants_room: AtomicU32,
    spares: Spares,
}

// SAFETY: the stamps and the consumed count hand each frame from one side to the other.
unsafe impl Sync for Cell {}

#[derive(Clone, Copy)]
pub struct Ring {
    control: &'static Control,
    cells: &'static [Cell],
    mask: u32,
}

impl Ring {
    pub fn new(control: &'static Control, cells: &'static [Cell]) -> Self {
        assert!(cells.len().is_power_of_two());
        Self { control, cells, mask: cells.len() as u32 - 1 }
    }

    #[inline(always)]
    pub fn spares(&self) -> &'static Spares {
        &self.control.progress.0.spares
    }

    pub fn keys(&self) -> &'static [AtomicU32; KEYS] {
        &self.control.keys.0
    }

    #[inline(always)]
    fn cell(&self, count: u32) -> &'static Cell {
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.cells.get_unchecked((count & self.mask) as usize) }
    }

    /// The payload bytes from the frame in this cell on. `None` if they would pass the end of the ring.
    #[inline(always)]
    fn span(&self, count: u32, len: usize) -> Option<*mut [u8]> {
        let start = ((count & self.mask) as usize + 1) * size_of::<Cell>() - INLINE;
        let bytes = self.cells.as_ptr().cast::<u8>().cast_mut().wrapping_add(start);
        (start + len <= size_of_val(self.cells)).then_some(std::ptr::slice_from_raw_parts_mut(bytes, len))
    }
}

#[inline(always)]
fn cells_for(len: usize) -> u32 {
    ((len + 2 * size_of::<Cell>() - INLINE - 1) / size_of::<Cell>()) as u32
}

pub struct Producer {
    ring: Ring,
    written: u32,
    /// The value of `written` at which the ring is full, as far as is known.
    full_at: u32,
}

impl Producer {
    /// # Safety
    /// The ring is empty, and has no other producer.
    pub unsafe fn new(ring: Ring) -> Self {
        Self { ring, written: 0, full_at: ring.cells.len() as u32 }
    }

    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        if self.written == self.full_at {
            self.consumed();
        }
        self.written != self.full_at
    }

    /// How many cells the receiver is done with, payloads included.
    #[inline]
    pub fn consumed(&mut self) -> u32 {
        let consumed = self.ring.control.progress.0.consumed.load(Acquire); // Partner: `Consumer::pop_if`.
        self.full_at = consumed.wrapping_add(self.ring.cells.len() as u32);
        consumed
    }

    /// What `consumed` last returned.
    pub fn known_consumed(&self) -> u32 {
        self.full_at.wrapping_sub(self.ring.cells.len() as u32)
    }

    pub fn spares(&self) -> &'static Spares {
        self.ring.spares()
    }

    pub fn written(&self) -> u32 {
        self.written
    }

    /// Returns false if the ring is full.
    #[inline(always)]
    pub fn push(&mut self, write: impl FnOnce(&mut Frame)) -> bool {
        if !self.has_room() {
            return false;
        }
        let (cell, written) = (self.ring.cell(self.written), self.written.wrapping_add(1));
        // SAFETY: there is room, so the receiver has left this cell and will not look before the stamp changes.
        cell.frame.with_mut(
            #[inline(always)]
            |frame| write(unsafe { &mut *frame }),
        );
        self.written = written;
        cell.stamp.store(written, Release); // Partner: `Consumer::next_cell`.
        if written.is_multiple_of(CLAIMED_AT_ONCE) {
            self.claim_next_cells(cell);
        }
        true
    }

    /// The place for a payload of several cells, if it suits and there is room. [`Producer::push_span`] sends it.
    #[inline(always)]
    pub fn next_span(&mut self, len: usize) -> Option<&mut [u8]> {
        if len > LONGEST_SPAN || self.ring.mask < FEWEST_CELLS_FOR_SPANS - 1 {
            return None;
        }
        let fits = |this: &Self| this.full_at.wrapping_sub(this.written) >= cells_for(len);
        if !fits(self) {
            self.consumed();
            fits(self).then_some(())?;
        }
        // SAFETY: the receiver has left these cells, and looks at none but the stamp of the first, which is not covered.
        self.ring.span(self.written, len).map(|bytes| unsafe { &mut *bytes })
    }

    /// # Safety
    /// `next_span` has just given a place of this length.
    #[inline(always)]
    pub unsafe fn push_span(&mut self, header: Header, len: usize) {
        let (cell, stamp) = (self.ring.cell(self.written), self.written.wrapping_add(1));
        // SAFETY: there is room, by the caller's promise.
        cell.frame.with_mut(|frame| unsafe {
            ((*frame).len, (*frame).ticket, (*frame).header) = (len as u16, Ticket::NONE, header)
        });
        self.written = self.written.wrapping_add(cells_for(len));
        cell.stamp.store(stamp, Release); // Partner: `Consumer::next_cell`.
    }

    /// By stores, since a prefetch does not take a line away from a core that shares it.
    #[inline(always)]
    fn claim_next_cells(&self, last: &Cell) {
        // SAFETY: only this end writes to frames.
        let len = last.frame.with(|frame| usize::from(unsafe { (*frame).len }));
        // The next frames are probably like the last. Claiming the first line of a two-line frame delays it.
        let takes_two_lines = (INLINE_IN_FIRST_LINE + 1..=INLINE).contains(&len);
        if !takes_two_lines && self.full_at.wrapping_sub(self.written) >= CLAIMED_AT_ONCE {
            for ahead in 0..CLAIMED_AT_ONCE {
                // SAFETY: there is room, as in `push`.
                self.ring.cell(self.written.wrapping_add(ahead)).frame.with_mut(|frame| unsafe { (*frame).len = 0 });
            }
        }
    }

    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        self.ring.control.watched.0.load(Relaxed) != 0
    }

    pub fn ask_for_room(&self) {
        self.ring.control.progress.0.wants_room.store(1, Relaxed);
    }
}

pub struct Consumer {
    ring: Ring,
    consumed: u32,
}

impl Consumer {
    /// # Safety
    /// The ring has no other consumer, and never had one.
    pub unsafe fn new(ring: Ring) -> Self {
        Self { ring, consumed: 0 }
    }

    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        self.next_cell().is_some()
    }

    /// With the count after it.
    #[inline(always)]
    fn next_cell(&self) -> Option<(&'static Cell, u32)> {
        let (cell, count) = (self.ring.cell(self.consumed), self.consumed.wrapping_add(1));
        // Both lines of the cell come together, rather than one after the other.
        prefetch::for_reading(std::ptr::from_ref(cell).wrapping_byte_add(64));
        (cell.stamp.load(Acquire) == count).then_some((cell, count)) // Partner: `Producer::push`.
    }

    /// Shows the next frame, with its payload if that is in the ring, and removes it if `take` returns true. `None` if the
    /// ring is empty.
    #[inline(always)]
    pub fn pop_if(&mut self, take: impl FnOnce(&Frame, Option<&[u8]>) -> bool) -> Option<bool> {
        let (cell, count) = self.next_cell()?;
        // SAFETY: the stamp says that the sender wrote this cell, and it stays away until `consumed` passes it.
        let frame = cell.frame.with(|frame| unsafe { &*frame });
        let len = usize::from(frame.len);
        let last = if len <= INLINE {
            take(frame, Some(&frame.inline[..len])).then_some(count)
        } else if { frame.ticket } == Ticket::NONE {
            // SAFETY: the same holds for the cells that the payload covers.
            let payload = unsafe { &*self.ring.span(self.consumed, len).expect("shared memory was overwritten") };
            prefetch::lines(payload[INLINE..].as_ptr(), len - INLINE, prefetch::for_reading);
            take(frame, Some(payload)).then(|| self.leave_span(count, len))
        } else {
            if len >= LONG_COPY {
                prefetch::for_reading(self.ring.cell(count));
            }
            take(frame, None).then_some(count)
        };
        let Some(last) = last else { return Some(false) };
        self.consumed = last;
        self.ring.control.progress.0.consumed.store(last, Release); // Partner: `Producer::consumed`.
        Some(true)
    }

    /// Data that lies where a stamp does must not pass for the stamp of the next lap. Returns the count after the span.
    #[inline(always)]
    fn leave_span(&self, mut count: u32, len: usize) -> u32 {
        let last = count.wrapping_add(cells_for(len) - 1);
        while count != last {
            let stamp = &self.ring.cell(count).stamp;
            count = count.wrapping_add(1);
            if stamp.load(Relaxed) == count.wrapping_add(self.ring.cells.len() as u32) {
                stamp.store(count, Relaxed);
            }
        }
        last
    }

    #[inline(always)]
    pub fn spares(&self) -> &'static Spares {
        self.ring.spares()
    }

    pub fn consumed(&self) -> u32 {
        self.consumed
    }

    /// Whether the sender sleeps for want of room. It is told once.
    #[inline(always)]
    pub fn take_wish_for_room(&self) -> bool {
        let wish = &self.ring.control.progress.0.wants_room;
        wish.load(Relaxed) != 0 && wish.swap(0, Relaxed) != 0
    }

    pub fn set_watched(&self, watched: bool) {
        self.ring.control.watched.0.store(watched.into(), Relaxed);
    }
}

#[cfg(all(test, loom))]
pub mod tests {
    use super::*;

    pub fn ends(cells: usize) -> (Producer, Consumer) {
        let frame = || Frame { len: 0, ticket: Ticket::default(), header: [0; 3], inline: [0; INLINE] };
        let cells = (0..cells).map(|_| Cell { stamp: AtomicU32::new(0), frame: UnsafeCell::new(frame()) });
        let progress = Line(Progress::default());
        let control =
            Box::leak(Box::new(Control { progress, watched: Line(AtomicU32::new(0)), keys: Line(Default::default()) }));
        let ring = Ring::new(control, cells.collect::<Vec<_>>().leak());
        // SAFETY: the ring is new, and gets one end of each kind.
        unsafe { (Producer::new(ring), Consumer::new(ring)) }
    }

    #[test]
    fn frames_arrive_in_order_across_laps() {
        for cells in [1, 2] {
            loom::model(move || {
                let (mut producer, mut consumer) = ends(cells);
                let sender = loom::thread::spawn(move || {
                    for number in 1..=3 {
                        while !producer.push(|frame| (frame.len, frame.inline[95]) = (number, number as u8)) {
                            loom::thread::yield_now();
                        }
                    }
                });
                for number in 1..=3 {
                    let expected =
                        |frame: &Frame, _: Option<&[u8]>| (frame.len, frame.inline[95]) == (number, number as u8);
                    while consumer.pop_if(expected).map(|right| assert!(right)).is_none() {
                        loom::thread::yield_now();
                    }
                }
                sender.join().unwrap();
                assert!(!consumer.has_frame());
            });
        }
    }
}
