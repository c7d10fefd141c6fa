//! The requests of this process, by handle.

use std::sync::Arc;

use super::{Activity, Persistent, Request};
use crate::error;
use crate::error::{Error, Result};
use crate::object::Handle;

pub(super) struct Slot {
    /// The handle that the slot has, or will have next.
    handle: Handle,
    /// `IN_USE`, or the free slot that follows this one.
    next_free: u32,
    /// `None` for a persistent request that is inactive.
    pub activity: Option<Activity>,
    pub persistent: Option<Arc<dyn Persistent>>,
}

const IN_USE: u32 = u32::MAX;

impl Slot {
    /// Takes this slot, the first free one.
    #[inline(always)]
    fn fill(&mut self, first_free: &mut u32, activity: Option<Activity>) -> Request {
        // A free slot is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace(&mut self.activity, activity));
        *first_free = std::mem::replace(&mut self.next_free, IN_USE);
        Request(self.handle)
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    slots: Vec<Slot>,
    /// The list of free slots ends with the index of the next one to be made.
    first_free: u32,
}

/// A request's slot, which can be freed.
pub(super) struct Entry<'a> {
    pub slot: &'a mut Slot,
    first_free: &'a mut u32,
}

impl Entry<'_> {
    /// The slot must have been emptied.
    #[inline(always)]
    pub fn remove(self) {
        self.slot.next_free = std::mem::replace(self.first_free, self.slot.handle.index() as u32);
        self.slot.handle = self.slot.handle.successor();
    }
}

impl Requests {
    /// A request for the activity that `start` returns. It is called only if there is room for one.
    #[inline(always)]
    pub(crate) fn insert(&mut self, start: impl FnOnce() -> Option<Activity>) -> Result<Request> {
        if self.first_free as usize == self.slots.len() {
            self.grow()?;
        }
        Ok(self.slots[self.first_free as usize].fill(&mut self.first_free, start()))
    }

    /// Like `insert`. `None` if the table would have to grow, or `start` gives nothing.
    #[inline(always)]
    pub(crate) fn try_insert(&mut self, start: impl FnOnce() -> Option<Activity>) -> Option<Request> {
        let slot = self.slots.get_mut(self.first_free as usize)?;
        Some(slot.fill(&mut self.first_free, Some(start()?)))
    }

    /// How many are active, and how many inactive.
    pub(crate) fn count(&self) -> (usize, usize) {
        let active = self.slots.iter().filter(|slot| slot.activity.is_some()).count();
        (active, self.slots.iter().filter(|slot| slot.next_free == IN_USE).count() - active)
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let index = self.slots.len();
        if index == Handle::LIMIT {
            return Err(error!(
                NoMem,
                "{index} requests are alive, which is the limit; are they never completed or freed?"
            ));
        }
        self.slots.push(Slot {
            handle: Handle::first(index, 0),
            next_free: index as u32 + 1,
            activity: None,
            persistent: None,
        });
        Ok(())
    }

    #[inline(always)]
    pub(super) fn find(&mut self, request: Request) -> Option<Entry<'_>> {
        let slot = self.slots.get_mut(request.0.index())?;
        (slot.handle == request.0 && slot.next_free == IN_USE)
            .then_some(Entry { slot, first_free: &mut self.first_free })
    }

    #[inline(always)]
    pub(super) fn entry(&mut self, request: Request) -> Result<Entry<'_>> {
        self.find(request).ok_or_else(|| stale(request))
    }

    #[inline(always)]
    pub(super) fn get(&mut self, request: Request) -> Result<&mut Slot> {
        self.entry(request).map(|entry| entry.slot)
    }
}

#[cold]
#[inline(never)]
fn stale(request: Request) -> Error {
    error!(Request, "request is {:#x}: it was completed or freed, or never was a request", request.0.to_int())
}
