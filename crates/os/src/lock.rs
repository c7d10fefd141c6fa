//! A mutex that costs its first user no atomic instruction until a second thread wants it.
//!
//! The founder announces itself with a plain store and then checks that the lock is still biased. Another thread
//! removes the bias and issues `membarrier`, which stands in for the fence that the founder left out: after it,
//! either the founder's store is visible, or the founder will see that the bias is gone.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

const NOBODY: usize = 0;
/// Turns in a row after which the founder gets its bias back. Pays for the `membarrier` that may follow.
const STREAK_FOR_BIAS: u32 = 4096;

pub struct BiasedLock<T> {
    biased_to: AtomicUsize,
    /// Written by the founder alone.
    founder_inside: AtomicBool,
    shared: Mutex<Turns>,
    value: UnsafeCell<T>,
}

struct Turns {
    founder: usize,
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
    pub const fn new(value: T) -> Self {
        Self {
            biased_to: AtomicUsize::new(NOBODY),
            founder_inside: AtomicBool::new(false),
            shared: Mutex::new(Turns { founder: NOBODY, streak: 0 }),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        let me = thread_id();
        if self.biased_to.load(Relaxed) == me && !self.founder_inside.load(Relaxed) {
            self.founder_inside.store(true, Relaxed);
            compiler_fence(SeqCst); // Partner: the `membarrier` in `take_turn`.
            if self.biased_to.load(Relaxed) == me {
                return Guard { lock: self, turn: None, _value: std::marker::PhantomData };
            }
            self.founder_inside.store(false, Release);
        }
        Guard { lock: self, turn: Some(self.take_turn(me)), _value: std::marker::PhantomData }
    }

    /// Whether several threads have used the lock of late.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.biased_to.load(Relaxed) == NOBODY
    }

    #[cold]
    fn take_turn(&self, me: usize) -> MutexGuard<'_, Turns> {
        let mut turns = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        if turns.founder == NOBODY {
            *turns = Turns { founder: me, streak: STREAK_FOR_BIAS };
        }
        if turns.founder == me {
            assert!(!self.founder_inside.load(Relaxed), "MPI was entered again from within an MPI call");
            turns.streak = turns.streak.saturating_add(1);
            if turns.streak > STREAK_FOR_BIAS && *CAN_FENCE_OTHERS {
                // The founder holds the mutex for this turn, and counts as inside until the guard drops.
                self.founder_inside.store(true, Relaxed);
                self.biased_to.store(me, Relaxed);
            }
            return turns;
        }
        turns.streak = 0;
        if self.biased_to.swap(NOBODY, SeqCst) != NOBODY {
            fence_other_threads();
            // Partner: the release in `Guard::drop`.
            while self.founder_inside.load(Acquire) {
                std::thread::yield_now();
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

/// False under a seccomp filter that forbids the call; then no lock is ever biased.
static CAN_FENCE_OTHERS: LazyLock<bool> =
    LazyLock::new(|| membarrier_query().contains_command(MembarrierCommand::PrivateExpedited));

fn fence_other_threads() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).expect("membarrier is offered"));
    membarrier(MembarrierCommand::PrivateExpedited).expect("membarrier is registered");
}

/// The address of the thread's control block. A `thread_local!` would cost a call in a shared library.
#[inline(always)]
fn thread_id() -> usize {
    let id: usize;
    // SAFETY: reads the thread pointer, as the platform's TLS ABI defines it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, preserves_flags, pure, nomem));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) id, options(nostack, preserves_flags, pure, nomem));
    }
    id
}

#[cfg(test)]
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
    #[should_panic(expected = "entered again")]
    fn entering_twice_is_caught() {
        let lock = BiasedLock::new(());
        drop(lock.lock());
        let _outer = lock.lock();
        let _inner = lock.lock();
    }
}
