//! A mutex that costs its first user no atomic instruction until a second thread wants it.
//!
//! The founder announces itself with a plain store and then checks that the lock is still biased. Another thread
//! removes the bias and issues `membarrier`, which stands in for the fence that the founder left out: after it,
//! either the founder's store is visible, or the founder will see that the bias is gone.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::asymmetry::{has_heavy_fence, heavy_fence, light_fence, thread_id};
use crate::sync::{self, AtomicBool, AtomicUsize, Mutex, MutexGuard, constructor};

const NOBODY: usize = 0;
/// Turns in a row after which the founder gets its bias back. Pays for the `membarrier` that may follow.
const STREAK_FOR_BIAS: u32 = if cfg!(loom) { 1 } else { 4096 };

pub struct BiasedLock<T> {
    biased_to: AtomicUsize,
    /// Written by the founder alone.
    founder_inside: AtomicBool,
    /// Changed under `shared`.
    contended: AtomicBool,
    shared: Mutex<Turns>,
    value: UnsafeCell<T>,
}

struct Turns {
    founder: usize,
    /// The thread that took the last turn, and how many it has taken in a row.
    latest: usize,
    streak: u32,
}

// SAFETY: the lock gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    turn: Option<MutexGuard<'a, Turns>>,
    /// A shared guard shares the value.
    _value: std::marker::PhantomData<&'a mut T>,
}

impl<T> BiasedLock<T> {
    constructor! {
        pub const fn new(value: T) -> Self {
            Self {
                biased_to: AtomicUsize::new(NOBODY),
                founder_inside: AtomicBool::new(false),
                contended: AtomicBool::new(false),
                shared: Mutex::new(Turns { founder: NOBODY, latest: NOBODY, streak: 0 }),
                value: UnsafeCell::new(value),
            }
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        self.lock_if_biased().unwrap_or_else(
            #[inline(always)]
            || Guard { lock: self, turn: Some(self.take_turn(thread_id())), _value: std::marker::PhantomData },
        )
    }

    #[inline(always)]
    pub fn lock_if_biased(&self) -> Option<Guard<'_, T>> {
        let me = thread_id();
        if self.biased_to.load(Relaxed) == me && !self.founder_inside.load(Relaxed) {
            self.founder_inside.store(true, Relaxed);
            light_fence(); // Partner: the heavy one in `take_turn`.
            if self.biased_to.load(Relaxed) == me {
                return Some(Guard { lock: self, turn: None, _value: std::marker::PhantomData });
            }
            self.founder_inside.store(false, Release);
        }
        None
    }

    /// Whether several threads have used the lock of late.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.contended.load(Relaxed)
    }

    /// Lets the founder have its bias back on its next turn, for a visitor that is rare.
    pub fn hand_back(&self) {
        let mut turns = sync::lock(&self.shared);
        (turns.latest, turns.streak) = (turns.founder, STREAK_FOR_BIAS);
    }

    #[cold]
    fn take_turn(&self, me: usize) -> MutexGuard<'_, Turns> {
        let mut turns = sync::lock(&self.shared);
        if turns.founder == NOBODY {
            *turns = Turns { founder: me, latest: me, streak: STREAK_FOR_BIAS };
        }
        turns.streak = if std::mem::replace(&mut turns.latest, me) == me { turns.streak.saturating_add(1) } else { 1 };
        let is_alone = turns.streak > STREAK_FOR_BIAS;
        self.contended.store(!is_alone, Relaxed);
        if turns.founder == me {
            assert!(!self.founder_inside.load(Relaxed), "MPI was entered again from within an MPI call");
            if is_alone && has_heavy_fence() {
                // The founder holds the mutex for this turn, and counts as inside until the guard drops.
                self.founder_inside.store(true, Relaxed);
                self.biased_to.store(me, Relaxed);
            }
            return turns;
        }
        if self.biased_to.swap(NOBODY, SeqCst) != NOBODY {
            heavy_fence();
            // Partner: the release in `Guard::drop`.
            while self.founder_inside.load(Acquire) {
                sync::yield_now();
            }
        }
        turns
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.turn.take() {
            None => self.lock.founder_inside.store(false, Release),
            Some(turn) => end_turn(turn, &self.lock.founder_inside),
        }
    }
}

#[cold]
fn end_turn(turn: MutexGuard<'_, Turns>, founder_inside: &AtomicBool) {
    if turn.founder == thread_id() {
        founder_inside.store(false, Release);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(all(test, loom))]
mod races {
    use std::sync::Arc;

    use loom::cell::Cell;

    use super::*;

    /// Loom reports a race on the cell unless each turn happens before the next.
    fn no_turns_overlap(founder_turns: u32, visitors: u32, turns_each: u32) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let lock = Arc::new(BiasedLock::new(Cell::new(0)));
            let count = |lock: &BiasedLock<Cell<u32>>, turns| {
                for _ in 0..turns {
                    let count = lock.lock();
                    count.set(count.get() + 1);
                }
            };
            count(&lock, 1);
            let visit = |lock: Arc<_>| loom::thread::spawn(move || count(&lock, turns_each));
            let threads: Vec<_> = (0..visitors).map(|_| visit(lock.clone())).collect();
            count(&lock, founder_turns);
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!(lock.lock().get(), 1 + founder_turns + visitors * turns_each);
        });
    }

    #[test]
    fn two_visitors_meet_the_founder() {
        no_turns_overlap(1, 2, 1);
    }

    #[test]
    fn the_bias_returns_and_goes_again() {
        no_turns_overlap(3, 1, 2);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_while_the_bias_comes_and_goes() {
        let lock = BiasedLock::new(0_u64);
        let increment = || {
            let mut count = lock.lock();
            *count = std::hint::black_box(*count) + 1;
        };
        increment();
        let mut own = 1;
        std::thread::scope(|scope| {
            let visitor = scope.spawn(|| {
                for _ in 0..200 {
                    increment();
                    std::thread::sleep(std::time::Duration::from_micros(500));
                }
            });
            while !visitor.is_finished() {
                increment();
                own += 1;
            }
        });
        assert_eq!(*lock.lock(), own + 200);
    }

    #[test]
    fn a_thread_that_takes_over_is_soon_uncontended() {
        let lock = BiasedLock::new(());
        drop(lock.lock());
        let take_over = || {
            drop(lock.lock());
            assert!(lock.is_contended());
            (0..STREAK_FOR_BIAS).for_each(|_| drop(lock.lock()));
            assert!(!lock.is_contended());
        };
        std::thread::scope(|scope| drop(scope.spawn(take_over)));
    }

    #[test]
    #[should_panic(expected = "entered again")]
    fn entering_twice_is_caught() {
        let lock = BiasedLock::new(());
        drop(lock.lock());
        let _outer = lock.lock();
        let _inner = lock.lock();
    }
}
