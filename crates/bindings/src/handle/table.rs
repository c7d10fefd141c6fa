//! The objects of one kind, by handle. A lookup takes no lock and allocates nothing.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicPtr};

use ferry_core::object::{Handle, Identity};
use ferry_os::BiasedLock;

use crate::abi::trim_handle;

const CHUNK: usize = 256;
const CACHE_BITS: u32 = 9;
const MOST_PREDEFINED: usize = 96;
/// The tag of a slot that holds nothing. It is no handle, address or pattern that memory is filled with.
const VACANT: i64 = i64::MIN + 0x1234_5679;

/// Slots are never deallocated, so a stale pointer to one is harmless.
pub struct Slot {
    /// The handle as the program holds it.
    tag: AtomicI64,
    object: AtomicPtr<()>,
}

/// The order is fixed, because the cache is reached in shorter instructions at the start.
#[repr(C)]
pub struct Table {
    /// Slots by a hash of their handle, so that predefined handles of any shape take the same few instructions.
    cache: [AtomicPtr<Slot>; 1 << CACHE_BITS],
    chunks: [AtomicPtr<[Slot; CHUNK]>; Handle::LIMIT / CHUNK],
    predefined: [Slot; MOST_PREDEFINED],
}

/// Which handles are given out. It stands apart from `Table`, which is all zero and so takes no room in the file.
pub struct Ledger(BiasedLock<Accounts>);

struct Accounts {
    /// By index: how many times the program has been given the handle and not freed it.
    holders: Vec<u32>,
    free: Vec<Handle>,
}

impl Ledger {
    pub const fn new() -> Self {
        Self(BiasedLock::new(Accounts { holders: Vec::new(), free: Vec::new() }))
    }
}

/// The handle as the program holds it.
#[inline(always)]
pub fn raw(handle: Handle) -> i64 {
    trim_handle(handle.to_int().into())
}

/// The handle, if `value` is one that was handed out rather than predefined.
#[inline(always)]
pub fn dynamic(value: i64) -> Option<Handle> {
    Handle::from_int(value as i32).filter(|&handle| raw(handle) == value)
}

impl Table {
    pub const fn new() -> Self {
        Self {
            cache: [const { AtomicPtr::new(null_mut()) }; _],
            chunks: [const { AtomicPtr::new(null_mut()) }; _],
            predefined: [const { Slot { tag: AtomicI64::new(0), object: AtomicPtr::new(null_mut()) } }; _],
        }
    }

    #[inline(always)]
    fn cache_entry(&self, raw: i64) -> &AtomicPtr<Slot> {
        &self.cache[((raw as u32).wrapping_mul(0x9e37_79b1) >> (32 - CACHE_BITS)) as usize]
    }

    #[inline(always)]
    pub fn cached(&self, raw: i64) -> Option<*const ()> {
        // SAFETY: the cache holds null or slots, which live for ever. Partner of the acquire: `remember`.
        unsafe { self.cache_entry(raw).load(Acquire).as_ref() }?.holding(raw)
    }

    fn remember(&self, slot: &Slot, raw: i64) -> Option<*const ()> {
        let object = slot.holding(raw)?;
        self.cache_entry(raw).store((&raw const *slot).cast_mut(), Release);
        Some(object)
    }

    pub fn find(&self, handle: Handle) -> Option<*const ()> {
        self.remember(self.slot(handle)?, raw(handle))
    }

    /// The object of the kind's `nth` constant. `make` is called on first use, and its object is kept for ever.
    pub fn find_predefined(&self, nth: usize, raw: i64, make: impl FnOnce() -> Option<*const ()>) -> Option<*const ()> {
        let slot = &self.predefined[nth];
        if slot.object.load(Acquire).is_null() {
            let object = make()?.cast_mut();
            slot.tag.store(raw, Relaxed);
            // Of threads that race here, the first one's object stays. Partner: the load above.
            let _ = slot.object.compare_exchange(null_mut(), object, AcqRel, Acquire);
        }
        self.remember(slot, raw)
    }

    /// Makes the handles of the predefined objects stale.
    pub fn retire_predefined(&self) {
        self.predefined.iter().for_each(|slot| slot.tag.store(VACANT, Relaxed));
    }

    #[inline]
    fn slot(&self, handle: Handle) -> Option<&Slot> {
        // SAFETY: null, or a chunk that lives for ever. Partner of the acquire: `new_handle`.
        let chunk = unsafe { self.chunks[handle.index() / CHUNK].load(Acquire).as_ref() }?;
        Some(&chunk[handle.index() % CHUNK])
    }

    /// Gives out the object's handle once more. Also returns whether it is new, and so took over `object`.
    /// `None` at the limit.
    #[inline(always)]
    pub fn acquire(
        &self,
        ledger: &Ledger,
        identity: &Identity,
        object: *const (),
        generation: u32,
    ) -> Option<(Handle, bool)> {
        let mut accounts = ledger.0.lock();
        if let Some(handle) = identity.handle() {
            accounts.holders[handle.index()] += 1;
            return Some((handle, false));
        }
        let handle = accounts.free.pop().or_else(|| self.new_handle(&mut accounts, generation))?;
        let slot = self.slot(handle)?;
        slot.object.store(object.cast_mut(), Relaxed);
        slot.tag.store(raw(handle), Release); // Partner: `Slot::holding`.
        self.remember(slot, raw(handle));
        accounts.holders[handle.index()] = 1;
        identity.set_handle(Some(handle));
        Some((handle, true))
    }

    /// Visits the objects that the program has handles to. None is freed meanwhile.
    pub fn for_each(&self, ledger: &Ledger, visit: impl FnMut(*const ())) {
        let accounts = ledger.0.lock();
        let held = (0..accounts.holders.len()).filter(|&index| accounts.holders[index] > 0);
        let slots = held.filter_map(|index| self.slot(Handle::first(index, 0)));
        slots.map(|slot| slot.object.load(Relaxed).cast_const()).for_each(visit);
    }

    #[cold]
    fn new_handle(&self, accounts: &mut Accounts, generation: u32) -> Option<Handle> {
        let index = accounts.holders.len();
        if index.is_multiple_of(CHUNK) {
            let vacant = || Slot { tag: AtomicI64::new(VACANT), object: AtomicPtr::new(null_mut()) };
            let place = self.chunks.get(index / CHUNK)?;
            place.store(Box::into_raw(Box::new(std::array::from_fn(|_| vacant()))), Release);
        }
        accounts.holders.push(0);
        Some(Handle::first(index, generation))
    }

    /// Takes the object's handle back once. Returns whether that ended it, so that the table's reference must go.
    #[inline(always)]
    pub fn release(&self, ledger: &Ledger, identity: &Identity) -> bool {
        let mut accounts = ledger.0.lock();
        let Some((handle, slot)) = identity.handle().and_then(|handle| Some((handle, self.slot(handle)?))) else {
            return false;
        };
        accounts.holders[handle.index()] -= 1;
        if accounts.holders[handle.index()] > 0 {
            return false;
        }
        slot.tag.store(VACANT, Relaxed);
        identity.set_handle(None);
        accounts.free.push(handle.successor());
        true
    }
}

impl Slot {
    #[inline(always)]
    fn holding(&self, raw: i64) -> Option<*const ()> {
        (self.tag.load(Acquire) == raw).then(|| self.object.load(Relaxed).cast_const())
    }
}
