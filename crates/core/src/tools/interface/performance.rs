//! Performance variables.

use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::Statistics;

use super::{Handles, Id, Interface, item};
use crate::ensure;
use crate::error::{Class, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// What is in use now. It cannot be stopped or written.
    Level,
    /// How often something happened while the handle was started.
    Counter,
    /// Likewise, a sum.
    Aggregate,
}

pub struct Variable {
    pub name: &'static str,
    pub measure: Measure,
    pub description: &'static str,
    read: fn(&Statistics) -> u64,
}

pub const CATEGORY: &str = "messages";

macro_rules! variables {
    ($($name:ident: $measure:ident = $($field:ident).+, $description:literal;)*) => {
        pub static VARIABLES: &[Variable] = &[$(Variable {
            name: stringify!($name),
            measure: Measure::$measure,
            description: $description,
            read: |statistics| statistics.$($field).+ as _,
        }),*];
    };
}

variables! {
    posted_queue_length: Level = posted_receives, "Receives that wait for a message.";
    unexpected_queue_length: Level = unexpected_messages, "Messages that wait for a receive.";
    unexpected_queue_bytes: Level = unexpected_bytes, "The memory that counts against FERRY_UNEXPECTED_LIMIT.";
    sent_messages: Counter = tally.sent.messages, "Sends that were started.";
    sent_bytes: Aggregate = tally.sent.bytes, "The sizes of the sends that were started.";
    offered_messages: Counter = tally.offered.messages, "Sends that had to wait for their receive.";
    offered_bytes: Aggregate = tally.offered.bytes, "The sizes of the sends that had to wait for their receive.";
    unexpected_messages: Counter = tally.unexpected.messages, "Messages that came before their receive.";
    unexpected_bytes: Aggregate = tally.unexpected.bytes, "The sizes of the messages that came before their receive.";
    sender_pauses: Counter = tally.pauses, "How often a sender was asked to keep its data.";
}

/// What a handle stands for.
pub struct Meter {
    interface: &'static Interface,
    variable: &'static Variable,
    total: u64,
    /// While it is started: the engine's figure when `total` was last right.
    since: Option<u64>,
}

impl Meter {
    fn is_level(&self) -> bool {
        self.variable.measure == Measure::Level
    }

    fn sample(&self) -> u64 {
        (self.variable.read)(&self.interface.statistics())
    }

    pub fn read(&mut self) -> u64 {
        let now = self.sample();
        if let Some(since) = &mut self.since {
            self.total = self.total.wrapping_add(now.wrapping_sub(std::mem::replace(since, now)));
        }
        if self.is_level() { now } else { self.total }
    }

    /// Returns the value that it replaces.
    pub fn write(&mut self, value: u64) -> Result<u64> {
        ensure!(!self.is_level(), ToolPvarNoWrite, "{} is read-only", self.variable.name);
        self.read();
        Ok(std::mem::replace(&mut self.total, value))
    }

    pub fn set_started(&mut self, started: bool) -> Result<()> {
        ensure!(!self.is_level(), ToolPvarNoStartstop, "{} is continuous", self.variable.name);
        self.read();
        self.since = started.then(|| self.since.unwrap_or_else(|| self.sample()));
        Ok(())
    }
}

impl Interface {
    pub fn create_session(&self) -> Id {
        self.sessions.lock().insert(self.new_id(), Handles::new(Class::ToolInvalidHandle))
    }

    pub fn free_session(&'static self, session: Id) -> Result<()> {
        self.change_sessions(|sessions| sessions.remove(session).map(drop))
    }

    pub fn open_meter(&'static self, session: Id, index: i32) -> Result<Id> {
        let meter = Meter { interface: self, variable: item(VARIABLES, index)?, total: 0, since: None };
        self.change_sessions(|sessions| Ok(sessions.get(session)?.insert(self.new_id(), meter)))
    }

    pub fn close_meter(&'static self, session: Id, handle: Id) -> Result<()> {
        self.change_sessions(|sessions| sessions.get(session)?.remove(handle).map(drop))
    }

    pub(super) fn forget_sessions(&'static self) {
        self.change_sessions(|sessions| sessions.live.clear());
    }

    /// Counting sends slows them, so the engine does it only while a handle might show it.
    fn change_sessions<R>(&'static self, work: impl FnOnce(&mut Handles<Handles<Meter>>) -> R) -> R {
        let mut sessions = self.sessions.lock();
        let result = work(&mut sessions);
        let mut meters = sessions.live.values().flat_map(|session| session.live.values());
        self.counts_sends.store(meters.any(|meter| meter.variable.name.starts_with("sent_")), Relaxed);
        drop(sessions);
        self.reconfigure();
        result
    }

    pub fn with_meter<R>(&self, session: Id, handle: Id, work: impl FnOnce(&mut Meter) -> Result<R>) -> Result<R> {
        work(self.sessions.lock().get(session)?.get(handle)?)
    }

    /// For `MPI_T_PVAR_ALL_HANDLES`, which passes over the handles that do not allow the operation.
    pub fn with_all_meters(&self, session: Id, work: impl FnMut(&mut Meter) -> Result<()>) -> Result<()> {
        let mut sessions = self.sessions.lock();
        sessions.get(session)?.live.values_mut().filter(|meter| !meter.is_level()).try_for_each(work)
    }
}
