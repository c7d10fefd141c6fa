//! The objects of one kind, by handle. A lookup takes no lock and allocates nothing.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(loom))]
use std::sync::atomic::{AtomicI64, AtomicPtr};

use ferry_core::object::{Handle, Identity};
use ferry_os::BiasedLock;
#[cfg(loom)]
use loom::sync::atomic::{AtomicI64, AtomicPtr};

use crate::abi::trim_handle;

const CHUNK: usize = if cfg!(loom) { 2 } else { 256 };
const CHUNKS: usize = if cfg!(loom) { 2 } else { Handle::LIMIT / CHUNK };
const CACHE_BITS: u32 = if cfg!(loom) { 1 } else { 9 };
const MOST_PREDEFINED: usize = if cfg!(loom) { 1 } else { 96 };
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
    chunks: [AtomicPtr<[Slot; CHUNK]>; CHUNKS],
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
    #[cfg(not(loom))]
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
    #[cfg(not(loom))]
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
    pub fn cached(&self, raw: i64) -> Option<NonNull<()>> {
        // SAFETY: the cache holds null or slots, which live for ever. Partner of the acquire: `remember`.
        let slot = unsafe { self.cache_entry(raw).load(Acquire).as_ref() }?;
        // SAFETY: a slot is cached only once it has an object, and never becomes null again. Partner: `acquire`.
        (slot.tag.load(Acquire) == raw).then(|| unsafe { NonNull::new_unchecked(slot.object.load(Relaxed)) })
    }

    fn remember(&self, slot: &Slot, raw: i64) -> Option<NonNull<()>> {
        let object = slot.holding(raw)?;
        self.cache_entry(raw).store((&raw const *slot).cast_mut(), Release);
        Some(object)
    }

    pub fn find(&self, handle: Handle) -> Option<NonNull<()>> {
        self.remember(self.slot(handle)?, raw(handle))
    }

    /// The object of the kind's `nth` constant. `make` is called on first use, and its object is kept for ever.
    pub fn find_predefined(
        &self,
        nth: usize,
        raw: i64,
        make: impl FnOnce() -> Option<*const ()>,
    ) -> Option<NonNull<()>> {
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
    fn holding(&self, raw: i64) -> Option<NonNull<()>> {
        if self.tag.load(Acquire) == raw { NonNull::new(self.object.load(Relaxed)) } else { None }
    }
}

/// This crate has no test build, so `crates/os/tests/handle_table.rs` compiles this file.
#[cfg(all(test, loom))]
mod races {
    use std::array::from_fn;

    use loom::cell::Cell;
    use loom::thread::spawn;

    use super::*;

    fn table() -> (&'static Table, &'static Ledger) {
        let table = Table {
            cache: from_fn(|_| AtomicPtr::new(null_mut())),
            chunks: from_fn(|_| AtomicPtr::new(null_mut())),
            predefined: from_fn(|_| Slot { tag: AtomicI64::new(0), object: AtomicPtr::new(null_mut()) }),
        };
        let ledger = Ledger(BiasedLock::new(Accounts { holders: Vec::new(), free: Vec::new() }));
        (Box::leak(Box::new(table)), Box::leak(Box::new(ledger)))
    }

    fn object(value: u8) -> *const () {
        Box::into_raw(Box::new(Cell::new(value))).cast_const().cast()
    }

    /// Loom reports a race unless the object was made before it is read.
    fn read(object: NonNull<()>) -> u8 {
        // SAFETY: every object is a leaked cell.
        unsafe { object.as_ptr().cast::<Cell<u8>>().as_ref() }.expect("an object is not null").get()
    }

    fn look_up(table: &Table, handle: Handle) -> Option<u8> {
        table.cached(raw(handle)).or_else(|| table.find(handle)).map(read)
    }

    #[test]
    fn a_handle_that_is_being_given_out_has_its_whole_object_or_none() {
        loom::model(|| {
            let (table, ledger) = table();
            let maker = spawn(move || table.acquire(ledger, &Identity::default(), object(1), 0));
            assert!(matches!(look_up(table, Handle::first(0, 0)), None | Some(1)));
            assert_eq!(maker.join().unwrap(), Some((Handle::first(0, 0), true)));
            assert_eq!(look_up(table, Handle::first(0, 0)), Some(1));
        });
    }

    #[test]
    fn a_held_handle_stays_good_and_a_freed_one_stale_while_slots_are_reused() {
        loom::model(|| {
            let ((table, ledger), [held, freed]) = (table(), <[Identity; 2]>::default());
            let acquire =
                move |identity: &Identity, value| table.acquire(ledger, identity, object(value), 0).unwrap().0;
            let (good, stale) = (acquire(&held, 1), acquire(&freed, 2));
            assert!(table.release(ledger, &freed));
            let other = spawn(move || {
                assert!(acquire(&held, 1) == good && !table.release(ledger, &held));
                assert_eq!(acquire(&freed, 3), stale.successor());
                assert!(table.release(ledger, &freed));
            });
            assert_eq!([good, stale].map(|handle| look_up(table, handle)), [Some(1), None]);
            assert!(matches!(look_up(table, stale.successor()), None | Some(3)));
            other.join().unwrap();
            assert_eq!(look_up(table, stale.successor()), None);
        });
    }

    #[test]
    fn threads_that_first_use_a_constant_at_once_get_one_object() {
        loom::model(|| {
            let (table, _) = table();
            let find = move |value| table.cached(7).or_else(|| table.find_predefined(0, 7, || Some(object(value))));
            let found = [1, 2].map(|value| spawn(move || find(value).map(read))).map(|thread| thread.join().unwrap());
            assert!(found[0].is_some() && found == [table.cached(7).map(read); 2]);
        });
    }
}
