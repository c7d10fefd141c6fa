//! Process creation and management: jobs that start, find and leave each other.

mod connect;
pub mod names;
mod ports;
mod spawn;

use std::io;
use std::sync::mpsc;

pub use connect::join;
pub use ports::Ports;
pub use spawn::{Parent, ParentSlot, Program, Spawned};

use crate::process::Process;
use crate::progress::Outside;

/// Runs calls that block on a thread of their own, while this one keeps messages moving.
fn in_background<T: Send + 'static>(
    process: &Process,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let progress = process.progress;
    let _outside = Outside::new(progress.observer);
    let (sender, receiver) = mpsc::channel();
    ferry_os::spawn_without_signals("ferry/port", move || {
        let _ = sender.send(work());
        progress.wake_waiters();
    })?;
    progress.wait_until(|| receiver.try_recv().ok())
}
