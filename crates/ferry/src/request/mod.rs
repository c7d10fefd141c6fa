//! Requests, which own their memory and are futures.

#[cfg_attr(not(feature = "system"), path = "callbacks.rs")]
#[cfg_attr(feature = "system", path = "polling.rs")]
mod waking;

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use waking::Awaited;
pub(crate) use waking::finish_unowned;

use crate::ending::has_ended;
use crate::error::{check, output};
use crate::raw::*;
use crate::sealed::Sealed;
use crate::{Funneled, Plain, Result, Status};

/// What a [`Request`] owns and gives back: `()`, a `Vec`, an `Arc` of a slice, or a receive's `Vec` and [`Status`].
pub trait Outcome: Sealed + Send + 'static {
    #[doc(hidden)]
    const IS_RECEIVE: bool = false;

    #[doc(hidden)]
    #[inline(always)]
    fn status(&mut self) -> *mut MPI_Status {
        MPI_STATUS_IGNORE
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
    fn status(&mut self) -> *mut MPI_Status {
        &raw mut self.1.0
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
    state: State<T>,
    level: PhantomData<L>,
}

enum State<T: Outcome> {
    Started(Operation<T>),
    Awaited(Awaited<T>),
    Over,
}

/// Something else that must last as long as an operation.
pub enum Kept {
    Nothing,
    Closure(Arc<dyn Send + Sync>),
    /// Closing is collective, so it must not depend on how soon an abandoned operation happens to end.
    File(Arc<()>),
}

/// It must not be dropped until `raw` is null.
struct Operation<T> {
    raw: MPI_Request,
    outcome: T,
    kept: Kept,
}

impl<T: Outcome> Operation<T> {
    /// `None` while it is pending. After an error it may be pending too.
    fn test(&mut self) -> Option<Result<()>> {
        // SAFETY: the request is ours.
        let flag = output(|flag| unsafe { MPI_Test(&mut self.raw, flag, self.outcome.status()) });
        flag.map(|flag| (flag != 0).then_some(())).transpose()
    }

    #[inline(always)]
    fn wait(mut self) -> Result<T> {
        // SAFETY: the request is ours.
        let ended = check(unsafe { MPI_Wait(&mut self.raw, self.outcome.status()) });
        self.conclude(ended)
    }

    #[inline(always)]
    fn conclude(self, ended: Result<()>) -> Result<T> {
        match ended {
            Ok(()) => Ok(self.outcome),
            Err(error) => {
                self.give_up();
                Err(error)
            }
        }
    }

    fn is_on_file(&self) -> bool {
        matches!(self.kept, Kept::File(_))
    }

    fn cancel(&mut self) {
        if !self.is_on_file() {
            // SAFETY: the request is ours, and not null.
            unsafe { MPI_Cancel(&mut self.raw) };
        }
    }

    #[cold]
    fn give_up(mut self) {
        if self.raw != MPI_REQUEST_NULL && T::IS_RECEIVE {
            self.cancel();
        }
        match self.is_on_file() {
            // SAFETY: the request is ours.
            true => _ = unsafe { MPI_Wait(&mut self.raw, MPI_STATUS_IGNORE) },
            false => _ = self.test(),
        }
        if self.raw != MPI_REQUEST_NULL {
            waking::disown(self);
        }
    }
}

impl<T: Outcome, L> Request<T, L> {
    /// The operation must use no memory but the outcome's heap, and `L` must be the level of its object.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: MPI_Request, outcome: T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::keeping(raw, outcome, Kept::Nothing) }
    }

    /// Like `new`. Any thread may drop what is kept.
    #[inline(always)]
    pub(crate) unsafe fn keeping(raw: MPI_Request, outcome: T, kept: Kept) -> Self {
        Self { state: State::Started(Operation { raw, outcome, kept }), level: PhantomData }
    }

    #[inline(always)]
    fn into_state(self) -> State<T> {
        mem::replace(&mut ManuallyDrop::new(self).state, State::Over)
    }

    /// Blocks until the operation has ended.
    ///
    /// # Panics
    /// If it has been awaited to its end.
    #[inline]
    pub fn wait(self) -> Result<T> {
        match self.into_state() {
            State::Started(operation) => operation.wait(),
            State::Awaited(awaited) => awaited.wait(),
            State::Over => over(),
        }
    }

    /// Whether the operation has ended, so that [`wait`](Self::wait) would not block.
    pub fn is_done(&mut self) -> bool {
        match &mut self.state {
            State::Started(operation) => operation.is_done(),
            State::Awaited(awaited) => awaited.is_done(),
            State::Over => true,
        }
    }

    /// Has `callback` called when the operation ends, by Ferry's progress thread or within some MPI call.
    ///
    /// Futures and other callbacks wait for it. So it should be short, and must not wait for a future, nor for a lock
    /// that a thread holds around a call of this crate. A panic in it aborts the process. The `system` feature lacks this.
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
    pub fn then(self, callback: impl FnOnce(Result<T>) + Send + 'static) {
        match self.into_state() {
            State::Started(operation) => waking::attach(operation, callback),
            State::Awaited(awaited) => awaited.then(Box::new(callback)),
            State::Over => over(),
        }
    }
}

impl<T> Operation<T> {
    fn is_done(&self) -> bool {
        // SAFETY: the request is ours.
        !matches!(output(|flag| unsafe { MPI_Request_get_status(self.raw, flag, MPI_STATUS_IGNORE) }), Ok(0))
    }
}

impl<T: Plain, L> Request<(Vec<T>, Status), L> {
    /// Ends the receive unless a message has matched it. [`Status::is_cancelled`] then tells which.
    pub fn cancel(&mut self) {
        match &mut self.state {
            State::Started(operation) => operation.cancel(),
            State::Awaited(awaited) => awaited.cancel(),
            State::Over => {}
        }
    }
}

#[cold]
fn over() -> ! {
    panic!("the request has given its outcome already")
}

/// MPI knows only the addresses of what lies on the heap.
impl<T: Outcome, L> Unpin for Request<T, L> {}

impl<T: Outcome, L> Future for Request<T, L> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.state = match mem::replace(&mut self.state, State::Over) {
            State::Started(mut operation) => match operation.test() {
                Some(ended) => return Poll::Ready(operation.conclude(ended)),
                None => State::Awaited(Awaited::new(operation)),
            },
            state => state,
        };
        let State::Awaited(awaited) = &mut self.state else { over() };
        let ended = std::task::ready!(awaited.poll(context.waker()));
        self.state = State::Over;
        Poll::Ready(ended)
    }
}

impl<T: Outcome, L> Drop for Request<T, L> {
    fn drop(&mut self) {
        match mem::replace(&mut self.state, State::Over) {
            State::Over => {}
            state if has_ended() => mem::forget(state),
            State::Started(operation) => operation.give_up(),
            State::Awaited(awaited) => awaited.give_up(),
        }
    }
}
