//! The table of peers. Peer n is rank n of this job; the processes of other jobs follow, in the order they were met.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use ferry_engine::Peer;
use ferry_pmi::wire;
use ferry_transport::stream::{Address, Contact, Name, Owner, Streams};
use rustc_hash::FxHashMap;

use super::fabric;
use super::process::{count_guests, die, process};
use crate::error::Result;
use crate::group::Group;
use crate::sync::Mutex;
use crate::{error, failure, progress};

/// A launcher that saw the peer die knows why, and gets this long to end the job with that reason.
const LAUNCHERS_TURN: Duration = Duration::from_secs(1);

/// What the processes of one job on one host have in common.
pub struct Home {
    pub job: u64,
    pub secret: u128,
    pub cores: usize,
    pub host: String,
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
    guests: Vec<Card>,
    by_name: FxHashMap<Name, Peer>,
}

/// No other lock is taken under this one.
static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
/// Held while the table, the engine and the streams change together.
static CHANGING: Mutex<()> = Mutex::new(());
static STREAMS: OnceLock<Streams> = OnceLock::new();
static ADMITS_GUESTS: AtomicBool = AtomicBool::new(false);

static HOME: LazyLock<Arc<Home>> = LazyLock::new(|| {
    let job = &process().job;
    Arc::new(Home { job: job.id, secret: job.secret, cores: job.cores, host: ferry_os::host_name() })
});

pub(super) fn tcp_is_forced() -> bool {
    ferry_settings::TRANSPORT.get() == 1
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

fn guest(peer: Peer) -> Option<Card> {
    peer.index().checked_sub(process().job.size).map(|nth| TABLE.lock().guests[nth].clone())
}

pub fn name_of(peer: Peer) -> Name {
    guest(peer).map_or(Name { job: process().job.id, rank: peer.index() }, |card| card.name())
}

pub fn card_of(peer: Peer) -> Card {
    // Without its addresses, a rank can still be reached on its host.
    let bare = || Card { home: home_of(peer.index(), "another host"), rank: peer.index(), addresses: Vec::new() };
    guest(peer).or_else(|| published_card(peer.index()).ok()).unwrap_or_else(bare)
}

impl Card {
    fn name(&self) -> Name {
        Name { job: self.home.job, rank: self.rank }
    }

    fn contact(&self) -> Contact {
        let is_near = self.home.job != HOME.job && self.home.host == HOME.host;
        let is_local = is_near && (self.addresses.is_empty() || !tcp_is_forced());
        let addresses = match is_local {
            true => vec![self.name().local_address()],
            false => self.addresses.iter().copied().map(Address::Tcp).collect(),
        };
        Contact { name: self.name(), secret: self.home.secret, addresses }
    }
}

/// Where some ranks are not reached through shared memory, all listen and publish their addresses.
pub(super) fn start() -> Result<()> {
    let process = process();
    if process.sharing.len() == process.job.size {
        return Ok(());
    }
    if !tcp_is_forced() {
        fabric::start(on_loss)?;
    }
    let mut addresses = listen(streams()?).map_err(|cause| error!(Other, "cannot listen on TCP: {cause}"))?;
    let value = |addresses: &[_]| format!("{}/{}", wire::plain(&HOME.host), write_addresses(addresses));
    while value(&addresses).len() >= wire::VALUE_MAX {
        addresses.pop();
    }
    let (key, value) = (address_key(process.job.rank), value(&addresses));
    process.ask_launcher(|launcher| launcher.put(&key, &value).and_then(|()| launcher.barrier())).map(drop)
}

/// Beyond this machine only if the job spans hosts.
fn listen(streams: &Streams) -> io::Result<Vec<SocketAddr>> {
    let on_either = |first: IpAddr, second: IpAddr| streams.listen_on(first).or_else(|_| streams.listen_on(second));
    if !super::job_is_on_one_host() {
        let addresses = on_either(Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into())?;
        // With no network at all, the hosts can only be names of this machine.
        if !addresses.is_empty() {
            return Ok(addresses);
        }
    }
    on_either(Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into())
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
fn published_card(rank: usize) -> Result<Card> {
    if process().sharing.len() == process().job.size {
        return Ok(Card { home: HOME.clone(), rank, addresses: Vec::new() });
    }
    let text = process().ask_launcher(|launcher| launcher.get(rank, &address_key(rank)))?.flatten().unwrap_or_default();
    let parts = text.rsplit_once('/').and_then(|(host, addresses)| Some((host, read_addresses(addresses)?)));
    let (host, addresses) = parts.ok_or_else(|| error!(Other, "rank {rank} published no address"))?;
    Ok(Card { home: home_of(rank, host), rank, addresses })
}

fn home_of(rank: usize, its_host: &str) -> Arc<Home> {
    if shares_memory(Peer(rank as u32)) { HOME.clone() } else { Arc::new(Home { host: its_host.into(), ..**HOME }) }
}

fn streams() -> Result<&'static Streams> {
    if let Some(streams) = STREAMS.get() {
        return Ok(streams);
    }
    let (process, contact_of_rank) = (process(), |rank| match published_card(rank) {
        Ok(card) => Ok(card.contact()),
        Err(cause) => Err(io::Error::other(cause.to_string())),
    });
    let owner = Owner {
        name: Name { job: process.job.id, rank: process.job.rank },
        secret: HOME.secret,
        job_size: process.job.size,
        doorbell: process.doorbell,
        longest_silence: ferry_settings::HOST_TIMEOUT.get(),
        contact_of_rank: Box::new(contact_of_rank),
        on_loss,
    };
    let streams = Streams::start(owner).map_err(|cause| error!(Other, "cannot prepare for connections: {cause}"))?;
    progress::locked(|local| local.engine.wire().attach(streams.clone()));
    // A thread that sleeps already has to watch the streams too.
    progress::wake_waiters();
    Ok(STREAMS.get_or_init(|| streams))
}

fn on_loss(peer: Peer, cause: &str) {
    if !failure::is_tolerated() || is_guest(peer) || peer.index() == process().job.rank {
        give_up_on(peer, cause);
    }
    // The launcher tells all ranks of a death. If only the link has failed, it makes one of the two die.
    let _ = process().ask_launcher(|launcher| launcher.report_unreachable(peer.index()));
}

pub(super) fn give_up_on(peer: Peer, cause: &str) -> ! {
    let Card { home, rank, .. } = card_of(peer);
    std::thread::sleep(LAUNCHERS_TURN);
    let whose = if is_guest(peer) { " of a connected job" } else { "" };
    die(1, format_args!("lost rank {rank}{whose} on {}: {cause}", home.host))
}

pub fn admits_guests() -> bool {
    ADMITS_GUESTS.load(Acquire)
}

/// Whether all that this process has sent can be polled for at its destination.
pub fn all_has_arrived() -> bool {
    STREAMS.get().is_none_or(Streams::all_has_arrived) && fabric::all_has_arrived()
}

/// From now on, processes of other jobs can call this one.
pub fn admit_guests() -> Result<&'static Streams> {
    let _changing = CHANGING.lock();
    let streams = streams()?;
    if !ADMITS_GUESTS.load(Acquire) {
        streams.listen_locally().map_err(|cause| error!(Other, "cannot listen for other jobs: {cause}"))?;
        ADMITS_GUESTS.store(true, Release);
    }
    Ok(streams)
}

