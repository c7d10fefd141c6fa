//! Jobs that any thread may wake and any thread may run. None runs in two threads at once, and no wake-up is lost.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::sync::{self, AtomicBool, AtomicU8, Mutex, constructor};

const WOKEN: u8 = 1;
const RUNNING: u8 = 2;

/// A job is in the queue just when it is woken and not running.
#[derive(Default)]
pub struct RunState(AtomicU8);

pub trait Job: Clone {
    fn state(&self) -> &RunState;

    /// Does what can be done now, without waiting.
    fn step(&self);
}

pub struct RunQueue<J> {
    jobs: Mutex<VecDeque<J>>,
    /// Spares an idle poll the mutex. Changed only under it.
    has_jobs: AtomicBool,
}

impl<J: Job> RunQueue<J> {
    constructor! {
        pub const fn empty() -> Self {
            Self { jobs: Mutex::new(VecDeque::new()), has_jobs: AtomicBool::new(false) }
        }
    }

    /// The job will take a step that sees all that the caller has done so far.
    pub fn wake(&self, job: &J) {
        // Partners: both changes in `run`.
        if job.state().0.fetch_or(WOKEN, AcqRel) == 0 {
            self.push(job);
        }
    }

    /// Steps a job that is new, or was taken off the queue. Returns whether it was woken meanwhile, and is queued.
    pub fn run(&self, job: &J) -> bool {
        job.state().0.swap(RUNNING, Acquire);
        job.step();
        let woken = job.state().0.fetch_and(!RUNNING, AcqRel) & WOKEN != 0;
        if woken {
            self.push(job);
        }
        woken
    }

    /// `wake`, and takes the step at once unless the job is queued or running. Returns whether it may be queued now.
    pub fn run_now(&self, job: &J) -> bool {
        job.state().0.fetch_or(WOKEN, AcqRel) != 0 || self.run(job)
    }

    fn push(&self, job: &J) {
        let mut jobs = sync::lock(&self.jobs);
        jobs.push_back(job.clone());
        self.has_jobs.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn has_woken(&self) -> bool {
        self.has_jobs.load(Relaxed)
    }

    /// Steps the jobs that are queued now. Returns whether there were any.
    #[inline(always)]
    pub fn run_woken(&self) -> bool {
        self.has_woken() && self.run_queued()
    }

    #[inline(never)]
    fn run_queued(&self) -> bool {
        let mut left = usize::MAX;
        while left > 0 {
            let mut jobs = sync::lock(&self.jobs);
            left = left.min(jobs.len()).saturating_sub(1);
            self.has_jobs.store(jobs.len() > 1, Relaxed);
            let Some(job) = jobs.pop_front() else { break };
            drop(jobs);
            self.run(&job);
        }
        true
    }
}

#[cfg(all(test, loom))]
mod tests {
    use std::sync::Arc;

    use loom::cell::Cell;

    use super::*;

    /// Loom reports a race on `seen` if two steps overlap.
    struct Watcher {
        state: RunState,
        events: AtomicU8,
        seen: Cell<u8>,
    }

    impl Job for &'static Watcher {
        fn state(&self) -> &RunState {
            &self.state
        }

        fn step(&self) {
            self.seen.set(self.events.load(Relaxed));
        }
    }

    #[test]
    fn a_job_steps_alone_and_after_every_wake() {
        loom::model(|| {
            let watcher = Watcher { state: RunState::default(), events: AtomicU8::new(0), seen: Cell::new(0) };
            let (job, queue) = (&*Box::leak(Box::new(watcher)), Arc::new(RunQueue::empty()));
            let wake_and_help = move |queue: &RunQueue<_>| {
                job.events.fetch_add(1, Relaxed);
                queue.wake(&job);
                queue.run_woken();
            };
            let shared = queue.clone();
            let other = loom::thread::spawn(move || wake_and_help(&shared));
            wake_and_help(&queue);
            other.join().unwrap();
            queue.run_woken();
            assert_eq!(job.seen.get(), 2);
            assert!(!queue.run_woken());
        });
    }
}
