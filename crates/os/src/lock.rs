//! A mutex that costs a thread no atomic instruction for as long as it is the only user.
//!
//! The thread that has the bias announces itself with a plain store and then checks that it still has it. Another thread
//! removes the bias and issues `membarrier`, which stands in for the fence that the first left out: after it, either
//! that store is visible, or its thread will see that the bias is gone. A thread that then takes many turns in a row
//! gets the bias. Until then it queues on a mutex, and enters as the guest, so that every holder leaves by the same store.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use crate::asymmetry::{has_heavy_fence, heavy_fence, light_fence, thread_id};
use crate::sync::{self, AtomicBool, AtomicPtr, AtomicUsize, Mutex, MutexGuard, constructor};

/// The turns in a row that earn the bias. It takes more while each bias is soon lost, which costs a `membarrier`.
const SHORTEST_STREAK: u32 = if cfg!(loom) { 1 } else { 64 };
const LONGEST_STREAK: u32 = if cfg!(loom) { 1 } else { 16384 };
const SOON: Duration = Duration::from_micros(200);

/// Keeps a value out of the cache lines of its neighbours.
#[repr(align(128))]
struct Apart<T>(T);

pub struct BiasedLock<T> {
    /// Null, or one of `Turns::users`.
    biased_to: AtomicPtr<User>,
    /// Both are changed under `turns`.
    contended: AtomicBool,
    handed_back: AtomicBool,
    turns: Apart<Mutex<Turns>>,
    guest: Presence,
    value: UnsafeCell<T>,
}

/// A thread that has had the bias. Each has its own flag, which it may still set just after it has lost the bias.
struct User {
    thread: usize,
    presence: Presence,
}

/// `INSIDE`, or the id of the thread that left last. So one comparison tells a thread that this is its own, and free.
type Presence = Apart<AtomicUsize>;
const INSIDE: usize = 0;

struct Turns {
    standing: Standing,
    streak_for_bias: u32,
    biased_at: Option<Instant>,
    #[allow(clippy::vec_box, reason = "they must not move")]
    users: Vec<Box<User>>,
}

/// The thread that took the last turn, and how many it has taken in a row.
#[derive(Clone, Copy)]
pub struct Standing {
    latest: Option<usize>,
    streak: u32,
}

// SAFETY: the lock gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    presence: &'a AtomicUsize,
    /// A shared guard shares the value, and a guard stays with its thread.
    _value: std::marker::PhantomData<(&'a mut T, MutexGuard<'a, ()>)>,
}

impl<T> BiasedLock<T> {
    constructor! {
        pub const fn new(value: T) -> Self {
            Self {
                biased_to: AtomicPtr::new(null_mut()),
                contended: AtomicBool::new(false),
                handed_back: AtomicBool::new(false),
                turns: Apart(Mutex::new(Turns {
                    standing: Standing { latest: None, streak: u32::MAX },
                    streak_for_bias: SHORTEST_STREAK,
                    biased_at: None,
                    users: Vec::new(),
                })),
                guest: Apart(AtomicUsize::new(!INSIDE)),
                value: UnsafeCell::new(value),
            }
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        let presence = self.enter_by_bias().unwrap_or_else(|| self.take_turn());
        Guard { lock: self, presence, _value: std::marker::PhantomData }
    }

    #[inline(always)]
    fn biased_user(&self) -> Option<&User> {
        // SAFETY: users live as long as the lock. Partner of the acquire: `take_turn`.
        unsafe { self.biased_to.load(Acquire).as_ref() }
    }

    #[inline(always)]
    fn enter_by_bias(&self) -> Option<&AtomicUsize> {
        let user = self.biased_user().filter(|user| user.presence.0.load(Relaxed) == thread_id())?;
        user.presence.0.store(INSIDE, Relaxed);
        light_fence(); // Partner: the heavy one in `take_turn`.
        if std::ptr::eq(self.biased_to.load(Relaxed), user) {
            return Some(&user.presence.0);
        }
        user.presence.0.store(thread_id(), Release);
        None
    }

    /// Whether this thread has the bias. Asking reads no cache line that the thread which has it writes.
    #[inline]
    pub fn is_own(&self) -> bool {
        self.biased_user().is_some_and(|user| user.thread == thread_id())
    }

    /// Whether another thread has the bias.
    pub fn is_foreign(&self) -> bool {
        self.biased_user().is_some_and(|user| user.thread != thread_id())
    }

    /// Whether several threads have used the lock of late.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.contended.load(Relaxed)
    }

    /// For a rare visitor, before its turns.
    pub fn standing(&self) -> Standing {
        sync::lock(&self.turns.0).standing
    }

    /// Lets the thread that a visitor has interrupted carry on as before.
    pub fn hand_back(&self, standing: Standing) {
        let mut turns = sync::lock(&self.turns.0);
        let had_bias = standing.streak == u32::MAX;
        turns.standing = standing;
        self.contended.store(!had_bias && standing.streak <= turns.streak_for_bias, Relaxed);
        self.handed_back.store(true, Relaxed);
    }

    /// Takes the bias at once.
    pub fn adopt(&self) {
        self.hand_back(Standing { latest: Some(thread_id()), streak: u32::MAX });
        drop(self.lock());
    }

