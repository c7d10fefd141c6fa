//! Continuations: callbacks that run once some requests have ended.
//!
//! Each of those requests has a ticket for its waker, which joins a queue when the operation ends. The queue is drained
//! outside all locks, so the requests that are still pending cost nothing.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, MutexGuard};
use std::task::{Wake, Waker};

use ferry_os::RunState;

use super::{Request, Requests};
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Activity, Chore, Endpoint, Pending, Persistent, Runner};
use crate::status::Completion;
use crate::sync::Mutex;

pub struct Continuation {
    pub requests: Vec<Request>,
    /// Whether the program still has their handles. If so, one that is interrupted ends the wait for the others.
    pub keeps_handles: bool,
    pub may_run_at_once: bool,
    pub run: Run,
}

/// Completes the requests, and calls the program.
type Run = Box<dyn FnOnce() -> Result<(), Failed> + Send>;

pub struct Failed {
    pub data: usize,
    pub error: Error,
}

/// What the program's handle holds. Its continuations outlive it.
pub struct ContinuationRequest(Arc<Queue>);

struct Queue {
    requests: &'static Requests,
    endpoint: &'static Endpoint,
    /// Who runs callbacks unasked.
    runner: Runner,
    most_at_a_time: usize,
    run_state: RunState,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    tickets: VecDeque<Arc<Ticket>>,
    /// The continuations that have yet to run to their end.
    registered: usize,
    is_active: bool,
    is_poll_only: bool,
    /// One thread at a time runs callbacks, so one that calls MPI never finds the next nested in it.
    is_draining: bool,
    failed: VecDeque<usize>,
    first_error: Option<Error>,
    /// Of a continuation that is attached to this request in turn.
    waker: Option<Waker>,
}

/// Only the thread that drains changes this and a ticket.
struct Waiting {
    queue: Arc<Queue>,
    keeps_handles: bool,
    unended: AtomicUsize,
    run: Mutex<Option<Run>>,
}

struct Ticket {
    waiting: Arc<Waiting>,
    request: Request,
    has_ended: AtomicBool,
}

impl Requests {
    pub fn add_continuation_request(
        &'static self,
        runner: Runner,
        is_poll_only: bool,
        most_at_a_time: Option<NonZeroUsize>,
    ) -> Result<Request> {
        let (endpoint, inner) =
            (self.progress.first_endpoint(), Mutex::new(Inner { is_poll_only, ..Inner::default() }));
        let most_at_a_time = most_at_a_time.map_or(usize::MAX, NonZeroUsize::get);
        let queue = Queue { requests: self, endpoint, runner, most_at_a_time, run_state: RunState::default(), inner };
        self.add_persistent(endpoint, Arc::new(ContinuationRequest(Arc::new(queue))))
    }

    pub fn continuation_request(&self, request: Request) -> Result<Arc<ContinuationRequest>> {
        self.downcast(request)?.ok_or_else(|| error!(Request, "it was not made by MPIX_Continue_init"))
    }
}

impl ContinuationRequest {
    pub fn attach(&self, Continuation { mut requests, keeps_handles, may_run_at_once, run }: Continuation) {
        let (queue, mut inner) = (&self.0, self.0.inner.lock());
        inner.registered += 1;
        if inner.registered == 1 && queue.runner == Runner::AnyThread {
            queue.endpoint.count_unfinished(true);
        }
        if may_run_at_once && !inner.is_poll_only && inner.may_drain() {
            inner.is_draining = true;
            drop(inner);
            queue.finish(run);
            return queue.stop_draining();
        }
        if requests.is_empty() {
            requests.push(Request::SENT);
        }
        let (unended, run) = (AtomicUsize::new(requests.len()), Mutex::new(Some(run)));
        let waiting = Arc::new(Waiting { queue: queue.clone(), keeps_handles, unended, run });
        let ticket =
            |request| Arc::new(Ticket { waiting: waiting.clone(), request, has_ended: AtomicBool::new(false) });
        inner.tickets.extend(requests.into_iter().map(ticket));
        queue.announce(inner);
        queue.call_for_thread();
    }

    /// The data of the earliest failed continuations, which it then forgets.
    pub fn take_failed(&self, most: usize) -> Vec<usize> {
        let failed = &mut self.0.inner.lock().failed;
        failed.drain(..most.min(failed.len())).collect()
    }
}

impl Inner {
    fn may_drain(&self) -> bool {
        self.is_active && !self.is_draining
    }

    fn has_work(&self) -> bool {
        self.may_drain() && !self.tickets.is_empty()
    }
}

