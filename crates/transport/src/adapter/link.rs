//! What is known of one peer, and sending to it.

use std::collections::VecDeque;
use std::io;

use ferry_engine::{GRAIN, Header, Peer};

use super::credit::{Incoming, Outgoing};
use super::driver::{Driver, Fill, Posted, Route};
use super::frame::{self, PREFIX, Prefix, Purpose};
use crate::burst::Burst;
use crate::parting::Parting;

/// With this many datagrams refused by the driver, a link has no more room.
const BACKLOG: usize = 16;
/// An adapter takes a datagram so quickly that only a long burst is worth gathering.
const SHORTEST_OFFLOADED_BURST: u32 = 8;

/// Whether the engine's frames go this way. Each end decides for its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Untried,
    /// They wait for the answer to a hello.
    OnTrial,
    Trusted,
    /// They go over TCP.
    Shunned,
}

#[derive(Default)]
pub struct Link {
    me: u32,
    my_proof: u64,
    pub its_proof: u64,
    /// Looked up on first use.
    pub route: Option<Route>,
    pub standing: Standing,
    /// Some datagram has come from it.
    pub is_heard: bool,
    /// It has closed its driver, or was lost. Frames for it are dropped.
    pub is_gone: bool,
    pub outgoing: Outgoing,
    pub incoming: Incoming,
    burst: Burst,
    /// Frames for one datagram, for which there is credit.
    gathered: Vec<u8>,
    backlog: VecDeque<Vec<u8>>,
    /// Datagrams that have yet to complete.
    pub pending: usize,
    /// Likewise, operations.
    pub operations: usize,
    /// Frames have gone either way since it was last settled.
    pub is_stirred: bool,
    /// It has asked for a receipt.
    pub is_asking: bool,
    /// Why a send failed.
    pub fault: Option<io::Error>,
    /// For how many reviews it has owed us news.
    pub silence: u32,
    pub parting: Parting,
}

impl Link {
    pub fn new(secret: u128, me: Peer, peer: Peer) -> Self {
        let (my_proof, its_proof) = (frame::proof(secret, me, peer), frame::proof(secret, peer, me));
        Self { me: me.0, my_proof, its_proof, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        !self.outgoing.is_full() && self.backlog.len() < BACKLOG
    }

    /// Whether it holds something that the driver has yet to take.
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty() || self.has_gathered()
    }

    pub fn has_gathered(&self) -> bool {
        !self.gathered.is_empty()
    }

    /// Whether the driver still has use for this process.
    pub fn is_sending(&self) -> bool {
        self.pending > 0 || self.has_backlog()
    }

    /// Whether the peer has all the frames that it was sent.
    pub fn is_confirmed(&self) -> bool {
        self.outgoing.is_confirmed() && !self.has_gathered()
    }

    pub fn owes_news(&self) -> bool {
        !self.outgoing.is_confirmed()
            || self.outgoing.is_full()
            || self.operations > 0
            || self.standing == Standing::OnTrial
    }

    /// Whether it has, or may have, a peer that waits for our signals.
    pub fn is_in_use(&self) -> bool {
        !self.is_gone && (self.is_heard || self.standing == Standing::Trusted)
    }

    pub fn end(&mut self) {
        (self.is_gone, self.backlog, self.gathered) = (true, VecDeque::new(), Vec::new());
    }

    pub fn shun(&mut self) {
        (self.standing, self.backlog) = (Standing::Shunned, VecDeque::new());
    }

    /// See [`ferry_engine::Wire::send`]. `may_inject` is false where the completion will be awaited.
    pub fn send(
        &mut self,
        driver: &mut dyn Driver,
        (polls, may_inject): (u64, bool),
        header: Header,
        len: usize,
        fill: Fill,
    ) -> Option<usize> {
        let abilities = driver.abilities();
        let room = abilities.longest_datagram - PREFIX;
        let goes_on = self.burst.join(polls) >= if abilities.is_offloaded { SHORTEST_OFFLOADED_BURST } else { 1 };
        let piece = len.min((room - frame::size_with(0)) / GRAIN * GRAIN);
        let (size, write) = (frame::size_with(piece), &mut |out: &mut [u8]| fill(frame::write(header, piece, out)));
        if self.gathered.len() + size > room {
            self.flush(driver);
        }
        (self.has_gathered() || self.has_room()).then_some(())?;
        self.is_stirred = true;
        let waits = goes_on && may_inject && size < room / 2;
        if waits || self.has_gathered() {
            let at = self.gathered.len();
            self.gathered.resize(at + size, 0);
            write(&mut self.gathered[at..]);
            if !waits {
                self.flush(driver);
            }
        } else {
            self.post(driver, Purpose::Engine, may_inject, size, write);
        }
        Some(piece)
    }

    /// Sends what was gathered.
    pub fn flush(&mut self, driver: &mut dyn Driver) {
        if self.has_gathered() {
            let mut frames = std::mem::take(&mut self.gathered);
            self.post(driver, Purpose::Engine, true, frames.len(), &mut |out| out.copy_from_slice(&frames));
            frames.clear();
            self.gathered = frames;
        }
    }

    pub fn post(&mut self, driver: &mut dyn Driver, purpose: Purpose, may_inject: bool, len: usize, fill: Fill) {
        let Some(route) = self.route else { return };
        let number = if purpose == Purpose::Engine { self.outgoing.next_number() } else { 0 };
        let prefix =
            Prefix { proof: self.my_proof, from: Peer(self.me), purpose, number, receipt: self.incoming.receipt() };
        let write = &mut |datagram: &mut [u8]| fill(prefix.write(datagram));
        let posted = match self.backlog.is_empty() {
            true => driver.post(route, PREFIX + len, may_inject, write),
            false => Ok(Posted::refused(PREFIX + len, write)),
        };
        if let Some(datagram) = self.account_for(posted) {
            self.backlog.push_back(datagram);
        }
        self.burst.note_write();
    }

    /// Offers the backlog again. Tells whether any of it went.
    pub fn retry(&mut self, driver: &mut dyn Driver) -> bool {
        let before = self.backlog.len();
        while let (Some(route), Some(datagram)) = (self.route, self.backlog.front()) {
            let posted = driver.post(route, datagram.len(), false, &mut |out| out.copy_from_slice(datagram));
            if self.account_for(posted).is_some() {
                break;
            }
            self.backlog.pop_front();
        }
        let moved = self.backlog.len() < before || self.has_gathered();
        self.flush(driver);
        moved
    }

    /// Gives a datagram that was refused.
    fn account_for(&mut self, posted: io::Result<Posted>) -> Option<Vec<u8>> {
        match posted {
            Ok(Posted::Refused(datagram)) => return Some(datagram),
            Ok(Posted::Pending) => self.pending += 1,
            Ok(Posted::Injected) => {}
            Err(cause) => self.fault = Some(cause),
        }
        None
    }
}
