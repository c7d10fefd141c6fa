//! Picks the way to each peer.

use ferry_engine::{Header, Peer, Wire};

use crate::{Doorbell, SharedMemory};

pub struct Transport {
    shared: SharedMemory,
}

impl Transport {
    pub fn new(shared: SharedMemory) -> Self {
        Self { shared }
    }

    pub fn seating(&self) -> &'static crate::Seating {
        self.shared.seating()
    }

    /// See [`SharedMemory::obituary`].
    #[inline(always)]
    pub fn obituary(&self) -> Option<ferry_os::obituary::Obituary> {
        self.shared.obituary()
    }

    /// See [`SharedMemory::part_from`].
    pub fn part_from(&mut self, dead: Peer) -> bool {
        self.shared.part_from(dead)
    }

    /// The peer must share this job's memory.
    pub fn doorbell_of(&self, peer: Peer) -> Doorbell {
        self.shared.doorbell_of(peer)
    }

    pub fn doorbell(&self) -> Doorbell {
        self.shared.doorbell()
    }

    /// See [`SharedMemory::prepare_to_sleep`].
    pub fn prepare_to_sleep(&mut self) -> u32 {
        self.shared.prepare_to_sleep()
    }
}

impl Wire for Transport {
    #[inline(always)]
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        self.shared.send(to, header, len, fill)
    }

    #[inline(always)]
    fn poll(&mut self, deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        self.shared.poll(deliver)
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        self.shared.peek(from, take)
    }
}