impl Queue {
    /// Call this after a change that may have left work.
    fn announce(self: &Arc<Self>, inner: MutexGuard<'_, Inner>) {
        let is_scheduled = inner.has_work() && !inner.is_poll_only;
        drop(inner);
        match is_scheduled {
            true => self.endpoint.schedule(self.runner, self.clone()),
            false => self.endpoint.progress.wake_waiters(),
        }
    }

    fn call_for_thread(&self) {
        if self.runner == Runner::AnyThread {
            self.endpoint.progress.hurry_background();
        }
    }

    /// Tickets that come meanwhile wait for the next time, so a callback that attaches another cannot keep it here.
    fn drain(self: &Arc<Self>) {
        let mut inner = self.inner.lock();
        if !inner.has_work() {
            return;
        }
        inner.is_draining = true;
        let queued = inner.tickets.len();
        drop(inner);
        let tickets = std::iter::from_fn(|| self.inner.lock().tickets.pop_front()).take(queued);
        tickets.filter_map(|ticket| self.look_at(&ticket)).take(self.most_at_a_time).for_each(|run| self.finish(run));
        self.stop_draining();
    }

    fn stop_draining(self: &Arc<Self>) {
        let mut inner = self.inner.lock();
        inner.is_draining = false;
        self.announce(inner);
    }

    /// Gives the ticket's continuation, if that is ready now.
    fn look_at(&self, ticket: &Arc<Ticket>) -> Option<Run> {
        let Waiting { keeps_handles, unended, run, .. } = &*ticket.waiting;
        let is_over = ticket.has_ended.load(Relaxed) || unended.load(Relaxed) == 0;
        if is_over || self.requests.watch(ticket.request, &ticket.clone().into(), !keeps_handles) {
            return None;
        }
        ticket.has_ended.store(true, Relaxed);
        if unended.fetch_sub(1, Relaxed) > 1 && !(*keeps_handles && self.requests.is_interrupted(ticket.request)) {
            return None;
        }
        unended.store(0, Relaxed);
        run.lock().take()
    }

    fn finish(&self, run: Run) {
        let (outcome, mut inner) = (run(), self.inner.lock());
        if let Err(Failed { data, error }) = &outcome {
            inner.failed.push_back(*data);
            inner.first_error.get_or_insert_with(|| error.clone());
        }
        inner.registered -= 1;
        if inner.registered == 0 {
            let waker = inner.waker.take();
            drop(inner);
            waker.into_iter().for_each(Waker::wake);
            if self.runner == Runner::AnyThread {
                self.endpoint.count_unfinished(false);
            }
        }
    }

    fn activate(self: &Arc<Self>, mut inner: MutexGuard<'_, Inner>) {
        inner.is_active = true;
        let has_any = inner.registered > 0;
        self.announce(inner);
        if has_any {
            self.call_for_thread();
        }
    }
}

impl Chore for Queue {
    fn state(&self) -> &RunState {
        &self.run_state
    }

    fn step(self: Arc<Self>) {
        self.drain();
    }
}

/// It may be called under an endpoint's lock.
impl Wake for Ticket {
    fn wake(self: Arc<Self>) {
        let (queue, mut inner) = (&self.waiting.queue, self.waiting.queue.inner.lock());
        if self.waiting.unended.load(Relaxed) > 0 {
            inner.tickets.push_back(self.clone());
            queue.announce(inner);
        }
    }
}

impl Persistent for ContinuationRequest {
    fn start(self: Arc<Self>) -> Result<Activity> {
        self.0.activate(self.0.inner.lock());
        Ok(Activity::Other(self))
    }

    fn check_cancellable(&self) -> Result<()> {
        Err(error!(Request, "request is a continuation request, which cannot be cancelled; cancel its operations"))
    }
}

impl Pending for ContinuationRequest {
    fn is_complete(&self) -> bool {
        self.0.inner.lock().registered == 0
    }

    fn completion(&self) -> Completion {
        self.0.inner.lock().first_error.clone().map_or(Ok(()), Err).into()
    }

    fn wake_at_end(&self, waker: &Waker) {
        let mut inner = self.0.inner.lock();
        inner.waker = (inner.registered > 0).then(|| waker.clone());
    }

    fn is_due(&self) -> bool {
        let inner = self.0.inner.lock();
        inner.is_poll_only && inner.has_work()
    }

    fn serve(&self) {
        self.0.drain();
    }

    fn release(&self) -> Result<()> {
        let mut inner = self.0.inner.lock();
        let _reported = inner.first_error.take();
        inner.is_active = false;
        drop(inner);
        Ok(())
    }
}

/// Nobody can start or test it any more, so what is left runs in any call.
impl Drop for ContinuationRequest {
    fn drop(&mut self) {
        let mut inner = self.0.inner.lock();
        inner.is_poll_only = false;
        self.0.activate(inner);
    }
}
