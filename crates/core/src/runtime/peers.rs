//! The table of peers. Peer n is rank n of this job; the processes of other jobs, its guests, follow.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, OnceLock};

use ferry_engine::Peer;
use ferry_pmi::wire;
use ferry_transport::stream::{Address, Contact, Name, Streams};
use rustc_hash::FxHashMap;

use super::connections::{CHANGING, admit_guests, tcp_is_forced};
use super::process::process;
use crate::error::Result;
use crate::sync::Mutex;
use crate::{error, progress};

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
struct Table {
    /// A guest keeps its number while anything else holds its card.
    guests: Vec<Arc<Card>>,
    /// The numbers of those that have been forgotten.
    vacant: Vec<Peer>,
    by_name: FxHashMap<Name, Peer>,
}

/// No other lock is taken under this one.
static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
pub(super) static HOME: LazyLock<Arc<Home>> = LazyLock::new(|| {
    let (job, is_open) = (
        &process().job,
        !super::job_is_on_one_host() || process().job.has_spare_hosts || ferry_settings::REMOTE_CONNECT.get(),
    );
    Arc::new(Home { job: job.id, secret: job.secret, cores: job.cores, host: ferry_os::host_name(), is_open })
});
/// Where this process listens on TCP.
static ADDRESSES: OnceLock<Vec<SocketAddr>> = OnceLock::new();

/// Whether this job listens on the network.
pub fn is_open() -> bool {
    HOME.is_open
}

/// Whether the peer's messages come through this job's shared memory, so that its flags there may be used too.
pub fn shares_segment(peer: Peer) -> bool {
    process().sharing.binary_search(&peer.index()).is_ok()
}

/// Whether the peer can map this job's shared memory, even if its messages go another way.
pub fn shares_memory(peer: Peer) -> bool {
    slot_of(peer).is_some()
}

/// The peer's place among the job's ranks on this host.
pub fn slot_of(peer: Peer) -> Option<usize> {
    process().locals.binary_search(&peer.index()).ok()
}

/// Whether that process runs on this host. Nothing else decides it.
pub fn shares_host(peer: Peer) -> bool {
    guest(peer).map_or_else(|| shares_memory(peer), |card| card.home.host == HOME.host)
}

pub fn is_guest(peer: Peer) -> bool {
    peer.index() >= process().job.size
}

pub fn guest(peer: Peer) -> Option<Arc<Card>> {
    peer.index().checked_sub(process().job.size).map(|nth| TABLE.lock().guests[nth].clone())
}

pub fn name_of(peer: Peer) -> Name {
    guest(peer).map_or(Name { job: process().job.id, rank: peer.index() }, |card| card.name())
}

pub fn card_of(peer: Peer) -> Card {
    // Without its addresses, a rank can still be reached on its host.
    let bare = || Card { home: home_of(peer.index(), "another host"), rank: peer.index(), addresses: Vec::new() };
    guest(peer).map(Arc::unwrap_or_clone).or_else(|| published_card(peer.index()).ok()).unwrap_or_else(bare)
}

impl Card {
    fn name(&self) -> Name {
        Name { job: self.home.job, rank: self.rank }
    }

    pub(super) fn contact(&self) -> Contact {
        let is_near = self.home.job != HOME.job && self.home.host == HOME.host;
        let is_local = is_near && (self.addresses.is_empty() || !tcp_is_forced());
        let addresses = match is_local {
            true => vec![self.name().local_address()],
            false => self.addresses.iter().copied().map(Address::Tcp).collect(),
        };
        Contact { name: self.name(), secret: self.home.secret, addresses }
    }
}

/// Tells the launcher where this rank listens.
pub(super) fn publish(mut addresses: Vec<SocketAddr>) -> Result<()> {
    let value = |addresses: &[_]| format!("{}/{}", wire::plain(&HOME.host), write_addresses(addresses));
    while value(&addresses).len() >= wire::VALUE_MAX {
        addresses.pop();
    }
    let (key, value) = (address_key(process().job.rank), value(&addresses));
    ADDRESSES.get_or_init(|| addresses);
    process().ask_launcher(|launcher| launcher.put(&key, &value)).map(drop)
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

/// Asks the launcher, so a rank learns only of those it calls.
pub(super) fn published_card(rank: usize) -> Result<Card> {
    if ADDRESSES.get().is_none() || rank == process().job.rank {
        return Ok(Card { home: HOME.clone(), rank, addresses: ADDRESSES.get().cloned().unwrap_or_default() });
    }
    let text = process().ask_launcher(|launcher| launcher.get(rank, &address_key(rank)))?.flatten().unwrap_or_default();
    let parts = text.rsplit_once('/').and_then(|(host, addresses)| Some((host, read_addresses(addresses)?)));
    let (host, addresses) = parts.ok_or_else(|| error!(Other, "rank {rank} published no address"))?;
    Ok(Card { home: home_of(rank, host), rank, addresses })
}

fn home_of(rank: usize, its_host: &str) -> Arc<Home> {
    if shares_memory(Peer(rank as u32)) { HOME.clone() } else { Arc::new(Home { host: its_host.into(), ..**HOME }) }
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

/// The process's number here, which it gets if it has none. `None` for a rank that this job does not have.
/// A guest's card goes to `held`, since its number lasts only while that is held.
pub fn learn(card: Card, held: &mut Vec<Arc<Card>>) -> Result<Option<Peer>> {
    let job = &process().job;
    if card.home.job == job.id {
        return Ok((card.rank < job.size).then_some(Peer(card.rank as u32)));
    }
    let streams = admit_guests()?;
    check_reach(&[&published_card(job.rank)?, &card])?;
    let _changing = CHANGING.lock();
    let known = TABLE.lock().by_name.get(&card.name()).copied();
    let peer = known.unwrap_or_else(|| enrol(Arc::new(card), streams));
    held.extend(guest(peer));
    Ok(Some(peer))
}

fn enrol(card: Arc<Card>, streams: &Streams) -> Peer {
    forget_unheld(streams);
    let (mut table, size) = (TABLE.lock(), process().job.size);
    let peer = table.vacant.pop().unwrap_or(Peer((size + table.guests.len()) as u32));
    match table.guests.get_mut(peer.index() - size) {
        Some(place) => *place = card.clone(),
        None => table.guests.push(card.clone()),
    }
    table.by_name.insert(card.name(), peer);
    drop(table);
    progress::locked(|local| local.engine.grow_to(peer.index() + 1));
    streams.introduce(peer, card.contact());
    peer
}

/// Makes room in a full table. Nothing can come to hold a guest meanwhile, since that takes `CHANGING` or a group.
fn forget_unheld(streams: &Streams) {
    let table = TABLE.lock();
    if !table.vacant.is_empty() || table.guests.len() < table.guests.capacity() {
        return;
    }
    let cards = (process().job.size as u32..).map(Peer).zip(&table.guests);
    let mut unheld: Vec<_> =
        cards.filter(|(_, card)| Arc::strong_count(card) == 1).map(|(peer, card)| (peer, card.name())).collect();
    drop(table);
    unheld.retain(|&(peer, _)| progress::locked(|local| local.engine.forget_peer(peer, || streams.forget(peer))));
    let mut table = TABLE.lock();
    // The next search then comes only after as many guests again as have stayed.
    let staying = table.guests.len() - unheld.len();
    table.guests.reserve(staying.saturating_sub(unheld.len()));
    for (peer, name) in unheld {
        table.by_name.remove(&name);
        table.vacant.push(peer);
    }
}
