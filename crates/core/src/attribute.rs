//! Attributes: values that the program caches on communicators, datatypes and windows.
//!
//! The program's callbacks may call MPI, even on the same object, so none runs while a lock is held.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicIsize};
use std::sync::{Arc, OnceLock, Weak};

use ferry_os::BiasedLock;

use crate::error;
use crate::error::Result;
use crate::object::Object;
use crate::sync::Mutex;

/// A kind of object that has attributes.
pub trait Cached: Object + Sized {
    fn attributes(&self) -> &Attributes<Self>;
}

#[derive(Clone, Debug)]
pub enum Value {
    /// As C sets it.
    Address(usize),
    /// An integer that the library owns. C gets a pointer to it.
    Int(Arc<AtomicI32>),
    AddressSized(Arc<AtomicIsize>),
}

impl Value {
    pub fn int(value: i32) -> Self {
        Value::Int(Arc::new(value.into()))
    }

    pub fn address_sized(value: isize) -> Self {
        Value::AddressSized(Arc::new(value.into()))
    }

    /// As C sees it.
    pub fn address(&self) -> usize {
        match self {
            Value::Address(address) => *address,
            Value::Int(cell) => cell.as_ptr().expose_provenance(),
            Value::AddressSized(cell) => cell.as_ptr().expose_provenance(),
        }
    }

    /// As Fortran sees it.
    pub fn integer(&self) -> isize {
        match self {
            Value::Address(address) => *address as isize,
            Value::Int(cell) => cell.load(Relaxed) as isize,
            Value::AddressSized(cell) => cell.load(Relaxed),
        }
    }
}

/// The number by which the program knows a keyval.
pub type Key = i32;
/// Gives the value for the duplicate, if it is to have one.
pub type CopyCallback<T> = Box<dyn Fn(&Arc<T>, Key, &Value) -> Result<Option<Value>> + Send + Sync>;
pub type DeleteCallback<T> = Box<dyn Fn(&Arc<T>, Key, &Value) -> Result<()> + Send + Sync>;

/// It stays valid until the program has freed it and no attribute uses it.
pub struct Keyval<T> {
    keyvals: &'static Keyvals,
    key: Key,
    copy: CopyCallback<T>,
    delete: Option<DeleteCallback<T>>,
}

type AnyKeyval = dyn Any + Send + Sync;

struct Registry {
    latest: Key,
    /// The strong reference is the program's.
    alive: BTreeMap<Key, (Weak<AnyKeyval>, Option<Arc<AnyKeyval>>)>,
}

/// No ABI has a predefined key in here.
pub const KEYS: std::ops::Range<Key> = 0x1000_0000..0x2000_0000;

/// All that the program has made, for any kind of object.
pub struct Keyvals(Mutex<Registry>);

impl Keyvals {
    pub(crate) const fn none() -> Self {
        Self(Mutex::new(Registry { latest: KEYS.start, alive: BTreeMap::new() }))
    }

    pub fn create<T: Cached>(&'static self, copy: CopyCallback<T>, delete: Option<DeleteCallback<T>>) -> Result<Key> {
        let mut registry = self.0.lock();
        let mut candidates = (registry.latest + 1..KEYS.end).chain(KEYS);
        let unused = candidates.find(|key| !registry.alive.contains_key(key));
        let key = unused.ok_or_else(|| error!(NoMem, "{} keyvals are alive, which is the limit", KEYS.len()))?;
        let keyval: Arc<AnyKeyval> = Arc::new(Keyval { keyvals: self, key, copy, delete });
        registry.latest = key;
        registry.alive.insert(key, (Arc::downgrade(&keyval), Some(keyval)));
        Ok(key)
    }

    pub fn find<T: Cached>(&self, key: Key) -> Result<Arc<Keyval<T>>> {
        let found = self.0.lock().alive.get(&key).and_then(|(keyval, _)| keyval.upgrade());
        let found = found.ok_or_else(|| error!(Keyval, "keyval is {key}: it was freed, or never made"))?;
        found.downcast().map_err(|_| error!(Keyval, "keyval is {key}: it was made for another kind of object"))
    }

    #[inline]
    pub fn get<T: Cached>(&self, object: &T, key: Key) -> Result<Option<Value>> {
        let value = object.attributes().with(|table| table.set.get(&key).map(|attribute| attribute.value.clone()));
        if value.is_none() {
            self.find::<T>(key)?;
        }
        Ok(value)
    }

    pub fn set<T: Cached>(&self, object: &Arc<T>, key: Key, value: Value) -> Result<()> {
        let Some(value) = object.attributes().replace(key, value) else { return Ok(()) };
        let keyval = self.find(key)?;
        remove(object, key)?;
        object.attributes().insert(keyval, value);
        Ok(())
    }

    pub fn delete<T: Cached>(&self, object: &Arc<T>, key: Key) -> Result<()> {
        self.find::<T>(key)?;
        remove(object, key)
    }
}

impl<T> Keyval<T> {
    /// Libraries free a keyval from its delete callback, once for each attribute, so doing it again is harmless.
    pub fn free(self: Arc<Self>) {
        let _programs = self.keyvals.0.lock().alive.get_mut(&self.key).and_then(|(_, programs)| programs.take());
    }
}

