//! Picks the way to each peer.

use std::time::Instant;

use ferry_datatype::{Source, Target};
use ferry_engine::{Fetch, Header, Peer, Sink, Waiting, Wire};
use ferry_os::out_of_line;

use crate::SharedMemory;
use crate::adapter::Adapter;
use crate::respite::Respite;
use crate::stream::Streams;

pub struct Transport {
    shared: SharedMemory,
    /// The peer of the first slot, if shared memory serves all in the segment and they are consecutive. Otherwise one far
    /// above any peer.
    first_sharing: u32,
    /// Otherwise these, in rising order, each with its slot.
    scattered: Box<[(Peer, Peer)]>,
    /// There before any other peer is addressed.
    streams: Option<Streams>,
    respite: Respite,
    /// Only beside the streams, which take the peers that it does not serve.
    adapter: Option<Adapter>,
}

impl Transport {
    /// `sharing` are the ranks in the segment that are reached through it, in rising order.
    pub fn new(shared: SharedMemory, sharing: &[usize]) -> Self {
        let peers = sharing.iter().map(|&rank| Peer(rank as u32));
        let mut slots: Vec<_> = peers.filter_map(|peer| Some((peer, shared.slot_of(peer)?))).collect();
        let first = slots.first().map_or(0, |(peer, _)| peer.0);
        let is_run = slots.len() == shared.slots() && slots.iter().all(|(peer, slot)| peer.0 == first + slot.0);
        slots.retain(|_| !is_run);
        Self {
            shared,
            first_sharing: if is_run { first } else { 1 << 31 },
            scattered: slots.into(),
            streams: None,
            respite: Respite::default(),
            adapter: None,
        }
    }

    pub fn attach(&mut self, streams: Streams) {
        self.streams = Some(streams);
    }

    pub fn attach_adapter(&mut self, adapter: Adapter) {
        self.adapter = Some(adapter);
    }

    /// See [`SharedMemory::failure_log`].
    #[inline(always)]
    pub fn failure_log(&self) -> Option<ferry_os::failure_log::FailureLog> {
        self.shared.failure_log()
    }

    /// A process of another job that has died, until it is parted from.
    #[inline(never)]
    pub fn dead_guest(&self) -> Option<Peer> {
        self.streams.as_ref()?.dead_guest()
    }

    /// See [`SharedMemory::part_from`].
    pub fn part_from(&mut self, dead: Peer) -> bool {
        let is_network_drained = self.shares_memory_with(dead)
            || self.streams.iter().all(|streams| streams.part_from(dead))
                && self.adapter.iter().all(|adapter| adapter.part_from(dead));
        is_network_drained && self.shared.part_from(dead)
    }

    fn shares_memory_with(&self, peer: Peer) -> bool {
        self.slot_of(peer).is_some()
    }

    fn slot_of(&self, peer: Peer) -> Option<Peer> {
        self.slot_in_run(peer).or_else(|| self.scattered_slot(peer))
    }

    #[inline(never)]
    fn has_left_this_process(&mut self, to: Peer) -> bool {
        self.shares_memory_with(to)
            || match self.adapter_to(to) {
                Some(adapter) => adapter.has_departed(to),
                None => self.streams().has_departed(to),
            }
    }

