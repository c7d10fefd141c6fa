//! Sending through shared memory.

use std::num::NonZeroUsize;
use std::ptr::NonNull;

use ferry_engine::Header;
use ferry_os::prefetch;

use super::block::{Block, LONGEST_PIECE, Ticket, class_for};
use super::distance::Distance;
use super::mailbox::{Doorbell, Mailbox};
use super::pool::{Loans, Pool};
use super::ring::{INLINE, Producer};
use super::segment::Segment;
use super::spares::Spares;

/// Beyond, claiming lines ahead delays an exchange by as much as it saves.
const MOST_CLAIMED: usize = 4096;
/// A longer message pushes its own blocks out of the cache before the reply. Ranks that share cores gain even so.
const LONGEST_IN_SPARES: usize = 512 << 10;

/// Writes a payload. It is told whether to leave it in memory rather than in this core's caches.
pub trait Fill: FnOnce(&mut [u8], bool) {}
impl<F: FnOnce(&mut [u8], bool)> Fill for F {}

#[derive(Clone, Copy)]
struct Sender {
    slot: usize,
    channel: usize,
}

pub struct Outbox {
    me: Sender,
    links: Vec<Outgoing>,
    pool: Pool,
    pool_start: NonNull<u8>,
    /// False where a rank may die and the job go on: it would take its spares with it.
    trades_spares: bool,
    /// The receivers that hold blocks, or did when last looked at.
    borrowers: Vec<usize>,
    /// The receivers that had no room since the last sleep.
    congested: Vec<usize>,
}

// SAFETY: the pools lie in the process-wide mapping.
unsafe impl Send for Outbox {}

struct Outgoing {
    ring: Producer,
    mailbox: &'static Mailbox,
    doorbell: Doorbell,
    loans: Loans,
    /// The start of the receiver's pool, and the blocks of it that we have read.
    their_pool: NonNull<u8>,
    their_spares: &'static Spares,
    distance: Distance,
    borrower: bool,
    congested: bool,
}

impl Outbox {
    /// # Safety
    /// No other process or outbox sends as `me` in this segment.
    pub unsafe fn new(segment: &Segment, first: &Segment, channel: usize, me: usize, ranks: usize) -> Self {
        let link = |to| Outgoing {
            // SAFETY: only `me` writes to its rings, by the caller's promise.
            ring: unsafe { Producer::new(segment.ring(me, to)) },
            mailbox: segment.mailbox(to),
            doorbell: Doorbell(first.mailbox(to)),
            loans: Loans::default(),
            their_pool: segment.pool(to),
            their_spares: segment.ring(to, me).spares(),
            distance: Distance::default(),
            borrower: false,
            congested: false,
        };
        let (links, pool_start) = ((0..ranks).map(link).collect(), segment.pool(me));
        let (me, trades_spares) = (Sender { slot: me, channel }, first.failure_log().is_none());
        Self { me, links, pool: Pool::new(), pool_start, trades_spares, borrowers: Vec::new(), congested: Vec::new() }
    }

    /// Sends the start of the `len` bytes that are left of a message of `whole`.
    #[inline(always)]
    pub fn send(&mut self, to: usize, header: Header, len: usize, whole: usize, fill: impl Fill) -> Option<usize> {
        if len <= INLINE {
            return self.send_inline(to, header, len, fill);
        }
        let link = &mut self.links[to];
        if let Some(out) = link.ring.next_span(len) {
            fill(out, false);
            // SAFETY: the place has just been given.
            unsafe { link.ring.push_span(header, len) };
            link.notify(&self.me);
            return Some(len);
        }
        self.send_in_block((to, header, len, whole, fill)).map(NonZeroUsize::get)
    }

    #[inline(always)]
    fn send_inline(&mut self, to: usize, header: Header, len: usize, fill: impl Fill) -> Option<usize> {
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
        link.notify(&self.me);
        Some(len)
    }

