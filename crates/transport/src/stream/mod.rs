//! Frames over Unix sockets within a host, and TCP between hosts.
//!
//! Two processes share at most one connection, made on first use. The program's threads read and write it (`traffic`).
//! A thread of ours (`progress_thread`) makes connections (`calls`), writes what a sender that now computes left behind, and
//! rings the doorbell for sleepers. It runs only when there is such work.

mod calls;
mod contact;
mod framing;
mod handshake;
pub mod interfaces;
mod link;
pub mod names;
mod port;
mod progress_thread;
mod socket;
#[cfg(all(test, not(loom)))]
mod tests;
mod traffic;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use contact::{Address, Contact, Name};
use ferry_datatype::Source;
use ferry_engine::{Header, Peer, Sink};
pub use port::{Port, PortName};
use rustc_hash::FxHashMap;
pub use socket::outward_addresses;

use self::calls::Switchboard;
use self::framing::Bytes;
use self::link::{Link, State};
use self::progress_thread::{Event, Watch};
use crate::Doorbell;

/// The process that the streams serve.
pub struct Owner {
    pub name: Name,
    pub secret: u128,
    /// The peers below this number are the ranks of its job.
    pub job_size: usize,
    pub doorbell: Doorbell,
    /// How long another host may leave a connection unanswered.
    pub longest_silence: Duration,
    /// Whether the job goes on when a rank dies.
    pub survives_deaths: bool,
    /// Asked when a rank of the job is first called.
    pub contact_of_rank: Box<dyn Fn(usize) -> io::Result<Contact> + Send>,
    /// Called within a poll, when a peer that is needed is lost. Frames for it are dropped from then on.
    pub on_loss: &'static (dyn Fn(Peer, &str) + Sync),
}

#[derive(Clone)]
pub struct Streams {
    hub: Arc<Mutex<Hub>>,
    is_used: Arc<AtomicBool>,
}

struct Hub {
    owner: Owner,
    watch: Watch,
    switchboard: Switchboard,
    links: FxHashMap<Peer, Link>,
    /// The peers that have a connection.
    open: Vec<Peer>,
    /// The peers whose connections may hold unwritten bytes.
    unflushed: Vec<Peer>,
    /// Not yet reported.
    losses: Vec<(Peer, String)>,
    /// Where deaths are survived, those of other jobs' processes that have yet to be parted from.
    dead_guests: Vec<Peer>,
    polls: u64,
    /// There has been a call or a loss. Until then, which beside an adapter may be for ever, polls skip the lock.
    is_used: Arc<AtomicBool>,
    leaving: bool,
}

impl Streams {
    /// Starts the progress thread. Nothing listens yet.
    pub fn start(owner: Owner) -> io::Result<Self> {
        let is_used = Arc::<AtomicBool>::default();
        let hub = Arc::new(Mutex::new(Hub {
            owner,
            watch: Watch::new()?,
            switchboard: Switchboard::default(),
            links: FxHashMap::default(),
            open: Vec::new(),
            unflushed: Vec::new(),
            losses: Vec::new(),
            dead_guests: Vec::new(),
            polls: 0,
            is_used: is_used.clone(),
            leaving: false,
        }));
        let streams = Self { hub, is_used };
        progress_thread::start(streams.clone()).map(|()| streams)
    }

    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes calls at this process's [`Name::local_address`].
    pub fn listen_locally(&self) -> io::Result<()> {
        let mut hub = self.hub();
        let listener = socket::listen(&hub.owner.name.local_address())?;
        hub.add_listener(listener)
    }

    /// Takes calls on a free TCP port, and tells where. The unspecified address stands for every interface.
    pub fn listen_on(&self, interface: IpAddr) -> io::Result<Vec<SocketAddr>> {
        let listener = socket::listen(&Address::Tcp((interface, 0).into()))?;
        let addresses = socket::addresses_of(&listener)?;
        self.hub().add_listener(listener).map(|()| addresses)
    }

    /// Gives a process of another job its number. The engine must have room for it.
    pub fn introduce(&self, peer: Peer, contact: Contact) {
        let mut hub = self.hub();
        hub.switchboard.known.insert(contact.name, peer);
        hub.link(peer).contact = Some(contact);
    }

    /// Undoes `introduce`, unless the process is still connected. Tells whether it did.
    pub fn forget(&self, peer: Peer) -> bool {
        let mut hub = self.hub();
        let link = hub.link(peer);
        let is_over = link.ties == 0
            && !link.has_failed
            && link.waiting.is_empty()
            && matches!(link.state, State::Idle | State::Gone);
        if is_over && let Some(contact) = hub.links.remove(&peer).and_then(|link| link.contact) {
            hub.switchboard.known.remove(&contact.name);
        }
        is_over
    }

