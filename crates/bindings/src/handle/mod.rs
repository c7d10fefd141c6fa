//! Handles: how the program names objects. A freed, stale or made-up one gives an error, never a crash.

pub mod kinds;
mod reference;
mod request;
mod table;

use std::ptr::NonNull;
use std::sync::Arc;

use ferry_core::error::{Class, Error, Result};
use ferry_core::object::{Handle, Identity, Object};
use ferry_core::{ensure, error};
pub use reference::{Lent, Ref};
use table::{Ledger, Table};

use crate::abi::{Constant, trim_handle};
use crate::argument::{Decode, Encode, Name};

/// A kind of object that has handles. `kinds.rs` lists them.
pub trait HandleKind: Object {
    const NULL: Constant;
    /// Of the error for a bad handle.
    const CLASS: Class;
    const NOUN: &str;
    /// Whether a routine that frees may be given a predefined object.
    const FREES_PREDEFINED: bool;

    fn table() -> &'static Table;
    fn ledger() -> &'static Ledger;
    fn predefined(name: &str) -> Option<Arc<Self>>;
}

/// The table's reference to the object.
#[inline(always)]
fn look_up<T: HandleKind>(value: i64) -> Result<NonNull<()>> {
    T::table()
        .cached(value)
        .or_else(|| resolve::<T>(value))
        .ok_or_else(|| bad_handle(T::NULL, T::CLASS, T::NOUN, value))
}

#[cold]
#[inline(never)]
fn resolve<T: HandleKind>(value: i64) -> Option<NonNull<()>> {
    let raw = trim_handle(value);
    let predefined = || {
        let (nth, constant) = T::NULL.and_kin().enumerate().find(|(_, constant)| constant.value() == raw)?;
        T::table().find_predefined(nth, raw, || Some(Arc::into_raw(T::predefined(constant.name())?).cast()))
    };
    T::table().cached(raw).or_else(|| table::dynamic(raw).map_or_else(predefined, |handle| T::table().find(handle)))
}

#[cold]
#[inline(never)]
fn bad_handle(null: Constant, class: Class, noun: &str, value: i64) -> Error {
    let raw = trim_handle(value);
    match raw {
        _ if raw == null.value() => Error::new(class, format_args!("a real {noun} is needed")),
        _ if table::dynamic(raw).is_some() => Error::new(class, format_args!("this {noun} was freed, or never made")),
        _ => Error::new(class, format_args!("that is no {noun} that can be used now")),
    }
}

fn show(null: Constant, value: i64) -> String {
    let constant = null.and_kin().find(|constant| constant.value() == trim_handle(value));
    constant.map_or_else(|| format!("{:#x}", trim_handle(value)), |constant| constant.name().into())
}

/// Gives the program a handle, which it must free. An object that already has one gets the same again.
impl<T: HandleKind> Encode for Arc<T> {
    #[inline]
    fn encode(self) -> Result<i64> {
        let (raw, is_new) = give_out(&self)?;
        let _kept_by_the_table = is_new.then(|| Arc::into_raw(self));
        Ok(raw)
    }
}

impl<T: HandleKind> Encode for &Arc<T> {
    #[inline]
    fn encode(self) -> Result<i64> {
        let (raw, is_new) = give_out(self)?;
        let _kept_by_the_table = is_new.then(|| Arc::into_raw(self.clone()));
        Ok(raw)
    }
}

/// Also tells whether the handle is new. The caller then owes the table a reference.
#[inline(always)]
fn give_out<T: HandleKind>(object: &Arc<T>) -> Result<(i64, bool)> {
    if object.identity().predefined_name().is_some() {
        let raw = existing(object.identity(), T::NULL);
        ensure!(raw != T::NULL.value(), UnsupportedOperation, "this ABI has no name for the {}", T::NOUN);
        return Ok((raw, false));
    }
    let generation = T::CLASS as u32 * 11 % 128;
    let acquired = T::table().acquire(T::ledger(), object.identity(), Arc::as_ptr(object).cast(), generation);
    acquired.map(|(handle, is_new)| (table::raw(handle), is_new)).ok_or_else(|| too_many(T::NOUN))
}

#[cold]
fn too_many(noun: &str) -> Error {
    error!(NoMem, "{} {noun} handles are alive, which is the limit; are they never freed?", Handle::LIMIT)
}

/// `None` is the null handle.
impl<T: HandleKind> Encode for Option<Arc<T>> {
    #[inline]
    fn encode(self) -> Result<i64> {
        self.map_or(Ok(T::NULL.value()), Encode::encode)
    }
}

/// The handle that the program holds for an object, or else the null handle.
pub fn existing(identity: &Identity, null: Constant) -> i64 {
    let named = |name| null.and_kin().position(|constant| constant.name() == name && constant.exists());
    let predefined = identity.constant(named).map(|nth| null.kin(nth).value());
    predefined.or(identity.handle().map(table::raw)).unwrap_or(null.value())
}

#[inline]
pub fn check_freeable<T: HandleKind>(object: &T, argument: Name) -> Result<()> {
    match object.identity().predefined_name() {
        Some(name) if !T::FREES_PREDEFINED => {
            Err(Error::new(T::CLASS, format_args!("{argument} is {name}: a predefined {} cannot be freed", T::NOUN)))
        }
        _ => Ok(()),
    }
}

/// Takes back one of the program's handles to the object.
#[inline]
pub fn release<T: HandleKind>(object: Lent<T>) {
    if T::table().release(T::ledger(), object.identity()) {
        // SAFETY: the table has just given up its reference, which came from `Arc::<T>::into_raw`.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&object)) };
    }
}

/// The objects that the program has made and not freed.
pub fn all<T: HandleKind>() -> Vec<Arc<T>> {
    let mut all = Vec::new();
    // SAFETY: the objects are from this kind's table.
    T::table().for_each(T::ledger(), |object| all.push(unsafe { Lent::<T>::of_table(object) }.share()));
    all
}

/// Gives one of the program's callbacks a handle to the object, even if the program has freed its own.
pub fn lend<T: HandleKind, R>(object: &Arc<T>, call: impl FnOnce(i64) -> R) -> Result<R> {
    let raw = object.encode()?;
    let result = call(raw);
    if object.identity().predefined_name().is_none() {
        release(Lent::<T>::decode(raw)?);
    }
    Ok(result)
}

/// The Fortran integer for a handle of the kind whose null handle is given. It need not be valid.
#[inline]
pub fn to_int(null: Constant, value: i64) -> i32 {
    let value = trim_handle(value);
    let constant = || null.find_kin(value, |constant| constant.value() == value);
    table::dynamic(value).map(Handle::to_int).or_else(|| Some(constant()?.fortran())).unwrap_or(-1)
}

/// The reverse of `to_int`. A number that is no handle gives one that no routine accepts.
#[inline]
pub fn from_int(null: Constant, number: i32) -> i64 {
    if null.value() == null.fortran().into() {
        return trim_handle(number.into());
    }
    let constant = || null.find_kin(number.into(), |constant| constant.fortran() == number && constant.exists());
    Handle::from_int(number).map(table::raw).or_else(|| Some(constant()?.value())).unwrap_or(trim_handle(-1))
}
