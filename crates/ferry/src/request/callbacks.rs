//! Waking futures from Ferry's continuations, which its progress thread runs while the program's threads sleep.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, mpsc};
use std::task::{Poll, Waker};

use super::{Ended, Handle};
use crate::ending::has_ended;
use crate::error::{abort, check, output};
use crate::raw::*;
use crate::{Result, lock};

/// The continuation requests for receives, and for the other operations, which peers may be waiting for.
static RECEIVES: OnceLock<MPI_Request> = OnceLock::new();
static OTHERS: OnceLock<MPI_Request> = OnceLock::new();

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// A callback that waited for another might wait for ever, since they run in turn.
pub(crate) fn may_wait() -> bool {
    !IS_IN_CALLBACK.get()
}

fn start_queue() -> Result<MPI_Request> {
    // SAFETY: the outputs are ours. Ferry takes calls from any thread.
    unsafe {
        let mut info = output(|info| MPI_Info_create(info))?;
        check(MPI_Info_set(info, c"mpi_continue_thread".as_ptr(), c"any".as_ptr()))?;
        let mut queue = output(|queue| MPIX_Continue_init(0, 0, info, queue))?;
        check(MPI_Info_free(&mut info))?;
        check(MPI_Start(&mut queue)).map(|()| queue)
    }
}

/// Calls `then` once the request has ended, after those of the same queue that ended earlier.
fn continue_with<F: FnOnce(Ended) + Send + 'static>(mut handle: Handle, queue: MPI_Request, then: F) {
    unsafe extern "C" fn call<F: FnOnce(Ended)>(code: c_int, data: *mut c_void) -> c_int {
        // SAFETY: it is the box below, and a continuation runs once.
        let (status, then) = *unsafe { Box::from_raw(data.cast::<(MPI_Status, F)>()) };
        let was_in_callback = IS_IN_CALLBACK.replace(true);
        then(check(code).map(|()| status));
        IS_IN_CALLBACK.set(was_in_callback);
        MPI_SUCCESS
    }
    let data = Box::into_raw(Box::new((MPI_Status::default(), then)));
    let flags = MPIX_CONT_REQUESTS_FREE | MPIX_CONT_INVOKE_FAILED;
    // SAFETY: the box lasts until the callback, and with it the status.
    let code = unsafe { MPIX_Continue(&mut handle.0, Some(call::<F>), data.cast(), flags, &raw mut (*data).0, queue) };
    // Once the queues are gone, the operation is leaked like any other handle.
    check(code).unwrap_or_else(|error| {
        if !has_ended() {
            cannot_await(error)
        }
    });
}

fn cannot_await(error: crate::Error) -> ! {
    abort(format_args!("a request could not be awaited ({error})"))
}

/// For when MPI ends. No request may be awaited afterwards.
pub(crate) unsafe fn finish_unowned() {
    OTHERS.get().filter(|_| may_wait()).map(|&queue| Handle(queue).wait());
    for &queue in [&RECEIVES, &OTHERS].into_iter().flat_map(OnceLock::get) {
        // SAFETY: the caller's promise.
        unsafe { MPI_Request_free(&mut { queue }) };
    }
}

enum Slot {
    Pending(Option<Waker>),
    Passed(Box<dyn FnOnce(Ended) + Send>),
    Ended(Ended),
}

struct Shared {
    slot: Mutex<Slot>,
    has_ended: Condvar,
    /// It dies just before its continuation runs.
    raw: MPI_Request,
    queue: MPI_Request,
}

/// A request that a continuation has taken over.
pub(super) struct Awaited(Arc<Shared>);

impl Awaited {
    pub fn new(handle: Handle, is_receive: bool) -> Self {
        let queue = if is_receive { &RECEIVES } else { &OTHERS };
        let queue = *queue.get_or_init(|| start_queue().unwrap_or_else(|error| cannot_await(error)));
        let slot = Mutex::new(Slot::Pending(None));
        let shared = Arc::new(Shared { slot, has_ended: Condvar::new(), raw: handle.0, queue });
        let awaited = Self(shared.clone());
        continue_with(handle, queue, move |ended| {
            let before = std::mem::replace(&mut *lock(&shared.slot), Slot::Ended(ended.clone()));
            match before {
                // It might post the next receive, with what `finish_unowned` and its kin have freed.
                Slot::Passed(callback) if is_receive && has_ended() => std::mem::forget(callback),
                Slot::Passed(callback) => callback(ended),
                Slot::Pending(Some(waker)) => waker.wake(),
                _ => shared.has_ended.notify_one(),
            }
        });
        awaited
    }

    /// Gives `next` back with the end, if that has come. Wakers and callbacks are run and dropped outside the lock.
    fn replace(&self, next: Slot) -> Option<(Ended, Slot)> {
        let mut slot = lock(&self.0.slot);
        if let Slot::Ended(ended) = &*slot {
            return Some((ended.clone(), next));
        }
        let _earlier = std::mem::replace(&mut *slot, next);
        drop(slot);
        None
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Ended> {
        self.replace(Slot::Pending(Some(waker.clone()))).map_or(Poll::Pending, |(ended, _)| Poll::Ready(ended))
    }

    /// The continuation leaves no request behind.
    pub fn wait(self) -> (Handle, Ended) {
        self.replace(Slot::Pending(None));
        let mut slot = lock(&self.0.slot);
        loop {
            match &*slot {
                Slot::Ended(ended) => return (Handle(MPI_REQUEST_NULL), ended.clone()),
                _ => slot = self.0.has_ended.wait(slot).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(*lock(&self.0.slot), Slot::Ended(_))
    }

    pub fn then(self, callback: impl FnOnce(Ended) + Send + 'static) {
        if let Some((ended, Slot::Passed(callback))) = self.replace(Slot::Passed(Box::new(callback))) {
            callback(ended);
        }
    }

    /// Drops `owned` once the operation has ended.
    pub fn disown(self, owned: impl Send + 'static) {
        self.then(move |_| drop(owned));
    }

    /// Only another continuation of the same queue can be sure that the request is alive.
    pub fn cancel(&mut self) {
        if self.is_done() {
            return;
        }
        let (same, (sender, has_run)) = (Self(self.0.clone()), mpsc::channel::<()>());
        continue_with(Handle(MPI_REQUEST_NULL), self.0.queue, move |_| {
            if !same.is_done() {
                Handle(same.0.raw).cancel();
            }
            drop(sender);
        });
        // Otherwise it could still take a message that the caller has yet to ask for.
        if may_wait() {
            _ = has_run.recv();
        }
    }
}