/// The process's number here, which it gets if it has none. `None` for a rank that this job does not have.
pub fn learn(card: Card) -> Result<Option<Peer>> {
    let job = &process().job;
    if card.home.job == job.id {
        return Ok((card.rank < job.size).then_some(Peer(card.rank as u32)));
    }
    let host = &card.home.host;
    crate::ensure!(
        *host == HOME.host,
        UnsupportedOperation,
        "a process of another job runs on {host}, and jobs can connect only within a host"
    );
    let (streams, _changing) = (admit_guests()?, CHANGING.lock());
    let mut table = TABLE.lock();
    let next = Peer((job.size + table.guests.len()) as u32);
    let peer = *table.by_name.entry(card.name()).or_insert(next);
    if peer == next {
        table.guests.push(card.clone());
        drop(table);
        progress::locked(|local| local.engine.grow_to(peer.index() + 1));
        streams.introduce(peer, card.contact());
    }
    Ok(Some(peer))
}

/// Waits until the kernel has all that was sent.
pub(super) fn flush() {
    fabric::settle();
    if let Some(streams) = STREAMS.get() {
        progress::wait_until(|| streams.is_flushed().then_some(()));
    }
}

/// Closes every connection. A process of another job first has to finalize too, or drop its communicators with us.
pub(super) fn leave() {
    let Some(streams) = STREAMS.get() else { return };
    let is_awaited = |peer, _| is_guest(peer) && !streams.has_left(peer);
    progress::wait_until(|| progress::locked(|local| !local.engine.is_busy_with(is_awaited)).then_some(()));
    fabric::settle();
    streams.leave();
    progress::wait_until(|| streams.finish_leaving().then_some(()));
}

/// A communicator's hold on its members of other jobs. While any holds one, its death ends this job.
pub struct Ties {
    guests: Mutex<Vec<Peer>>,
    /// All members agree on this.
    pub crowded: bool,
}

impl Ties {
    #[inline]
    pub fn of(group: &Group, remote: Option<&Group>) -> Option<Box<Ties>> {
        let streams = STREAMS.get().filter(|_| ADMITS_GUESTS.load(Acquire))?;
        let members = || [Some(group), remote].into_iter().flatten().flat_map(Group::peers);
        let guests: Vec<_> = members().filter(|&peer| is_guest(peer)).collect();
        let cores = guests.iter().filter_map(|&peer| Some(guest(peer)?.home.cores)).min()?.min(HOME.cores);
        count_guests(streams.tie(&guests), 0);
        Some(Box::new(Ties {
            guests: Mutex::new(guests),
            crowded: members().count() > cores && members().all(shares_host),
        }))
    }

    /// With `hang_up`, the connections that no other communicator needs are closed.
    pub fn cut(&self, hang_up: bool) {
        let guests = std::mem::take(&mut *self.guests.lock());
        STREAMS.get().inspect(|streams| count_guests(0, streams.untie(&guests, hang_up)));
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.cut(false);
    }
}
