//! Answers mpiexec's probes, from which it proves a deadlock.
//!
//! A thread counts as a witness once it has seen the probe, and after that has polled and found nothing. To wait again
//! after doing anything, a thread must take a first nap, which changes the activity count. So two answers with the same count,
//! each from all threads that could call MPI, show that the rank did nothing between them.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ferry_pmi::diagnosis::{Answer, LEAST_WAIT, Probe, Told};

use super::{Diagnosis, facts};
use crate::progress::Awaited;
use crate::runtime::Runtime;
use crate::sync::Mutex;

/// A shorter wait goes unreported.
const WORTH_TELLING: Duration = Duration::from_millis(500);
/// While a proof is under way, the next probe comes this soon.
const NEXT_PROBE: Duration = Duration::from_millis(40);

pub(super) struct Witness {
    activity: AtomicU64,
    background_is_busy: AtomicBool,
    /// The waits for something outside the job.
    outside: AtomicUsize,
    /// Whether the inquiry wants to know what threads wait for. It spares waiting loops the lock.
    is_curious: AtomicBool,
    inquiry: Mutex<Option<Inquiry>>,
}

/// One probe that has yet to be answered.
struct Inquiry {
    probe: Probe,
    /// The count for which the two lists hold.
    activity: u64,
    /// The threads that have seen the probe.
    aware: Vec<ThreadId>,
    witnesses: Vec<ThreadId>,
    stacks: Vec<Told>,
    waits: Vec<(ThreadId, Awaited)>,
}

impl Witness {
    pub const fn new() -> Self {
        Self {
            activity: AtomicU64::new(0),
            background_is_busy: AtomicBool::new(false),
            outside: AtomicUsize::new(0),
            is_curious: AtomicBool::new(false),
            inquiry: Mutex::new(Some(Inquiry::new(Probe::FIRST))),
        }
    }

    /// Why this rank might go on, though all its threads wait and no other rank does anything.
    fn doubt(&self, runtime: &Runtime) -> Option<&'static str> {
        let doubts = [
            (!ferry_settings::DETECT_DEADLOCK.get(), "has FERRY_DETECT_DEADLOCK off"),
            (self.outside.load(SeqCst) > 0, "waits for a file, or for a process outside the job"),
            (runtime.process.admits_guests(), "can be reached by other jobs"),
            (runtime.requests.any_generalized_incomplete(), "has a generalized request to complete"),
            (!runtime.process.all_has_arrived(), "has data on its way over the network"),
            (self.background_is_busy.load(SeqCst), "is at work in the background"),
        ];
        doubts.into_iter().find_map(|(holds, doubt)| holds.then_some(doubt))
    }
}

impl Diagnosis {
    pub(crate) fn note_activity(&self) {
        self.witness.activity.fetch_add(1, SeqCst);
    }

    pub(crate) fn in_background(&self, step: impl FnOnce() -> bool) -> bool {
        let Witness { background_is_busy, activity, .. } = &self.witness;
        background_is_busy.store(true, SeqCst);
        let worked = step();
        activity.fetch_add(worked.into(), SeqCst);
        background_is_busy.store(false, SeqCst); // Partner: `doubt`, which is followed by a look at the count.
        worked
    }

    pub(crate) fn note_outside(&self, begins: bool) {
        self.witness.outside.fetch_add(if begins { 1 } else { usize::MAX }, SeqCst);
    }

    #[inline]
    pub(crate) fn note_wait(&self, what: impl FnOnce() -> Awaited) {
        if self.witness.is_curious.load(Relaxed)
            && let (Some(Inquiry { aware, waits, .. }), me) =
                (&mut *self.witness.inquiry.lock(), thread::current().id())
            && aware.contains(&me)
            && waits.iter().all(|&(thread, _)| thread != me)
        {
            waits.push((me, what()));
        }
    }

    #[cold]
    pub(crate) fn nap_length(&self, runtime: &Runtime, nap: Duration, idle: Duration) -> Duration {
        let Some(&reporter) = self.reporter.get().filter(|_| idle >= WORTH_TELLING) else { return nap };
        let (witness, mut open) = (&self.witness, self.witness.inquiry.lock());
        if let Some(probe) = runtime.process.launcher.take_probe() {
            *open = Some(Inquiry::new(probe));
        }
        let (Some(inquiry), me) = (&mut *open, thread::current().id()) else { return nap };
        if inquiry.make_aware(me, witness.activity.load(SeqCst)) {
            witness.is_curious.store(inquiry.probe.wants_facts, Relaxed);
            return Duration::ZERO;
        }
        let is_new = inquiry.testify(me);
        let threads = if runtime.progress.has_threads() { ferry_os::program_threads().ok() } else { Some(1) };
        let all_wait = threads.is_some_and(|threads| inquiry.witnesses.len() >= threads);
        // The other threads get the length of one nap.
        if is_new && !all_wait {
            return nap;
        }
        let doubt = if all_wait { witness.doubt(runtime) } else { Some("has threads outside MPI") };
        let Some(Inquiry { probe, activity, stacks, waits, .. }) =
            open.take_if(|it| it.activity == witness.activity.load(SeqCst))
        else {
            return Duration::ZERO;
        };
        witness.is_curious.store(false, Relaxed);
        if probe.wants_facts {
            let operations = self.directory(runtime).operations(waits.into_iter().map(|(_, wait)| wait).collect());
            stacks.into_iter().chain(operations).for_each(|fact| reporter.tell(fact));
        }
        reporter.tell(Told::Answer(Answer {
            probe: probe.number,
            activity,
            idle,
            doubt: doubt.unwrap_or_default().into(),
        }));
        if doubt.is_none() && idle >= LEAST_WAIT { NEXT_PROBE } else { nap }
    }
}

impl Inquiry {
    const fn new(probe: Probe) -> Self {
        Self { probe, activity: 0, aware: Vec::new(), witnesses: Vec::new(), stacks: Vec::new(), waits: Vec::new() }
    }

    /// Tells whether the probe is news to the thread, which then has to poll once more.
    fn make_aware(&mut self, me: ThreadId, activity: u64) -> bool {
        if activity != self.activity {
            *self = Self { activity, ..Self::new(self.probe) };
        }
        let is_news = !self.aware.contains(&me);
        self.aware.extend(is_news.then_some(me));
        is_news
    }

    /// Tells whether the thread is a new witness.
    fn testify(&mut self, me: ThreadId) -> bool {
        let is_new = !self.witnesses.contains(&me);
        if is_new {
            self.witnesses.push(me);
            self.stacks.extend(self.probe.wants_facts.then(facts::stack).into_iter().flatten());
        }
        is_new
    }
}
