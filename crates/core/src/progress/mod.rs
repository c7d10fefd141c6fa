//! A process's endpoints, and the threads that move them along.

mod activity;
mod alarm;
mod background;
mod endpoint;
mod flags;
mod helping;
mod observer;
mod task;
mod transfer;
mod turns;
mod waiting;
mod yielding;

use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub use activity::{Activity, Pending, Persistent};
pub(crate) use activity::{Role, Slot};
pub(crate) use alarm::Alarm;
pub(crate) use background::LARGE_RECEIVE;
pub use endpoint::Endpoint;
pub(crate) use endpoint::{Engine, Local};
use ferry_engine::{Limits, Peer};
use ferry_os::hardware::{self, Resource};
use ferry_pmi::Job;
use ferry_transport::{Boards, CrossMemory, Doorbell, Heap, Host, HostMemory, MAX_CHANNELS, Transport};
pub use observer::{Awaited, Observer, Outside};
pub(crate) use task::Chore;
pub use task::{Runner, Task};
pub use transfer::{Route, Transfer};

use self::background::Background;
use self::helping::Sweeps;
use crate::error;
use crate::error::{Error, Result};
use crate::launcher::Launcher;

/// For each core of a rank's. More than one, so that threads seldom meet by chance.
const ENDPOINTS_PER_CORE: usize = 4;

pub struct Progress {
    /// Each is made when it is first used, here or by a sender. Only the first reaches beyond this host.
    endpoints: [OnceLock<&'static Endpoint>; MAX_CHANNELS],
    /// A power of two, and the same on all ranks of the host.
    endpoint_count: usize,
    /// Whether the job goes on when a process fails.
    pub tolerates_failures: bool,
    job: &'static Job,
    pub(crate) host: Host,
    /// What `MPI_Alloc_mem` gives.
    pub heap: &'static Heap,
    pub(crate) cross_memory: &'static CrossMemory,
    boards: OnceLock<Boards>,
    /// The same on all ranks of the host.
    pub(crate) has_boards: bool,
    /// The job's ranks on this host, in rising order.
    pub(crate) locals: Vec<usize>,
    /// Those of them that messages reach through shared memory.
    pub(crate) sharing: Vec<usize>,
    pub(crate) doorbell: Doorbell,
    launcher: &'static Launcher,
    pub(crate) observer: &'static dyn Observer,
    on_failure: OnceLock<Box<dyn Fn() + Send + Sync>>,
    is_crowded: AtomicBool,
    has_threads: AtomicBool,
    /// The unfinished work of the library's threads for files, which need a core that a waiting thread may be on.
    pub(crate) errands: AtomicUsize,
    /// In microseconds of the monotonic clock.
    launch_ends_by: u64,
    background: Background,
    sweeps: Sweeps,
}

/// Some endpoints of one process.
#[derive(Clone, Copy)]
pub struct Endpoints {
    progress: &'static Progress,
    bits: u64,
}

impl Progress {
    /// With `shares_memory` off, only messages to this process itself go through shared memory.
    pub(crate) fn start(
        job: &'static Job,
        shares_memory: bool,
        has_threads: bool,
        launcher: &'static Launcher,
        observer: &'static dyn Observer,
    ) -> Result<&'static Self> {
        let locals = job.layout.ranks_on(job.layout.host_of(job.rank));
        let host = Host::join(job.segment.as_fd(), job.rank, &locals, job.size).map_err(no_shared_memory)?;
        // Recording numbers the messages between two processes, and a death is met once, so both need one endpoint.
        let may_have_several = has_threads && !observer.watch().passages && host.failure_log().is_none();
        let cores = ferry_os::pretence::cpus_or(job.busy_cores).div_ceil(locals.len());
        let wanted = (cores * ENDPOINTS_PER_CORE).next_power_of_two().clamp(1, MAX_CHANNELS);
        let progress = &*Box::leak(Box::new(Self {
            endpoints: [const { OnceLock::new() }; _],
            endpoint_count: host.agree_on_channels(
                job.segment.as_fd(),
                if may_have_several && !ferry_os::limits_mappings() { wanted } else { 1 },
            ),
            tolerates_failures: host.failure_log().is_some(),
            job,
            boards: OnceLock::new(),
            // `--check` compares the types of messages, so it needs those.
            has_boards: host.agree_on_boards(job.segment.as_fd(), locals.len() > 1 && !ferry_settings::CHECK.get()),
            doorbell: host.doorbell(),
            host,
            heap: Box::leak(Box::new(Heap::new(
                job.segment.as_fd(),
                locals.partition_point(|&it| it < job.rank),
                locals.len(),
            ))),
            cross_memory: Box::leak(Box::new(CrossMemory::new(locals.len()))),
            sharing: if shares_memory { locals.clone() } else { vec![job.rank] },
            is_crowded: AtomicBool::new(locals.len() > job.busy_cores),
            locals,
            launcher,
            observer,
            on_failure: OnceLock::new(),
            has_threads: AtomicBool::new(has_threads),
            errands: AtomicUsize::new(0),
            launch_ends_by: yielding::microseconds() + yielding::LONGEST_LAUNCH,
            background: Background::default(),
            sweeps: Sweeps::default(),
        }));
        let first = progress.open(0)?;
        progress.endpoints[0].get_or_init(|| first);
        if progress.has_places() {
            progress.boards().publish_place(own_place());
        }
        Ok(progress)
    }

    #[inline(always)]
    pub(crate) fn me(&self) -> Peer {
        Peer(self.job.rank as u32)
    }

