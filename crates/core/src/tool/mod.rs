//! The tool information interface, `MPI_T`. It starts and ends apart from MPI itself.

pub mod category;
pub mod control;
pub mod event;
pub mod performance;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use ferry_engine::{Engine, Watch};

use crate::error::{Class, Error, Result};
use crate::{ensure, error, progress, runtime};

static USERS: AtomicUsize = AtomicUsize::new(0);

pub fn init() {
    USERS.fetch_add(1, Relaxed);
}

/// The last call ends all handles.
pub fn finalize() -> Result<()> {
    event::deliver();
    if USERS.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1)) == Ok(1) {
        control::forget_all();
        performance::forget_all();
        event::forget_all();
        reconfigure();
    }
    Ok(())
}

pub fn check_initialized() -> Result<()> {
    ensure!(USERS.load(Relaxed) > 0, ToolNotInitialized, "called before MPI_T_init_thread");
    Ok(())
}

pub(crate) fn configure<W>(engine: &mut Engine<W>) {
    engine.configure(runtime::limits(), Watch { sends: performance::counts_sends(), observer: event::observer() });
}

/// Tells the engine of a change. Call it with no lock held.
fn reconfigure() {
    progress::locked_if_started(|local| configure(&mut local.engine));
}

pub fn item<T>(items: &[T], index: i32) -> Result<&T> {
    let found = usize::try_from(index).ok().and_then(|index| items.get(index));
    found.ok_or_else(|| error!(ToolInvalidIndex, "the index is {index}, and there are {} items", items.len()))
}

/// Names a handle or a session. No number is used twice, so a stale one is recognised.
pub type Id = u64;

/// Objects by their ids. `class` is that of the error for a bad id.
struct Handles<T> {
    class: Class,
    live: BTreeMap<Id, T>,
}

impl<T> Handles<T> {
    const fn new(class: Class) -> Self {
        Self { class, live: BTreeMap::new() }
    }

    fn insert(&mut self, object: T) -> Id {
        // Above every ABI's predefined handles.
        static NEXT: AtomicU64 = AtomicU64::new(1 << 16);
        let id = NEXT.fetch_add(1, Relaxed);
        self.live.insert(id, object);
        id
    }

    fn get(&mut self, id: Id) -> Result<&mut T> {
        self.live.get_mut(&id).ok_or_else(|| stale(self.class, id))
    }

    fn remove(&mut self, id: Id) -> Result<T> {
        self.live.remove(&id).ok_or_else(|| stale(self.class, id))
    }
}

fn stale(class: Class, id: Id) -> Error {
    Error::new(class, format_args!("handle {id:#x} was freed, or never made"))
}
