//! Attributes, which are integers in Fortran.

use ferry_core::attribute::{CopyCallback, DeleteCallback, Key, Value};

use super::callback::ierror_of;
use crate::routines::attribute::{Caches, own_key, value_of};
use crate::routines::prelude::*;
use crate::{codes, handle};

/// The type of an attribute: address-sized, or in the routines of MPI-1 a default integer.
pub trait Integer: Copy + PartialEq + Encode + Send + Sync + 'static {
    /// Keeps the low bits, as the standard says.
    fn of(value: &Value) -> Self;
    fn value(self) -> Value;
}

impl Integer for isize {
    fn of(value: &Value) -> Self {
        value.integer()
    }

    fn value(self) -> Value {
        Value::address_sized(self)
    }
}

impl Integer for i32 {
    fn of(value: &Value) -> Self {
        value.integer() as i32
    }

    fn value(self) -> Value {
        Value::int(self)
    }
}

type CopyProcedure<I> = unsafe extern "C-unwind" fn(*mut i32, *mut Key, *mut I, *mut I, *mut I, *mut i32, *mut i32);
type DeleteProcedure<I> = unsafe extern "C-unwind" fn(*mut i32, *mut Key, *mut I, *mut I, *mut i32);

/// Calls back with the object's Fortran handle and a place for the error code.
fn call_back<T: Caches>(object: &Arc<T>, what: &str, call: impl FnOnce(&mut i32, &mut i32)) -> Result<()> {
    let code = handle::lend(object, |raw| ierror_of(|ierror| call(&mut handle::to_int(T::NULL, raw), ierror)))?;
    codes::from_callback(code, what)
}

fn copy_callback<T: Caches, I: Integer>(procedure: CopyProcedure<I>, state: I) -> CopyCallback<T> {
    Box::new(move |object, mut key, value| {
        let (mut copy, mut flag) = (I::of(value), 0);
        // SAFETY: the program registered it as a copy callback for this kind of object.
        call_back(object, "attribute copy callback", |handle, ierror| unsafe {
            procedure(handle, &mut key, &mut { state }, &mut I::of(value), &mut copy, &mut flag, ierror);
        })?;
        // What C set stays an address, unless the callback changed it.
        Ok((flag != 0).then(|| if copy == I::of(value) { value.clone() } else { copy.value() }))
    })
}

fn delete_callback<T: Caches, I: Integer>(procedure: DeleteProcedure<I>, state: I) -> DeleteCallback<T> {
    Box::new(move |object, mut key, value| {
        // SAFETY: the program registered it as a delete callback for this kind of object.
        call_back(object, "attribute delete callback", |handle, ierror| unsafe {
            procedure(handle, &mut key, &mut I::of(value), &mut { state }, ierror);
        })
    })
}

pub fn create_keyval<T: Caches, I: Integer>(
    copy: CopyProcedure<I>,
    delete: DeleteProcedure<I>,
    keyval: Out<Key>,
    state: I,
) -> Result<()> {
    keyval.write(LIBRARY.keyvals.create::<T>(copy_callback(copy, state), Some(delete_callback(delete, state)))?)
}

pub fn set_attr<T: Caches, I: Integer>(object: Ref<T>, keyval: Key, attribute_val: I) -> Result<()> {
    LIBRARY.keyvals.set(&object, own_key(keyval)?, attribute_val.value())
}

pub fn get_attr<T: Caches, I: Integer>(
    object: Ref<T>,
    keyval: Key,
    attribute_val: Out<I>,
    flag: Out<bool>,
) -> Result<()> {
    let in_c = i64::from(keyval) - c::FORTRAN_KEY_OFFSET.value();
    let keyval = if T::PREDEFINED_KEYS.iter().any(|key| key.value() == in_c) { in_c as Key } else { keyval };
    let written = value_of(&**object, keyval)?.map(|value| attribute_val.write(I::of(&value))).transpose()?;
    flag.write(written.is_some())
}