    pub(crate) fn boards(&self) -> &Boards {
        self.boards.get_or_init(|| self.host.boards(self.job.segment.as_fd()))
    }

    /// Whether the host's ranks tell each other where they run. A pair has no use for that, nor have ranks that share cores.
    pub(crate) fn has_places(&self) -> bool {
        (3..=ferry_os::pretence::cpus_or(self.job.cores)).contains(&self.locals.len())
    }

    fn open(&'static self, number: usize) -> Result<&'static Endpoint> {
        let mut channel = self.host.open(self.job.segment.as_fd(), number).map_err(no_shared_memory)?;
        if self.shares_cores() {
            channel.share_caches();
        }
        // A dead rank's process id may go to another process.
        let may_attach = ferry_settings::CROSS_MEMORY.get() && !self.tolerates_failures;
        channel.allow_host_keys(HostMemory {
            heap: self.heap,
            cross_memory: may_attach.then_some(self.cross_memory),
            doorbells: (0..self.locals.len()).map(|slot| self.host.doorbell_of(slot)).collect(),
            is_crowded: self.shares_cores(),
        });
        let (announcements, wire) = (channel.announcements(), Transport::new(channel, &self.sharing));
        let mut engine = Engine::new(wire, self.me(), self.job.size, limits(), self.observer);
        engine.configure(limits(), self.observer.watch());
        Ok(Box::leak(Box::new(Endpoint::new(self, number, engine, announcements))))
    }

    /// Any number stands for one.
    #[inline(always)]
    pub(crate) fn endpoint(&'static self, number: usize) -> &'static Endpoint {
        let number = number & (self.endpoint_count - 1) & (MAX_CHANNELS - 1);
        self.endpoints[number].get_or_init(|| self.open(number).unwrap_or_else(|error| self.launcher.die(1, error)))
    }

    /// The one for other hosts and other jobs, and for what belongs to no communicator.
    pub fn first_endpoint(&'static self) -> &'static Endpoint {
        self.endpoint(0)
    }

    pub(crate) fn endpoint_count(&self) -> usize {
        self.endpoint_count
    }

    #[inline]
    pub fn endpoints_in_use(&'static self) -> Endpoints {
        Endpoints { progress: self, bits: self.doorbell.channels_in_use() | 1 }
    }

    pub fn no_endpoints(&'static self) -> Endpoints {
        Endpoints { progress: self, bits: 0 }
    }

    /// Tells the engines that a setting, or what the observer watches, has changed. Call it with no lock held.
    pub(crate) fn reconfigure(&'static self) {
        self.endpoints_in_use()
            .iter()
            .for_each(|endpoint| endpoint.lock().engine.configure(limits(), self.observer.watch()));
    }

    /// `attend` is called, with no lock held, when a death or a revocation is news to an endpoint.
    pub(crate) fn on_failure(&self, attend: impl Fn() + Send + Sync + 'static) {
        self.on_failure.get_or_init(|| Box::new(attend));
    }

    /// Whether processes outnumber cores, so that one that spins keeps another from running. It counts those of connected
    /// jobs, so it changes with time and differs between ranks.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.is_crowded.load(Relaxed)
    }

    pub(crate) fn set_guests(&self, guests: usize) {
        self.is_crowded.store(self.locals.len().saturating_add(guests) > self.job.busy_cores, Relaxed);
    }

    fn ranks_per_core(&self) -> usize {
        self.locals.len() / self.job.busy_cores.max(1)
    }

    fn shares_cores(&self) -> bool {
        self.locals.len() > self.job.busy_cores
    }

    /// Whether one thread may call MPI while another is in it.
    pub(crate) fn has_threads(&self) -> bool {
        self.has_threads.load(Relaxed)
    }

    pub(crate) fn allow_threads(&self) {
        self.has_threads.store(true, Relaxed);
    }

    /// Call this after changing, outside of an endpoint's progress, something that another thread may be waiting for.
    pub fn wake_waiters(&self) {
        self.doorbell.ring();
    }
}

impl Endpoints {
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = &'static Endpoint> {
        let mut bits = self.bits;
        std::iter::from_fn(move || {
            let number = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(self.progress.endpoint(number))
        })
    }

    #[inline(always)]
    pub fn with(self, endpoint: &Endpoint) -> Self {
        Self { bits: self.bits | endpoint.bit(), ..self }
    }

    fn without(self, others: Self) -> Self {
        Self { bits: self.bits & !others.bits, ..self }
    }

    fn filter(self, keep: impl Fn(&Endpoint) -> bool) -> Self {
        self.iter().filter(|endpoint| keep(endpoint)).fold(self.progress.no_endpoints(), Self::with)
    }

    pub fn is_empty(self) -> bool {
        self.bits == 0
    }
}

/// By the first processor that this rank may use, so that unbound ranks all seem to be in one place.
fn own_place() -> ferry_engine::collective::Place {
    let cpu = hardware::allowed_cpus().first().copied().unwrap_or(0);
    [Resource::Package, Resource::NumaNode, Resource::Cache(3)].map(|part| part.around(cpu).unwrap_or(0) as u32)
}

fn limits() -> Limits {
    Limits { eager: ferry_settings::EAGER_LIMIT.get(), unexpected: ferry_settings::UNEXPECTED_LIMIT.get() }
}

pub(crate) fn no_shared_memory(cause: std::io::Error) -> Error {
    error!(NoMem, "cannot map the job's shared memory: {cause}")
}
