//! What the Fortran bindings cannot do through the C interface: callbacks, and attributes that are integers.
//!
//! Fortran passes everything by address, handles as integers, and takes the error code as a last argument.

use std::mem::transmute;

use ferry_core::attribute::{self, CopyCallback, DeleteCallback, Key, Keyval, Value};
use ferry_core::request::{Callbacks, Generalized};

use super::attribute::{Caches, own_key, value_of};
pub use super::conversion::copy_status;
pub use super::datatype::{type_extent, type_lb, type_ub};
use super::prelude::*;
pub use super::type_constructors::{type_create_hindexed, type_create_hvector, type_create_struct};
use crate::raise::{self, Owns};
use crate::{codes, handle};

pub fn op_create(user_fn: Pointer, commute: bool, op: Out<Arc<Op>>) -> Result<()> {
    super::op::create(user_fn, commute, op, |datatype| handle::to_int(c::DATATYPE_NULL, datatype).into())
}

pub fn create_errhandler<T: Owns>(function: Pointer, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    errhandler.write(Errhandler::user(T::TARGET, function.non_null()?.address as usize, true))
}

struct Procedures {
    query: Query,
    free: Free,
    cancel: Cancel,
    extra_state: usize,
}

type Query = unsafe extern "C-unwind" fn(usize, *mut i32, &mut i32);
type Free = unsafe extern "C-unwind" fn(usize, &mut i32);
type Cancel = unsafe extern "C-unwind" fn(usize, &mut i32, &mut i32);

/// The error code that a callback leaves in its last argument.
fn ierror_of(call: impl FnOnce(&mut i32)) -> i32 {
    let mut ierror = 0;
    call(&mut ierror);
    ierror
}

impl Callbacks for Procedures {
    fn query(&self) -> Completion {
        // SAFETY: the program gave this procedure, for this state and a status.
        let call = |status| ierror_of(|ierror| unsafe { (self.query)(self.extra_state, status, ierror) });
        match StatusRef::filled_by(call) {
            Ok((status, code)) => Completion { status, error: codes::from_callback(code, "query function").err() },
            Err(error) => Err::<(), _>(error).into(),
        }
    }

    fn free(&self) -> Result<()> {
        // SAFETY: the program gave this procedure, for this state.
        codes::from_callback(ierror_of(|ierror| unsafe { (self.free)(self.extra_state, ierror) }), "free function")
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        // SAFETY: the program gave this procedure, for this state.
        let code = ierror_of(|ierror| unsafe { (self.cancel)(self.extra_state, &mut complete.into(), ierror) });
        codes::from_callback(code, "cancel function")
    }
}

pub fn grequest_start(
    query: Pointer,
    free: Pointer,
    cancel: Pointer,
    state: Address,
    request: Out<Request>,
) -> Result<()> {
    // SAFETY: the standard gives the three arguments these types.
    let procedures = unsafe {
        Procedures {
            query: transmute::<*mut u8, Query>(query.non_null()?.address),
            free: transmute::<*mut u8, Free>(free.non_null()?.address),
            cancel: transmute::<*mut u8, Cancel>(cancel.non_null()?.address),
            extra_state: state.get(),
        }
    };
    request.write(Generalized::start(procedures)?)
}

type Convert = unsafe extern "C-unwind" fn(*mut u8, &mut i32, &mut i64, *mut u8, &mut i64, &mut isize, &mut i32);
type Extent = unsafe extern "C-unwind" fn(&mut i32, *mut isize, &mut isize, &mut i32);

/// The extra state of the C functions that stand in for a representation's procedures.
struct Representation {
    /// For reading and for writing.
    conversions: [Option<Convert>; 2],
    extent: Extent,
    state: isize,
}

/// The count is little-endian, so one signature serves both widths.
extern "C-unwind" fn convert<const NTH: usize>(
    items: *mut u8,
    datatype: i64,
    mut count: i64,
    file_bytes: *mut u8,
    mut position: i64,
    own: &Representation,
) -> i32 {
    let (Some(procedure), mut state) = (own.conversions[NTH], own.state) else { return 0 };
    let datatype = &mut handle::to_int(c::DATATYPE_NULL, datatype);
    // SAFETY: the program registered it as a conversion procedure.
    ierror_of(|ierror| unsafe { procedure(items, datatype, &mut count, file_bytes, &mut position, &mut state, ierror) })
}

extern "C-unwind" fn extent_in_file(datatype: i64, extent: *mut isize, own: &Representation) -> i32 {
    let datatype = &mut handle::to_int(c::DATATYPE_NULL, datatype);
    // SAFETY: the program registered it as an extent procedure.
    ierror_of(|ierror| unsafe { (own.extent)(datatype, extent, &mut { own.state }, ierror) })
}

pub fn register_datarep(name: Str, read: Pointer, write: Pointer, extent: Pointer, state: isize) -> Result<()> {
    let stand_in = |given: Pointer, function: *const ()| {
        if given.address.is_null() { given } else { Pointer { address: function.cast_mut().cast(), ..given } }
    };
    // SAFETY: the standard gives the three arguments these types, and a representation is never removed.
    let own = unsafe {
        let conversions = [read, write].map(|given| transmute::<*mut u8, Option<Convert>>(given.address));
        let own =
            Representation { conversions, extent: transmute::<*mut u8, Extent>(extent.non_null()?.address), state };
        Address::from_c(stand_in(extent, Box::into_raw(Box::new(own)).cast()))?
    };
    let (read, write) = (stand_in(read, convert::<0> as _), stand_in(write, convert::<1> as _));
    super::file::register_datarep(name, read, write, stand_in(extent, extent_in_file as _), own)
}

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

type CopyProcedure<I> = unsafe extern "C-unwind" fn(&mut i32, &mut Key, &mut I, &mut I, &mut I, &mut i32, &mut i32);
type DeleteProcedure<I> = unsafe extern "C-unwind" fn(&mut i32, &mut Key, &mut I, &mut I, &mut i32);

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

pub fn create_keyval<T: Caches, I: Integer>(copy: Pointer, delete: Pointer, keyval: Out<Key>, state: I) -> Result<()> {
    // SAFETY: the standard gives the two arguments these types.
    let (copy, delete) = unsafe {
        let copy = transmute::<*mut u8, CopyProcedure<I>>(copy.non_null()?.address);
        (copy, transmute::<*mut u8, DeleteProcedure<I>>(delete.non_null()?.address))
    };
    keyval.write(Keyval::<T>::create(copy_callback(copy, state), delete_callback(delete, state))?)
}

pub fn set_attr<T: Caches, I: Integer>(object: Ref<T>, keyval: Key, attribute_val: I) -> Result<()> {
    attribute::set(&object.share(), own_key(keyval)?, attribute_val.value())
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

/// Its work is done by being called: the compiler cannot keep the buffer in a register.
pub fn f_sync_reg(_: Address) -> Result<()> {
    Ok(())
}

/// Keeps the low bits, so that the difference of two addresses is right.
pub fn address(location: Address, address: Out<i32>) -> Result<()> {
    address.write(location.get() as i32)
}

pub fn refuse<T: Owns>(object: Ref<T>, routine: Str, errorcode: Code, reason: Str) -> Result<()> {
    raise::invoke(&routine.lossy(), Error::new(errorcode, format_args!("{}", reason.lossy())), object.share());
    Ok(())
}
