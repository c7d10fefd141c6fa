//! What the lock and the run queue are made of, which loom replaces in its tests.

#[cfg(not(loom))]
pub use std::{
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize},
    sync::{Mutex, MutexGuard},
    thread::yield_now,
};

#[cfg(loom)]
pub use loom::{
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize},
    sync::{Mutex, MutexGuard},
    thread::yield_now,
};

/// Loom's types cannot be made in a constant.
macro_rules! constructor {
    (pub const fn $($rest:tt)*) => {
        #[cfg(not(loom))]
        pub const fn $($rest)*
        #[cfg(loom)]
        pub fn $($rest)*
    };
}
pub(crate) use constructor;

/// Ignores poisoning, since a panic ends the job.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
