//! An operation's way from the call that describes it to the call that completes it.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::buffers::{Side, Stage};
use super::report::Site;
use super::{Checker, Incoming, Meeting, Outgoing, RemoteAccess, State, Visit};
use crate::object::Handle;
use crate::request::{Request, Tested};
use crate::status::Status;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lifetime {
    #[default]
    Call,
    /// Until its request is completed, or its window synchronised.
    Pending,
    Persistent,
    /// The program uses parts of its buffer while it is active.
    Partitioned,
}

#[derive(Default)]
pub struct Operation {
    pub lifetime: Lifetime,
    /// What it reads, and what it writes.
    pub sides: [Side; 2],
    /// Whether the routine can be given another address to write to.
    pub can_be_moved: bool,
    pub sends: Option<Outgoing>,
    pub receives: Option<Incoming>,
    pub meeting: Option<Meeting>,
    pub access: Option<RemoteAccess>,
    pub session: Option<usize>,
    pub(super) serial: u64,
    pub(super) site: Site,
    /// The tick of its latest start, while it is active.
    pub(super) started: Option<u64>,
    pub(super) request: Option<Request>,
    pub(super) stage: Option<Stage>,
    overwritten_by: Option<Site>,
    /// The program has freed its request, and so learns of its end in some other way.
    pub(super) is_freed: bool,
}

/// What came of a routine.
#[derive(Default)]
pub struct Ran {
    pub has_failed: bool,
    /// It failed before it did anything.
    pub was_refused: bool,
    pub status: Option<Status>,
    pub request: Option<Request>,
    /// What the request's variable held before, which may be undefined.
    pub replaced: i32,
    /// The handle of the message that a matched probe gave.
    pub message: Option<i64>,
}

/// Names an operation even once its request is freed, and another thread's has got the same handle.
#[derive(Clone, Copy)]
pub struct Known {
    serial: u64,
    pub session: Option<usize>,
}

/// Those that outlast their calls.
#[derive(Default)]
pub(super) struct Operations {
    by_serial: FxHashMap<u64, Operation>,
    by_request: FxHashMap<Handle, Known>,
    /// Active receives that the program has freed. The checker completes them, since they write to stages.
    orphans: Vec<Request>,
    latest_serial: u64,
}

impl Operations {
    pub fn get(&self, serial: u64) -> Option<&Operation> {
        self.by_serial.get(&serial)
    }

    pub fn get_mut(&mut self, serial: u64) -> Option<&mut Operation> {
        self.by_serial.get_mut(&serial)
    }

    pub fn next_serial(&mut self) -> u64 {
        self.latest_serial += 1;
        self.latest_serial
    }

    pub fn of(&mut self, Request(handle): Request) -> Option<&mut Operation> {
        self.by_serial.get_mut(&self.by_request.get(&handle)?.serial)
    }

    fn insert(&mut self, operation: Operation) {
        let known = Known { serial: operation.serial, session: operation.session };
        self.by_request.extend(operation.request.map(|request| (request.0, known)));
        self.by_serial.insert(operation.serial, operation);
    }

    fn remove(&mut self, serial: u64) -> Option<Operation> {
        let operation = self.by_serial.remove(&serial)?;
        let is_own = |request: &Request| self.by_request.get(&request.0).is_some_and(|known| known.serial == serial);
        operation.request.filter(is_own).and_then(|request| self.by_request.remove(&request.0));
        Some(operation)
    }

    fn take(&mut self, Request(handle): Request) -> Option<Operation> {
        self.remove(self.by_request.get(&handle)?.serial)
    }
}

impl Visit {
    /// `run` calls the routine, with the address that it writes to shifted by so much.
    pub fn perform(self, mut operation: Operation, run: impl FnOnce(isize) -> Ran) {
        self.checker.with(|state| state.prepare(&mut operation, self));
        operation.meeting.iter().for_each(|meeting| self.checker.expect(meeting));
        operation.access.iter_mut().for_each(|access| self.give_head_start(access));
        let ran = run(operation.stage.as_ref().map_or(0, Stage::shift));
        self.checker.with(|state| state.follow_up(operation, ran, self));
        self.checker.complete_orphans(Some(self));
    }

