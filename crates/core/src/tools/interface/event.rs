//! Events. They are queued where they happen, and the callbacks run later, one at a time, as MPI makes progress.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::Waker;

use ferry_engine::Notice;

use super::{Handles, Id, Interface, item};
use crate::error::{Class, Result};
use crate::progress::Progress;
use crate::sync::Mutex;

/// Events beyond this many are dropped until the callbacks catch up.
const MOST_QUEUED: usize = 1 << 16;
pub const TICKS_PER_SECOND: i64 = 1_000_000_000;

pub struct EventType {
    pub name: &'static str,
    pub category: &'static str,
    pub elements: &'static [&'static str],
    pub description: &'static str,
}

/// Positions in `KINDS`.
#[derive(Clone, Copy)]
pub(crate) enum Happening {
    UnexpectedMessage,
    SenderPaused,
    CommunicatorCreated,
}

pub static KINDS: &[EventType] = &[
    EventType {
        name: "unexpected_message",
        category: "messages",
        elements: &["process", "source", "tag", "bytes"],
        description: "A message came before its receive.",
    },
    EventType {
        name: "sender_paused",
        category: "messages",
        elements: &["process", "unexpected_queue_bytes"],
        description: "A sender was asked to keep its data, since FERRY_UNEXPECTED_LIMIT was passed.",
    },
    EventType {
        name: "communicator_created",
        category: "communicators",
        elements: &["size", "rank", "remote_size"],
        description: "A communicator was made, by the program or for a window or a file.",
    },
];

#[derive(Clone)]
pub struct Event {
    pub timestamp: i64,
    pub elements: Vec<i64>,
}

/// What a callback can bear, from least to most. Ferry asks for none of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Safety {
    None,
    MpiRestricted,
    ThreadSafe,
    AsyncSignalSafe,
}

#[derive(Clone)]
pub struct Callback {
    /// Takes the instance and the registration.
    pub call: Arc<dyn Fn(Id, Id) + Send + Sync>,
    pub user_data: usize,
}

/// Takes the count, the registration and the user data.
pub type DroppedHandler = Arc<dyn Fn(u64, Id, usize) + Send + Sync>;

struct Registration {
    kind: usize,
    callbacks: BTreeMap<Safety, Callback>,
    on_dropped: Option<DroppedHandler>,
    dropped: u64,
}

type Job = Box<dyn FnOnce(&Interface) + Send>;

struct Board {
    registrations: Handles<Registration>,
    /// The events whose callbacks are running.
    instances: Handles<Event>,
    queue: VecDeque<Job>,
    courier: Option<Waker>,
}

pub(super) struct Events {
    board: Mutex<Board>,
    /// A bit for each kind that has a registration.
    wanted: AtomicU32,
    has_courier: AtomicBool,
    is_delivering: AtomicBool,
}

impl Events {
    pub const fn new() -> Self {
        let registrations = Handles::new(Class::ToolInvalidHandle);
        let instances = Handles::new(Class::ToolInvalidHandle);
        Self {
            board: Mutex::new(Board { registrations, instances, queue: VecDeque::new(), courier: None }),
            wanted: AtomicU32::new(0),
            has_courier: AtomicBool::new(false),
            is_delivering: AtomicBool::new(false),
        }
    }

    pub fn are_wanted(&self) -> bool {
        self.wanted.load(Relaxed) != 0
    }
}

/// The same clock as `MPI_Wtime`.
pub fn now() -> i64 {
    (ferry_os::monotonic_seconds() * TICKS_PER_SECOND as f64) as i64
}

impl Registration {
    fn report_dropped(&mut self, id: Id) -> Option<Job> {
        let count = std::mem::take(&mut self.dropped);
        let handler = self.on_dropped.clone().filter(|_| count > 0)?;
        let user_data = self.callbacks.values().next().map_or(0, |callback| callback.user_data);
        Some(Box::new(move |_| handler(count, id, user_data)))
    }
}

impl Interface {
    pub fn register(&'static self, index: i32) -> Result<Id> {
        item(KINDS, index)?;
        let registration =
            Registration { kind: index as usize, callbacks: BTreeMap::new(), on_dropped: None, dropped: 0 };
        Ok(self.change_board(|board| board.registrations.insert(self.new_id(), registration)))
    }

