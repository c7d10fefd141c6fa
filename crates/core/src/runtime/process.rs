//! This process's place in its job: the launcher, the transport, and the way out.

use std::fmt::Display;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::{Engine, Limits, Peer};
use ferry_pmi::diagnosis::Probe;
use ferry_pmi::{Client, Job, Layout, Neighbours, PmiError};
use ferry_transport::{Doorbell, SharedMemory, Transport};

use super::connections;
use crate::error::Result;
use crate::sync::Mutex;
use crate::{diagnosis, error, progress};

pub(crate) fn limits() -> Limits {
    Limits { eager: ferry_settings::EAGER_LIMIT.get(), unexpected: ferry_settings::UNEXPECTED_LIMIT.get() }
}

pub struct Process {
    pub job: Job,
    /// The job's ranks on this host, in rising order.
    pub(crate) locals: Vec<usize>,
    /// Those of them that messages reach through shared memory.
    pub(super) sharing: Vec<usize>,
    pub(crate) doorbell: Doorbell,
    launcher: Mutex<Option<Client>>,
    /// In a spawned job, how many communicators tie this process to others.
    ties: Option<Mutex<usize>>,
}

static PROCESS: OnceLock<Process> = OnceLock::new();
static CROWDED: AtomicBool = AtomicBool::new(false);
/// The processes of other jobs that are connected to this one.
static GUESTS: Mutex<usize> = Mutex::new(0);

/// Ends a process in which calls could go to either of two libraries.
pub fn refuse_second_abi() {
    if let Some([first, second]) = ferry_os::clashing_mpi_libraries() {
        let (first, second) = (first.display(), second.display());
        let advice = "build the program and all its libraries for one of them; ldd shows which needs which";
        die(
            1,
            format_args!(
                "this process has loaded two MPI libraries with different ABIs, {first} and {second}; {advice}"
            ),
        );
    }
}

pub(super) fn start() -> Result<&'static Process> {
    refuse_second_abi();
    ferry_os::reserve_standard_descriptors();
    let (mut launcher, job) = match Client::connect().map_err(|cause| error!(Other, "{cause}"))? {
        Some((client, job)) => (Some(client), job),
        None => (None, job_of_one()?),
    };
    let locals = job.layout.ranks_on(job.layout.host_of(job.rank));
    let mut wire = SharedMemory::join(job.segment.as_fd(), job.rank, &locals, job.size).map_err(no_shared_memory)?;
    if locals.len() > job.cores {
        wire.share_caches();
    }
    if job.rank == 0 {
        ferry_settings::Report::of_this_process().print();
    }
    if launcher.is_some() {
        // A rank that is killed then loses no finished line.
        ferry_os::line_buffer_c_output();
    }
    let doorbell = wire.doorbell();
    let sharing =
        if connections::tcp_is_forced() || super::fabric::is_forced() { vec![job.rank] } else { locals.clone() };
    progress::install(Engine::new(Transport::new(wire, &sharing), Peer(job.rank as u32), job.size, limits()));
    diagnosis::start(launcher.as_mut().and_then(Client::teller));
    let (launcher, ties) = (Mutex::new(launcher), ferry_pmi::parent_port().map(|_| Mutex::new(0)));
    let process = PROCESS.get_or_init(|| Process { job, locals, sharing, doorbell, launcher, ties });
    count_guests(0, 0);
    process.launcher.lock().as_ref().and_then(Client::neighbours_to_watch).map(watch).transpose()?;
    connections::start().map(|()| process)
}

fn watch(neighbours: Neighbours) -> Result<()> {
    let watch = move || {
        if let Some(rank) = neighbours.await_crash() {
            connections::give_up_on(Peer(rank as u32), "it ended without calling MPI_Finalize");
        }
    };
    let started = ferry_os::spawn_without_signals("ferry/watch", watch);
    started.map(drop).map_err(|cause| error!(Other, "cannot start a thread: {cause}"))
}