    /// Whether a thread has taken a turn since `hand_back`.
    pub fn is_taken_back(&self) -> bool {
        !self.handed_back.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn take_turn(&self) -> &AtomicUsize {
        let (mut turns, me) = (sync::lock(&self.turns.0), thread_id());
        // SAFETY: users live as long as the lock.
        if let Some(user) = unsafe { self.biased_to.load(Relaxed).as_ref() } {
            assert!(user.thread != me, "MPI was entered again from within an MPI call");
            self.biased_to.store(null_mut(), SeqCst);
            heavy_fence();
            await_leaving(&user.presence);
            turns.note_loss();
        }
        await_leaving(&self.guest);
        let is_alone = turns.count_turn(me);
        self.contended.store(!is_alone, Relaxed);
        self.handed_back.store(false, Relaxed);
        if !is_alone || !has_heavy_fence() {
            self.guest.0.store(INSIDE, Relaxed);
            return &self.guest.0;
        }
        let user = turns.grant_bias(me);
        self.biased_to.store(user.cast_mut(), Release);
        // SAFETY: users live as long as the lock.
        unsafe { &(*user).presence.0 }
    }
}

/// Most holders leave at once. One that copies much, or has lost its core, is not spun on for long.
fn await_leaving(presence: &Presence) {
    let mut spins = if cfg!(loom) { 0..0 } else { 0..100 };
    // Partner: the release in `Guard::drop`.
    while presence.0.load(Acquire) == INSIDE {
        if spins.next().is_some() { std::hint::spin_loop() } else { sync::yield_now() }
    }
}

impl Turns {
    /// Returns whether the thread has earned the bias.
    fn count_turn(&mut self, me: usize) -> bool {
        let Standing { latest, streak } = &mut self.standing;
        *streak = if latest.replace(me).is_none_or(|latest| latest == me) { streak.saturating_add(1) } else { 1 };
        *streak > self.streak_for_bias
    }

    /// The thread counts as inside.
    fn grant_bias(&mut self, me: usize) -> *const User {
        (self.standing.streak, self.biased_at) = (u32::MAX, Some(Instant::now()));
        let at = self.users.iter().position(|user| user.thread == me).unwrap_or_else(|| {
            self.users.push(Box::new(User { thread: me, presence: Apart(AtomicUsize::new(me)) }));
            self.users.len() - 1
        });
        self.users[at].presence.0.store(INSIDE, Relaxed);
        &raw const *self.users[at]
    }

    fn note_loss(&mut self) {
        let is_soon = self.biased_at.is_some_and(|since| since.elapsed() < SOON);
        let streak = if is_soon { self.streak_for_bias * 4 } else { self.streak_for_bias / 2 };
        self.streak_for_bias = streak.clamp(SHORTEST_STREAK, LONGEST_STREAK);
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.presence.store(thread_id(), Release);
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

    type Counter = BiasedLock<Cell<u32>>;

    fn count(lock: &Counter, turns: u32) {
        for _ in 0..turns {
            let count = lock.lock();
            count.set(count.get() + 1);
        }
    }

    /// Loom reports a race on the cell unless each turn happens before the next. `visit` takes that many turns.
    fn no_turns_overlap(founder_turns: u32, visitors: u32, turns_each: u32, visit: fn(&Counter, u32)) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let lock = Arc::new(BiasedLock::new(Cell::new(0)));
            count(&lock, 1);
            let spawn = |lock: Arc<_>| loom::thread::spawn(move || visit(&lock, turns_each));
            let threads: Vec<_> = (0..visitors).map(|_| spawn(lock.clone())).collect();
            count(&lock, founder_turns);
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!(lock.lock().get(), 1 + founder_turns + visitors * turns_each);
        });
    }

    #[test]
    fn two_visitors_meet_the_founder() {
        no_turns_overlap(1, 2, 1, count);
    }

    #[test]
    fn the_bias_returns_and_goes_again() {
        no_turns_overlap(3, 1, 2, count);
    }

    #[test]
    fn the_bias_moves_to_a_visitor() {
        no_turns_overlap(1, 1, 3, count);
    }

    #[test]
    fn a_visitor_hands_the_bias_back() {
        no_turns_overlap(2, 1, 2, |lock, turns| {
            let standing = lock.standing();
            count(lock, turns);
            lock.hand_back(standing);
        });
    }

    fn adopt_and_count(lock: &Counter, turns: u32) {
        lock.adopt();
        count(lock, turns);
    }

    #[test]
    fn an_adopted_bias_is_revoked() {
        no_turns_overlap(3, 1, 2, adopt_and_count);
    }

    #[test]
    fn two_visitors_adopt_at_once() {
        no_turns_overlap(0, 2, 1, adopt_and_count);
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
    fn a_thread_that_takes_over_soon_has_the_bias() {
        let lock = BiasedLock::new(());
        drop(lock.lock());
        let take_over = || {
            drop(lock.lock());
            assert!(lock.is_contended());
            (0..LONGEST_STREAK).for_each(|_| drop(lock.lock()));
            assert!(!lock.is_contended() && lock.is_own());
        };
        std::thread::scope(|scope| drop(scope.spawn(take_over)));
    }

    #[test]
    fn one_turn_regains_a_bias_that_is_handed_back_or_adopted() {
        let lock = BiasedLock::new(());
        let elsewhere = |work: &(dyn Fn() + Sync)| std::thread::scope(|scope| scope.spawn(work).join().unwrap());
        drop(lock.lock());
        elsewhere(&|| {
            let standing = lock.standing();
            drop(lock.lock());
            lock.hand_back(standing);
        });
        assert!(!lock.is_own() && !lock.is_taken_back() && !lock.is_contended());
        drop(lock.lock());
        assert!(lock.is_own() && lock.is_taken_back());
        elsewhere(&|| {
            lock.adopt();
            assert!(lock.is_own());
        });
        assert!(!lock.is_own());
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
