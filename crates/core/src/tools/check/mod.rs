//! The checks of `mpiexec --check` that follow a program from call to call.
//!
//! They stand outside the routines, and see only arguments and results. Each rank keeps a vector clock, which travels
//! beside the program's messages in a lane of its own. Where the checker cannot be sure, it takes accesses as ordered.

mod access;
mod buffers;
mod clock;
mod epochs;
mod footprint;
mod head_start;
mod letters;
mod meeting;
mod messages;
mod operation;
mod origin;
mod post;
mod report;
mod stores;
mod target;
mod typed;
mod watched;
mod wildcards;

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

pub use access::Effect;
pub use epochs::{Lock, Synchronisation};
use ferry_datatype::Buffer;
use ferry_engine::{Envelope, Finding, Outcome, Peer};
pub use meeting::{Flow, Meeting, Signatures};
pub use messages::{Incoming, Outgoing, SendMode};
pub use operation::{Known, Lifetime, Operation, Ran};
pub use origin::RemoteAccess;
use rustc_hash::FxHashMap;
pub use typed::Typed;

use self::clock::Clock;
use self::footprint::Index;
use self::meeting::Pooled;
use self::post::Wire;
use self::report::{Reports, Site};
use crate::context::{ContextId, Lane};
use crate::ensure;
use crate::error::Result;
use crate::progress::{Endpoint, Runner};
use crate::runtime::Runtime;
use crate::sync::Mutex;

pub struct Checker {
    runtime: &'static Runtime,
    /// An object's state, in the order of locks. Nobody waits while holding it.
    state: Mutex<State>,
    /// The calls under way, and the thread that made the latest.
    calls: AtomicUsize,
    latest_thread: AtomicUsize,
    /// Notes and messages may no longer pair up one to one.
    is_unsure: AtomicBool,
    /// The engine has seen a send buffer change before its data left.
    has_sent_changed: AtomicBool,
    /// Some collective call has had types that its meeting does not compare.
    leaves_types_out: AtomicBool,
}

struct State {
    runtime: &'static Runtime,
    clock: Clock,
    /// Counts what happens here, other than one-sided accesses, that another rank may need to be ordered after.
    news: u64,
    /// Something may order this rank that its clock does not show.
    is_in_the_dark: bool,
    /// The meetings whose calls the program has completed, and which the clock does not show yet.
    adjourned: Vec<Pooled>,
    meetings: FxHashMap<ContextId, i32>,
    reports: Reports,
    operations: operation::Operations,
    buffers: buffers::InFlight,
    messages: messages::Messages,
    windows: FxHashMap<usize, watched::Watched>,
    /// The memory that this rank exposes, with the key of each window.
    exposed: Index<usize>,
    comparing: Budget,
    patience: head_start::Patience,
    errands: Vec<Errand>,
}

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// What has to wait until the state is unlocked.
enum Errand {
    /// A clock to catch up with.
    Learn(Boxed<(Outcome, Buffer)>),
    Spawn(&'static Endpoint, Boxed<Result<()>>),
    Await(&'static Endpoint, Pooled),
}

/// Keeps the time that goes into reading the program's memory to a small share. It counts bytes.
struct Budget {
    left: usize,
    refilled: Instant,
}

impl Budget {
    const MOST: usize = 256 << 20;
    const PER_MICROSECOND: usize = 200;

    fn full() -> Self {
        Self { left: Self::MOST, refilled: Instant::now() }
    }

    fn refill(&mut self) {
        let earned = self.refilled.elapsed().as_micros() as usize * Self::PER_MICROSECOND;
        (self.left, self.refilled) = (Self::MOST.min(self.left + earned), Instant::now());
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.left.checked_sub(bytes).map(|left| self.left = left).is_some()
    }
}

/// One call of the program's.
#[derive(Clone, Copy)]
pub struct Visit {
    checker: &'static Checker,
    site: Site,
    tick: u64,
}

/// Keep one for as long as a call lasts.
pub struct Presence(&'static Checker);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Relaxed);
    }
}

impl Checker {
    pub(super) fn new(runtime: &'static Runtime) -> Self {
        let (adjourned, meetings, operations, messages, windows, exposed, errands) = Default::default();
        let state = Mutex::new(State {
            runtime,
            clock: Clock::zero(runtime.process.job.size),
            news: 0,
            is_in_the_dark: false,
            adjourned,
            meetings,
            reports: Reports::new(runtime.process),
            operations,
            buffers: buffers::InFlight::new(),
            messages,
            windows,
            exposed,
            comparing: Budget::full(),
            patience: head_start::Patience::new(),
            errands,
        });
        let (calls, latest_thread, is_unsure, has_sent_changed, leaves_types_out) = Default::default();
        Self { runtime, state, calls, latest_thread, is_unsure, has_sent_changed, leaves_types_out }
    }