fn job_of_one() -> Result<Job> {
    let segment = ferry_os::memory_file("ferry").map_err(no_shared_memory)?;
    let random = || ferry_os::random_bits().map_err(|cause| error!(Other, "cannot name the job: {cause}"));
    let (id, secret, cores) = (random()? as u64, random()?, ferry_os::topology::usable_cpus());
    Ok(Job {
        id,
        secret,
        rank: 0,
        size: 1,
        appnum: None,
        universe_size: None,
        layout: Layout::one_host(1),
        cores,
        has_spare_hosts: false,
        segment,
    })
}

fn no_shared_memory(cause: std::io::Error) -> error::Error {
    error!(NoMem, "cannot map the job's shared memory: {cause}")
}

#[inline]
pub fn process() -> &'static Process {
    PROCESS.get().expect("MPI has been started")
}

/// Whether processes outnumber cores, so that one that spins keeps another from running. It counts those of connected
/// jobs, so it changes with time and differs between ranks.
#[inline]
pub fn is_crowded() -> bool {
    CROWDED.load(Relaxed)
}

/// Like `is_crowded` for this job alone, on which all its ranks on this host agree. It picks algorithms, and so
/// follows a pretended machine.
#[inline]
pub fn job_is_crowded() -> bool {
    process().locals.len() > ferry_os::pretence::cpus_or(process().job.cores)
}

pub(super) fn count_guests(came: usize, went: usize) {
    let mut guests = GUESTS.lock();
    *guests = guests.wrapping_add(came).wrapping_sub(went);
    CROWDED.store(process().locals.len().saturating_add(*guests) > process().job.cores, Relaxed);
}

impl Process {
    /// `None` if there is no launcher. It is asked under a lock, so it must answer at once.
    pub(crate) fn ask_launcher<T>(&self, ask: impl FnOnce(&mut Client) -> Result<T, PmiError>) -> Result<Option<T>> {
        self.launcher.lock().as_mut().map(ask).transpose().map_err(|cause| error!(Other, "{cause}"))
    }

    /// mpiexec ends the parents of a job that fails while it is tied.
    pub(super) fn count_tie(&self, is_new: bool) {
        let Some(mut ties) = self.ties.as_ref().map(Mutex::lock) else { return };
        *ties = if is_new { *ties + 1 } else { *ties - 1 };
        if *ties == usize::from(is_new) {
            let _ = self.ask_launcher(|launcher| launcher.report_ties(is_new));
        }
    }

    pub(crate) fn take_probe(&self) -> Option<Probe> {
        self.launcher.try_lock()?.as_mut()?.take_probe()
    }

    pub(super) fn report_use(&self, is_in_use: bool) -> Result<()> {
        let told = self.launcher.lock().as_mut().map_or(Ok(()), |client| client.report_use(is_in_use));
        told.map_err(|cause| error!(Other, "{cause}"))
    }

    pub(super) fn leave_job(&self) -> Result<()> {
        // The client stays, with its connection open, or a leak checker would report it.
        self.launcher.lock().as_mut().map_or(Ok(()), Client::finalize).map_err(|cause| error!(Other, "{cause}"))
    }
}

/// Says it in one write, so that ranks do not interleave.
pub fn warn(reason: impl Display) {
    ferry_os::flush_c_output();
    let rank = PROCESS.get().map(|process| process.job.rank).or(ferry_pmi::launch_facts().map(|(rank, _)| rank));
    let report = format!("ferry: rank {} on {}: {reason}\n", rank.unwrap_or(0), ferry_os::host_name());
    let _ = std::io::stderr().write_all(report.as_bytes());
}

/// Says why, and ends the job.
pub fn die(code: i32, reason: impl Display) -> ! {
    static IS_DYING: AtomicBool = AtomicBool::new(false);
    warn(reason);
    if IS_DYING.swap(true, Relaxed) {
        // To exit now would stop the first thread before it has told the launcher.
        std::thread::sleep(2 * Client::LAST_WORDS_TRAVEL);
    }
    if let Some(mut launcher) = PROCESS.get().and_then(|process| process.launcher.try_lock())
        && let Some(client) = launcher.as_mut()
    {
        client.abort(code);
    }
    // Only the low byte reaches the shell, and a failure must not look like success.
    ferry_os::exit_at_once(if code != 0 && code % 256 == 0 { 1 } else { code })
}

pub fn abort(code: i32) -> ! {
    die(code, format_args!("the program called MPI_Abort with error code {code}"))
}
