//! Generalized requests.

use ferry_core::request::Callbacks;

use super::prelude::*;
use crate::codes;

type Query = unsafe extern "C-unwind" fn(usize, *mut i32) -> i32;
type Free = unsafe extern "C-unwind" fn(usize) -> i32;
type Cancel = unsafe extern "C-unwind" fn(usize, i32) -> i32;

/// The program's callbacks in any language, bound to their state. Each returns an error code.
pub struct Functions {
    /// Takes a status.
    pub query: Box<dyn Fn(*mut i32) -> i32 + Send + Sync>,
    pub free: Box<dyn Fn() -> i32 + Send + Sync>,
    /// Takes whether the request is complete.
    pub cancel: Box<dyn Fn(i32) -> i32 + Send + Sync>,
}

impl Callbacks for Functions {
    fn query(&self) -> Completion {
        match StatusRef::filled_by(&self.query) {
            Ok((status, code)) => Completion { status, error: codes::from_callback(code, "query function").err() },
            Err(error) => Err::<(), _>(error).into(),
        }
    }

    fn free(&self) -> Result<()> {
        codes::from_callback((self.free)(), "free function")
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        codes::from_callback((self.cancel)(complete.into()), "cancel function")
    }
}

/// A null function does nothing.
pub fn grequest_start(
    query: Option<Query>,
    free: Option<Free>,
    cancel: Option<Cancel>,
    extra_state: Address,
    request: Out<Request>,
) -> Result<()> {
    let state = extra_state.get();
    // SAFETY: the program gave these functions, for this state.
    let functions = unsafe {
        Functions {
            query: Box::new(move |status| query.map_or(0, |query| query(state, status))),
            free: Box::new(move || free.map_or(0, |free| free(state))),
            cancel: Box::new(move |complete| cancel.map_or(0, |cancel| cancel(state, complete))),
        }
    };
    request.write(runtime().requests.start_generalized(functions)?)
}

pub fn grequest_complete(request: Request) -> Result<()> {
    runtime().requests.complete_generalized(request)
}
