//! The table of peers. Peer n is rank n of this job; the processes of other jobs, its guests, follow.

use std::net::SocketAddr;
use std::sync::Arc;

use ferry_engine::Peer;
use ferry_pmi::wire;
use ferry_transport::stream::{Address, Contact, Name, Streams};
use rustc_hash::FxHashMap;

use super::Process;
use super::connections::tcp_is_forced;
use crate::error;
use crate::error::Result;

/// What the processes of one job on one host have in common.
pub struct Home {
    pub job: u64,
    pub secret: u128,
    pub cores: usize,
    pub host: String,
    /// Whether they listen on the network, from the start or from when they first meet another job.
    pub is_open: bool,
}

/// What any process needs to reach this one.
#[derive(Clone)]
pub struct Card {
    pub home: Arc<Home>,
    pub rank: usize,
    /// Empty unless it listens on TCP.
    pub addresses: Vec<SocketAddr>,
}

#[derive(Default)]
pub(super) struct Table {
    /// A guest keeps its number while anything else holds its card.
    guests: Vec<Arc<Card>>,
    /// The numbers of those that have been forgotten.
    vacant: Vec<Peer>,
    by_name: FxHashMap<Name, Peer>,
}

impl Card {
    fn name(&self) -> Name {
        Name { job: self.home.job, rank: self.rank }
    }

    pub(super) fn contact(&self, caller: &Home) -> Contact {
        let is_near = self.home.job != caller.job && self.home.host == caller.host;
        let is_local = is_near && (self.addresses.is_empty() || !tcp_is_forced());
        let addresses = match is_local {
            true => vec![self.name().local_address()],
            false => self.addresses.iter().copied().map(Address::Tcp).collect(),
        };
        Contact { name: self.name(), secret: self.home.secret, addresses }
    }
}

fn address_key(rank: usize) -> String {
    format!("ferry-tcp-{rank}")
}

pub fn write_addresses(addresses: &[SocketAddr]) -> String {
    addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(",")
}

pub fn read_addresses(text: &str) -> Option<Vec<SocketAddr>> {
    text.split_terminator(',').map(|address| address.parse().ok()).collect()
}

/// Processes on several hosts can meet only if all of them listen on the network.
pub fn check_reach(cards: &[&Card]) -> Result<()> {
    let Some(closed) = cards.iter().find(|card| !card.home.is_open || card.addresses.is_empty()) else { return Ok(()) };
    let Some(far) = cards.iter().find(|card| card.home.host != closed.home.host) else { return Ok(()) };
    Err(error!(
        UnsupportedOperation,
        "a job that runs only on {} needs FERRY_REMOTE_CONNECT=on to meet a process on {}",
        closed.home.host,
        far.home.host
    ))
}

impl Process {
    /// Whether this job listens on the network.
    pub fn is_open(&self) -> bool {
        self.home.is_open
    }

    /// Whether the peer's messages come through this job's shared memory, so that its flags there may be used too.
    pub fn shares_segment(&self, peer: Peer) -> bool {
        self.progress.sharing.binary_search(&peer.index()).is_ok()
    }

    /// Whether the peer can map this job's shared memory, even if its messages go another way.
    pub fn shares_memory(&self, peer: Peer) -> bool {
        self.slot_of(peer).is_some()
    }

    /// The peer's place among the job's ranks on this host.
    pub fn slot_of(&self, peer: Peer) -> Option<usize> {
        self.progress.locals.binary_search(&peer.index()).ok()
    }

    /// Whether that process runs on this host. Nothing else decides it.
    pub fn shares_host(&self, peer: Peer) -> bool {
        self.guest(peer).map_or_else(|| self.shares_memory(peer), |card| card.home.host == self.home.host)
    }

    pub fn is_guest(&self, peer: Peer) -> bool {
        peer.index() >= self.job.size
    }

    pub fn guest(&self, peer: Peer) -> Option<Arc<Card>> {
        peer.index().checked_sub(self.job.size).map(|nth| self.table.lock().guests[nth].clone())
    }

    pub fn name_of(&self, peer: Peer) -> Name {
        self.guest(peer).map_or(Name { job: self.job.id, rank: peer.index() }, |card| card.name())
    }