impl<T> Drop for Keyval<T> {
    fn drop(&mut self) {
        self.keyvals.0.lock().alive.remove(&self.key);
    }
}

/// An object's attributes. They cost nothing until one is set.
pub struct Attributes<T>(OnceLock<Box<BiasedLock<Table<T>>>>);

struct Table<T> {
    set: BTreeMap<Key, Attribute<T>>,
    /// How many have ever been set.
    clock: u64,
    predefined: BTreeMap<Key, Value>,
}

struct Attribute<T> {
    keyval: Arc<Keyval<T>>,
    value: Value,
    set_at: u64,
    /// Its delete callback is running, and can still read it.
    is_leaving: bool,
}

impl<T> Default for Attributes<T> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Attributes<T> {
    #[inline]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    fn with<R>(&self, work: impl FnOnce(&mut Table<T>) -> R) -> R {
        let empty = || Box::new(BiasedLock::new(Table { set: BTreeMap::new(), clock: 0, predefined: BTreeMap::new() }));
        work(&mut self.0.get_or_init(empty).lock())
    }

    #[inline]
    pub fn were_never_used(&self) -> bool {
        self.0.get().is_none()
    }

    /// Gives the current value of a predefined attribute a home, so that C's pointer to it stays good.
    pub fn keep(&self, key: Key, current: Value) -> Value {
        let kept = self.with(|table| table.predefined.entry(key).or_insert_with(|| current.clone()).clone());
        match &kept {
            Value::Address(_) => return current,
            Value::Int(cell) => cell.store(current.integer() as i32, Relaxed),
            Value::AddressSized(cell) => cell.store(current.integer(), Relaxed),
        }
        kept
    }

    fn insert(&self, keyval: Arc<Keyval<T>>, value: Value) {
        self.with(|table| {
            table.clock += 1;
            table.set.insert(keyval.key, Attribute { keyval, value, set_at: table.clock, is_leaving: false })
        });
    }

    /// Gives the value back unless there is an old one that needs no callback.
    fn replace(&self, key: Key, value: Value) -> Option<Value> {
        self.with(|Table { set, clock, .. }| {
            let Some(old) = set.get_mut(&key).filter(|old| old.keyval.delete.is_none() && !old.is_leaving) else {
                return Some(value);
            };
            *clock += 1;
            (old.value, old.set_at) = (value, *clock);
            None
        })
    }

    fn oldest_first(&self) -> Vec<Key> {
        let age = |attribute: &Attribute<T>| (attribute.set_at, attribute.keyval.key);
        let mut ages: Vec<_> = self.with(|table| table.set.values().filter(|one| !one.is_leaving).map(age).collect());
        ages.sort_unstable();
        ages.into_iter().map(|(_, key)| key).collect()
    }
}

/// The attribute stays if its callback fails.
fn remove<T: Cached>(object: &Arc<T>, key: Key) -> Result<()> {
    let leaving = object.attributes().with(|table| {
        let attribute = table.set.get_mut(&key).filter(|attribute| !attribute.is_leaving)?;
        attribute.is_leaving = true;
        Some((attribute.keyval.clone(), attribute.value.clone()))
    });
    let Some((keyval, value)) = leaving else { return Ok(()) };
    let outcome = keyval.delete.as_ref().map_or(Ok(()), |delete| delete(object, key, &value));
    object.attributes().with(|table| match table.set.get_mut(&key).filter(|attribute| attribute.is_leaving) {
        Some(attribute) if outcome.is_err() => attribute.is_leaving = false,
        Some(_) => drop(table.set.remove(&key)),
        None => {}
    });
    outcome
}

/// For freeing the object: newest first, and up to the first callback that fails.
#[inline]
pub fn delete_all<T: Cached>(object: &Arc<T>) -> Result<()> {
    while !object.attributes().were_never_used() {
        let keys = object.attributes().oldest_first();
        if keys.is_empty() {
            break;
        }
        keys.into_iter().rev().try_for_each(|key| remove(object, key))?;
    }
    Ok(())
}

/// For duplicating the object. If a callback fails, the copies made so far are deleted.
#[inline]
pub fn copy_all<T: Cached>(from: &Arc<T>, to: &Arc<T>) -> Result<()> {
    if from.attributes().were_never_used() {
        return Ok(());
    }
    // A callback may free the program's handle.
    let from = from.clone();
    let copied = from.attributes().oldest_first().into_iter().try_for_each(|key| copy(&from, to, key));
    copied.inspect_err(|_| drop(delete_all(to)))
}

fn copy<T: Cached>(from: &Arc<T>, to: &T, key: Key) -> Result<()> {
    let found = from.attributes().with(|table| table.set.get(&key).map(|one| (one.keyval.clone(), one.value.clone())));
    if let Some((keyval, value)) = found
        && let Some(copy) = (keyval.copy)(from, key, &value)?
    {
        to.attributes().insert(keyval, copy);
    }
    Ok(())
}
