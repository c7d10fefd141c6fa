//! The communicators that messages' requests raise their errors on.
//!
//! A request does not count a reference, since threads would then write one cache line for every message. Its
//! communicator is kept here instead, from its first request until it has been freed and has none left.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Requests;
use crate::context::ContextId;
use crate::error::Raises;

/// Finding the requests that are left takes a look at every slot, so it waits for one more freed owner per so many.
const SLOTS_PER_OWNER: usize = 64;

#[derive(Default)]
pub(super) struct Owners {
    by_context: FxHashMap<ContextId, Arc<dyn Raises>>,
    freed: Vec<ContextId>,
    newly_freed: usize,
}

/// A communicator's standing in the register.
#[derive(Default)]
pub(crate) struct Ownership {
    is_kept: AtomicBool,
    is_freed: AtomicBool,
}

impl Ownership {
    #[inline(always)]
    pub fn is_kept(&self) -> bool {
        self.is_kept.load(Relaxed)
    }
}

impl Requests {
    #[cold]
    #[inline(never)]
    pub(crate) fn keep_owner(&self, context: ContextId, ownership: &Ownership, owner: Arc<dyn Raises>) {
        let mut owners = self.owners.lock();
        owners.by_context.insert(context, owner);
        // A matched probe's message can be received after that.
        if ownership.is_freed.load(Relaxed) {
            owners.freed.push(context)
        } else {
            ownership.is_kept.store(true, Relaxed)
        }
    }

    /// For when the program gives up its handle.
    #[inline(always)]
    pub(crate) fn release_owner(&self, context: ContextId, ownership: &Ownership) {
        ownership.is_freed.store(true, Relaxed);
        if ownership.is_kept() {
            ownership.is_kept.store(false, Relaxed);
            ferry_os::out_of_line(move || drop(self.take_unneeded_owners(context)));
        }
    }

    fn take_unneeded_owners(&self, freed_now: ContextId) -> Vec<Arc<dyn Raises>> {
        let (endpoints, Owners { by_context, freed, newly_freed }) =
            (self.progress.endpoints_in_use(), &mut *self.owners.lock());
        freed.push(freed_now);
        *newly_freed += 1;
        if *newly_freed * SLOTS_PER_OWNER
            < endpoints.iter().map(|it| it.visit(|| it.lock().engine.tenants().len())).sum()
        {
            return Vec::new();
        }
        *newly_freed = 0;
        let mut in_use = FxHashSet::default();
        for endpoint in endpoints.iter() {
            endpoint.visit(|| {
                in_use.extend(
                    endpoint.lock().engine.tenants().filter_map(|(.., context)| context.map(ContextId::of_lane)),
                )
            });
        }
        freed
            .extract_if(.., |context| !in_use.contains(context))
            .filter_map(|context| by_context.remove(&context))
            .collect()
    }

    /// Call it with no lock held.
    pub(super) fn owner_of(&self, context: u64) -> Option<Arc<dyn Raises>> {
        self.owners.lock().by_context.get(&ContextId::of_lane(context)).cloned()
    }
}
