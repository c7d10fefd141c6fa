//! Wakers that wait for a count to reach their numbers. While there are none, ringing costs one load.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};
use std::task::Waker;

use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct Alarm {
    is_set: AtomicBool,
    wakers: Mutex<BTreeMap<(u64, usize), Waker>>,
}

impl Alarm {
    /// Look at the count after this.
    pub fn set(&self, number: u64, waker: &Waker) {
        let mut wakers = self.wakers.lock();
        wakers.insert((number, waker.data().addr()), waker.clone());
        self.is_set.store(true, SeqCst);
        fence(SeqCst); // Partner: the count's change.
    }

    /// Call this after changing the count, with `SeqCst` or under a lock that `set` is called under too.
    #[inline(always)]
    pub fn ring(&self, count: u64) {
        if self.is_set.load(SeqCst) {
            self.wake_up_to(count);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_up_to(&self, count: u64) {
        let mut wakers = self.wakers.lock();
        wakers.extract_if(..=(count, usize::MAX), |_, _| true).for_each(|(_, waker)| waker.wake());
        self.is_set.store(!wakers.is_empty(), SeqCst);
    }
}
