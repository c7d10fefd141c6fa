//! Request handles. A request lies in a slot of an endpoint's engine, and its handle names both.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::{Entry, OperationId};
use ferry_os::Guard;

use super::{Request, Requests};
use crate::error;
use crate::error::{Error, Result};
use crate::object::Handle;
use crate::progress::{Endpoint, Local, Role, Slot};

/// An endpoint takes so many handles at a time, for as many slots.
const RUN: usize = 16384;

pub(super) struct Runs {
    /// Each run's endpoint and first slot. The last is never taken, since it has [`Request::SENT`].
    places: [OnceLock<(&'static Endpoint, u32)>; RUNS],
    taken: AtomicUsize,
}

const RUNS: usize = Handle::LIMIT / RUN;

impl Default for Runs {
    fn default() -> Self {
        Self { places: [const { OnceLock::new() }; _], taken: AtomicUsize::new(0) }
    }
}

impl Request {
    #[inline(always)]
    pub(super) fn slot_from(self, first: u32) -> OperationId {
        OperationId(first + (self.0.index() % RUN) as u32)
    }
}

impl Requests {
    #[inline(always)]
    pub(super) fn run_of(&self, Request(handle): Request) -> Option<(&'static Endpoint, u32)> {
        self.runs.places[handle.index() / RUN].get().copied()
    }

    /// Where the request is, if it is one.
    #[inline(always)]
    pub(super) fn locate(&self, request: Request) -> (&'static Endpoint, OperationId) {
        let (endpoint, first) = self.run_of(request).unwrap_or_else(|| (self.progress.first_endpoint(), 0));
        (endpoint, request.slot_from(first))
    }

    /// Does `step` for one request after another, under one hold of the lock, for as long as they lie in the same run.
    #[inline(always)]
    pub(super) fn in_turn(
        &self,
        first: Request,
        mut step: impl FnMut(&mut Local, Request, OperationId) -> Option<Request>,
    ) {
        let Some((endpoint, first_slot)) = self.run_of(first) else { return };
        let (mut local, mut request) = (endpoint.lock(), first);
        loop {
            match step(&mut local, request, request.slot_from(first_slot)) {
                Some(next) if next.0.index() / RUN == first.0.index() / RUN => request = next,
                _ => return,
            }
        }
    }

    /// Makes a request of the operation that `start` makes.
    #[inline(always)]
    pub(crate) fn add_with(
        &self,
        endpoint: &Endpoint,
        role: Role,
        start: impl FnOnce(&mut Local) -> OperationId,
    ) -> Result<Request> {
        let mut local = endpoint.lock();
        let id = start(&mut local);
        self.adopt(endpoint, local, id, role)
    }

    /// Makes a request of an operation. If there is no handle left, the operation is abandoned.
    #[inline(always)]
    pub(crate) fn adopt(
        &self,
        endpoint: &Endpoint,
        mut local: Guard<'_, Local>,
        id: OperationId,
        role: Role,
    ) -> Result<Request> {
        let mut entry = local.engine.entry(id);
        let handle = entry
            .tenant()
            .handle
            .inspect(|_| entry.tenant().role = role)
            .or_else(|| self.name_slot(endpoint, &mut local, id, role));
        drop(local);
        handle.map(Request).ok_or_else(|| too_many(endpoint, id))
    }

    #[cold]
    #[inline(never)]
    fn name_slot(&self, endpoint: &Endpoint, local: &mut Local, id: OperationId, role: Role) -> Option<Handle> {
        let (run, indices) = (id.0 as usize / RUN, &mut local.request_indices);
        indices.resize(indices.len().max(run + 1), None);
        let first = match indices[run] {
            Some(first) => first,
            None => {
                let nth = self.runs.taken.fetch_add(1, Relaxed);
                self.runs.places[..RUNS - 1]
                    .get(nth)?
                    .get_or_init(|| (self.progress.endpoint(endpoint.number), (run * RUN) as u32));
                *indices[run].insert(nth * RUN)
            }
        };
        let mut entry = local.engine.entry(id);
        entry.tenant().role = role;
        Some(*entry.tenant().handle.insert(Handle::first(first + id.0 as usize % RUN, 0)))
    }

    /// How many are active, and how many inactive.
    pub(crate) fn count(&self) -> (usize, usize) {
        let mut counts = [0, 0];
        for endpoint in self.progress.endpoints_in_use().iter() {
            let local = endpoint.lock();
            let requests = local.engine.tenants().filter(|(slot, ..)| slot.role != Role::NoRequest);
            requests.for_each(|(slot, is_idle, _)| counts[usize::from(is_idle && slot.activity.is_none())] += 1);
        }
        counts.into()
    }
}

impl Request {
    #[inline(always)]
    pub(super) fn find(self, local: &mut Local, id: OperationId) -> Option<Entry<'_, Slot>> {
        let mut entry = local.engine.find(id)?;
        entry.tenant().holds(self.0).then_some(entry)
    }

    #[inline(always)]
    pub(super) fn entry(self, local: &mut Local, id: OperationId) -> Result<Entry<'_, Slot>> {
        self.find(local, id).ok_or_else(|| self.stale())
    }

    #[cold]
    #[inline(never)]
    pub(super) fn stale(self) -> Error {
        error!(Request, "request is {:#x}: it was completed or freed, or never was a request", self.0.to_int())
    }

    /// Makes the handle stale. The slot must hold no activity.
    #[inline(always)]
    pub(super) fn retire(self, slot: &mut Slot) {
        (slot.handle, slot.role) = (Some(self.0.successor()), Role::NoRequest);
    }
}

#[cold]
#[inline(never)]
fn too_many(endpoint: &Endpoint, id: OperationId) -> Error {
    let mut local = endpoint.lock();
    let mut entry = local.engine.entry(id);
    if entry.is_under_way() {
        local.engine.abandon(id);
    } else if entry.tenant().activity.is_none() && entry.tenant().persistent.is_none() {
        entry.remove();
    }
    error!(NoMem, "{} requests are alive, which is the limit; are they never completed or freed?", Handle::LIMIT - RUN)
}