    /// Processes of other jobs are needed while they are tied. Gives the number that were not before.
    pub fn tie(&self, peers: &[Peer]) -> usize {
        let mut hub = self.hub();
        peers.iter().for_each(|&peer| hub.tie(peer));
        peers.iter().filter(|&&peer| hub.link(peer).ties == 1).count()
    }

    /// Gives the number that are no longer needed. If told to `hang_up`, it closes their connections too.
    pub fn untie(&self, peers: &[Peer], hang_up: bool) -> usize {
        let (mut hub, mut released) = (self.hub(), 0);
        for &peer in peers {
            hub.link(peer).ties -= 1;
            if hub.link(peer).ties == 0 {
                released += 1;
                hub.link(peer).hangs_up = hang_up && hub.connection(peer).is_none();
                hub.settle(peer, hang_up);
            }
        }
        released
    }

    /// Whether the peer will take no more messages.
    pub fn has_left(&self, peer: Peer) -> bool {
        match &self.hub().link(peer).state {
            State::Gone => true,
            State::Open(connection) => connection.reader.heard_leaving,
            State::Idle | State::Calling(_) => false,
        }
    }

    /// Whether every frame sent so far is with the kernel.
    pub fn is_flushed(&self) -> bool {
        let mut hub = self.hub();
        let (open, is_calling) = (hub.open.clone(), hub.switchboard.is_calling());
        !is_calling && hub.unflushed.is_empty() && open.into_iter().all(|peer| hub.link(peer).waiting.is_empty())
    }

    /// Whether every frame sent so far has reached its peer's host, and every connection that may bring one is polled.
    pub fn all_has_arrived(&self) -> bool {
        let hub = self.hub();
        let is_settled = |link: &Link| match &link.state {
            State::Open(connection) => connection.unwritten.is_empty() && socket::all_has_arrived(&connection.socket),
            State::Idle | State::Gone => true,
            State::Calling(_) => false,
        };
        !hub.switchboard.is_answering() && hub.links.values().all(|link| link.waiting.is_empty() && is_settled(link))
    }

    /// Tells the peers that this process is finalizing. Poll until `finish_leaving` succeeds.
    pub fn leave(&self) {
        let mut hub = self.hub();
        hub.leaving = true;
        hub.open.clone().into_iter().for_each(|peer| hub.settle(peer, false));
    }

    /// Whether every connection is closed. The process may then exit, or start afresh.
    pub fn finish_leaving(&self) -> bool {
        let mut hub = self.hub();
        hub.leaving = !hub.open.is_empty() || hub.switchboard.is_calling();
        !hub.leaving
    }

    /// Drops all that is to or from a peer that is known to be dead. False, and it does not, while polls may yet
    /// deliver frames from it.
    pub(crate) fn part_from(&self, dead: Peer) -> bool {
        let mut hub = self.hub();
        // Its frames may stand behind its answer to a call.
        hub.hear_answer(dead);
        // The end of the stream usually comes first, but a child of the peer may hold the socket open.
        let is_drained = hub.connection(dead).is_none_or(|connection| connection.parting.is_over());
        if is_drained {
            hub.link(dead).waiting = Bytes::default();
            hub.enter(dead, State::Gone);
            hub.dead_guests.retain(|&guest| guest != dead);
        }
        is_drained
    }

    pub(crate) fn dead_guest(&self) -> Option<Peer> {
        self.hub().dead_guests.first().copied()
    }

    /// See [`ferry_engine::Wire::has_departed`].
    pub(crate) fn has_departed(&self, to: Peer) -> bool {
        self.hub().has_departed(to)
    }

    #[inline(never)]
    pub(crate) fn send(&self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        self.hub().send(to, &header, len, fill)
    }

    pub(crate) fn send_from(&self, to: Peer, header: Header, data: Source<'_>, at: usize, len: usize) -> Option<usize> {
        self.hub().send_from(to, &header, data, at, len)
    }

    #[inline(always)]
    pub(crate) fn is_used(&self) -> bool {
        // A thread that is about to sleep has taken the lock in `prepare_to_sleep`, and any later change rings for it.
        self.is_used.load(Relaxed)
    }

    #[inline(never)]
    pub(crate) fn poll(&self, sink: &mut dyn Sink) -> bool {
        let mut hub = self.hub();
        let moved = hub.poll(sink);
        let (losses, on_loss) = (std::mem::take(&mut hub.losses), hub.owner.on_loss);
        drop(hub);
        losses.iter().for_each(|(peer, cause)| on_loss(*peer, cause));
        moved || !losses.is_empty()
    }

    /// Has the progress thread ring the doorbell when there is something to read. It does so anyway when it makes room.
    pub(crate) fn prepare_to_sleep(&self) {
        let hub = self.hub();
        hub.watch.once(&hub.watch.readable, Event::Readable);
    }
}
