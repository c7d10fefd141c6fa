//! Starting, cancelling and freeing requests, and generalized requests.

use std::mem::transmute;

use ferry_core::request::{Callbacks, Generalized};

use super::completion::at_index;
use super::prelude::*;
use crate::codes;

pub fn start(request: InOut<Request>) -> Result<()> {
    request.read()?.start()
}

pub fn startall(Count(count): Count, requests: Array<Request>) -> Result<()> {
    (0..count).try_for_each(|index| requests.get(index)?.start().map_err(|error| at_index(error, index)))
}

pub fn cancel(request: InOut<Request>) -> Result<()> {
    request.read()?.cancel()
}

pub fn request_free(request: InOut<Request>) -> Result<()> {
    let freed = request.read()?;
    freed.check_freeable()?;
    request.write(None::<Request>)?;
    freed.free()
}

type Query = unsafe extern "C-unwind" fn(usize, *mut i32) -> i32;
type Free = unsafe extern "C-unwind" fn(usize) -> i32;
type Cancel = unsafe extern "C-unwind" fn(usize, i32) -> i32;

/// A null function does nothing.
struct Functions {
    query: Option<Query>,
    free: Option<Free>,
    cancel: Option<Cancel>,
    extra_state: usize,
}

impl Callbacks for Functions {
    fn query(&self) -> Completion {
        // SAFETY: the program gave this function, for this state and a status.
        let call = |status| self.query.map_or(0, |query| unsafe { query(self.extra_state, status) });
        match StatusRef::filled_by(call) {
            Ok((status, code)) => Completion { status, error: codes::from_callback(code, "query function").err() },
            Err(error) => Err::<(), _>(error).into(),
        }
    }

    fn free(&self) -> Result<()> {
        // SAFETY: the program gave this function, for this state.
        codes::from_callback(self.free.map_or(0, |free| unsafe { free(self.extra_state) }), "free function")
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        // SAFETY: the program gave this function, for this state.
        let code = self.cancel.map_or(0, |cancel| unsafe { cancel(self.extra_state, complete.into()) });
        codes::from_callback(code, "cancel function")
    }
}

pub fn grequest_start(
    query: Pointer,
    free: Pointer,
    cancel: Pointer,
    extra_state: Address,
    request: Out<Request>,
) -> Result<()> {
    // SAFETY: the standard gives the three arguments these types.
    let functions = unsafe {
        Functions {
            query: transmute::<*mut u8, Option<Query>>(query.address),
            free: transmute::<*mut u8, Option<Free>>(free.address),
            cancel: transmute::<*mut u8, Option<Cancel>>(cancel.address),
            extra_state: extra_state.get(),
        }
    };
    request.write(Generalized::start(functions)?)
}

pub fn grequest_complete(request: Request) -> Result<()> {
    Generalized::complete(request)
}
