//! Answers mpiexec's probes, from which it proves a deadlock.
//!
//! A thread counts as a witness once it has seen the probe, and after that has polled and found nothing. To wait again
//! after doing anything, a thread must take a first nap, which changes `ACTIVITY`. So two answers with the same count,
//! each from all threads that could call MPI, show that the rank did nothing between them.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use ferry_pmi::diagnosis::{Answer, Item, LEAST_WAIT, Probe, Teller, Told};

use super::{TELLER, THREADS_MAY_CALL, facts};
use crate::request::Generalized;
use crate::runtime::{self, connections};
use crate::sync::Mutex;

/// A shorter wait goes unreported.
const WORTH_TELLING: Duration = Duration::from_millis(500);
/// While a proof is under way, the next probe comes this soon.
const NEXT_PROBE: Duration = Duration::from_millis(40);

static ACTIVITY: AtomicU64 = AtomicU64::new(0);
static BACKGROUND_IS_BUSY: AtomicBool = AtomicBool::new(false);
static OUTSIDE: AtomicUsize = AtomicUsize::new(0);
/// Spares waiting loops a look at `WANTS_NOTE`.
static CURIOUS: AtomicBool = AtomicBool::new(false);
static INQUIRY: Mutex<Option<Inquiry>> = Mutex::new(Some(Inquiry::new(Probe::FIRST)));

thread_local! {
    static IDLE_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    static WANTS_NOTE: Cell<bool> = const { Cell::new(false) };
    static NOTE: Cell<Option<Item>> = const { Cell::new(None) };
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
    notes: Vec<Item>,
}

/// Call this before the first nap since anything happened.
pub(crate) fn note_activity() {
    ACTIVITY.fetch_add(1, SeqCst);
    IDLE_SINCE.set(Some(Instant::now()));
}

/// Runs one step of the background thread, which tells whether it did anything.
pub(crate) fn in_background(step: impl FnOnce() -> bool) -> bool {
    BACKGROUND_IS_BUSY.store(true, SeqCst);
    let worked = step();
    ACTIVITY.fetch_add(worked.into(), SeqCst);
    BACKGROUND_IS_BUSY.store(false, SeqCst); // Partner: `doubt`, which is followed by a look at the count.
    worked
}

/// Keep one while waiting for something outside the job.
pub(crate) struct Outside(());

impl Default for Outside {
    fn default() -> Self {
        OUTSIDE.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        OUTSIDE.fetch_sub(1, SeqCst);
    }
}

/// For a waiting loop with nothing pending in the engine: says what it waits for, if that is being asked.
#[inline(always)]
pub(crate) fn note(item: impl FnOnce() -> Item) {
    if CURIOUS.load(Relaxed) && WANTS_NOTE.take() {
        NOTE.set(Some(item()));
    }
}

/// Call this before each long nap, straight after a poll that found nothing. It may shorten the nap.
#[cold]
pub(crate) fn nap_length(nap: Duration) -> Duration {
    let idle = IDLE_SINCE.get().map_or(Duration::ZERO, |since| since.elapsed());
    let Some(&teller) = TELLER.get().filter(|_| idle >= WORTH_TELLING) else { return nap };
    let mut open = INQUIRY.lock();
    if let Some(probe) = runtime::process().take_probe() {
        *open = Some(Inquiry::new(probe));
    }
    let (Some(inquiry), me) = (&mut *open, thread::current().id()) else { return nap };
    if inquiry.make_aware(me) {
        return Duration::ZERO;
    }
    let (is_new, threads) = (inquiry.testify(me), threads_that_may_call());
    let all_wait = threads.is_some_and(|threads| inquiry.witnesses.len() >= threads);
    // The other threads get the length of one nap.
    if is_new && !all_wait {
        return nap;
    }
    let doubt = if all_wait { doubt() } else { Some("has threads outside MPI") };
    if inquiry.activity != ACTIVITY.load(SeqCst) {
        return Duration::ZERO;
    }
    open.take().into_iter().for_each(|inquiry| inquiry.answer(teller, idle, doubt));
    if doubt.is_none() && idle >= LEAST_WAIT { NEXT_PROBE } else { nap }
}

impl Inquiry {
    const fn new(probe: Probe) -> Self {
        Self { probe, activity: 0, aware: Vec::new(), witnesses: Vec::new(), stacks: Vec::new(), notes: Vec::new() }
    }

    /// Tells whether the probe is news to the thread, which then has to poll once more.
    fn make_aware(&mut self, me: ThreadId) -> bool {
        let activity = ACTIVITY.load(SeqCst);
        if activity != self.activity {
            *self = Self { activity, ..Self::new(self.probe) };
        }
        let is_news = !self.aware.contains(&me);
        if is_news {
            self.aware.push(me);
            NOTE.take();
            WANTS_NOTE.set(self.probe.wants_facts);
            CURIOUS.store(self.probe.wants_facts, Relaxed);
        }
        is_news
    }

    /// Tells whether the thread is a new witness.
    fn testify(&mut self, me: ThreadId) -> bool {
        let is_new = !self.witnesses.contains(&me);
        if is_new {
            self.witnesses.push(me);
            self.stacks.extend(self.probe.wants_facts.then(facts::stack).into_iter().flatten());
            self.notes.extend(NOTE.take());
        }
        is_new
    }

    fn answer(self, teller: Teller, idle: Duration, doubt: Option<&str>) {
        CURIOUS.store(false, Relaxed);
        if self.probe.wants_facts {
            self.stacks.into_iter().chain(facts::operations(self.notes)).for_each(|fact| teller.tell(fact));
        }
        let doubt = doubt.unwrap_or_default().into();
        teller.tell(Told::Answer(Answer { probe: self.probe.number, activity: self.activity, idle, doubt }));
    }
}

fn threads_that_may_call() -> Option<usize> {
    if THREADS_MAY_CALL.load(Relaxed) { ferry_os::program_threads().ok() } else { Some(1) }
}

/// Why this rank might go on, though all its threads wait and no other rank does anything.
fn doubt() -> Option<&'static str> {
    let doubts = [
        (!ferry_settings::DETECT_DEADLOCK.get(), "has FERRY_DETECT_DEADLOCK off"),
        (OUTSIDE.load(SeqCst) > 0, "waits for a process outside the job"),
        (connections::admits_guests(), "can be reached by other jobs"),
        (Generalized::any_incomplete(), "has a generalized request to complete"),
        (!connections::all_has_arrived(), "has data on its way over the network"),
        (BACKGROUND_IS_BUSY.load(SeqCst), "is at work in the background"),
    ];
    doubts.into_iter().find_map(|(holds, doubt)| holds.then_some(doubt))
}
