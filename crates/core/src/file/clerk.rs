//! The thread that does a file's nonblocking accesses, so that neither the program nor its messages wait for the disk.

use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{self, Sender};
use std::task::{Poll, Waker};

use crate::progress::{Outside, Progress};
use crate::sync::Mutex;

type Errand = Box<dyn FnOnce() + Send>;

/// Its thread starts with the first errand, does them in order, and ends with the file.
#[derive(Default)]
pub(super) struct Clerk {
    /// `None` inside if no thread could be started.
    errands: OnceLock<Option<Sender<Errand>>>,
    unfinished: Arc<AtomicUsize>,
}

impl Clerk {
    pub fn is_idle(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    pub async fn run<T: Send + 'static>(
        &self,
        progress: &'static Progress,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let Some(errands) = self.errands.get_or_init(start) else { return work() };
        let (_outside, tray) = (Outside::new(progress.observer), Arc::new(Mutex::new((None, Waker::noop().clone()))));
        let (reply, unfinished) = (tray.clone(), self.unfinished.clone());
        unfinished.fetch_add(1, Relaxed);
        progress.errands.fetch_add(1, Relaxed);
        let errand = move || {
            let outcome = work();
            unfinished.fetch_sub(1, Release); // Partner: `is_idle`.
            progress.errands.fetch_sub(1, Relaxed);
            let mut tray = reply.lock();
            tray.0 = Some(outcome);
            let waker = std::mem::replace(&mut tray.1, Waker::noop().clone());
            drop(tray);
            waker.wake();
            progress.wake_waiters();
        };
        errands.send(Box::new(errand)).expect("the thread outlives the sender");
        std::future::poll_fn(|context| {
            let (outcome, waker) = &mut *tray.lock();
            waker.clone_from(context.waker());
            outcome.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Waits for all errands so far, even those whose requests the program has freed.
    pub async fn catch_up(&self, progress: &'static Progress) {
        if !self.is_idle() {
            self.run(progress, || ()).await;
        }
    }
}

fn start() -> Option<Sender<Errand>> {
    let (sender, errands) = mpsc::channel::<Errand>();
    let thread = ferry_os::spawn_without_signals("ferry/file", || errands.into_iter().for_each(|errand| errand()));
    thread.ok().map(|_| sender)
}