    pub fn card_of(&self, peer: Peer) -> Card {
        // Without its addresses, a rank can still be reached on its host.
        let bare =
            || Card { home: self.home_of(peer.index(), "another host"), rank: peer.index(), addresses: Vec::new() };
        self.guest(peer)
            .map(Arc::unwrap_or_clone)
            .or_else(|| self.published_card(peer.index()).ok())
            .unwrap_or_else(bare)
    }

    /// Tells the launcher where this rank listens.
    pub(super) fn publish(&self, mut addresses: Vec<SocketAddr>) -> Result<()> {
        let value = |addresses: &[_]| format!("{}/{}", wire::plain(&self.home.host), write_addresses(addresses));
        while value(&addresses).len() >= wire::VALUE_MAX {
            addresses.pop();
        }
        let (key, value) = (address_key(self.job.rank), value(&addresses));
        self.addresses.get_or_init(|| addresses);
        self.launcher.ask(|launcher| launcher.put(&key, &value)).map(drop)
    }

    /// Asks the launcher, so a rank learns only of those it calls.
    pub(super) fn published_card(&self, rank: usize) -> Result<Card> {
        if self.addresses.get().is_none() || rank == self.job.rank {
            return Ok(Card {
                home: self.home.clone(),
                rank,
                addresses: self.addresses.get().cloned().unwrap_or_default(),
            });
        }
        let text = self.launcher.ask(|launcher| launcher.get(rank, &address_key(rank)))?.flatten().unwrap_or_default();
        let parts = text.rsplit_once('/').and_then(|(host, addresses)| Some((host, read_addresses(addresses)?)));
        let (host, addresses) = parts.ok_or_else(|| error!(Other, "rank {rank} published no address"))?;
        Ok(Card { home: self.home_of(rank, host), rank, addresses })
    }

    fn home_of(&self, rank: usize, its_host: &str) -> Arc<Home> {
        if self.shares_memory(Peer(rank as u32)) {
            self.home.clone()
        } else {
            Arc::new(Home { host: its_host.into(), ..*self.home })
        }
    }

    /// The process's number here, which it gets if it has none. `None` for a rank that this job does not have.
    /// A guest's card goes to `held`, since its number lasts only while that is held.
    pub fn learn(&'static self, card: Card, held: &mut Vec<Arc<Card>>) -> Result<Option<Peer>> {
        let job = &self.job;
        if card.home.job == job.id {
            return Ok((card.rank < job.size).then_some(Peer(card.rank as u32)));
        }
        let streams = self.admit_guests()?;
        check_reach(&[&self.published_card(job.rank)?, &card])?;
        let _changing = self.changing.lock();
        let known = self.table.lock().by_name.get(&card.name()).copied();
        let peer = known.unwrap_or_else(|| self.enrol(Arc::new(card), streams));
        held.extend(self.guest(peer));
        Ok(Some(peer))
    }

    fn enrol(&self, card: Arc<Card>, streams: &Streams) -> Peer {
        self.forget_unheld(streams);
        let (mut table, size) = (self.table.lock(), self.job.size);
        let peer = table.vacant.pop().unwrap_or(Peer((size + table.guests.len()) as u32));
        match table.guests.get_mut(peer.index() - size) {
            Some(place) => *place = card.clone(),
            None => table.guests.push(card.clone()),
        }
        table.by_name.insert(card.name(), peer);
        drop(table);
        self.progress.first_endpoint().lock().engine.grow_to(peer.index() + 1);
        streams.introduce(peer, card.contact(&self.home));
        peer
    }

    /// Makes room in a full table. Nothing can come to hold a guest meanwhile, since that takes `changing` or a group.
    fn forget_unheld(&self, streams: &Streams) {
        let table = self.table.lock();
        if !table.vacant.is_empty() || table.guests.len() < table.guests.capacity() {
            return;
        }
        let cards = (self.job.size as u32..).map(Peer).zip(&table.guests);
        let mut unheld: Vec<_> =
            cards.filter(|(_, card)| Arc::strong_count(card) == 1).map(|(peer, card)| (peer, card.name())).collect();
        drop(table);
        unheld.retain(|&(peer, _)| {
            self.progress.first_endpoint().lock().engine.forget_peer(peer, || streams.forget(peer))
        });
        let mut table = self.table.lock();
        // The next search then comes only after as many guests again as have stayed.
        let staying = table.guests.len() - unheld.len();
        table.guests.reserve(staying.saturating_sub(unheld.len()));
        for (peer, name) in unheld {
            table.by_name.remove(&name);
            table.vacant.push(peer);
        }
    }
}
