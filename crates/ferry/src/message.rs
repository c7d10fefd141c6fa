//! Messages between two ranks.

use std::ffi::{c_int, c_void};

use crate::error::{check, ensure, int, new_request, output};
use crate::plain::zeroed;
use crate::raw::*;
use crate::{Buffer, BufferMut, Comm, Items, Level, Outcome, Plain, Request, Result};

/// Receives a message with any tag.
pub const ANY_TAG: i32 = MPI_ANY_TAG;

/// Receives from any rank.
#[derive(Clone, Copy, Debug)]
pub struct AnySource;

/// The other end of a message: a rank, [`AnySource`], or an `Option` of a rank, where `None` makes the call do nothing.
pub trait Peer {
    /// As MPI takes it.
    fn raw(self) -> c_int;
}

impl Peer for usize {
    #[inline(always)]
    fn raw(self) -> c_int {
        int(self)
    }
}

impl Peer for Option<usize> {
    #[inline(always)]
    fn raw(self) -> c_int {
        self.map_or(MPI_PROC_NULL, int)
    }
}

impl Peer for AnySource {
    #[inline(always)]
    fn raw(self) -> c_int {
        MPI_ANY_SOURCE
    }
}

/// What a receive, a probe or a read found.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Status(pub(crate) MPI_Status);

impl Status {
    /// The sender, unless the receive was from `None`.
    pub fn source(&self) -> Option<usize> {
        self.0.MPI_SOURCE.try_into().ok()
    }

    /// The message's tag.
    pub fn tag(&self) -> i32 {
        self.0.MPI_TAG
    }

    /// How many values came, or `None` if the bytes make no whole number of them.
    pub fn count<T: Plain>(&self) -> Option<usize> {
        let bytes = self.bytes();
        bytes.is_multiple_of(T::PACKED).then(|| bytes.checked_div(T::PACKED).unwrap_or(0))
    }

    fn bytes(&self) -> usize {
        // SAFETY: it only reads the status.
        output(|count| unsafe { MPI_Get_count_c(&self.0, MPI_BYTE, count) }).unwrap_or(0) as usize
    }

    /// Whether [`Request::cancel`] came in time.
    pub fn is_cancelled(&self) -> bool {
        // SAFETY: it only reads the status.
        output(|flag| unsafe { MPI_Test_cancelled(&self.0, flag) }).is_ok_and(|flag| flag != 0)
    }

    #[inline(always)]
    pub(crate) fn blank() -> Self {
        Self(MPI_Status::default())
    }

    #[inline(always)]
    pub(crate) fn from(call: impl FnOnce(*mut MPI_Status) -> c_int) -> Result<Self> {
        output(call).map(Self)
    }
}

type StartSend =
    unsafe extern "C" fn(*const c_void, MPI_Count, MPI_Datatype, c_int, c_int, MPI_Comm, *mut MPI_Request) -> c_int;

/// # Messages
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(2)?;
/// let world = ferry::init()?;
/// if world.rank() == 0 {
///     world.send(&vec![1.5, 2.5], 1, 9)?;
/// } else {
///     let (values, status) = world.receive_vec::<f64>(ferry::AnySource, ferry::ANY_TAG)?;
///     assert_eq!((values, status.source(), status.tag()), (vec![1.5, 2.5], Some(0), 9));
/// }
/// # Ok(()) }
/// ```
impl<L: Level> Comm<L> {
    /// Sends the data. It may wait for the receiver.
    #[inline]
    pub fn send(&self, data: &(impl Buffer + ?Sized), to: impl Peer, tag: i32) -> Result<()> {
        // SAFETY: the data is borrowed until the call returns.
        unsafe {
            let (address, count, datatype) = data.region();
            check(MPI_Send_c(address, count, datatype, to.raw(), tag, self.raw))
        }
    }

    /// Receives a message of at most the buffer's length. A longer one is an error.
    #[inline]
    pub fn receive(&self, into: &mut (impl BufferMut + ?Sized), from: impl Peer, tag: i32) -> Result<Status> {
        // SAFETY: the buffer is borrowed until the call returns.
        unsafe {
            let (address, count, datatype) = into.region_mut();
            Status::from(|status| MPI_Recv_c(address, count, datatype, from.raw(), tag, self.raw, status))
        }
    }