    /// `run` starts the requests, and tells whether it could.
    pub fn start(self, requests: &[Request], run: impl FnOnce() -> bool) {
        let mut started = Vec::new();
        self.checker.with(|state| {
            for &request in requests {
                let Some(mut operation) = state.operations.take(request) else { continue };
                if operation.started.is_none() {
                    let is_alone = state.check_claims(&operation, self);
                    state.begin(&mut operation, is_alone, self);
                    started.push(request);
                }
                state.operations.insert(operation);
            }
        });
        self.checker.is_unsure.fetch_or(!run(), Relaxed);
        self.checker.with(|state| {
            for request in started {
                let Some(mut operation) = state.operations.take(request) else { continue };
                operation.meeting.iter_mut().for_each(|meeting| state.convene(meeting, self));
                state.operations.insert(operation);
            }
        });
    }

    /// For requests that the program now knows to be complete. Unless the call `may_wait`, it must not depend on others.
    pub fn complete(self, mut completed: Vec<(Known, Option<Status>)>, may_wait: bool) {
        self.checker.with(|state| {
            completed.sort_by_cached_key(|(known, _)| state.operations.get(known.serial).map(|it| it.posting()));
            for (known, status) in completed {
                let Some(operation) = state.operations.remove(known.serial) else { continue };
                state.finish(operation, &Ran { status, ..Ran::default() }, may_wait, self);
            }
        });
    }

    /// Call it before the request is freed. If it returns true, the checker has taken that over.
    pub fn free(self, request: Request) -> bool {
        self.checker.with(|state| {
            let Some(mut operation) = state.operations.take(request) else { return false };
            operation.sides.iter_mut().for_each(Side::stop_watching);
            if operation.started.is_none() || operation.sends.is_some() && operation.receives.is_none() {
                state.release(&mut operation, 0, self);
                state.drop_stage(&mut operation);
                return false;
            }
            operation.is_freed = true;
            let is_orphan = operation.meeting.is_none() && operation.access.is_none();
            state.operations.orphans.extend(is_orphan.then_some(request));
            state.operations.insert(operation);
            is_orphan
        })
    }
}

impl Checker {
    /// Call it before anything that may complete the requests.
    pub fn identify(&self, requests: &[Option<Request>]) -> Vec<Option<Known>> {
        self.with(|state| {
            requests.iter().map(|request| state.operations.by_request.get(&request.as_ref()?.0).copied()).collect()
        })
    }

    pub fn complete_orphans(&self, visit: Option<Visit>) {
        let (requests, orphans) =
            (&self.runtime.requests, self.with(|state| std::mem::take(&mut state.operations.orphans)));
        for request in orphans {
            let known = self.identify(&[Some(request)])[0];
            match (requests.test(request), visit) {
                (Ok(Tested::Complete { completion, freed }), Some(visit)) => {
                    visit.complete(Vec::from_iter(known.map(|known| (known, Some(completion.status)))), false);
                    if !freed && !visit.free(request) {
                        let _ = requests.free(request);
                    }
                }
                (_, Some(_)) => self.with(|state| state.operations.orphans.push(request)),
                (_, None) => _ = requests.free(request),
            }
        }
    }
}

impl State {
    fn prepare(&mut self, operation: &mut Operation, visit: Visit) {
        (operation.serial, operation.site) = (self.operations.next_serial(), visit.site);
        let is_sound = self.survey(operation);
        match operation.lifetime {
            Lifetime::Partitioned => {
                operation.sides.iter().for_each(|side| _ = self.check_addressable(side, visit));
                operation.sides = Default::default();
                self.post_messages(operation, visit);
            }
            Lifetime::Persistent if is_sound && operation.can_be_moved => {
                operation.stage = self.make_stage(&operation.sides[1]);
            }
            Lifetime::Persistent => {}
            Lifetime::Call | Lifetime::Pending => {
                let is_alone = self.check_claims(operation, visit) && is_sound;
                if !self.admit_access(operation, visit) {
                    operation.lifetime = Lifetime::Call;
                }
                if is_alone && operation.can_be_moved && operation.lifetime == Lifetime::Pending {
                    operation.stage = self.make_stage(&operation.sides[1]);
                }
                self.begin(operation, is_alone, visit);
            }
        }
    }

