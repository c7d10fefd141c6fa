//! Sending and receiving, for all peers.

use std::io;

use ferry_engine::{GRAIN, Header, Peer, Sink};
use rustc_hash::{FxHashMap, FxHashSet};

use super::endpoint::{Endpoint, Event};
use super::frame::{self, FrameType, PREFIX, Prefix};
use super::link::Link;
use super::{Hub, Owner, Reach, address};

/// The links, and which of them need something done.
pub(super) struct Links {
    pub owner: Owner,
    pub all: FxHashMap<Peer, Link>,
    /// These have frames for the engine.
    holding: FxHashSet<Peer>,
    backlogged: FxHashSet<Peer>,
    /// These may be owed a receipt.
    owed: Vec<Peer>,
}

impl Links {
    pub fn new(owner: Owner) -> Self {
        Self {
            owner,
            all: Default::default(),
            holding: Default::default(),
            backlogged: Default::default(),
            owed: Vec::new(),
        }
    }

    pub fn get(&mut self, peer: Peer) -> &mut Link {
        self.all.entry(peer).or_insert_with(|| Link::new(self.owner.secret, self.owner.me, peer))
    }

    pub fn part_from(&mut self, dead: Peer) -> bool {
        let link = self.get(dead);
        let is_drained = !link.incoming.has_next() && (link.is_gone || link.parting.is_over());
        if is_drained {
            link.end();
        }
        is_drained
    }

    /// A stranger leaves no trace, not even a link.
    fn is_genuine(&self, Prefix { proof, from, .. }: Prefix) -> bool {
        match self.all.get(&from) {
            Some(link) => proof == link.its_proof,
            None => from.index() < self.owner.job_size && proof == frame::proof(self.owner.secret, from, self.owner.me),
        }
    }

    fn receive(&mut self, datagram: &[u8], sink: Option<&mut (dyn Sink + '_)>) {
        let Some((prefix, payload)) = Prefix::read(datagram).filter(|&(prefix, _)| self.is_genuine(prefix)) else {
            return;
        };
        let (from, link) = (prefix.from, self.get(prefix.from));
        if link.is_gone {
            return;
        }
        if link.outgoing.note(prefix.receipt) || link.outgoing.is_confirmed() {
            link.silence = 0;
        }
        link.parting.note_arrival();
        link.is_stirred |= prefix.kind == FrameType::Engine;
        match (prefix.kind, sink) {
            (FrameType::Engine, Some(sink)) if link.incoming.take_at_once(prefix.number) => {
                sink.deliver(from, &prefix.header, payload)
            }
            (FrameType::Engine, _) => link.incoming.hold(prefix.number, prefix.header, payload),
            (FrameType::Receipt, _) => {}
            (FrameType::Probe, _) => link.is_asking = true,
            (FrameType::Bye, _) => link.end(),
        }
        let (has_next, is_owed) = (link.incoming.has_next(), link.is_asking || link.incoming.owes_receipt());
        self.holding.extend(has_next.then_some(from));
        self.owed.extend(is_owed.then_some(from));
    }

    fn hand_over(&mut self, sink: &mut dyn Sink) -> bool {
        let holds_any = !self.holding.is_empty();
        for from in self.holding.drain() {
            while let Some((header, payload)) = self.all.get_mut(&from).and_then(|link| link.incoming.take_held()) {
                sink.deliver(from, &header, &payload);
            }
            self.owed.push(from);
        }
        holds_any
    }

    /// Gives false if the peer has no address that this endpoint can reach.
    fn find_route(&mut self, endpoint: &mut Endpoint, peer: Peer) -> io::Result<bool> {
        let (published, dialect) = ((self.owner.address_of_rank)(peer.index())?, endpoint.dialect());
        match address::read(&published) {
            Some((its, name)) if its == dialect => self.get(peer).route = Some(endpoint.route_to(peer, &name)?),
            _ if self.owner.reach == Reach::Hardware => return Ok(false),
            _ => return Err(io::Error::other(format!("its address, {published}, is not one of {dialect}"))),
        }
        Ok(true)
    }
}

impl Hub {
    /// Looks the peer up, if that is still to do. Gives false if it is better reached some other way.
    pub fn serves(&mut self, peer: Peer) -> bool {
        let link = self.links.get(peer);
        let Some(endpoint) = self.endpoint.as_mut().filter(|_| link.route.is_none() && !link.is_gone) else {
            return true;
        };
        self.links.find_route(endpoint, peer).unwrap_or_else(|cause| {
            self.lose(peer, cause.to_string());
            true
        })
    }

    pub fn lose(&mut self, peer: Peer, cause: String) {
        self.links.get(peer).end();
        self.losses.push((peer, format!("libfabric: {cause}")));
    }

    pub fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        let (may_inject, link) = (!self.links.owner.survives_deaths, self.links.get(to));
        let Some(endpoint) = self.endpoint.as_mut().filter(|_| !link.is_gone) else { return Some(len) };
        link.has_room().then_some(())?;
        let piece = len.min((endpoint.longest() - PREFIX) / GRAIN * GRAIN);
        link.send(endpoint, (FrameType::Engine, header), may_inject, piece, fill);
        (link.is_stirred, self.is_lively) = (true, true);
        if link.has_backlog() {
            self.links.backlogged.insert(to);
        }
        Some(piece)
    }

    /// Sends a frame that is not the engine's. It is never injected, so that its end can be awaited.
    pub fn signal(&mut self, to: Peer, kind: FrameType) {
        self.serves(to);
        let link = self.links.get(to);
        let Some(endpoint) = self.endpoint.as_mut().filter(|_| !link.is_gone) else { return };
        link.send(endpoint, (kind, [0; 3]), false, 0, |_| {});
        if link.has_backlog() {
            self.links.backlogged.insert(to);
        }
    }

    /// Drives the provider. With no sink, frames are held. Tells whether anything happened.
    pub fn advance(&mut self, mut sink: Option<&mut dyn Sink>) -> bool {
        let (Some(endpoint), links) = (&mut self.endpoint, &mut self.links) else { return false };
        let polled = endpoint.poll(|event| match event {
            Event::Received(datagram) => links.receive(datagram, sink.as_deref_mut()),
            Event::Sent(to, outcome) => {
                let link = links.get(to);
                link.pending -= 1;
                link.fault = link.fault.take().or(outcome.err());
            }
        });
        let mut moved = sink.is_some_and(|sink| links.hand_over(sink));
        links.backlogged.retain(|peer| {
            links.all.get_mut(peer).is_some_and(|link| {
                moved |= link.retry(endpoint);
                link.has_backlog()
            })
        });
        moved |= polled.unwrap_or_else(|cause| {
            self.endpoint = None;
            self.lose(self.links.owner.me, cause.to_string());
            true
        });
        self.send_receipts();
        self.is_lively |= moved;
        moved
    }

    fn send_receipts(&mut self) {
        while let Some(peer) = self.links.owed.pop() {
            let link = self.links.get(peer);
            if std::mem::take(&mut link.is_asking) || link.incoming.owes_receipt() {
                self.signal(peer, FrameType::Receipt);
            }
        }
    }
}