    /// Receives a message of any length. If that is no whole number of values, the message is dropped with an error.
    pub fn receive_vec<T: Plain>(&self, from: impl Peer, tag: i32) -> Result<(Vec<T>, Status)> {
        let mut message = MPI_MESSAGE_NULL;
        // SAFETY: both outputs are ours.
        let status = Status::from(|status| unsafe { MPI_Mprobe(from.raw(), tag, self.raw, &mut message, status) })?;
        let (bytes, name) = (status.bytes(), std::any::type_name::<T>());
        let mut values = zeroed(bytes.div_ceil(T::PACKED.max(1)));
        // SAFETY: the message is ours, and the values outlive the call.
        unsafe {
            let (address, count, datatype) = values.region_mut();
            check(MPI_Mrecv_c(address, count, datatype, &mut message, MPI_STATUS_IGNORE))?;
        }
        ensure!(bytes.is_multiple_of(T::PACKED), MPI_ERR_TYPE, "a message of {bytes} bytes is no array of {name}");
        Ok((values, status))
    }

    /// Sends one message and receives another with the same tag, in whichever order avoids a deadlock.
    #[inline]
    pub fn send_receive(
        &self,
        data: &(impl Buffer + ?Sized),
        to: impl Peer,
        into: &mut (impl BufferMut + ?Sized),
        from: impl Peer,
        tag: i32,
    ) -> Result<Status> {
        // SAFETY: both buffers are borrowed until the call returns.
        Status::from(|status| unsafe {
            let ((out, count, sent), (into, room, received)) = (data.region(), into.region_mut());
            MPI_Sendrecv_c(out, count, sent, to.raw(), tag, into, room, received, from.raw(), tag, self.raw, status)
        })
    }

    /// Waits for a message, and leaves it to be received.
    #[inline]
    pub fn probe(&self, from: impl Peer, tag: i32) -> Result<Status> {
        // SAFETY: the output is ours.
        Status::from(|status| unsafe { MPI_Probe(from.raw(), tag, self.raw, status) })
    }

    /// Like [`probe`](Self::probe), without waiting.
    #[inline]
    pub fn try_probe(&self, from: impl Peer, tag: i32) -> Result<Option<Status>> {
        let mut flag = 0;
        // SAFETY: both outputs are ours.
        let status = Status::from(|status| unsafe { MPI_Iprobe(from.raw(), tag, self.raw, &mut flag, status) })?;
        Ok((flag != 0).then_some(status))
    }

    /// Starts to send a `Vec` or an `Arc` of a slice, which the request gives back.
    #[inline]
    pub fn isend<B: Items + Outcome>(&self, data: B, to: impl Peer, tag: i32) -> Result<Request<B, L>> {
        self.start_send(MPI_Isend_c, data, to.raw(), tag)
    }

    /// Like [`isend`](Self::isend), but it ends only once a receive has matched it.
    #[inline]
    pub fn isend_synchronous<B: Items + Outcome>(&self, data: B, to: impl Peer, tag: i32) -> Result<Request<B, L>> {
        self.start_send(MPI_Issend_c, data, to.raw(), tag)
    }

    #[inline(always)]
    fn start_send<B: Items + Outcome>(&self, send: StartSend, data: B, to: c_int, tag: i32) -> Result<Request<B, L>> {
        // SAFETY: the items of an outcome lie on the heap, and the request owns them.
        unsafe {
            let (address, count, datatype) = data.region();
            Ok(Request::new(new_request(|request| send(address, count, datatype, to, tag, self.raw, request))?, data))
        }
    }

    /// Starts to receive at most `into.len()` values. The request gives the `Vec` back, with its length unchanged.
    #[inline]
    pub fn ireceive<T: Plain>(
        &self,
        mut into: Vec<T>,
        from: impl Peer,
        tag: i32,
    ) -> Result<Request<(Vec<T>, Status), L>> {
        // SAFETY: the request owns the values.
        unsafe {
            let (address, count, datatype) = into.region_mut();
            let raw = new_request(|request| MPI_Irecv_c(address, count, datatype, from.raw(), tag, self.raw, request))?;
            Ok(Request::new(raw, (into, Status::blank())))
        }
    }
}
