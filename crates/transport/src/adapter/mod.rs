//! Frames and one-sided accesses between the ranks of a job, through libfabric or UCX, which are loaded at run time.
//!
//! Each is a `driver` of reliable datagrams and of operations on memory. Receipts for the datagrams bound what a receiver
//! holds (`credit`), and show a peer that is lost (`progress_thread`). Long messages go by `rendezvous`.

mod address;
mod choice;
mod credit;
mod driver;
mod foreign;
mod frame;
mod libfabric;
mod link;
mod one_sided;
mod progress_thread;
mod rendezvous;
mod tasks;
#[cfg(all(test, not(loom)))]
mod tests;
mod traffic;
mod ucx;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

pub use choice::{Reach, Stack, Wishes};
pub use driver::Atomic;
use ferry_engine::{GRAIN, Header, Peer, Sink};
pub use libfabric::providers;
pub use one_sided::{Exposure, Remote, Width};
use rustc_hash::FxHashMap;
pub use ucx::version as ucx_version;

use self::driver::{Abilities, Driver};
use self::frame::{PREFIX, Purpose};
use self::link::{Link, Standing};
use self::tasks::Tasks;
use self::traffic::Links;
use crate::Doorbell;

/// How long the last signals may take to go out. Their peers may be gone already.
const LINGER: Duration = Duration::from_secs(2);
/// The progress thread keeps away from a program that polls, so that looks at the clock this often.
const POLLS_PER_REVIEW: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Frames for the peer are dropped from now on.
    Loss,
    /// They are left to TCP, from the first one on.
    Detour,
}

/// The process that the adapter serves.
pub struct Owner {
    pub me: Peer,
    pub secret: u128,
    pub job_size: usize,
    pub doorbell: Doorbell,
    pub wishes: Wishes,
    /// How long a peer may leave a frame unconfirmed.
    pub patience: Duration,
    /// Whether the job goes on when a rank dies.
    pub survives_deaths: bool,
    /// Gives that rank's [`Adapter::address`]. Asked on first use.
    pub address_of_rank: Box<dyn Fn(usize) -> io::Result<String> + Send>,
    /// Called within a poll.
    pub on_trouble: &'static (dyn Fn(Peer, Trouble, &str) + Sync),
}

#[derive(Clone)]
pub struct Adapter {
    shared: Arc<Shared>,
    served: FxHashMap<Peer, bool>,
}

struct Shared {
    hub: Mutex<Hub>,
    abilities: Abilities,
    job_size: usize,
    /// Whether the driver may be given the program's memory.
    lends: bool,
    first_tag: u64,
    progress_thread: OnceLock<Thread>,
    /// The progress thread looks often enough to send the ends of bursts. It changes only under the hub's lock.
    is_summoned: AtomicBool,
}

struct Hub {
    stack: Stack,
    /// `None` once it is closed.
    driver: Option<Box<dyn Driver>>,
    links: Links,
    tasks: Tasks,
    /// Not yet reported.
    troubles: Vec<(Peer, Trouble, String)>,
    /// By the program.
    polls: u64,
    /// Since the progress thread last looked: there was traffic, and there was a burst.
    is_lively: bool,
    has_gathered: bool,
    is_unattended: bool,
    reviewed_at: Instant,
    linger_until: Option<Instant>,
}

impl Shared {
    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_member(&self, peer: Peer) -> bool {
        peer.index() < self.job_size
    }

    fn open(owner: Owner) -> io::Result<Arc<Self>> {
        // No rank has this number, so these give nothing away.
        let [high, low, first_tag] = [0, 1, 2].map(|nth| frame::proof(owner.secret, Peer(u32::MAX), Peer(nth)));
        let job = u128::from(high) << 64 | u128::from(low);
        let (stack, driver) = owner.wishes.open(job, owner.job_size, owner.survives_deaths)?;
        let (abilities, job_size) = (driver.abilities().clone(), owner.job_size);
        if abilities.longest_datagram < PREFIX + frame::size_with(GRAIN) {
            return Err(io::Error::other(format!("the messages of {} are too short", abilities.dialect)));
        }
        // Neither library gives back memory that a dead peer was to use, or recovers when it cannot pin some.
        let lends =
            !owner.survives_deaths && (!abilities.is_offloaded || ferry_os::adapters::pinning_limit().is_none());
        let (tasks, troubles, progress_thread, is_summoned) = Default::default();
        let hub = Mutex::new(Hub {
            stack,
            driver: Some(driver),
            links: Links::new(owner),
            tasks,
            troubles,
            polls: 0,
            is_lively: false,
            has_gathered: false,
            is_unattended: false,
            reviewed_at: Instant::now(),
            linger_until: None,
        });
        Ok(Arc::new(Self { hub, abilities, job_size, lends, first_tag, progress_thread, is_summoned }))
    }

    fn wake_progress_thread(&self) {
        self.progress_thread.get().inspect(|progress_thread| progress_thread.unpark());
    }
}

