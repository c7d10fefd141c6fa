//! Waking futures from Ferry's continuations, which its progress thread runs while the program's threads sleep.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, mpsc};
use std::task::{Poll, Waker};

use super::{Operation, Outcome};
use crate::error::{check, output};
use crate::raw::*;
use crate::{Result, lock};

/// The continuation requests for receives, and for the other operations, which peers may be waiting for.
static RECEIVES: OnceLock<MPI_Request> = OnceLock::new();
static OTHERS: OnceLock<MPI_Request> = OnceLock::new();

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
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

/// Calls `then` with the subject once the request has ended. `places` gives the request and its status.
fn continue_with<T: Outcome, S: Send, F: FnOnce(S, c_int) + Send>(
    subject: S,
    places: impl FnOnce(&mut S) -> (MPI_Request, *mut MPI_Status),
    then: F,
) {
    unsafe extern "C" fn call<S, F: FnOnce(S, c_int)>(code: c_int, data: *mut c_void) -> c_int {
        // SAFETY: it is the box below, and a continuation runs once.
        let (subject, then) = *unsafe { Box::from_raw(data.cast::<(S, F)>()) };
        let was_in_callback = IS_IN_CALLBACK.replace(true);
        then(subject, code);
        IS_IN_CALLBACK.set(was_in_callback);
        MPI_SUCCESS
    }
    let data = Box::into_raw(Box::new((subject, then)));
    let queue = if T::IS_RECEIVE { &RECEIVES } else { &OTHERS };
    let queue = *queue.get_or_init(|| start_queue().expect("a continuation request can be made"));
    let flags = MPIX_CONT_REQUESTS_FREE | MPIX_CONT_INVOKE_FAILED;
    // SAFETY: the box lasts until the callback, and with it the status and the operation's memory.
    let attached = unsafe {
        let (mut request, status) = places(&mut (*data).0);
        MPIX_Continue(&mut request, Some(call::<S, F>), data.cast(), flags, status, queue)
    };
    check(attached).expect("a live request takes a continuation");
}

pub(super) fn attach<T: Outcome>(operation: Operation<T>, callback: impl FnOnce(Result<T>) + Send + 'static) {
    let conclude = |Operation { outcome, kept, .. }, code| {
        // Whoever hears of the end may close the file at once.
        drop(kept);
        callback(check(code).map(|()| outcome));
    };
    continue_with::<T, _, _>(operation, |operation| (operation.raw, operation.outcome.status()), conclude);
}

pub(super) fn disown<T: Outcome>(operation: Operation<T>) {
    attach(operation, drop);
}

/// For when MPI ends. No request may be awaited afterwards.
pub(crate) unsafe fn finish_unowned() {
    // SAFETY: the requests are ours, and are not used again.
    unsafe {
        OTHERS.get().map(|&queue| MPI_Wait(&mut { queue }, null_mut()));
        [&RECEIVES, &OTHERS]
            .into_iter()
            .flat_map(OnceLock::get)
            .for_each(|&queue| _ = MPI_Request_free(&mut { queue }));
    }
}

type Callback<T> = Box<dyn FnOnce(Result<T>) + Send>;

enum Slot<T> {
    Pending(Option<Waker>),
    Passed(Callback<T>),
    Ended(Result<T>),
    Taken,
}

/// An operation whose continuation owns it.
pub(super) struct Awaited<T> {
    raw: MPI_Request,
    is_on_file: bool,
    shared: Arc<(Mutex<Slot<T>>, Condvar)>,
}

impl<T> Slot<T> {
    fn take(&mut self) -> Option<Result<T>> {
        match std::mem::replace(self, Slot::Taken) {
            Slot::Ended(ended) => return Some(ended),
            other => *self = other,
        }
        None
    }
}

impl<T: Outcome> Awaited<T> {
    pub fn new(operation: Operation<T>) -> Self {
        let shared = Arc::new((Mutex::new(Slot::Pending(None)), Condvar::new()));
        let awaited = Self { raw: operation.raw, is_on_file: operation.is_on_file(), shared: shared.clone() };
        attach(operation, move |ended| {
            let mut slot = lock(&shared.0);
            match std::mem::replace(&mut *slot, Slot::Taken) {
                Slot::Passed(callback) => {
                    drop(slot);
                    callback(ended);
                }
                before => {
                    *slot = Slot::Ended(ended);
                    drop(slot);
                    if let Slot::Pending(Some(waker)) = before { waker.wake() } else { shared.1.notify_one() }
                }
            }
        });
        awaited
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T>> {
        let (waker, mut slot) = (waker.clone(), lock(&self.shared.0));
        let Some(ended) = slot.take() else {
            // Dropping a waker can do anything, so the lock goes first.
            let _earlier = std::mem::replace(&mut *slot, Slot::Pending(Some(waker)));
            drop(slot);
            return Poll::Pending;
        };
        Poll::Ready(ended)
    }

    pub fn wait(mut self) -> Result<T> {
        self.forget_waker();
        let is_pending = |slot: &mut Slot<T>| matches!(slot, Slot::Pending(_));
        let slot = self.shared.1.wait_while(lock(&self.shared.0), is_pending);
        slot.unwrap_or_else(PoisonError::into_inner).take().expect("it has ended")
    }

    fn forget_waker(&mut self) {
        let _waker = if let Slot::Pending(waker) = &mut *lock(&self.shared.0) { waker.take() } else { None };
    }

    pub fn is_done(&self) -> bool {
        !matches!(*lock(&self.shared.0), Slot::Pending(_))
    }

    pub fn then(self, callback: Callback<T>) {
        let mut slot = lock(&self.shared.0);
        let Some(ended) = slot.take() else {
            let _waker = std::mem::replace(&mut *slot, Slot::Passed(callback));
            return drop(slot);
        };
        drop(slot);
        callback(ended);
    }

    /// The handle dies just before its continuation runs. Those of one queue run in turn, so another can rely on it.
    pub fn cancel(&mut self) {
        if self.is_on_file || self.is_done() {
            return;
        }
        let (sender, has_run) = mpsc::channel::<()>();
        let (mut raw, places) = (self.raw, |_: &mut _| (MPI_REQUEST_NULL, MPI_STATUS_IGNORE));
        continue_with::<T, _, _>(self.shared.clone(), places, move |shared, _| {
            if matches!(*lock(&shared.0), Slot::Pending(_) | Slot::Passed(_)) {
                // SAFETY: the request is still alive.
                unsafe { MPI_Cancel(&mut raw) };
            }
            drop(sender);
        });
        // Otherwise it could still take a message that the caller has yet to ask for. A callback would wait for itself.
        if !IS_IN_CALLBACK.get() {
            _ = has_run.recv();
        }
    }

    pub fn give_up(mut self) {
        self.forget_waker();
        if self.is_on_file && !IS_IN_CALLBACK.get() {
            _ = self.wait();
        } else if T::IS_RECEIVE {
            self.cancel();
        }
    }
}
