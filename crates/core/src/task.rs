//! Operations of several steps are futures. A blocking call polls one in place; a nonblocking call makes it a task,
//! which whichever thread makes progress polls, outside the engine's lock.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};

use crate::progress;
use crate::request::{Activity, Pending};
use crate::status::Completion;
use crate::sync::Mutex;

#[inline]
pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    progress::wait_until(|| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    })
}

/// Runs the future as far as it goes now, and the rest during later progress, whether or not the task is kept.
pub fn spawn(future: impl Future<Output: Into<Completion>> + Send + 'static) -> Arc<Task> {
    let task = Arc::new(Task {
        future: Mutex::new(Some(Box::pin(async { future.await.into() }))),
        queued: AtomicBool::new(false),
        completion: OnceLock::new(),
        joiners: Mutex::default(),
    });
    task.run();
    task
}

pub struct Task {
    future: Mutex<Option<Pin<Box<dyn Future<Output = Completion> + Send>>>>,
    queued: AtomicBool,
    completion: OnceLock<Completion>,
    joiners: Mutex<Vec<Waker>>,
}

static READY: Mutex<VecDeque<Arc<Task>>> = Mutex::new(VecDeque::new());
/// Spares the progress loop the mutex. Changed only under it.
static ANY_READY: AtomicBool = AtomicBool::new(false);

/// Polls the tasks that have been woken. Returns whether there were any.
#[inline(always)]
pub(crate) fn run_ready() -> bool {
    ANY_READY.load(Relaxed) && run_queue()
}

#[inline(never)]
fn run_queue() -> bool {
    let queued = READY.lock().len();
    let next = || {
        let mut ready = READY.lock();
        ANY_READY.store(ready.len() > 1, Relaxed);
        ready.pop_front()
    };
    std::iter::from_fn(next).take(queued).map(|task| task.run()).count() > 0
}

impl Task {
    fn run(self: &Arc<Self>) {
        self.queued.swap(false, Acquire); // Partner: `wake_by_ref`.
        let Some(mut slot) = self.future.try_lock() else { return self.wake_by_ref() };
        let Some(future) = slot.as_mut() else { return };
        if let Poll::Ready(completion) = future.as_mut().poll(&mut Context::from_waker(&self.clone().into())) {
            *slot = None;
            self.completion.get_or_init(|| completion);
            std::mem::take(&mut *self.joiners.lock()).into_iter().for_each(Waker::wake);
            progress::wake_waiters();
        }
    }

    /// Any number of callers can await the same task.
    pub async fn join(&self) -> Completion {
        std::future::poll_fn(|context| {
            let mut joiners = self.joiners.lock();
            if let Some(completion) = self.completion.get() {
                return Poll::Ready(completion.clone());
            }
            if !joiners.iter().any(|known| known.will_wake(context.waker())) {
                joiners.push(context.waker().clone());
            }
            Poll::Pending
        })
        .await
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.queued.swap(true, AcqRel) {
            let mut ready = READY.lock();
            ready.push_back(self.clone());
            ANY_READY.store(true, Release);
        }
    }
}

impl Pending for Task {
    fn is_complete(&self) -> bool {
        self.completion.get().is_some()
    }

    fn completion(&self) -> Completion {
        self.completion.get().expect("the task is complete").clone()
    }
}

impl From<Arc<Task>> for Activity {
    fn from(task: Arc<Task>) -> Self {
        Activity::Other(task)
    }
}
