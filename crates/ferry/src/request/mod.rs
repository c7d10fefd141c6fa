//! Requests, which own their memory and are futures.

mod handle;
#[cfg_attr(not(feature = "system"), path = "callbacks.rs")]
#[cfg_attr(feature = "system", path = "polling.rs")]
mod waking;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use handle::Handle;
use waking::Awaited;
pub(crate) use waking::{finish_unowned, may_wait};

use crate::ending::has_ended;
use crate::op::Registration;
use crate::raw::*;
use crate::sealed::Sealed;
use crate::{Funneled, Plain, Result, Status};

/// What a [`Request`] owns and gives back: `()`, a `Vec`, an `Arc` of a slice, or a receive's `Vec` and [`Status`].
pub trait Outcome: Sealed + Send + 'static {
    #[doc(hidden)]
    const IS_RECEIVE: bool = false;

    #[doc(hidden)]
    #[inline(always)]
    fn status(&mut self) -> Option<&mut MPI_Status> {
        None
    }
}

impl Sealed for () {}
impl<T: Plain> Sealed for Vec<T> {}
impl<T: Plain> Sealed for Arc<[T]> {}
impl<T: Plain> Sealed for (Vec<T>, Status) {}
impl Outcome for () {}
impl<T: Plain> Outcome for Vec<T> {}
impl<T: Plain> Outcome for Arc<[T]> {}

impl<T: Plain> Outcome for (Vec<T>, Status) {
    const IS_RECEIVE: bool = true;

    #[inline(always)]
    fn status(&mut self) -> Option<&mut MPI_Status> {
        Some(&mut self.1.0)
    }
}

