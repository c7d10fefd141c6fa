//! Waking futures where the library has no continuations: each is polled again after a pause that grows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Operation, Outcome};
use crate::raw::*;
use crate::{Result, lock};

const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// Its thread makes no MPI call, so it suits every level.
static TIMER: LazyLock<Sender<(Instant, Waker)>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<(Instant, Waker)>();
    std::thread::spawn(move || {
        let mut due = BTreeMap::<Instant, Vec<Waker>>::new();
        loop {
            let pause = due.keys().next().map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            receiver.recv_timeout(pause).into_iter().for_each(|(at, waker)| due.entry(at).or_default().push(waker));
            let later = due.split_off(&Instant::now());
            std::mem::replace(&mut due, later).into_values().flatten().for_each(Waker::wake);
        }
    });
    sender
});

/// The operations whose requests were dropped, each with what it owns.
static UNOWNED: Mutex<VecDeque<Operation<Box<dyn Send>>>> = Mutex::new(VecDeque::new());

/// It also looks at the two oldest, so the list stays short.
pub(super) fn disown<T: Outcome>(Operation { raw, outcome, kept }: Operation<T>) {
    let mut unowned = lock(&UNOWNED);
    unowned.push_back(Operation { raw, outcome: Box::new(outcome), kept });
    let count = unowned.len().min(2);
    let oldest: Vec<_> = unowned.drain(..count).collect();
    drop(unowned);
    for mut operation in oldest {
        // SAFETY: the request is ours, and this thread has just called MPI.
        unsafe { MPI_Test(&mut operation.raw, &mut 0, MPI_STATUS_IGNORE) };
        if operation.raw != MPI_REQUEST_NULL {
            lock(&UNOWNED).push_back(operation);
        }
    }
}

/// For when MPI ends. The caller must be allowed to call it.
pub(crate) unsafe fn finish_unowned() {
    // SAFETY: the requests are ours.
    lock(&UNOWNED).iter_mut().for_each(|operation| _ = unsafe { MPI_Wait(&mut operation.raw, MPI_STATUS_IGNORE) });
}

pub(super) struct Awaited<T> {
    /// `None` once it has been polled to its end.
    operation: Option<Operation<T>>,
    pause: Duration,
    /// When the timer wakes it next, and with which waker.
    alarm: Option<(Instant, Waker)>,
}

impl<T: Outcome> Awaited<T> {
    pub fn new(operation: Operation<T>) -> Self {
        Self { operation: Some(operation), pause: FIRST_PAUSE, alarm: None }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T>> {
        if let Some((ended, operation)) =
            self.operation.as_mut().and_then(Operation::test).and_then(|ended| Some((ended, self.operation.take()?)))
        {
            return Poll::Ready(operation.conclude(ended));
        }
        let now = Instant::now();
        if !self.alarm.as_ref().is_some_and(|(at, known)| *at > now && known.will_wake(waker)) {
            let alarm = self.alarm.insert((now + self.pause, waker.clone()));
            TIMER.send(alarm.clone()).expect("the timer's thread never ends");
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
        Poll::Pending
    }

    pub fn wait(self) -> Result<T> {
        self.operation.map_or_else(|| super::over(), Operation::wait)
    }

    pub fn is_done(&self) -> bool {
        self.operation.as_ref().is_none_or(Operation::is_done)
    }

    pub fn cancel(&mut self) {
        self.operation.iter_mut().for_each(Operation::cancel);
    }

    pub fn give_up(self) {
        self.operation.into_iter().for_each(Operation::give_up);
    }
}
