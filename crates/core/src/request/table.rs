//! Request handles. A request lies in a slot of an endpoint's engine, and its handle names both.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use ferry_engine::{Entry, OperationId};

use super::{Request, Requests};
use crate::error;
use crate::error::{Error, Result};
use crate::object::Handle;
use crate::progress::{Endpoint, Local, Role, Slot};

/// An endpoint takes so many handles at a time, for as many slots.
const RUN: usize = 4096;

pub(super) struct Runs {
    /// The number of the run's first slot, plus that of its endpoint. The program orders each use after the store.
    places: [AtomicU32; Handle::LIMIT / RUN],
    taken: AtomicUsize,
}

impl Default for Runs {
    fn default() -> Self {
        Self { places: [const { AtomicU32::new(0) }; _], taken: AtomicUsize::new(0) }
    }
}

impl Requests {
    /// Where the request is, if it is one.
    #[inline(always)]
    pub(super) fn locate(&self, Request(handle): Request) -> (&'static Endpoint, OperationId) {
        let place = self.runs.places[handle.index() / RUN].load(Relaxed) as usize;
        (self.progress.endpoint(place), OperationId((place / RUN * RUN + handle.index() % RUN) as u32))
    }

    /// Does `step` for one request after another, under one hold of the lock, for as long as they lie in the same run.
    #[inline(always)]
    pub(super) fn in_turn(
        &self,
        first: Request,
        mut step: impl FnMut(&mut Local, Request, OperationId) -> Option<Request>,
    ) {
        let (endpoint, OperationId(slot)) = self.locate(first);
        let (mut local, mut request) = (endpoint.lock(), first);
        loop {
            let id = OperationId(slot / RUN as u32 * RUN as u32 + (request.0.index() % RUN) as u32);
            match step(&mut local, request, id) {
                Some(next) if (next.0.index() ^ first.0.index()) < RUN => request = next,
                _ => return,
            }
        }
    }

    /// Makes a request of the operation that `start` makes. It is called only if there is room for one.
    #[inline(always)]
    pub(crate) fn add_with(
        &self,
        endpoint: &Endpoint,
        role: Role,
        start: impl FnOnce(&mut Local) -> OperationId,
    ) -> Result<Request> {
        let mut local = endpoint.lock();
        let mut entry = local.engine.next_entry();
        let slot = entry.id();
        let handle = match entry.tenant().handle {
            Some(handle) => {
                entry.tenant().role = role;
                handle
            }
            None => self.name_slot(endpoint, &mut local, slot, role).ok_or_else(too_many)?,
        };
        let id = start(&mut local);
        debug_assert_eq!(id, slot);
        Ok(Request(handle))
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
                self.runs.places.get(nth)?.store((run * RUN + endpoint.number) as u32, Relaxed);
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
        (entry.tenant().handle == Some(self.0) && entry.tenant().role != Role::NoRequest).then_some(entry)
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
fn too_many() -> Error {
    error!(NoMem, "{} requests are alive, which is the limit; are they never completed or freed?", Handle::LIMIT)
}
