//! Frames between the ranks of a job through libfabric, which is loaded at run time.
//!
//! Each rank has one reliable datagram `endpoint`. Frames are numbered, and receipts flow back: they restore order,
//! bound what a receiver holds (`window`), and show a peer that is lost (`progress_thread`).

mod abi;
mod address;
mod endpoint;
mod frame;
mod library;
mod link;
mod progress_thread;
mod provider;
#[cfg(all(test, not(loom)))]
mod tests;
mod traffic;
mod window;

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use ferry_engine::{GRAIN, Header, Peer, Sink};
pub use provider::{Offer, Reach, has_hardware, offers};
use rustc_hash::FxHashMap;

use self::endpoint::Endpoint;
use self::frame::{FrameType, PREFIX};
use self::library::Library;
use self::traffic::Links;
use crate::Doorbell;

/// How long the last signals may take to go out. Their peers may be gone already.
const LINGER: Duration = Duration::from_secs(2);

/// The process that the fabric serves.
pub struct Owner {
    pub me: Peer,
    pub secret: u128,
    pub job_size: usize,
    pub doorbell: Doorbell,
    /// The file to load.
    pub library: OsString,
    /// With `Hardware`, a peer that has other hardware or none is not served. Otherwise it is lost.
    pub reach: Reach,
    /// The addresses of the interfaces that the user chose, if any.
    pub preferred: Vec<std::net::IpAddr>,
    /// How long a peer may leave a frame unconfirmed.
    pub patience: Duration,
    /// Whether the job goes on when a rank dies.
    pub survives_deaths: bool,
    /// Gives that rank's [`Fabric::address`]. Asked on first use.
    pub address_of_rank: Box<dyn Fn(usize) -> io::Result<String> + Send>,
    /// Called within a poll. Frames for the peer are dropped from then on.
    pub on_loss: &'static (dyn Fn(Peer, &str) + Sync),
}

#[derive(Clone)]
pub struct Fabric {
    shared: Arc<Shared>,
    served: FxHashMap<Peer, bool>,
}

struct Shared {
    hub: Mutex<Hub>,
    address: String,
    progress_thread: OnceLock<Thread>,
}

struct Hub {
    /// `None` once it is closed.
    endpoint: Option<Endpoint>,
    links: Links,
    /// Not yet reported.
    losses: Vec<(Peer, String)>,
    /// Since the progress thread last looked: the program has polled, and there was traffic.
    was_polled: bool,
    is_lively: bool,
    is_unattended: bool,
    reviewed_at: Instant,
    linger_until: Option<Instant>,
}

impl Shared {
    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(owner: Owner) -> io::Result<Arc<Self>> {
        let endpoint =
            Endpoint::open(Library::load(owner.library.as_bytes())?, owner.reach, &owner.preferred, owner.job_size)?;
        if endpoint.longest() < PREFIX + GRAIN {
            return Err(io::Error::other(format!("the messages of {} are too short", endpoint.dialect())));
        }
        let address = address::write(&endpoint.dialect(), &endpoint.name()?);
        let hub = Hub {
            endpoint: Some(endpoint),
            links: Links::new(owner),
            losses: Vec::new(),
            was_polled: false,
            is_lively: false,
            is_unattended: false,
            reviewed_at: Instant::now(),
            linger_until: None,
        };
        Ok(Arc::new(Self { hub: Mutex::new(hub), address, progress_thread: OnceLock::new() }))
    }
}

impl Fabric {
    /// Loads libfabric, opens an endpoint and starts the progress thread.
    pub fn start(owner: Owner) -> io::Result<Self> {
        // The provider's own threads inherit the blocked signals.
        let (tell, hear) = std::sync::mpsc::channel();
        let progress_thread = ferry_os::spawn_without_signals("ferry/fabric", move || {
            let opened = Shared::open(owner);
            let shared = opened.as_ref().ok().cloned();
            let _ = tell.send(opened);
            shared.inspect(|shared| progress_thread::attend(shared));
        })?;
        let shared = hear.recv().map_err(io::Error::other)??;
        shared.progress_thread.get_or_init(|| progress_thread.thread().clone());
        Ok(Self { shared, served: FxHashMap::default() })
    }

