//! Generalized requests, which the program completes itself.

use std::sync::Arc;
use std::task::Waker;

use rustc_hash::FxHashMap;

use super::{Request, Requests};
use crate::error;
use crate::error::Result;
use crate::object::Handle;
use crate::progress::{Activity, Pending};
use crate::status::Completion;
use crate::sync::Mutex;

pub trait Callbacks: Send + Sync + 'static {
    fn query(&self) -> Completion;
    fn free(&self) -> Result<()>;
    fn cancel(&self, complete: bool) -> Result<()>;
}

pub(super) struct Generalized {
    callbacks: Box<dyn Callbacks>,
    state: Mutex<Flags>,
}

#[derive(Default)]
struct Flags {
    complete: bool,
    released: bool,
    waker: Option<Waker>,
}

/// Those not yet completed. The program may free a request first and complete it, by the same handle, later.
pub(super) type Incomplete = FxHashMap<Handle, Arc<Generalized>>;

impl Requests {
    pub fn start_generalized(&self, callbacks: impl Callbacks) -> Result<Request> {
        let operation = Arc::new(Generalized { callbacks: Box::new(callbacks), state: Mutex::default() });
        let (mut incomplete, mut passed_over) = (self.generalized.lock(), Vec::new());
        let request = loop {
            let request = self.add(self.progress.first_endpoint(), Activity::Other(operation.clone()))?;
            if !incomplete.contains_key(&request.0) {
                break request;
            }
            // The handle has come round again, while the program still has to complete the request that it freed.
            passed_over.push(request);
        };
        passed_over.into_iter().try_for_each(|request| self.remove(request).map(drop))?;
        incomplete.insert(request.0, operation);
        Ok(request)
    }

    pub(crate) fn any_generalized_incomplete(&self) -> bool {
        !self.generalized.lock().is_empty()
    }

    pub fn complete_generalized(&self, request: Request) -> Result<()> {
        let operation = self.generalized.lock().remove(&request.0);
        let operation = operation.ok_or_else(|| error!(Request, "request is not an incomplete generalized request"))?;
        let outcome = operation.mark(|flags| &mut flags.complete);
        self.progress.wake_waiters();
        outcome
    }
}

impl Generalized {
    /// Sets a flag. Whichever of the two comes last calls the program's free function.
    fn mark(&self, flag: impl FnOnce(&mut Flags) -> &mut bool) -> Result<()> {
        let mut flags = self.state.lock();
        *flag(&mut flags) = true;
        let (finished, waker) = (flags.complete && flags.released, flags.waker.take());
        drop(flags);
        waker.into_iter().for_each(Waker::wake);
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

    fn wake_at_end(&self, waker: &Waker) {
        self.state.lock().waker = Some(waker.clone());
    }

    fn cancel(&self) -> Result<()> {
        self.callbacks.cancel(self.is_complete())
    }

    fn release(&self) -> Result<()> {
        self.mark(|flags| &mut flags.released)
    }
}
