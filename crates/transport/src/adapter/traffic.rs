//! Sending and receiving, for all peers.

use std::io;

use ferry_engine::{Header, Peer, Sink};
use rustc_hash::{FxHashMap, FxHashSet};

use super::driver::{Driver, Event, Fill};
use super::frame::{self, Prefix, Purpose};
use super::link::{Link, Standing};
use super::tasks::visit;
use super::{Hub, Owner, Reach, Trouble, address};

/// The links, and which of them need something done.
pub(super) struct Links {
    pub owner: Owner,
    pub all: FxHashMap<Peer, Link>,
    /// These have frames for the engine.
    holding: FxHashSet<Peer>,
    backlogged: FxHashSet<Peer>,
    /// These may be owed a receipt.
    owed: Vec<Peer>,
    pulls: Vec<(Peer, Header)>,
}

impl Links {
    pub fn new(owner: Owner) -> Self {
        let (all, holding, backlogged, owed, pulls) = Default::default();
        Self { owner, all, holding, backlogged, owed, pulls }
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

    fn receive(&mut self, datagram: &[u8], sink: Option<&mut (dyn Sink + '_)>) {
        let Some((prefix @ Prefix { proof, from, .. }, frames)) = Prefix::read(datagram) else { return };
        let link = match self.all.get_mut(&from) {
            Some(link) => link,
            // A stranger leaves no trace, not even a link.
            None if from.index() >= self.owner.job_size => return,
            None if proof != frame::proof(self.owner.secret, from, self.owner.me) => return,
            None => self.get(from),
        };
        if link.is_gone || proof != link.its_proof {
            return;
        }
        let mut pull = None;
        // Only a hello is sent to a rank that has not been heard from or trusted. So anything else proves both ways.
        if prefix.purpose != Purpose::Hello && link.standing == Standing::OnTrial {
            link.standing = Standing::Trusted;
        }
        if link.outgoing.note(prefix.receipt) || link.outgoing.is_confirmed() {
            link.silence = 0;
        }
        link.parting.note_arrival();
        (link.is_heard, link.is_stirred) = (true, link.is_stirred || prefix.purpose == Purpose::Engine);
        match (prefix.purpose, sink) {
            (Purpose::Engine, Some(sink)) if link.incoming.take_at_once(prefix.number) => deliver(from, frames, sink),
            (Purpose::Engine, _) => link.incoming.hold(prefix.number, frames),
            (Purpose::Receipt, _) => {}
            (Purpose::Probe | Purpose::Hello, _) => link.is_asking = true,
            (Purpose::Pull, _) => pull = frame::read_all(frames).next().map(|(header, _)| (from, header)),
            (Purpose::Bye, _) => link.end(),
        }
        let (has_next, is_owed) = (link.incoming.has_next(), link.is_asking || link.incoming.owes_receipt());
        if has_next || is_owed || pull.is_some() {
            self.holding.extend(has_next.then_some(from));
            self.owed.extend(is_owed.then_some(from));
            self.pulls.extend(pull);
        }
    }

    fn hand_over(&mut self, sink: &mut dyn Sink) -> bool {
        let has_any = !self.holding.is_empty();
        for from in self.holding.drain() {
            while let Some(frames) = self.all.get_mut(&from).and_then(|link| link.incoming.take_held()) {
                deliver(from, &frames, sink);
            }
            self.owed.push(from);
        }
        has_any
    }

    fn retry(&mut self, driver: &mut dyn Driver) -> bool {
        let mut moved = false;
        self.backlogged.retain(|peer| {
            self.all.get_mut(peer).is_some_and(|link| {
                moved |= link.retry(driver);
                link.has_backlog()
            })
        });
        moved
    }

    /// Gives false if the peer has no adapter, and may do without.
    fn find_route(&mut self, driver: &mut dyn Driver, peer: Peer) -> io::Result<bool> {
        let (published, dialect) = ((self.owner.address_of_rank)(peer.index())?, &driver.abilities().dialect);
        match address::read(&published) {
            Some((its, name)) if its == dialect => self.get(peer).route = Some(driver.route_to(peer, &name)?),
            Some((its, _)) => return Err(io::Error::other(format!("it uses {its}, and not {dialect}"))),
            None if self.owner.wishes.reach == Reach::Hardware => return Ok(false),
            None => return Err(io::Error::other("it published no address")),
        }
        Ok(true)
    }
}

fn deliver(from: Peer, frames: &[u8], sink: &mut dyn Sink) {
    frame::read_all(frames).for_each(|(header, payload)| sink.deliver(from, &header, payload));
}

impl Hub {
    /// Looks the peer up and says hello, if that is still to do.
    pub fn meet(&mut self, peer: Peer) -> Standing {
        let (may_shun, link) = (self.links.owner.wishes.reach == Reach::Hardware, self.links.get(peer));
        if link.standing == Standing::Untried && !link.is_gone {
            link.standing = if may_shun { Standing::OnTrial } else { Standing::Trusted };
            match self.driver.as_deref_mut().map(|driver| self.links.find_route(driver, peer)) {
                Some(Ok(true)) if may_shun => self.signal(peer, Purpose::Hello),
                Some(Ok(true)) => {}
                Some(Err(cause)) => self.give_up(peer, cause.to_string()),
                None if !may_shun => {}
                Some(Ok(false)) | None => self.links.get(peer).shun(),
            }
        }
        self.links.get(peer).standing
    }

    /// A peer that has been sent no frame yet can still be left to TCP.
    pub fn give_up(&mut self, peer: Peer, cause: String) {
        let (cause, link) = (format!("{}: {cause}", self.stack), self.links.get(peer));
        if link.standing == Standing::OnTrial {
            link.shun();
            self.troubles.push((peer, Trouble::Detour, cause));
        } else {
            link.end();
            self.troubles.push((peer, Trouble::Loss, cause));
        }
    }

    pub fn send(&mut self, to: Peer, header: Header, len: usize, fill: Fill) -> Option<usize> {
        let (may_inject, link) = (!self.links.owner.survives_deaths, self.links.get(to));
        (link.standing == Standing::Trusted || link.is_gone).then_some(())?;
        let Some(driver) = self.driver.as_deref_mut().filter(|_| !link.is_gone) else { return Some(len) };
        let sent = link.send(driver, (self.polls, may_inject), header, len, fill);
        (self.is_lively, self.has_gathered) = (true, self.has_gathered || link.has_gathered());
        if link.has_backlog() {
            self.links.backlogged.insert(to);
        }
        sent
    }

    /// Sends a datagram with no frame. It is never injected, so that its end can be awaited.
    pub fn signal(&mut self, to: Peer, purpose: Purpose) {
        self.post(to, purpose, false, 0, &mut |_| {});
    }

    /// For a datagram that is not the engine's. It follows what was gathered.
    pub fn post(&mut self, to: Peer, purpose: Purpose, may_inject: bool, len: usize, fill: Fill) {
        self.meet(to);
        let link = self.links.get(to);
        let Some(driver) = self.driver.as_deref_mut().filter(|_| !link.is_gone) else { return };
        link.flush(driver);
        link.post(driver, purpose, may_inject, len, fill);
        if link.has_backlog() {
            self.links.backlogged.insert(to);
        }
    }

    /// Drives the library. With no sink, frames are held. Tells whether anything happened.
    pub fn advance(&mut self, mut sink: Option<&mut dyn Sink>) -> bool {
        let (Some(driver), links) = (self.driver.as_deref_mut(), &mut self.links) else { return false };
        let home = self.tasks.gpu_context();
        let (mut moved, ended) = (!links.backlogged.is_empty() && links.retry(driver), &mut self.tasks.ended);
        moved |= !links.holding.is_empty() && sink.as_deref_mut().is_some_and(|sink| links.hand_over(sink));
        let mut report = |event: Event| match event {
            Event::Received(datagram) => links.receive(datagram, sink.as_deref_mut()),
            Event::Sent(to, outcome) => {
                let link = links.get(to);
                link.pending -= 1;
                link.fault = link.fault.take().or(outcome.err());
            }
            Event::Broken(peer, cause) => _ = links.get(peer).fault.get_or_insert(cause),
            Event::Ended(id, outcome) => ended.push((id, outcome)),
        };
        let polled = visit(home, || driver.poll(&mut report));
        moved |= polled.unwrap_or_else(|cause| self.break_down(cause));
        let Links { holding, owed, pulls, .. } = &self.links;
        if !(holding.is_empty() && owed.is_empty() && pulls.is_empty() && self.tasks.are_over()) {
            moved |= self.follow_up(sink);
        }
        self.is_lively |= moved;
        moved
    }

    /// What a poll has left to do. Tells whether the sink got anything.
    #[inline(never)]
    fn follow_up(&mut self, sink: Option<&mut dyn Sink>) -> bool {
        std::mem::take(&mut self.tasks.ended).into_iter().for_each(|(id, outcome)| self.end_task(id, outcome));
        std::mem::take(&mut self.links.pulls).into_iter().for_each(|(peer, pull)| self.serve(peer, pull));
        let moved = sink.is_some_and(|sink| self.links.hand_over(sink) | self.tasks.hand_over(sink));
        self.send_receipts();
        self.nudge_targets();
        self.is_lively |= !self.tasks.are_over();
        moved
    }

    /// The driver has failed as a whole. That is no loss while no peer counts on it.
    fn break_down(&mut self, cause: io::Error) -> bool {
        self.driver = None;
        let is_needed =
            self.links.owner.wishes.reach != Reach::Hardware || self.links.all.values().any(Link::is_in_use);
        let waiting = self.links.all.iter().filter(|(_, link)| link.standing == Standing::OnTrial);
        let peers: Vec<_> = waiting.map(|(&peer, _)| peer).chain(is_needed.then_some(self.links.owner.me)).collect();
        peers.into_iter().for_each(|peer| self.give_up(peer, cause.to_string()));
        true
    }

    fn send_receipts(&mut self) {
        while let Some(peer) = self.links.owed.pop() {
            let link = self.links.get(peer);
            if std::mem::take(&mut link.is_asking) || link.incoming.owes_receipt() {
                self.signal(peer, Purpose::Receipt);
            }
        }
    }
}