    /// One tuple goes in and one word comes out, so that `send` keeps its own in registers.
    #[inline(never)]
    fn send_in_block(
        &mut self,
        (to, header, len, whole, fill): (usize, Header, usize, usize, impl Fill),
    ) -> Option<NonZeroUsize> {
        let (link, class) = (&mut self.links[to], class_for(len));
        if !link.ring.has_room() {
            return self.no_room(to);
        }
        let is_far = link.is_far(len);
        let uses_spares = self.trades_spares && (whole <= LONGEST_IN_SPARES || self.pool.reuses_at_once);
        let warm = if uses_spares { self.take_warm(to, class) } else { None };
        let Some(ticket) = warm.or_else(|| self.take_own(to, class).map(|block| self.lend(to, block, uses_spares)))
        else {
            // Receivers that are busy elsewhere may hold the whole pool, and must not stall this one.
            return if self.links[to].loans.is_empty() {
                self.send_inline(to, header, INLINE, fill).and_then(NonZeroUsize::new)
            } else {
                self.no_room(to)
            };
        };
        let (link, block) = (&mut self.links[to], ticket.block());
        let pool_start = if ticket.is_receivers_own() { link.their_pool } else { self.pool_start };
        let (is_short, len) = (len <= MOST_CLAIMED, len.min(block.capacity()));
        // SAFETY: the block lies in that pool, and we alone have it.
        let out = unsafe { std::slice::from_raw_parts_mut(pool_start.as_ptr().add(block.offset()), len) };
        fill(out, is_far && warm.is_none());
        link.ring.push(|frame| (frame.len, frame.ticket, frame.header) = (len as u16, ticket, header));
        link.notify(&self.me);
        if is_short && !is_far && warm.is_none() && !self.pool.reuses_at_once {
            self.claim_successor(block, len);
        }
        NonZeroUsize::new(len)
    }

    /// A block that we were the last to read.
    fn take_warm(&mut self, to: usize, class: usize) -> Option<Ticket> {
        let link = &mut self.links[to];
        if let Some(block) = link.their_spares.take_first(class) {
            return Some(Ticket::returning(block));
        }
        let block = if link.may_borrow(&mut self.pool) { self.pool.take_warm(class) } else { None }?;
        Some(self.lend(to, block, true))
    }

    /// For the next cell.
    fn lend(&mut self, to: usize, block: Block, becomes_spare: bool) -> Ticket {
        let (link, ticket) = (&mut self.links[to], Ticket::lending(block, becomes_spare));
        link.loans.record(link.ring.written(), ticket);
        if !std::mem::replace(&mut link.borrower, true) {
            self.borrowers.push(to);
        }
        ticket
    }

    /// For a payload that fits a cell.
    pub fn has_room(&mut self, to: usize) -> bool {
        self.links[to].ring.has_room()
    }

    #[inline(always)]
    pub fn receivers(&self) -> usize {
        self.links.len()
    }

    #[inline(always)]
    pub fn pool(&mut self) -> &mut Pool {
        &mut self.pool
    }

    /// The next message is likely as long as this one. Taking its lines back from their last reader now, while this one
    /// travels, spares it that wait.
    fn claim_successor(&self, block: Block, len: usize) {
        let Some(next) = self.pool.next(block.class) else { return };
        let start = self.pool_start.as_ptr().wrapping_add(next.offset());
        prefetch::lines(start, len, prefetch::for_writing);
    }

    fn take_own(&mut self, to: usize, class: usize) -> Option<Block> {
        let link = &mut self.links[to];
        if self.pool.reuses_at_once {
            link.repay(&mut self.pool);
        }
        if !link.may_borrow(&mut self.pool) {
            return None;
        }
        self.pool.take(class).or_else(|| {
            self.reclaim_all();
            self.pool.take(class).or_else(|| self.pool.take_any())
        })
    }

    pub fn write_off(&mut self, dead: usize) {
        let link = &mut self.links[dead];
        self.pool.reclaim(&mut link.loans, 0..0, link.ring.spares());
    }

    fn reclaim_all(&mut self) {
        self.borrowers.retain(|&borrower| {
            let link = &mut self.links[borrower];
            link.repay(&mut self.pool);
            link.borrower = !link.loans.is_empty();
            link.borrower
        });
    }

    #[inline(always)]
    fn no_room<T>(&mut self, to: usize) -> Option<T> {
        self.note_congestion(to);
        None
    }

    #[cold]
    #[inline(never)]
    fn note_congestion(&mut self, to: usize) {
        if !std::mem::replace(&mut self.links[to].congested, true) {
            self.congested.push(to);
        }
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

impl Outgoing {
    /// For a piece of a payload with `len` bytes left.
    fn is_far(&mut self, len: usize) -> bool {
        let Self { ring, distance, .. } = self;
        distance.favours_memory(len.min(LONGEST_PIECE), || ring.known_consumed() != ring.consumed())
    }

    fn repay(&mut self, pool: &mut Pool) {
        pool.reclaim(&mut self.loans, self.ring.consumed()..self.ring.written(), self.ring.spares());
    }

    fn may_borrow(&mut self, pool: &mut Pool) -> bool {
        if self.loans.is_at_limit() {
            self.repay(pool);
        }
        !self.loans.is_at_limit()
    }

    #[inline(always)]
    fn notify(&self, me: &Sender) {
        if !self.ring.is_watched() {
            self.ring_doorbell(me);
        }
    }

    #[cold]
    fn ring_doorbell(&self, me: &Sender) {
        self.mailbox.announce(me.slot);
        self.doorbell.note_channel(me.channel);
        self.doorbell.ring();
    }
}
