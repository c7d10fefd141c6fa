//! This process's place in its job, and the other processes that it can reach.

mod adapter;
mod connections;
pub(crate) mod peers;
mod ties;

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use ferry_engine::Peer;
use ferry_pmi::{Job, Layout, Neighbours};
use ferry_transport::adapter::Adapter;
use ferry_transport::stream::Streams;
pub(crate) use ties::Ties;

use self::peers::{Home, Table};
use crate::context::ContextId;
use crate::error;
use crate::error::Result;
use crate::launcher::Launcher;
use crate::progress::{Observer, Progress, no_shared_memory};
use crate::sync::Mutex;

pub struct Process {
    pub job: &'static Job,
    pub progress: &'static Progress,
    pub(crate) launcher: &'static Launcher,
    home: Arc<Home>,
    /// Where this process listens on TCP.
    addresses: OnceLock<Vec<SocketAddr>>,
    /// Held while the table of peers, the first endpoint and the streams change together.
    changing: Mutex<()>,
    /// No other lock is taken under this one.
    table: Mutex<Table>,
    streams: OnceLock<Streams>,
    /// With the id of the process that started it.
    adapter: OnceLock<(Adapter, u32)>,
    /// It has met an adapter that cannot be used.
    has_detoured: AtomicBool,
    admits_guests: AtomicBool,
    /// The processes of other jobs that are connected to this one.
    guests: Mutex<usize>,
    /// In a spawned job, how many communicators tie this process to others.
    ties: Option<Mutex<usize>>,
    contexts_made: AtomicU64,
}

impl Process {
    /// It reaches only its own host until `connect`.
    pub(crate) fn start(
        job: Job,
        has_threads: bool,
        launcher: &'static Launcher,
        observer: &'static dyn Observer,
    ) -> Result<&'static Self> {
        let (job, shares_memory) = (&*Box::leak(Box::new(job)), ferry_settings::TRANSPORT.row.choice() == Some("auto"));
        let progress = Progress::start(job, shares_memory, has_threads, launcher, observer)?;
        let is_open = progress.locals.len() < job.size || job.has_spare_hosts || ferry_settings::REMOTE_CONNECT.get();
        let home =
            Arc::new(Home { job: job.id, secret: job.secret, cores: job.cores, host: ferry_os::host_name(), is_open });
        let (addresses, changing, table, streams, adapter, has_detoured, admits_guests, guests, contexts_made) =
            Default::default();
        let ties = ferry_pmi::parent_port().map(|_| Mutex::new(0));
        Ok(Box::leak(Box::new(Self {
            job,
            progress,
            launcher,
            home,
            addresses,
            changing,
            table,
            streams,
            adapter,
            has_detoured,
            admits_guests,
            guests,
            ties,
            contexts_made,
        })))
    }

    pub(crate) fn connect(&'static self) -> Result<()> {
        self.launcher.ask(|client| Ok(client.neighbours_to_watch()))?.flatten().map(|it| self.watch(it)).transpose()?;
        self.start_connections()
    }

    fn watch(&'static self, neighbours: Neighbours) -> Result<()> {
        let watch = move || {
            if let Some(rank) = neighbours.await_crash() {
                self.give_up_on(Peer(rank as u32), "it ended without calling MPI_Finalize");
            }
        };
        let started = ferry_os::spawn_without_signals("ferry/watch", watch);
        started.map(drop).map_err(|cause| error!(Other, "cannot start a thread: {cause}"))
    }

    #[inline]
    pub fn me(&self) -> Peer {
        self.progress.me()
    }

    #[inline]
    pub fn job_is_on_one_host(&self) -> bool {
        self.progress.locals.len() == self.job.size
    }

    /// Whether the job's ranks outnumber this host's cores, on which all of them there agree. It picks algorithms, and so
    /// follows a pretended machine, and no CPU quota: that must not change the order of a sum.
    #[inline]
    pub(crate) fn job_is_crowded(&self) -> bool {
        self.progress.locals.len() > ferry_os::pretence::cpus_or(self.job.cores)
    }

    fn count_guests(&self, came: usize, went: usize) {
        let mut guests = self.guests.lock();
        *guests = guests.wrapping_add(came).wrapping_sub(went);
        self.progress.set_guests(*guests);
    }

    /// mpiexec ends the parents of a job that fails while it is tied.
    fn count_tie(&self, is_new: bool) {
        let Some(mut ties) = self.ties.as_ref().map(Mutex::lock) else { return };
        *ties = if is_new { *ties + 1 } else { *ties - 1 };
        if *ties == usize::from(is_new) {
            let _ = self.launcher.ask(|launcher| launcher.report_ties(is_new));
        }
    }

    /// One that no other call in any process gives. A leader makes it and tells the others.
    pub(crate) fn unique_context(&self) -> ContextId {
        ContextId::from_seed(("unique", self.job.id, self.job.rank, self.contexts_made.fetch_add(1, Relaxed)))
    }
}

pub(crate) fn job_of_one() -> Result<Job> {
    let segment = ferry_os::memory_file("ferry").map_err(no_shared_memory)?;
    let random = || ferry_os::random_bits().map_err(|cause| error!(Other, "cannot name the job: {cause}"));
    let (id, secret, busy_cores) = (random()? as u64, random()?, ferry_os::topology::usable_cpus());
    Ok(Job {
        id,
        secret,
        rank: 0,
        size: 1,
        appnum: None,
        universe_size: None,
        layout: Layout::one_host(1),
        cores: ferry_os::topology::allowed_cpus().len().max(busy_cores),
        busy_cores,
        has_spare_hosts: false,
        segment,
    })
}
