//! Nonblocking messages in borrowed memory.

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::error::{abort, int, output};
use crate::raw::*;
use crate::{Buffer, BufferMut, Comm, Error, Level, Peer, Result, Status};

/// How long a panic waits for peers to let its messages be cancelled.
const PATIENCE: Duration = Duration::from_secs(1);
const USUAL: usize = 16;

/// Starts messages whose memory is borrowed until [`Comm::scope`] returns.
pub struct Scope<'env> {
    comm: MPI_Comm,
    requests: SmallVec<[MPI_Request; USUAL]>,
    statuses: SmallVec<[Status; USUAL]>,
    marker: PhantomData<*mut &'env ()>,
}

impl<L: Level> Comm<L> {
    /// Runs `body`, and waits for the messages that it started. No request is handed out, so none can be forgotten.
    ///
    /// After an error they are cancelled. So they are in a panic, which aborts the process if that takes over a second.
    ///
    /// ```
    /// # fn main() -> ferry::Result<()> {
    /// ferry::launch(2)?;
    /// let world = ferry::init()?;
    /// let (mut cells, other) = ([world.rank(), 9], 1 - world.rank());
    /// let [own, halo] = &mut cells;
    /// world.scope(|scope| {
    ///     scope.receive(halo, other, 0)?;
    ///     scope.send(own, other, 0)
    /// })?;
    /// assert_eq!(cells[1], other);
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn scope<'env, R>(&'env self, body: impl FnOnce(&mut Scope<'env>) -> Result<R>) -> Result<R> {
        let (requests, statuses) = (SmallVec::new(), SmallVec::new());
        let mut scope = Scope { comm: self.raw, requests, statuses, marker: PhantomData };
        let result = body(&mut scope)?;
        if scope.requests.spilled() {
            return scope.wait().map(|_| result);
        }
        // SAFETY: there are no more requests than that.
        unsafe { wait_all(&mut scope.requests, MaybeUninit::<[MPI_Status; USUAL]>::uninit().as_mut_ptr().cast()) }?;
        // No request is left, and it has never needed the heap.
        mem::forget(scope);
        Ok(result)
    }
}

impl<'env> Scope<'env> {
    /// Starts to send the data.
    #[inline]
    pub fn send(&mut self, data: &'env (impl Buffer + ?Sized), to: impl Peer, tag: i32) -> Result<()> {
        // SAFETY: the scope ends the request while the data is still borrowed.
        self.start(|comm, request| unsafe {
            let (address, count, datatype) = data.region();
            MPI_Isend_c(address, count, datatype, to.raw(), tag, comm, request)
        })
    }

    /// Starts to receive a message of at most the buffer's length.
    #[inline]
    pub fn receive(&mut self, into: &'env mut (impl BufferMut + ?Sized), from: impl Peer, tag: i32) -> Result<()> {
        // SAFETY: the scope ends the request while the buffer is still borrowed.
        self.start(|comm, request| unsafe {
            let (address, count, datatype) = into.region_mut();
            MPI_Irecv_c(address, count, datatype, from.raw(), tag, comm, request)
        })
    }

    #[inline(always)]
    fn start(&mut self, call: impl FnOnce(MPI_Comm, *mut MPI_Request) -> i32) -> Result<()> {
        output(|request| call(self.comm, request)).map(|request| self.requests.push(request))
    }

    /// Waits for the messages that were started since the last wait, and gives their statuses in that order.
    #[inline]
    pub fn wait(&mut self) -> Result<&[Status]> {
        self.statuses.resize(self.requests.len(), Status::blank());
        // SAFETY: there is a status for each request.
        unsafe { wait_all(&mut self.requests, self.statuses.as_mut_ptr().cast()) }?;
        self.requests.clear();
        Ok(&self.statuses)
    }

    #[cold]
    fn cancel_all(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        self.requests.retain(|request| *request != MPI_REQUEST_NULL);
        // SAFETY: the requests are ours, and not null.
        self.requests.iter_mut().for_each(|request| _ = unsafe { MPI_Cancel(request) });
        for request in &mut self.requests {
            while *request != MPI_REQUEST_NULL {
                // SAFETY: the request is ours. An error has no taker, since another is on its way.
                unsafe {
                    match std::thread::panicking() {
                        true if Instant::now() > deadline => abort("a scope panicked"),
                        true => MPI_Test(request, &mut 0, MPI_STATUS_IGNORE),
                        false => MPI_Wait(request, MPI_STATUS_IGNORE),
                    }
                };
            }
        }
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            self.cancel_all();
        }
    }
}

/// There must be room for a status of each request.
#[inline(always)]
unsafe fn wait_all(requests: &mut [MPI_Request], statuses: *mut MPI_Status) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match MPI_Waitall(int(requests.len()), requests.as_mut_ptr(), statuses) {
            MPI_SUCCESS => Ok(()),
            code => Err(first_error(code, statuses, requests.len())),
        }
    }
}

/// The arguments must be those of an `MPI_Waitall` that has failed.
#[cold]
unsafe fn first_error(code: i32, statuses: *const MPI_Status, count: usize) -> Error {
    let whole = Error::of_code(code);
    let filled = if whole.class() == MPI_ERR_IN_STATUS { count } else { 0 };
    // SAFETY: with that class, MPI has set this field of each.
    let mut codes = (0..filled).map(|nth| unsafe { (*statuses.add(nth)).MPI_ERROR });
    match codes.find(|&code| code != MPI_SUCCESS && code != MPI_ERR_PENDING) {
        Some(own) => Error::new(Error::of_code(own).class(), whole),
        None => whole,
    }
}