    pub fn presence(&'static self) -> Presence {
        let is_other_thread = self.latest_thread.swap(ferry_os::thread_id(), Relaxed) != ferry_os::thread_id();
        if self.calls.fetch_add(1, Relaxed) > 0 && is_other_thread {
            self.is_unsure.store(true, Relaxed);
        }
        Presence(self)
    }

    /// Finds the calling line, and what the program has stored to its windows since its last call.
    pub fn visit(&'static self, routine: &str) -> Visit {
        self.with(|state| {
            let site = state.reports.site_of(routine);
            state.take_in_meetings();
            state.look_for_stores(site);
            state.news += 1;
            Visit { checker: self, site, tick: state.clock.tick(site.rank) }
        })
    }

    fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let (result, errands) = {
            // The program's buffers may hold undefined bytes, which the checker compares too.
            let (mut state, _quiet) = (self.state.lock(), ferry_os::memory_tools::Quiet::begin());
            (work(&mut state), std::mem::take(&mut state.errands))
        };
        for errand in errands {
            match errand {
                Errand::Learn(reply) => {
                    let (_, clock) = self.runtime.progress.first_endpoint().block_on(reply);
                    self.state.lock().clock.merge(&Clock::decode(&clock.to_vec()));
                }
                Errand::Spawn(endpoint, future) => _ = endpoint.spawn(Runner::AnyThread, future),
                Errand::Await(endpoint, pooled) => {
                    endpoint.wait_until(|| pooled.get());
                    self.state.lock().take_in_meetings();
                }
            }
        }
        result
    }

    /// Whether the checker will report what the engine has found in a message, and with source lines.
    pub(super) fn takes_over(&self, to: Peer, envelope: Envelope, finding: Finding) -> bool {
        let is_in_use = self.latest_thread.load(Relaxed) != 0;
        self.has_sent_changed.fetch_or(is_in_use && finding == Finding::BufferChanged, Relaxed);
        let knows_types = match Lane::of(envelope.context) {
            Some(Lane::PointToPoint) => !self.is_unsure.load(Relaxed) && !self.runtime.process.is_guest(to),
            _ => !self.leaves_types_out.load(Relaxed),
        };
        is_in_use && (knows_types || finding == Finding::BufferChanged)
    }

    /// For when MPI stops running. Fails if this rank has found a fault.
    pub(crate) fn conclude(&self) -> Result<()> {
        self.complete_orphans(None);
        let faults = self.with(|state| {
            state.report_unfinished();
            std::mem::take(&mut state.reports.faults)
        });
        ensure!(faults == 0, Other, "--check: faults that this rank has reported above: {faults}");
        ensure!(!self.has_sent_changed.load(Relaxed), Other, "--check: a send buffer changed before its data had left");
        Ok(())
    }

    /// `sessions` has a number for that of each object in the call.
    pub fn check_sessions(&'static self, routine: &str, mut sessions: impl Iterator<Item = usize>) {
        if sessions.next().is_some_and(|first| sessions.any(|other| other != first)) {
            let Visit { site, .. } = self.visit(routine);
            let advice = "derive all from one session, or all from MPI_COMM_WORLD";
            let fault = "objects of different sessions meet in one call";
            self.with(|state| state.reports.fault(fault, &[(site, "mixes them in")], advice));
        }
    }
}

impl State {
    fn is_in_doubt(&mut self) -> bool {
        self.take_in_meetings();
        self.is_in_the_dark || !self.adjourned.is_empty()
    }

    /// What an access that begins now is known to follow.
    fn stamp(&mut self) -> Clock {
        if self.is_in_doubt() { self.clock.after_all() } else { self.clock.clone() }
    }
}
