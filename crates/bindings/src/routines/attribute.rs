//! Attributes and their keyvals, for every kind of object that has them.

use ferry_core::attribute::{Attributes, Cached, CopyCallback, DeleteCallback, KEYS, Key, Value};

use super::prelude::*;
use crate::abi::Constant;
use crate::codes;
use crate::handle::{self, HandleKind};

/// A kind of object with attributes, as the program sees it.
pub trait Caches: HandleKind + Cached {
    const PREDEFINED_KEYS: &[Constant] = &[];

    /// For one of `PREDEFINED_KEYS`. An integer must come from [`Attributes::keep`].
    fn predefined_attribute(&self, _key: Constant) -> Option<Value> {
        None
    }
}

/// Every communicator has them, as programs expect.
impl Caches for Comm {
    const PREDEFINED_KEYS: &[Constant] =
        &[c::TAG_UB, c::IO, c::HOST, c::WTIME_IS_GLOBAL, c::APPNUM, c::LASTUSEDCODE, c::UNIVERSE_SIZE, c::MPIX_FT];

    fn predefined_attribute(&self, key: Constant) -> Option<Value> {
        static OF_ALL: Attributes<Comm> = Attributes::new();
        let job = runtime().process.job;
        let value = match key {
            c::TAG_UB => Tag::UPPER_BOUND,
            c::IO => c::ANY_SOURCE.value() as i32,
            c::HOST => c::PROC_NULL.value() as i32,
            c::WTIME_IS_GLOBAL => runtime().process.job_is_on_one_host().into(),
            c::APPNUM => job.appnum? as i32,
            c::UNIVERSE_SIZE => job.universe_size? as i32,
            c::MPIX_FT => runtime().failures.are_tolerated().into(),
            _ => LIBRARY.errors.last_used_code().map_or(c::ERR_LASTCODE.value() as i32, codes::number),
        };
        Some(OF_ALL.keep(key.value() as Key, Value::int(value)))
    }
}

impl Caches for Type {}

type CopyFunction = unsafe extern "C-unwind" fn(i64, Key, usize, usize, *mut usize, *mut i32) -> i32;
type DeleteFunction = unsafe extern "C-unwind" fn(i64, Key, usize, usize) -> i32;

fn copy_callback<T: Caches>(function: Option<CopyFunction>, extra_state: usize) -> CopyCallback<T> {
    match function {
        None => Box::new(|_, _, _| Ok(None)),
        Some(function) if function as usize == c::COMM_DUP_FN.size() => Box::new(|_, _, value| Ok(Some(value.clone()))),
        Some(function) => Box::new(move |object, key, value| {
            let (mut copy, mut flag) = (0, 0);
            // SAFETY: the program registered it as a copy callback for this kind of object.
            let call = |handle| unsafe { function(handle, key, extra_state, value.address(), &mut copy, &mut flag) };
            codes::from_callback(handle::lend(object, call)?, "attribute copy callback")?;
            // A pointer to an integer of the library's must keep it alive.
            Ok((flag != 0).then(|| if copy == value.address() { value.clone() } else { Value::Address(copy) }))
        }),
    }
}

fn delete_callback<T: Caches>(function: DeleteFunction, extra_state: usize) -> DeleteCallback<T> {
    Box::new(move |object, key, value| {
        // SAFETY: the program registered it as a delete callback for this kind of object.
        let call = |handle| unsafe { function(handle, key, value.address(), extra_state) };
        codes::from_callback(handle::lend(object, call)?, "attribute delete callback")
    })
}

/// A key of the program's own making.
#[inline]
pub fn own_key(key: Key) -> Result<Key> {
    if KEYS.contains(&key) { Ok(key) } else { refuse_if_predefined(key) }
}

#[cold]
fn refuse_if_predefined(key: Key) -> Result<Key> {
    match c::KEYVAL_INVALID.and_kin().find(|constant| constant.value() == key.into()) {
        Some(c::KEYVAL_INVALID) => Err(error!(Keyval, "keyval is MPI_KEYVAL_INVALID")),
        Some(named) => Err(error!(Keyval, "keyval is {}: it can only be read, on its kind of object", named.name())),
        None => Ok(key),
    }
}

/// The value of a predefined attribute or of one of the program's.
#[inline(always)]
pub fn value_of<T: Caches>(object: &T, keyval: Key) -> Result<Option<Value>> {
    match T::PREDEFINED_KEYS.iter().take_while(|_| !KEYS.contains(&keyval)).find(|key| key.value() == keyval.into()) {
        Some(&key) => Ok(object.predefined_attribute(key)),
        None => LIBRARY.keyvals.get(object, own_key(keyval)?),
    }
}

pub fn create_keyval<T: Caches>(
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
    keyval: Out<Key>,
    extra_state: Address,
) -> Result<()> {
    let extra_state = extra_state.get();
    keyval.write(
        LIBRARY
            .keyvals
            .create::<T>(copy_callback(copy, extra_state), delete.map(|delete| delete_callback(delete, extra_state)))?,
    )
}

pub fn free_keyval<T: Caches>(keyval: InOut<Key>) -> Result<()> {
    LIBRARY.keyvals.find::<T>(own_key(keyval.read()?)?)?.free();
    keyval.write(c::KEYVAL_INVALID.value())
}

#[inline(always)]
pub fn set<T: Caches>(object: Ref<T>, keyval: Key, attribute_val: Address) -> Result<()> {
    LIBRARY.keyvals.set(&object, own_key(keyval)?, Value::Address(attribute_val.get()))
}

#[inline(always)]
pub fn get<T: Caches>(object: Lent<T>, keyval: Key, attribute_val: Address, flag: Out<bool>) -> Result<()> {
    let written = value_of(&**object, keyval)?.map(|value| attribute_val.write_address(value.address())).transpose()?;
    flag.write(written.is_some())
}

pub fn delete<T: Caches>(object: Ref<T>, keyval: Key) -> Result<()> {
    LIBRARY.keyvals.delete(&object, own_key(keyval)?)
}
