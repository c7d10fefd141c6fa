//! Receiving through shared memory.
//!
//! The rings of a few recent senders are *watched*: polled directly, with no doorbell. All others announce
//! themselves in the mailbox. A sender checks whether it is watched with no fence after its frame, so a frame can slip
//! past just as the watch ends. Every sweep and every nap therefore looks at all rings that were ever watched.

use std::ptr::NonNull;

use ferry_engine::{Header, Peer, Sink, Waiting};

use super::block::POOL_BYTES;
use super::mailbox::{Announcements, Doorbell, Mailbox};
use super::pool::Pool;
use super::ring::Consumer;
use super::segment::Segment;
use crate::sync::{SeqCst, fence};

const MOST_WATCHED: usize = 12;
/// Frames taken from one ring in one poll.
const BURST: usize = 64;
/// Polls between sweeps, which end the watch on rings that have gone quiet.
const SWEEP_INTERVAL: u32 = 1 << 14;

pub struct Inbox {
    mailbox: &'static Mailbox,
    doorbell: Doorbell,
    /// The latest sleep that a frame has to end. No ring is watched while that lasts.
    armed_for: Option<u32>,
    links: Vec<Incoming>,
    watched: Vec<usize>,
    ever_watched: Vec<usize>,
    polls_to_sweep: u32,
}

// SAFETY: the links point into the process-wide mapping.
unsafe impl Send for Inbox {}

struct Incoming {
    peer: Peer,
    ring: Consumer,
    /// The start of the sender's pool, and of ours.
    pools: [NonNull<u8>; 2],
    doorbell: Doorbell,
    consumed_at_sweep: u32,
    /// The number of the poll after the latest that left the ring early.
    resumed_at: u32,
    watched: bool,
    ever_watched: bool,
    /// The sender counts as dead. It may still write if only a wrapper around it was killed.
    closed: bool,
}

impl Inbox {
    /// # Safety
    /// No other process or inbox receives as `me` in this segment.
    pub unsafe fn new(segment: &Segment, first: &Segment, me: usize, members: &[usize]) -> Self {
        let link = |from: usize| Incoming {
            peer: Peer(members[from] as u32),
            // SAFETY: only `me` reads its rings, by the caller's promise.
            ring: unsafe { Consumer::new(segment.ring(from, me)) },
            pools: [segment.pool(from), segment.pool(me)],
            doorbell: Doorbell(first.mailbox(from)),
            consumed_at_sweep: 0,
            resumed_at: 0,
            watched: false,
            ever_watched: false,
            closed: false,
        };
        let (mailbox, links) = (segment.mailbox(me), (0..members.len()).map(link).collect());
        let (doorbell, watched, ever_watched) = (Doorbell(first.mailbox(me)), Vec::new(), Vec::new());
        Self { mailbox, doorbell, armed_for: None, links, watched, ever_watched, polls_to_sweep: SWEEP_INTERVAL }
    }