    /// One word, for the other ranks.
    pub fn address(&self) -> &str {
        &self.shared.address
    }

    /// Asks the peers to confirm what they were sent, and confirms theirs. Poll until `is_settled`.
    pub fn settle(&self) {
        self.shared.hub().signal_all(|link| {
            let kind = if link.outgoing.is_confirmed() { FrameType::Receipt } else { FrameType::Probe };
            std::mem::take(&mut link.is_stirred).then_some(kind)
        });
    }

    /// Tells the peers to expect no more receipts. Settle first, and poll until `is_settled` before closing.
    pub fn say_bye(&self) {
        self.shared.hub().signal_all(|link| link.route.map(|_| FrameType::Bye));
    }

    /// Whether every frame has arrived, and the provider has nothing left to send.
    pub fn is_settled(&self) -> bool {
        let hub = &mut *self.shared.hub();
        let links = || hub.links.all.values().filter(|link| !link.is_gone);
        hub.losses.is_empty()
            && links().all(|link| link.outgoing.is_confirmed())
            && (links().all(|link| link.pending == 0 && !link.has_backlog())
                || *hub.linger_until.get_or_insert_with(|| Instant::now() + LINGER) < Instant::now())
    }

    /// Whether every frame can be polled for at its destination, and no send waits for a receipt.
    pub fn all_has_arrived(&self) -> bool {
        let hub = self.shared.hub();
        let mut links = hub.links.all.values().filter(|link| !link.is_gone);
        hub.losses.is_empty() && links.all(|link| link.outgoing.is_confirmed() && link.has_room())
    }

    /// Keeps the progress thread out of libfabric, which an exiting process tears down. Polling still works.
    pub fn stop_progress_thread(&self) {
        self.shared.hub().is_unattended = true;
    }

    pub fn close(&self) {
        self.stop_progress_thread();
        self.shared.hub().endpoint = None;
    }

    /// Whether frames for this peer go here. Both ends come to the same answer.
    pub(crate) fn serves(&mut self, peer: Peer) -> bool {
        *self.served.entry(peer).or_insert_with(|| {
            let mut hub = self.shared.hub();
            peer.index() < hub.links.owner.job_size && hub.serves(peer)
        })
    }

    /// The peer must be one that it `serves`.
    pub(crate) fn send(&self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        self.shared.hub().send(to, header, len, fill)
    }

    #[inline(never)]
    pub(crate) fn poll(&self, sink: &mut dyn Sink) -> bool {
        let mut hub = self.shared.hub();
        hub.was_polled = true;
        let moved = hub.advance(Some(sink));
        let (losses, on_loss) = (std::mem::take(&mut hub.losses), hub.links.owner.on_loss);
        drop(hub);
        losses.iter().for_each(|(peer, cause)| on_loss(*peer, cause));
        moved || !losses.is_empty()
    }

    /// See [`Streams::part_from`](crate::stream::Streams::part_from).
    pub(crate) fn part_from(&self, dead: Peer) -> bool {
        self.shared.hub().links.part_from(dead)
    }

    /// See [`ferry_engine::Wire::has_departed`].
    pub(crate) fn has_departed(&self, to: Peer) -> bool {
        let mut hub = self.shared.hub();
        let link = hub.links.get(to);
        link.is_gone || link.pending == 0 && !link.has_backlog()
    }

    /// Has the progress thread take over, and ring the doorbell when something happens.
    pub(crate) fn prepare_to_sleep(&self) {
        // In case the progress thread was dismissed.
        self.shared.hub().review_if_due();
        self.shared.progress_thread.get().inspect(|progress_thread| progress_thread.unpark());
    }
}

impl Hub {
    fn signal_all(&mut self, mut kind_for: impl FnMut(&mut link::Link) -> Option<FrameType>) {
        let due: Vec<_> = self.links.all.iter_mut().filter_map(|(&peer, link)| Some((peer, kind_for(link)?))).collect();
        due.into_iter().for_each(|(peer, kind)| self.signal(peer, kind));
        self.linger_until = None;
    }
}