    /// See [`SharedMemory::is_armed`].
    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.shared.is_armed()
    }

    pub fn has_network(&self) -> bool {
        self.streams.is_some()
    }

    /// See [`SharedMemory::stop_watching`].
    pub fn stop_watching(&mut self, epoch: Option<u32>) {
        self.shared.stop_watching(epoch);
        if epoch.is_some() {
            self.streams.iter().for_each(Streams::prepare_to_sleep);
            self.adapter.iter().for_each(Adapter::prepare_to_sleep);
        }
    }

    #[inline(always)]
    fn slot_in_run(&self, peer: Peer) -> Option<Peer> {
        Some(Peer(peer.0.wrapping_sub(self.first_sharing))).filter(|slot| slot.index() < self.shared.slots())
    }

    fn scattered_slot(&self, peer: Peer) -> Option<Peer> {
        self.scattered.binary_search_by_key(&peer, |&(peer, _)| peer).ok().map(|at| self.scattered[at].1)
    }

    #[inline(never)]
    fn send_outside_run(
        &mut self,
        to: Peer,
        header: Header,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize> {
        match self.scattered_slot(to) {
            Some(slot) => self.shared.send(slot, header, len, fill),
            None if let Some(adapter) = self.adapter_to(to) => adapter.send(to, header, len, fill),
            None => self.streams_to_write().send(to, header, len, fill),
        }
    }

    fn adapter_to(&mut self, peer: Peer) -> Option<&mut Adapter> {
        let is_far = self.adapter.is_some() && !self.shares_memory_with(peer);
        self.adapter.as_mut().and_then(|adapter| (is_far && adapter.serves(peer)).then_some(adapter))
    }

    #[inline(never)]
    fn poll_network(&mut self, sink: &mut dyn Sink, has_local_frames: bool) -> bool {
        let skips_streams = !self.streams().is_used()
            || !self.shared.is_armed() && self.respite.skips_poll(has_local_frames, Instant::now);
        (!skips_streams && self.streams().poll(sink)) | self.adapter.as_ref().is_some_and(|adapter| adapter.poll(sink))
    }

    fn streams_to_write(&mut self) -> &Streams {
        self.respite.end();
        self.streams()
    }

    fn streams(&self) -> &Streams {
        self.streams.as_ref().expect("streams are attached before their peers are known")
    }

    fn send_from_outside_run(
        &mut self,
        to: Peer,
        header: Header,
        data: Source<'_>,
        offset: usize,
        len: usize,
    ) -> Option<usize> {
        match self.scattered_slot(to) {
            Some(slot) => self.shared.send_from(slot, header, data, offset, len),
            None if let Some(adapter) = self.adapter_to(to) => {
                adapter.send(to, header, len, |out| data.pack(offset, out))
            }
            None => self.streams_to_write().send_from(to, header, data, offset, len),
        }
    }
}

impl Wire for Transport {
    #[inline(always)]
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        if let Some(slot) = self.slot_in_run(to) {
            self.shared.send(slot, header, len, fill)
        } else {
            self.send_outside_run(to, header, len, fill)
        }
    }

    #[inline(always)]
    fn send_from(&mut self, to: Peer, header: Header, data: Source<'_>, offset: usize, len: usize) -> Option<usize> {
        // The ways meet in one word, which the caller's test for a whole message then needs alone.
        let sent = match self.slot_in_run(to) {
            Some(slot) => self.shared.send_from(slot, header, data, offset, len).unwrap_or(usize::MAX),
            None => {
                out_of_line(move || self.send_from_outside_run(to, header, data, offset, len).unwrap_or(usize::MAX))
            }
        };
        (sent <= len).then_some(sent)
    }

    #[inline(always)]
    fn has_departed(&mut self, to: Peer) -> bool {
        self.failure_log().is_none() || self.has_left_this_process(to)
    }

    fn offer(&mut self, to: Peer, header: Header, send: u32, data: Source<'_>) -> Option<bool> {
        match self.slot_of(to) {
            Some(slot) => self.shared.offer_with_key(slot, header, send, data),
            None if let Some(adapter) = self.adapter_to(to) => adapter.offer(to, header, send, data),
            None => {
                self.send(to, header, size_of::<u32>(), |out| out.copy_from_slice(&send.to_le_bytes())).map(|_| false)
            }
        }
    }

    fn revoke_key(&mut self, to: Peer, send: u32) {
        match self.adapter_to(to) {
            Some(adapter) => adapter.revoke_key(to, send),
            None => self.shared.take_back_key(send),
        }
    }

    fn fetch(&mut self, from: Peer, key: &[u8], receive: u32, into: Target<'_>, len: usize) -> Fetch {
        match self.slot_of(from) {
            Some(slot) => self.shared.fetch_by_key(slot, key, into, len),
            None => {
                self.adapter_to(from).map_or(Fetch::Refused, |adapter| adapter.fetch(from, key, receive, into, len))
            }
        }
    }

    fn poll(&mut self, mut deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        self.poll_into(&mut deliver)
    }

    #[inline(always)]
    fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        let has_local_frames = self.shared.poll_into(sink);
        has_local_frames | (self.streams.is_some() && self.poll_network(sink, has_local_frames))
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        self.shared.peek(Peer(from.0.wrapping_sub(self.first_sharing)), take)
    }

    fn waiting_frame(&mut self) -> Waiting {
        if self.streams.is_some() { Waiting::Unknown } else { self.shared.waiting_frame() }
    }
}
