//! Picks the way to each peer.

use std::ops::Range;

use ferry_datatype::Buffer;
use ferry_engine::{Header, Peer, Sink, Wire};

use crate::stream::Streams;
use crate::{Doorbell, SharedMemory};

pub struct Transport {
    shared: SharedMemory,
    /// The peers that shared memory serves: `sharing` of them, from `first_sharing`.
    first_sharing: u32,
    sharing: u32,
    /// There before any other peer is addressed.
    streams: Option<Streams>,
}

impl Transport {
    pub fn new(shared: SharedMemory, sharing: Range<usize>) -> Self {
        Self { shared, first_sharing: sharing.start as u32, sharing: sharing.len() as u32, streams: None }
    }

    pub fn attach(&mut self, streams: Streams) {
        self.streams = Some(streams);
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
        self.streams.iter().for_each(|streams| streams.part_from(dead));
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
        let epoch = self.shared.prepare_to_sleep();
        self.streams.iter().for_each(Streams::prepare_to_sleep);
        epoch
    }

    #[inline(always)]
    fn shares(&self, peer: Peer) -> bool {
        peer.0.wrapping_sub(self.first_sharing) < self.sharing
    }

    fn streams(&self) -> &Streams {
        self.streams.as_ref().expect("streams are attached before their peers are known")
    }

    /// Takes the header in parts, so that `send_from` keeps it in registers.
    #[cold]
    #[inline(never)]
    fn stream_from(
        &self,
        to: Peer,
        first: u64,
        rest: (u64, u64),
        data: &Buffer,
        part: (usize, usize),
    ) -> Option<usize> {
        self.streams().send_from(to, [first, rest.0, rest.1], data, part.0, part.1)
    }
}

impl Wire for Transport {
    #[inline(always)]
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        if self.shares(to) {
            self.shared.send(to, header, len, fill)
        } else {
            self.streams().send(to, header, len, fill)
        }
    }

    #[inline(always)]
    fn send_from(&mut self, to: Peer, header: Header, data: &Buffer, offset: usize, len: usize) -> Option<usize> {
        if self.shares(to) {
            self.shared.send_from(to, header, data, offset, len)
        } else {
            self.stream_from(to, header[0], (header[1], header[2]), data, (offset, len))
        }
    }

    fn poll(&mut self, mut deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        self.poll_into(&mut deliver)
    }

    #[inline(always)]
    fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        self.shared.poll_into(sink) | self.streams.as_ref().is_some_and(|streams| streams.poll(sink))
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        if self.shares(from) { self.shared.peek(from, take) } else { Some(false) }
    }
}
