//! Request handles. The core keeps their table, in its endpoints.

use ferry_core::error::{Class, Error, Result};
use ferry_core::object::Handle;
use ferry_core::request::Request;

use super::{bad_handle, show, table};
use crate::abi::{c, trim_handle};
use crate::argument::{Decode, Encode};

impl Decode for Request {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        let handle = as_stored(value).or_else(|| table::dynamic(trim_handle(value)));
        handle.map(Request).ok_or_else(|| not_a_request(value))
    }

    fn show(value: i64) -> String {
        show(c::REQUEST_NULL, value)
    }
}

/// A handle that is read from memory comes with its sign extended, whatever its width.
#[inline(always)]
fn as_stored(value: i64) -> Option<Handle> {
    (value as u64 >= i64::from(Handle::first(0, 0).to_int()) as u64).then(|| Handle::from_int(value as i32)).flatten()
}

#[cold]
#[inline(never)]
fn not_a_request(value: i64) -> Error {
    bad_handle(c::REQUEST_NULL, Class::Request, "request", trim_handle(value))
}

impl Decode for Option<Request> {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        if let Some(handle) = as_stored(value) {
            return Ok(Some(Request(handle)));
        }
        if trim_handle(value) == c::REQUEST_NULL.value() { Ok(None) } else { Request::decode(value).map(Some) }
    }

    fn show(value: i64) -> String {
        Request::show(value)
    }
}

impl Encode for Request {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        Ok(self.0.to_int().into())
    }
}

impl Encode for Option<Request> {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        self.map_or(Ok(c::REQUEST_NULL.value()), Encode::encode)
    }
}
