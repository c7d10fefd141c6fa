//! Process creation and management: jobs that start, find and leave each other.

mod connect;
pub mod names;
mod ports;
mod spawn;

use std::io;
use std::sync::mpsc;

pub use connect::join;
pub use ports::{close_port, open_port};
pub(crate) use spawn::meet_parents;
pub use spawn::{Parent, Program, Spawned, parent};

use crate::diagnosis::Outside;
use crate::progress;

/// Runs calls that block on a thread of their own, while this one keeps messages moving.
fn in_background<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    let _outside = Outside::default();
    let (sender, receiver) = mpsc::channel();
    ferry_os::spawn_without_signals("ferry/port", move || {
        let _ = sender.send(work());
        progress::wake_waiters();
    })?;
    progress::wait_until(|| receiver.try_recv().ok())
}
