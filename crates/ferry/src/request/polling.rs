//! Waking futures where the library has no continuations: each is polled again after a pause that grows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Ended, Handle};
use crate::lock;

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

/// The requests that were dropped, each with what it owns.
static UNOWNED: Mutex<VecDeque<(Handle, Box<dyn Send>)>> = Mutex::new(VecDeque::new());

pub(crate) fn may_wait() -> bool {
    true
}

/// For when MPI ends. The caller must be allowed to call it.
pub(crate) unsafe fn finish_unowned() {
    lock(&UNOWNED).iter_mut().for_each(|(handle, _)| _ = handle.wait());
}

pub(super) struct Awaited(Box<Polled>);

struct Polled {
    handle: Handle,
    pause: Duration,
    /// When the timer wakes it next, and with which waker.
    alarm: Option<(Instant, Waker)>,
}

impl Awaited {
    pub fn new(handle: Handle, _is_receive: bool) -> Self {
        Self(Box::new(Polled { handle, pause: FIRST_PAUSE, alarm: None }))
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Ended> {
        let (Polled { handle, pause, alarm }, now) = (&mut *self.0, Instant::now());
        if let Some(ended) = handle.test() {
            return Poll::Ready(ended);
        }
        if !alarm.as_ref().is_some_and(|(at, known)| *at > now && known.will_wake(waker)) {
            TIMER.send(alarm.insert((now + *pause, waker.clone())).clone()).expect("the timer's thread never ends");
            *pause = LONGEST_PAUSE.min(*pause * 2);
        }
        Poll::Pending
    }

    /// After an error, the request may live on.
    pub fn wait(mut self) -> (Handle, Ended) {
        let ended = self.0.handle.wait();
        (self.0.handle, ended)
    }

    pub fn is_done(&self) -> bool {
        self.0.handle.is_done()
    }

    pub fn cancel(&mut self) {
        self.0.handle.cancel();
    }

    /// Drops `owned` some time after the operation has ended. It also looks at the two oldest, so the list stays short.
    pub fn disown(mut self, owned: impl Send + 'static) {
        lock(&UNOWNED).push_back((self.0.handle.take(), Box::new(owned)));
        for (mut handle, owned) in std::iter::from_fn(|| lock(&UNOWNED).pop_front()).take(2) {
            handle.test();
            if !handle.is_null() {
                lock(&UNOWNED).push_back((handle, owned));
            }
        }
    }
}
