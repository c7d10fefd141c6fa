//! Operations of several steps are futures. A blocking call polls one in place; a nonblocking call makes it a task,
//! which whichever thread makes progress polls, outside the endpoint's lock.

use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};

use ferry_os::{Job, RunQueue, RunState};

use super::{Activity, Endpoint, Pending};
use crate::status::Completion;
use crate::sync::Mutex;

/// Who may run a task, or who is running tasks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    AnyThread,
    /// One of the program's own threads, since the task may call the program back.
    Program,
}

#[repr(align(128))]
pub(super) struct Executor {
    /// By runner.
    woken: [RunQueue<Scheduled>; 2],
    unfinished: AtomicUsize,
}

impl Default for Executor {
    fn default() -> Self {
        Self { woken: [RunQueue::empty(), RunQueue::empty()], unfinished: AtomicUsize::new(0) }
    }
}

impl Executor {
    /// Between two of its steps, a task may have nothing pending in the engine.
    pub fn any_unfinished(&self) -> bool {
        self.unfinished.load(Relaxed) > 0
    }

    #[inline(always)]
    pub fn has_woken(&self, runner: Runner) -> bool {
        self.woken[0].has_woken() | (runner == Runner::Program && self.woken[1].has_woken())
    }

    /// Returns whether there were any.
    pub fn run_woken(&self, runner: Runner) -> bool {
        self.woken[..=runner as usize].iter().fold(false, |ran, queue| queue.run_woken() | ran)
    }
}

/// Work for an endpoint's run queue that is no future, and so runs under no lock.
pub(crate) trait Chore: Send + Sync {
    fn state(&self) -> &RunState;

    fn step(self: Arc<Self>);
}

impl Endpoint {
    /// The chore will take a step during later progress.
    pub(crate) fn schedule(&self, runner: Runner, chore: Arc<dyn Chore>) {
        self.executor.woken[runner as usize].wake(&Scheduled::Chore(chore));
        self.progress.wake_waiters();
    }

    /// Tells the progress thread that a chore has work ahead, or no longer has.
    pub(crate) fn count_unfinished(&self, begins: bool) {
        self.executor.unfinished.fetch_add(if begins { 1 } else { usize::MAX }, Relaxed);
    }

    /// Runs the future as far as it goes now, and the rest during later progress, whether or not the task is kept.
    pub fn spawn(
        &'static self,
        runner: Runner,
        future: impl Future<Output: Into<Completion>> + Send + 'static,
    ) -> Arc<Task> {
        let task = self.start_task(if self.progress.has_threads() { Runner::AnyThread } else { runner }, future);
        if !task.is_complete() {
            self.progress.want_background();
        }
        task
    }

    /// Polls `listen` now and whenever it is woken, for ever, on the program's own threads. It is no pending work.
    pub(crate) fn spawn_listener(&'static self, mut listen: impl FnMut(&Waker) + Send + 'static) {
        let future = std::future::poll_fn(move |context| {
            listen(context.waker());
            Poll::<Completion>::Pending
        });
        self.start_task(Runner::Program, future);
        self.executor.unfinished.fetch_sub(1, Relaxed);
    }

    /// For a future that works in spells. It is no pending work until [`Task::resume`], and calls `pause` after each spell.
    pub(crate) fn spawn_paused(
        &'static self,
        runner: Runner,
        future: impl Future<Output: Into<Completion>> + Send + 'static,
    ) -> Arc<Task> {
        let runner = if self.progress.has_threads() { Runner::AnyThread } else { runner };
        let task = self.start_task(runner, future);
        self.executor.unfinished.fetch_sub(1, Relaxed);
        task
    }

    pub(crate) fn pause(&self) {
        self.executor.unfinished.fetch_sub(1, Relaxed);
        self.progress.wake_waiters();
    }

    fn start_task(
        &'static self,
        runner: Runner,
        future: impl Future<Output: Into<Completion>> + Send + 'static,
    ) -> Arc<Task> {
        self.executor.unfinished.fetch_add(1, Relaxed);
        let task = Arc::new(Task {
            endpoint: self,
            queue: &self.executor.woken[runner as usize],
            future: Mutex::new(Some(Box::pin(future))),
            state: RunState::default(),
            completion: OnceLock::new(),
            joiners: Mutex::default(),
        });
        let (queue, job) = (task.queue, Scheduled::Task(task));
        if queue.run(&job) {
            self.progress.wake_waiters();
        }
        let Scheduled::Task(task) = job else { unreachable!("it was made a task") };
        task
    }
}

/// A future with any output that makes a completion. One that awaited it to convert that would be twice the size.
trait Work: Send {
    fn advance(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Completion>;
}

impl<F: Future<Output: Into<Completion>> + Send> Work for F {
    fn advance(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Completion> {
        self.poll(context).map(Into::into)
    }
}

pub struct Task {
    future: Mutex<Option<Pin<Box<dyn Work>>>>,
    endpoint: &'static Endpoint,
    queue: &'static RunQueue<Scheduled>,
    state: RunState,
    completion: OnceLock<Completion>,
    joiners: Mutex<Vec<Waker>>,
}

#[derive(Clone)]
enum Scheduled {
    Task(Arc<Task>),
    Chore(Arc<dyn Chore>),
}

impl Job for Scheduled {
    fn state(&self) -> &RunState {
        match self {
            Scheduled::Task(task) => &task.state,
            Scheduled::Chore(chore) => chore.state(),
        }
    }

    fn step(&self) {
        match self {
            Scheduled::Task(task) => task.poll(),
            Scheduled::Chore(chore) => chore.clone().step(),
        }
    }
}

impl Task {
    fn poll(self: &Arc<Self>) {
        let mut slot = self.future.lock();
        let Some(future) = slot.as_mut() else { return };
        if let Poll::Ready(completion) = future.as_mut().advance(&mut Context::from_waker(&self.clone().into())) {
            *slot = None;
            self.endpoint.executor.unfinished.fetch_sub(1, Relaxed);
            self.completion.get_or_init(|| completion);
            std::mem::take(&mut *self.joiners.lock()).into_iter().for_each(Waker::wake);
            self.endpoint.progress.wake_waiters();
        }
    }

    pub(crate) fn resume(self: &Arc<Self>) {
        self.endpoint.executor.unfinished.fetch_add(1, Relaxed);
        if self.queue.run_now(&Scheduled::Task(self.clone())) {
            self.endpoint.progress.wake_waiters();
        }
    }

    /// Makes progress until it has ended.
    pub fn wait(&self) -> Completion {
        self.endpoint.wait_until(|| self.completion.get()).clone()
    }

    /// Any number of callers can await the same task.
    pub async fn join(&self) -> Completion {
        std::future::poll_fn(|context| {
            self.wake_at_end(context.waker());
            self.completion.get().cloned().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// Outside of an endpoint's progress, call `Progress::wake_waiters` next.
impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.queue.wake(&Scheduled::Task(self));
    }
}

impl Pending for Task {
    fn is_complete(&self) -> bool {
        self.completion.get().is_some()
    }

    fn wake_at_end(&self, waker: &Waker) {
        let mut joiners = self.joiners.lock();
        if !self.is_complete() && !joiners.iter().any(|known| known.will_wake(waker)) {
            joiners.push(waker.clone());
        }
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