    pub fn announcements(&self) -> Announcements {
        Announcements(self.mailbox)
    }

    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.armed_for.is_some_and(|epoch| self.doorbell.is_armed_for(epoch))
    }

    /// Takes nothing from a sender that is not watched, or does not exist.
    #[inline(always)]
    pub fn peek(&mut self, from: usize, take: impl FnOnce(&Header, &[u8]) -> bool, pool: &mut Pool) -> Option<bool> {
        match self.links.get_mut(from) {
            Some(link) if link.watched => link.pop_if(pool, take),
            _ => Some(false),
        }
    }

    pub fn waiting_frame(&self) -> Waiting {
        if self.mailbox.has_announcements() {
            return Waiting::Unknown;
        }
        let mut watched = self.watched.iter().map(|&from| &self.links[from]);
        watched.find(|link| link.ring.has_frame()).map_or(Waiting::Nothing, |link| Waiting::From(link.peer))
    }

    #[inline(always)]
    pub fn poll(&mut self, sink: &mut impl Sink, pool: &mut Pool) -> bool {
        let mut frames = 0;
        for &from in &self.watched {
            let link = &mut self.links[from];
            if link.ring.has_frame() {
                frames += link.drain(sink, pool, self.polls_to_sweep);
            }
        }
        self.polls_to_sweep -= 1;
        if self.polls_to_sweep == 0 {
            self.sweep();
        }
        if self.mailbox.has_announcements() {
            frames += self.poll_announced(sink, pool);
        }
        frames > 0
    }

    #[inline(never)]
    fn poll_announced(&mut self, sink: &mut impl Sink, pool: &mut Pool) -> usize {
        let (mailbox, mut frames) = (self.mailbox, 0);
        mailbox.take_announced(|from| {
            if self.links[from].closed {
                return;
            }
            self.watch(from);
            let drained = self.links[from].drain(sink, pool, self.polls_to_sweep + 1);
            if self.links[from].ring.has_frame() {
                mailbox.announce(from);
            }
            frames += drained;
        });
        frames
    }

    fn watch(&mut self, from: usize) {
        let (is_armed, link) = (self.is_armed(), &mut self.links[from]);
        if link.watched || self.watched.len() == MOST_WATCHED || is_armed {
            return;
        }
        link.set_watched(true);
        self.watched.push(from);
        if !std::mem::replace(&mut link.ever_watched, true) {
            self.ever_watched.push(from);
        }
    }

    #[cold]
    fn sweep(&mut self) {
        self.polls_to_sweep = SWEEP_INTERVAL;
        self.watched.retain(|&from| {
            let link = &mut self.links[from];
            if std::mem::replace(&mut link.consumed_at_sweep, link.ring.consumed()) == link.ring.consumed() {
                link.set_watched(false);
            }
            link.watched
        });
        self.announce_unwatched_frames();
    }

    /// Ends every watch, so that any new frame is announced, and ends the sleep of this epoch.
    pub fn stop_watching(&mut self, epoch: Option<u32>) {
        for from in self.watched.drain(..) {
            self.links[from].set_watched(false);
        }
        self.armed_for = epoch.or(self.armed_for);
        fence(SeqCst); // Keeps the stores above from waiting behind the looks below, which would let more slip past.
        self.announce_unwatched_frames();
    }

    pub fn close_if_drained(&mut self, from: usize) -> bool {
        let link = &mut self.links[from];
        if link.ring.has_frame() {
            // The sender may have died before it could say so.
            self.mailbox.announce(from);
            return false;
        }
        (link.closed, link.watched) = (true, false);
        self.watched.retain(|&sender| sender != from);
        self.ever_watched.retain(|&sender| sender != from);
        true
    }

    fn announce_unwatched_frames(&self) {
        let waiting = |&&from: &&usize| !self.links[from].watched && self.links[from].ring.has_frame();
        self.ever_watched.iter().filter(waiting).for_each(|&from| self.mailbox.announce(from));
    }
}

impl Incoming {
    fn set_watched(&mut self, watched: bool) {
        self.watched = watched;
        self.ring.set_watched(watched);
    }

    /// Polls are numbered downwards.
    #[inline(never)]
    fn drain(&mut self, sink: &mut impl Sink, pool: &mut Pool, poll: u32) -> usize {
        let (from, is_backed_up) = (self.peer, self.resumed_at == poll);
        for frames in 0..BURST {
            let mut len = 0;
            let popped = self.pop_if(
                pool,
                #[inline(always)]
                |header, payload| {
                    sink.deliver(from, header, payload);
                    len = payload.len();
                    true
                },
            );
            if popped.is_none() {
                return frames;
            }
            if sink.is_sated(len, is_backed_up) {
                self.resumed_at = poll - 1;
                return frames + 1;
            }
        }
        BURST
    }

    #[inline(always)]
    fn pop_if(&mut self, pool: &mut Pool, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        let (spares, pools) = (self.ring.spares(), &self.pools);
        let taken = self.ring.pop_if(
            #[inline(always)]
            |frame, payload| {
                if let Some(payload) = payload {
                    return take(&{ frame.header }, payload);
                }
                let (len, ticket) = (frame.len as usize, frame.ticket);
                let (start, offset) = (pools[usize::from(ticket.is_receivers_own())], ticket.block().offset());
                assert!(offset + len <= POOL_BYTES, "shared memory was overwritten");
                // SAFETY: in a pool, and nobody else's to write until we are done with this cell.
                let taken =
                    take(&{ frame.header }, unsafe { std::slice::from_raw_parts(start.as_ptr().add(offset), len) });
                if taken && ticket.becomes_spare() {
                    spares.add(ticket.block());
                } else if taken && ticket.is_receivers_own() {
                    pool.welcome_home(ticket.block());
                }
                taken
            },
        )?;
        if taken && self.ring.take_wish_for_room() {
            self.doorbell.ring();
        }
        Some(taken)
    }
}
