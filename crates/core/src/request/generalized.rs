//! Generalized requests, which the program completes itself.

use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Activity, Pending, Request};
use crate::error::Result;
use crate::object::Handle;
use crate::status::Completion;
use crate::sync::Mutex;
use crate::{error, progress};

pub trait Callbacks: Send + Sync + 'static {
    fn query(&self) -> Completion;
    fn free(&self) -> Result<()>;
    fn cancel(&self, complete: bool) -> Result<()>;
}

pub struct Generalized {
    callbacks: Box<dyn Callbacks>,
    state: Mutex<Flags>,
}

#[derive(Default)]
struct Flags {
    complete: bool,
    released: bool,
}

/// Those not yet completed. The program may free a request first and complete it, by the same handle, later.
static INCOMPLETE: Mutex<FxHashMap<Handle, Arc<Generalized>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

impl Generalized {
    pub fn start(callbacks: impl Callbacks) -> Result<Request> {
        let operation = Arc::new(Generalized { callbacks: Box::new(callbacks), state: Mutex::default() });
        let (mut incomplete, mut passed_over) = (INCOMPLETE.lock(), Vec::new());
        let request = loop {
            let request = Request::new(Activity::Other(operation.clone()))?;
            if !incomplete.contains_key(&request.0) {
                break request;
            }
            // The handle has come round again, while the program still has to complete the request that it freed.
            passed_over.push(request);
        };
        passed_over.into_iter().try_for_each(|request| request.remove().map(drop))?;
        incomplete.insert(request.0, operation);
        Ok(request)
    }

    pub(crate) fn any_incomplete() -> bool {
        !INCOMPLETE.lock().is_empty()
    }

    pub fn complete(request: Request) -> Result<()> {
        let operation = INCOMPLETE.lock().remove(&request.0);
        let operation = operation.ok_or_else(|| error!(Request, "request is not an incomplete generalized request"))?;
        let outcome = operation.mark(|flags| &mut flags.complete);
        progress::wake_waiters();
        outcome
    }

    /// Sets a flag. Whichever of the two comes last calls the program's free function.
    fn mark(&self, flag: impl FnOnce(&mut Flags) -> &mut bool) -> Result<()> {
        let mut flags = self.state.lock();
        *flag(&mut flags) = true;
        let finished = flags.complete && flags.released;
        drop(flags);
        if finished { self.callbacks.free() } else { Ok(()) }
    }
}

impl Pending for Generalized {
    fn is_complete(&self) -> bool {
        self.state.lock().complete
    }

    fn completion(&self) -> Completion {
        self.callbacks.query()
    }

    fn cancel(&self) -> Result<()> {
        self.callbacks.cancel(self.is_complete())
    }

    fn release(&self) -> Result<()> {
        self.mark(|flags| &mut flags.released)
    }
}