    fn begin(&mut self, operation: &mut Operation, is_alone: bool, visit: Visit) {
        operation.started = Some(visit.tick);
        if operation.lifetime != Lifetime::Call {
            self.claim(operation, is_alone);
        }
        if operation.lifetime != Lifetime::Partitioned {
            self.post_messages(operation, visit);
        }
    }

    fn follow_up(&mut self, mut operation: Operation, ran: Ran, visit: Visit) {
        if ran.was_refused {
            // Its note has gone all the same.
            visit.checker.is_unsure.fetch_or(operation.sends.is_some(), Relaxed);
            self.withdraw_receive(&operation);
            (operation.meeting, operation.access, operation.lifetime) = (None, None, Lifetime::Call);
        }
        if let Some(meeting) = &mut operation.meeting {
            self.number(meeting);
            if operation.started.is_some() {
                self.convene(meeting, visit);
            }
        }
        if operation.lifetime == Lifetime::Call {
            return self.finish(operation, &ran, !ran.has_failed, visit);
        }
        let replaced = Handle::from_int(ran.replaced).and_then(|handle| self.operations.of(Request(handle)));
        replaced.into_iter().for_each(|replaced| replaced.overwritten_by = Some(visit.site));
        operation.request = ran.request.filter(|&request| request != Request::SENT);
        self.name_receive(&operation);
        self.record_access(&mut operation);
        if operation.request.is_none() && operation.access.is_none() {
            return self.finish(operation, &ran, false, visit);
        }
        self.operations.insert(operation);
    }

    pub(super) fn finish_serial(&mut self, serial: u64, visit: Visit) {
        if let Some(operation) = self.operations.remove(serial) {
            self.finish(operation, &Ran::default(), false, visit);
        }
    }

    fn finish(&mut self, mut operation: Operation, ran: &Ran, may_wait: bool, visit: Visit) {
        if let Some(started) = operation.started.take() {
            let received = ran.status.filter(|_| operation.receives.is_some() && !ran.was_refused);
            let written = received.map_or(usize::MAX, |status| if status.cancelled { 0 } else { status.len });
            if operation.lifetime != Lifetime::Call || ran.was_refused {
                self.release(&mut operation, written, visit);
            }
            if !ran.was_refused {
                self.finish_messages(&operation, ran, visit);
                self.finish_access(&operation, visit);
                operation.meeting.iter().for_each(|meeting| self.adjourn(meeting, may_wait));
                self.record_local_accesses(&operation, started..=visit.tick, written);
            }
        }
        match operation.lifetime {
            Lifetime::Persistent | Lifetime::Partitioned if operation.request.is_some() => {
                self.operations.insert(operation)
            }
            _ => self.drop_stage(&mut operation),
        }
    }

    /// A program may reuse a send's buffer once an answer shows that the message has arrived.
    pub(super) fn is_known_to_be_sent(&self, operation: &Operation) -> bool {
        let is_pending = |request| self.runtime.requests.is_pending(request).unwrap_or(false);
        operation.receives.is_none()
            && operation.sends.as_ref().is_some_and(|sends| sends.has_heard_back(&self.clock))
            && !operation.request.is_some_and(is_pending)
    }

    pub(super) fn report_unfinished(&mut self) {
        let mut all: Vec<_> = self.operations.by_serial.drain().map(|(_, operation)| operation).collect();
        all.sort_by_key(|operation| operation.serial);
        for mut operation in all {
            operation.sides.iter_mut().for_each(Side::stop_watching);
            let exists = operation.request.is_some_and(|request| self.runtime.requests.is_pending(request).is_ok());
            if exists && operation.started.is_some() {
                let overwriting = operation.overwritten_by.map(|site| (site, "overwrites its handle in"));
                let parties: Vec<_> = [(operation.site, "makes it in")].into_iter().chain(overwriting).collect();
                let advice = "keep each request in a variable of its own, and complete it with MPI_Wait or its kin";
                self.reports.fault("a request was never completed", &parties, advice);
            }
            // The engine may still write to it.
            self.buffers.abandoned.extend(operation.stage);
        }
    }
}