impl Adapter {
    /// Loads a library, opens its driver and starts the progress thread.
    pub fn start(owner: Owner) -> io::Result<Self> {
        // The library's own threads inherit the blocked signals.
        let (tell, hear) = std::sync::mpsc::channel();
        let progress_thread = ferry_os::spawn_without_signals("ferry/adapter", move || {
            let opened = foreign::keeping_signal_handlers(|| Shared::open(owner));
            let shared = opened.as_ref().ok().cloned();
            let _ = tell.send(opened);
            shared.inspect(|shared| progress_thread::attend(shared));
        })?;
        let shared = hear.recv().map_err(io::Error::other)??;
        shared.progress_thread.get_or_init(|| progress_thread.thread().clone());
        Ok(Self { shared, served: FxHashMap::default() })
    }

    /// One word, for the other ranks.
    pub fn address(&self) -> String {
        address::write(&self.shared.abilities.dialect, &self.shared.abilities.name)
    }

    /// Asks the peers to confirm what they were sent, and confirms theirs. Poll until `is_settled`.
    pub fn settle(&self) {
        self.shared.hub().signal_all(|link| {
            let purpose = if link.is_confirmed() { Purpose::Receipt } else { Purpose::Probe };
            std::mem::take(&mut link.is_stirred).then_some(purpose)
        });
    }

    /// Tells the peers to expect no more receipts. Settle first, and poll until `is_settled` before closing.
    pub fn say_bye(&self) {
        self.shared.hub().signal_all(|link| link.is_in_use().then_some(Purpose::Bye));
    }

    /// Whether every frame has arrived, and the driver has nothing left to send.
    pub fn is_settled(&self) -> bool {
        let hub = &mut *self.shared.hub();
        let links = || hub.links.all.values().filter(|link| link.is_in_use());
        hub.troubles.is_empty()
            && links().all(Link::is_confirmed)
            && (!links().any(Link::is_sending)
                || *hub.linger_until.get_or_insert_with(|| Instant::now() + LINGER) < Instant::now())
    }

    /// Whether every frame can be polled for at its destination, and nothing waits for an answer.
    pub fn all_has_arrived(&self) -> bool {
        let hub = self.shared.hub();
        let mut links = hub.links.all.values().filter(|link| !link.is_gone);
        hub.troubles.is_empty() && links.all(|link| !link.owes_news() && !link.has_gathered() && link.has_room())
    }

    /// Keeps the progress thread out of the library, which an exiting process tears down. Polling still works.
    pub fn stop_progress_thread(&self) {
        self.shared.hub().is_unattended = true;
    }

    pub fn close(&self) {
        self.stop_progress_thread();
        self.shared.hub().driver = None;
    }

    /// Whether frames for this peer go here. While it is on trial they do, and find no room.
    pub(crate) fn serves(&mut self, peer: Peer) -> bool {
        self.served.get(&peer).copied().unwrap_or_else(|| {
            let standing = if self.shared.is_member(peer) { self.shared.hub().meet(peer) } else { Standing::Shunned };
            self.served.extend((standing != Standing::OnTrial).then_some((peer, standing != Standing::Shunned)));
            standing != Standing::Shunned
        })
    }

    /// The peer must be one that it `serves`.
    pub(crate) fn send(&self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        let mut fill = Some(fill);
        self.sending(|hub| hub.send(to, header, len, &mut |out| fill.take().expect("a frame is written once")(out)))
    }

    /// Sees to it that the end of a burst goes out: at the next poll, or by the progress thread if none comes.
    fn sending<T>(&self, send: impl FnOnce(&mut Hub) -> T) -> T {
        let mut hub = self.shared.hub();
        let sent = send(&mut hub);
        if hub.has_gathered && !self.shared.is_summoned.load(Relaxed) {
            self.shared.is_summoned.store(true, Relaxed);
            self.shared.wake_progress_thread();
        }
        sent
    }

    #[inline(never)]
    pub(crate) fn poll(&self, sink: &mut dyn Sink) -> bool {
        let mut hub = self.shared.hub();
        hub.polls += 1;
        let moved = hub.advance(Some(sink));
        if hub.polls.is_multiple_of(POLLS_PER_REVIEW) {
            hub.review_if_due();
        }
        if hub.troubles.is_empty() {
            return moved;
        }
        let (troubles, on_trouble) = (std::mem::take(&mut hub.troubles), hub.links.owner.on_trouble);
        drop(hub);
        troubles.iter().for_each(|(peer, trouble, cause)| on_trouble(*peer, *trouble, cause));
        true
    }

    /// See [`Streams::part_from`](crate::stream::Streams::part_from).
    pub(crate) fn part_from(&self, dead: Peer) -> bool {
        self.shared.hub().links.part_from(dead)
    }

    /// See [`ferry_engine::Wire::has_departed`].
    pub(crate) fn has_departed(&self, to: Peer) -> bool {
        let mut hub = self.shared.hub();
        let link = hub.links.get(to);
        link.is_gone || !link.is_sending()
    }

    /// Has the progress thread take over, and ring the doorbell when something happens.
    pub(crate) fn prepare_to_sleep(&self) {
        // In case the progress thread was dismissed.
        self.shared.hub().review_if_due();
        self.shared.wake_progress_thread();
    }
}

impl Hub {
    fn signal_all(&mut self, mut purpose_for: impl FnMut(&mut Link) -> Option<Purpose>) {
        let links = self.links.all.iter_mut();
        let due: Vec<_> = links.filter_map(|(&peer, link)| Some((peer, purpose_for(link)?))).collect();
        due.into_iter().for_each(|(peer, purpose)| self.signal(peer, purpose));
        self.linger_until = None;
    }
}