/// An operation that is under way. Await it under any executor, or call [`wait`](Self::wait).
///
/// It owns the operation's memory, so forgetting it only leaks. If it is dropped, a receive is cancelled, or its
/// message lost if that is too late, and a send or a collective runs on. Only a file's read or write is waited for. To
/// keep a receive through a `select!` or a time-out, await `&mut request`.
///
/// ```
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> ferry::Result<()> {
///     ferry::launch(2)?;
///     let world = ferry::init()?;
///     let other = 1 - world.rank();
///     let (receive, send) = (world.ireceive(vec![0], other, 0)?, world.isend(vec![world.rank()], other, 0)?);
///     let ((received, _status), _sent) = tokio::try_join!(receive, send)?;
///     assert_eq!(received, [other]);
///     Ok(())
/// }
/// ```
#[must_use = "dropping a request cancels a receive, and hides any error"]
pub struct Request<T: Outcome, L = Funneled> {
    /// `None` once it has been given back or given up.
    outcome: Option<T>,
    kept: Option<Arc<Kept>>,
    /// Null once it has ended, or has passed into `awaited`.
    handle: Handle,
    awaited: Option<Awaited>,
    level: PhantomData<L>,
}

type Ended = Result<MPI_Status>;

/// Something else that must last as long as an operation.
pub enum Kept {
    /// The closure is dropped last.
    Closure { _registration: Registration, _closure: Arc<dyn Send + Sync> },
    /// Closing is collective, so it must not depend on how soon an abandoned operation happens to end.
    File,
}

impl<T: Outcome, L> Request<T, L> {
    /// The operation must use no memory but the outcome's heap, and `L` must be the level of its object.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: MPI_Request, outcome: T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::keeping(raw, outcome, None) }
    }

    /// Like `new`. Any thread may drop what is kept.
    #[inline(always)]
    pub(crate) unsafe fn keeping(raw: MPI_Request, outcome: T, kept: Option<Arc<Kept>>) -> Self {
        Self { outcome: Some(outcome), kept, handle: Handle(raw), awaited: None, level: PhantomData }
    }

    /// Blocks until the operation has ended.
    ///
    /// # Panics
    /// If it has been awaited to its end.
    #[inline(always)]
    pub fn wait(self) -> Result<T> {
        // In pieces, it stays in registers. A waker that is dropped below may panic, which must free nothing.
        let mut this = ManuallyDrop::new(self);
        let mut outcome = ManuallyDrop::new(this.outcome.take().unwrap_or_else(|| over()));
        let (kept, mut handle) = (ManuallyDrop::new(this.kept.take()), this.handle.take());
        let mut status = MPI_Status::default();
        let ended = match this.awaited.take() {
            // SAFETY: the status is ours.
            None => unsafe { handle.wait_into(if T::IS_RECEIVE { &mut status } else { MPI_STATUS_IGNORE }) },
            Some(awaited) => {
                let (rest, ended) = awaited.wait();
                handle = rest;
                ended.map(|own| status = own)
            }
        };
        fill(outcome.status(), status);
        let (outcome, kept) = (ManuallyDrop::into_inner(outcome), ManuallyDrop::into_inner(kept));
        match ended {
            Ok(()) => Ok(outcome),
            Err(error) => {
                // SAFETY: it is the same request again. Dropping it deals with an operation that is still pending.
                drop(unsafe { Self::keeping(handle.0, outcome, kept) });
                Err(error)
            }
        }
    }

    /// Whether the operation has ended, so that [`wait`](Self::wait) would not block.
    pub fn is_done(&mut self) -> bool {
        self.awaited.as_ref().map_or_else(|| self.handle.is_done(), Awaited::is_done)
    }

    /// Has `callback` called when the operation ends, by Ferry's progress thread or within some MPI call.
    ///
    /// Futures and other callbacks wait for it. So it should be short, and must not wait for a future, nor for a lock
    /// that a thread holds around a call of this crate. A panic in it aborts the process. That of a receive is not
    /// called once the process is exiting. The `system` feature lacks this.
    ///
    /// ```
    /// # fn main() -> ferry::Result<()> {
    /// let (world, (sender, receiver)) = (ferry::init()?, std::sync::mpsc::channel());
    /// world.ireceive(vec![0], world.rank(), 0)?.then(move |ended| sender.send(ended).unwrap());
    /// world.send(&5, world.rank(), 0)?;
    /// assert_eq!(receiver.recv().unwrap()?.0, [5]);
    /// # Ok(()) }
    /// ```
    #[cfg(not(feature = "system"))]
    pub fn then(mut self, callback: impl FnOnce(Result<T>) + Send + 'static) {
        // A file waits for the requests that it knows weakly, since its owner cannot.
        let file = self.kept.as_ref().filter(|_| self.is_on_file()).map(Arc::downgrade);
        let (awaited, kept) = (self.take_awaited(), (self.kept.take().filter(|_| file.is_none()), file));
        let Some(mut outcome) = self.outcome.take() else { over() };
        awaited.then(move |ended| {
            // The callback may have the file closed.
            drop(kept);
            callback(ended.map(|status| fill(outcome.status(), status)).map(|()| outcome));
        });
    }

    fn take_awaited(&mut self) -> Awaited {
        self.awaited.take().unwrap_or_else(|| Awaited::new(self.handle.take(), T::IS_RECEIVE))
    }

    fn is_on_file(&self) -> bool {
        matches!(self.kept.as_deref(), Some(Kept::File))
    }

    fn cancel_receive(&mut self) {
        match &mut self.awaited {
            Some(awaited) => awaited.cancel(),
            None => self.handle.cancel(),
        }
    }

    /// The outcome is freed only once the operation has ended.
    #[cold]
    #[inline(never)]
    fn give_up(&mut self) {
        // A waker that is dropped below may panic.
        let owned = ManuallyDrop::new((self.outcome.take(), self.kept.clone()));
        if has_ended() {
            return;
        }
        if self.is_on_file() {
            if let Some(awaited) = self.awaited.take_if(|_| may_wait()) {
                self.handle = awaited.wait().0;
            }
            _ = self.handle.wait();
        } else if T::IS_RECEIVE {
            self.cancel_receive();
        }
        self.handle.test();
        match self.handle.is_null() && self.awaited.is_none() {
            true => drop(ManuallyDrop::into_inner(owned)),
            false => self.take_awaited().disown(ManuallyDrop::into_inner(owned)),
        }
    }
}

impl<T: Plain, L> Request<(Vec<T>, Status), L> {
    /// Ends the receive unless a message has matched it. [`Status::is_cancelled`] then tells which. A file's read goes on.
    pub fn cancel(&mut self) {
        if !self.is_on_file() {
            self.cancel_receive();
        }
    }
}

#[inline(always)]
fn fill(place: Option<&mut MPI_Status>, status: MPI_Status) {
    place.into_iter().for_each(|place| *place = status);
}

#[cold]
fn over() -> ! {
    panic!("the request has given its outcome already")
}

/// MPI knows only the addresses of what lies on the heap.
impl<T: Outcome, L> Unpin for Request<T, L> {}

impl<T: Outcome, L> Future for Request<T, L> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let this = self.get_mut();
        let Some(outcome) = &mut this.outcome else { over() };
        let ended = match this.awaited.is_none().then(|| this.handle.test()).flatten() {
            Some(ended) => ended,
            None => {
                let awaited = this.awaited.get_or_insert_with(|| Awaited::new(this.handle.take(), T::IS_RECEIVE));
                ready!(awaited.poll(context.waker()))
            }
        };
        let filled = ended.map(|status| fill(outcome.status(), status)).inspect_err(|_| this.give_up());
        this.kept = None;
        Poll::Ready(filled.map(|()| this.outcome.take().unwrap_or_else(|| over())))
    }
}

impl<T: Outcome, L> Drop for Request<T, L> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.outcome.is_some() {
            self.give_up();
        }
    }
}
