//! The requests of this process, by handle.

use std::sync::Arc;

use super::{Activity, Persistent, Request};
use crate::error;
use crate::error::{Error, Result};
use crate::object::Handle;

pub(super) struct Slot {
    /// The handle that the slot has, or will have next.
    handle: Handle,
    in_use: bool,
    /// `None` for a persistent request that is inactive.
    pub activity: Option<Activity>,
    pub persistent: Option<Arc<dyn Persistent>>,
}

impl Slot {
    #[inline(always)]
    fn fill(&mut self, activity: Option<Activity>) -> Request {
        // A free slot is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace(&mut self.activity, activity));
        self.in_use = true;
        Request(self.handle)
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    slots: Vec<Slot>,
    free: Vec<u32>,
}

impl Requests {
    /// A request for the activity that `start` returns. It is called only if there is room for one.
    #[inline(always)]
    pub(crate) fn insert(&mut self, start: impl FnOnce() -> Option<Activity>) -> Result<Request> {
        let index = match self.free.pop() {
            Some(index) => index as usize,
            None => self.grow()?,
        };
        Ok(self.slots[index].fill(start()))
    }

    /// Like `insert`. `None` if the table would have to grow, or `start` gives nothing.
    #[inline(always)]
    pub(crate) fn try_insert(&mut self, start: impl FnOnce() -> Option<Activity>) -> Option<Request> {
        let slot = self.slots.get_mut(*self.free.last()? as usize)?;
        let request = slot.fill(Some(start()?));
        self.free.pop();
        Some(request)
    }

    /// How many are active, and how many inactive.
    pub(crate) fn count(&self) -> (usize, usize) {
        let active = self.slots.iter().filter(|slot| slot.activity.is_some()).count();
        (active, self.slots.len() - self.free.len() - active)
    }

    #[cold]
    fn grow(&mut self) -> Result<usize> {
        let index = self.slots.len();
        if index == Handle::LIMIT {
            return Err(error!(
                NoMem,
                "{index} requests are alive, which is the limit; are they never completed or freed?"
            ));
        }
        self.slots.push(Slot { handle: Handle::first(index, 0), in_use: false, activity: None, persistent: None });
        Ok(index)
    }

    #[inline(always)]
    pub(super) fn find(&mut self, request: Request) -> Option<&mut Slot> {
        self.slots.get_mut(request.0.index()).filter(|slot| slot.handle == request.0 && slot.in_use)
    }

    #[inline(always)]
    pub(super) fn get(&mut self, request: Request) -> Result<&mut Slot> {
        self.find(request).ok_or_else(|| stale(request))
    }

    /// The slot must have been emptied.
    #[inline(always)]
    pub(super) fn remove(&mut self, request: Request) {
        let slot = &mut self.slots[request.0.index()];
        (slot.handle, slot.in_use) = (slot.handle.successor(), false);
        self.free.push(request.0.index() as u32);
    }
}

#[cold]
#[inline(never)]
fn stale(request: Request) -> Error {
    error!(Request, "request is {:#x}: it was completed or freed, or never was a request", request.0.to_int())
}