    /// The task that runs the callbacks.
    pub(super) fn start_courier(&'static self, progress: &'static Progress) {
        if self.events.are_wanted() && !self.events.has_courier.swap(true, Relaxed) {
            progress.first_endpoint().spawn_listener(|waker| {
                self.events.board.lock().courier = Some(waker.clone());
                self.deliver_events();
            });
        }
    }

    /// `last` runs once the registration's callbacks have all returned.
    pub fn unregister(&'static self, registration: Id, last: impl FnOnce() + Send + 'static) -> Result<()> {
        self.change_board(|board| -> Result<()> {
            let mut gone = board.registrations.remove(registration)?;
            board.queue.extend(gone.report_dropped(registration));
            board.queue.push_back(Box::new(|_| last()));
            Ok(())
        })?;
        self.deliver_events();
        Ok(())
    }

    pub(super) fn forget_registrations(&'static self) {
        self.change_board(|board| board.registrations.live.clear());
    }

    fn change_board<R>(&'static self, work: impl FnOnce(&mut Board) -> R) -> R {
        let mut board = self.events.board.lock();
        let result = work(&mut board);
        self.events
            .wanted
            .store(board.registrations.live.values().fold(0, |wanted, each| wanted | 1 << each.kind), Relaxed);
        drop(board);
        self.reconfigure();
        result
    }

    pub fn check_registration(&self, registration: Id) -> Result<()> {
        self.events.board.lock().registrations.get(registration).map(drop)
    }

    /// It applies to the events from now on.
    pub fn set_callback(&self, registration: Id, safety: Safety, callback: Option<Callback>) -> Result<()> {
        let mut board = self.events.board.lock();
        let callbacks = &mut board.registrations.get(registration)?.callbacks;
        callbacks.remove(&safety);
        callbacks.extend(callback.map(|callback| (safety, callback)));
        Ok(())
    }

    pub fn set_dropped_handler(&self, registration: Id, handler: Option<DroppedHandler>) -> Result<()> {
        self.events.board.lock().registrations.get(registration)?.on_dropped = handler;
        Ok(())
    }

    pub fn instance(&self, id: Id) -> Result<Event> {
        self.events.board.lock().instances.get(id).cloned()
    }

    pub(crate) fn notice(&self, notice: Notice) {
        match notice {
            Notice::Unexpected { from, envelope, size } => self.raise(
                Happening::UnexpectedMessage,
                &[from.0.into(), envelope.source.into(), envelope.tag.into(), size as i64],
            ),
            Notice::Paused { sender, unexpected_bytes } => {
                self.raise(Happening::SenderPaused, &[sender.0.into(), unexpected_bytes as i64])
            }
        }
    }

    /// May be called under any lock.
    pub(crate) fn raise(&self, happening: Happening, elements: &[i64]) {
        if self.events.wanted.load(Relaxed) & 1 << happening as u32 == 0 {
            return;
        }
        let Board { registrations, queue, courier, .. } = &mut *self.events.board.lock();
        let timestamp = now();
        for (&id, registration) in registrations.live.iter_mut().filter(|(_, each)| each.kind == happening as usize) {
            let Some(Callback { call, .. }) = registration.callbacks.values().next().cloned() else { continue };
            if queue.len() >= MOST_QUEUED {
                registration.dropped += 1;
                continue;
            }
            let event = Event { timestamp, elements: elements.to_vec() };
            queue.extend(registration.report_dropped(id));
            queue.push_back(Box::new(move |interface| {
                let instance = interface.events.board.lock().instances.insert(interface.new_id(), event);
                call(instance, id);
                interface.events.board.lock().instances.live.remove(&instance);
            }));
        }
        courier.iter().for_each(Waker::wake_by_ref);
    }

    /// Runs the queued callbacks, unless a call further up the stack or in another thread is doing so.
    pub(super) fn deliver_events(&self) {
        let next = || self.events.board.lock().queue.pop_front();
        // Partners: the swap and the store below.
        while !self.events.board.lock().queue.is_empty() && !self.events.is_delivering.swap(true, Acquire) {
            std::iter::from_fn(next).for_each(|job| job(self));
            self.events.is_delivering.store(false, Release);
        }
    }
}
