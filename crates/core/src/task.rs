//! Operations of several steps are futures. A blocking call polls one in place; a nonblocking call makes it a task,
//! which whichever thread makes progress polls, outside the engine's lock.

use std::pin::{Pin, pin};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};

use ferry_os::{Job, RunQueue, RunState};

use crate::request::{Activity, Pending};
use crate::status::Completion;
use crate::sync::Mutex;
use crate::{background, progress};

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
    let task = start(future, if background::may_run_new_task() { &READY } else { &READY_FOR_PROGRAM });
    if !task.is_complete() {
        background::wanted();
    }
    task
}

/// Like `spawn`, for a future that never calls the program. It does not itself start the background thread.
pub(crate) fn spawn_service(future: impl Future<Output: Into<Completion>> + Send + 'static) -> Arc<Task> {
    start(future, &READY)
}

/// Polls `listen` now and whenever it is woken, for ever, on the program's own threads. It is no pending work.
pub(crate) fn spawn_listener(mut listen: impl FnMut(&Waker) + Send + 'static) {
    let future = std::future::poll_fn(move |context| {
        listen(context.waker());
        Poll::<Completion>::Pending
    });
    start(future, &READY_FOR_PROGRAM);
    UNFINISHED.fetch_sub(1, Relaxed);
}

fn start(future: impl Future<Output: Into<Completion>> + Send + 'static, queue: &'static Queue) -> Arc<Task> {
    UNFINISHED.fetch_add(1, Relaxed);
    let task = Arc::new(Task {
        queue,
        future: Mutex::new(Some(Box::pin(async { future.await.into() }))),
        state: RunState::default(),
        completion: OnceLock::new(),
        joiners: Mutex::default(),
    });
    let job = Scheduled(task);
    if queue.run(&job) {
        progress::wake_waiters();
    }
    job.0
}

pub struct Task {
    future: Mutex<Option<Pin<Box<dyn Future<Output = Completion> + Send>>>>,
    queue: &'static Queue,
    state: RunState,
    completion: OnceLock<Completion>,
    joiners: Mutex<Vec<Waker>>,
}

type Queue = RunQueue<Scheduled>;

static READY: Queue = RunQueue::empty();
/// Tasks that may call the program back, which the background thread must leave alone.
static READY_FOR_PROGRAM: Queue = RunQueue::empty();

static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

/// Between two of its steps, a task may have nothing pending in the engine.
pub(crate) fn any_unfinished() -> bool {
    UNFINISHED.load(Relaxed) > 0
}

/// Polls the tasks that have been woken. Returns whether there were any.
#[inline(always)]
pub(crate) fn run_ready() -> bool {
    READY.run_woken() | READY_FOR_PROGRAM.run_woken()
}

pub(crate) fn run_ready_in_background() -> bool {
    READY.run_woken()
}

#[derive(Clone)]
struct Scheduled(Arc<Task>);

impl Job for Scheduled {
    fn state(&self) -> &RunState {
        &self.0.state
    }

    fn step(&self) {
        self.0.poll();
    }
}

impl Task {
    fn poll(self: &Arc<Self>) {
        let mut slot = self.future.lock();
        let Some(future) = slot.as_mut() else { return };
        if let Poll::Ready(completion) = future.as_mut().poll(&mut Context::from_waker(&self.clone().into())) {
            *slot = None;
            UNFINISHED.fetch_sub(1, Relaxed);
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

/// Outside of `progress::advance`, call `progress::wake_waiters` next.
impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.queue.wake(&Scheduled(self));
    }
}

impl Pending for Task {
    fn is_complete(&self) -> bool {
        self.completion.get().is_some()
    }

    fn is_interrupted(&self) -> bool {
        self.completion.get().and_then(|ended| ended.error.as_ref()).is_some_and(|error| error.comes_from_failure())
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
