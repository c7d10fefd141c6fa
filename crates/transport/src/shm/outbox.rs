//! Sending through shared memory.

use std::ptr::NonNull;

use ferry_engine::Header;
use ferry_os::prefetch;

use super::distance::Distance;
use super::mailbox::{Doorbell, Mailbox};
use super::pool::{Block, LONGEST_PIECE, Loans, Pool, UNIT};
use super::ring::{INLINE, Producer};
use super::segment::Segment;

/// Beyond, claiming lines ahead delays an exchange by as much as it saves.
const MOST_CLAIMED: usize = 4096;

/// Writes a payload. It is told whether to leave it in memory rather than in this core's caches.
pub trait Fill: FnOnce(&mut [u8], bool) {}
impl<F: FnOnce(&mut [u8], bool)> Fill for F {}

pub struct Outbox {
    me: usize,
    links: Vec<Link>,
    pool: Pool,
    pool_start: NonNull<u8>,
    /// The receivers that hold blocks, or did when last looked at.
    borrowers: Vec<usize>,
    /// The receivers that had no room since the last sleep.
    congested: Vec<usize>,
}

// SAFETY: `pool_start` points into the process-wide mapping.
unsafe impl Send for Outbox {}

struct Link {
    ring: Producer,
    mailbox: &'static Mailbox,
    loans: Loans,
    distance: Distance,
    borrower: bool,
    congested: bool,
}

impl Outbox {
    /// # Safety
    /// No other process or outbox sends as `me` in this segment.
    pub unsafe fn new(segment: &Segment, me: usize, ranks: usize) -> Self {
        let link = |to| Link {
            // SAFETY: only `me` writes to its rings, by the caller's promise.
            ring: unsafe { Producer::new(segment.ring(me, to)) },
            mailbox: segment.mailbox(to),
            loans: Loans::default(),
            distance: Distance::default(),
            borrower: false,
            congested: false,
        };
        let (links, pool_start) = ((0..ranks).map(link).collect(), segment.pool(me));
        Self { me, links, pool: Pool::new(), pool_start, borrowers: Vec::new(), congested: Vec::new() }
    }

    #[inline(always)]
    pub fn send(&mut self, to: usize, header: Header, len: usize, fill: impl Fill) -> Option<usize> {
        if len > INLINE {
            return self.send_long(to, header[0], (header[1], header[2]), len, fill);
        }
        self.send_inline(to, header, len, fill)
    }

    #[inline(always)]
    pub fn send_inline(&mut self, to: usize, header: Header, len: usize, fill: impl Fill) -> Option<usize> {
        let link = &mut self.links[to];
        let pushed = link.ring.push(
            #[inline(always)]
            |frame| {
                fill(&mut frame.inline[..len], false);
                (frame.len, frame.header) = (len as u16, header);
            },
        );
        if !pushed {
            return self.no_room(to);
        }
        link.notify(self.me);
        Some(len)
    }

    /// Takes the header in parts, so that `send` keeps it in registers.
    #[inline(never)]
    fn send_long(&mut self, to: usize, first: u64, rest: (u64, u64), len: usize, fill: impl Fill) -> Option<usize> {
        let header = [first, rest.0, rest.1];
        let Link { ring, distance, .. } = &mut self.links[to];
        if !ring.has_room() {
            return self.no_room(to);
        }
        let uncached = distance.favours_memory(len.min(LONGEST_PIECE), || ring.known_consumed() != ring.consumed());
        let Some(block) = self.borrow_block(to, len) else {
            // Receivers that are busy elsewhere may hold the whole pool, and must not stall this one.
            return if self.links[to].loans.is_empty() {
                self.send_inline(to, header, INLINE, fill)
            } else {
                self.no_room(to)
            };
        };
        let (link, is_short, len) = (&mut self.links[to], len <= MOST_CLAIMED, len.min(block.capacity()));
        // SAFETY: the block lies in our pool, and no receiver holds it.
        let out =
            unsafe { std::slice::from_raw_parts_mut(self.pool_start.as_ptr().add(block.number as usize * UNIT), len) };
        fill(out, uncached);
        link.loans.record(link.ring.written(), block);
        link.ring.push(|frame| (frame.len, frame.block, frame.header) = (len as u16, block.number, header));
        link.notify(self.me);
        if !std::mem::replace(&mut link.borrower, true) {
            self.borrowers.push(to);
        }
        if is_short && !uncached && !self.pool.reuses_at_once {
            self.claim_successor(block, len);
        }
        Some(len)
    }

    /// The next message is likely as long as this one. Taking its lines back from their last reader now, while this one
    /// travels, spares it that wait.
    fn claim_successor(&self, block: Block, len: usize) {
        let Some(next) = self.pool.successor(block) else { return };
        let start = self.pool_start.as_ptr().wrapping_add(next.number as usize * UNIT);
        (0..len).step_by(64).for_each(|at| prefetch::for_writing(start.wrapping_add(at)));
    }

    fn borrow_block(&mut self, to: usize, len: usize) -> Option<Block> {
        let link = &mut self.links[to];
        if link.loans.is_at_limit() || self.pool.reuses_at_once {
            self.pool.reclaim(&mut link.loans, link.ring.consumed());
            if link.loans.is_at_limit() {
                return None;
            }
        }
        self.pool.take_fitting(len).or_else(|| {
            self.reclaim_all();
            self.pool.take_fitting(len).or_else(|| self.pool.take_any())
        })
    }

    pub fn write_off(&mut self, dead: usize) {
        let link = &mut self.links[dead];
        self.pool.reclaim(&mut link.loans, link.ring.written());
    }

    fn reclaim_all(&mut self) {
        self.borrowers.retain(|&borrower| {
            let link = &mut self.links[borrower];
            self.pool.reclaim(&mut link.loans, link.ring.consumed());
            link.borrower = !link.loans.is_empty();
            link.borrower
        });
    }

    #[cold]
    fn no_room(&mut self, to: usize) -> Option<usize> {
        if !std::mem::replace(&mut self.links[to].congested, true) {
            self.congested.push(to);
        }
        None
    }

    pub fn share_caches(&mut self) {
        self.pool.reuses_at_once = true;
    }

    /// Asks the receivers that had no room to wake us when they make some.
    pub fn ask_for_room(&mut self) {
        for to in self.congested.drain(..) {
            self.links[to].congested = false;
            self.links[to].ring.ask_for_room();
        }
    }
}

impl Link {
    #[inline(always)]
    fn notify(&self, me: usize) {
        if !self.ring.is_watched() {
            self.ring_doorbell(me);
        }
    }

    #[cold]
    fn ring_doorbell(&self, me: usize) {
        self.mailbox.announce(me);
        Doorbell(self.mailbox).ring();
    }
}
