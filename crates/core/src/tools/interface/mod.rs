//! The tool information interface, `MPI_T`. It starts and ends apart from MPI itself.

pub mod category;
pub mod control;
pub mod event;
pub mod performance;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use ferry_engine::{Statistics, Watch};
use ferry_settings::Row;

use self::event::Events;
use self::performance::Meter;
use crate::error::{Class, Error, Result};
use crate::progress::Progress;
use crate::sync::Mutex;
use crate::{ensure, error};

pub struct Interface {
    progress: OnceLock<&'static Progress>,
    users: AtomicUsize,
    next_id: AtomicU64,
    controls: Mutex<Handles<&'static Row>>,
    sessions: Mutex<Handles<Handles<Meter>>>,
    counts_sends: AtomicBool,
    events: Events,
}

impl Interface {
    pub(super) const fn new() -> Self {
        Self {
            progress: OnceLock::new(),
            users: AtomicUsize::new(0),
            // Above every ABI's predefined handles.
            next_id: AtomicU64::new(1 << 16),
            controls: Mutex::new(Handles::new(Class::ToolInvalidHandle)),
            sessions: Mutex::new(Handles::new(Class::ToolInvalidSession)),
            counts_sends: AtomicBool::new(false),
            events: Events::new(),
        }
    }

    pub(super) fn attach(&'static self, progress: &'static Progress) {
        self.progress.get_or_init(|| progress);
        self.reconfigure();
    }

    pub fn init(&self) {
        self.users.fetch_add(1, Relaxed);
    }

    /// The last call ends all handles.
    pub fn finalize(&'static self) -> Result<()> {
        self.deliver_events();
        if self.users.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1)) == Ok(1) {
            self.controls.lock().live.clear();
            self.forget_sessions();
            self.forget_registrations();
        }
        Ok(())
    }

    pub fn check_initialized(&self) -> Result<()> {
        ensure!(self.users.load(Relaxed) > 0, ToolNotInitialized, "called before MPI_T_init_thread");
        Ok(())
    }

    pub(super) fn watch(&self) -> Watch {
        Watch { sends: self.counts_sends.load(Relaxed), notices: self.events.are_wanted(), ..Watch::default() }
    }

    /// Tells the runtime of a change. Call it with no lock held.
    fn reconfigure(&'static self) {
        if let Some(progress) = self.progress.get() {
            self.start_courier(progress);
            progress.reconfigure();
        }
    }

    fn statistics(&self) -> Statistics {
        let endpoints = self.progress.get().into_iter().flat_map(|progress| progress.endpoints_in_use().iter());
        endpoints
            .fold(Statistics::default(), |sum, endpoint| sum + endpoint.visit(|| endpoint.lock().engine.statistics()))
    }

    fn new_id(&self) -> Id {
        self.next_id.fetch_add(1, Relaxed)
    }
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

    fn insert(&mut self, id: Id, object: T) -> Id {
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
