//! What libfabric and UCX each have to do. All else is written once, above this.

use std::io;

use ferry_device::Home;
use ferry_engine::Peer;

/// What an open driver can do.
#[derive(Clone, Debug)]
pub struct Abilities {
    /// libfabric's, with its domain.
    pub provider: Option<String>,
    /// Drivers can talk if they agree on this.
    pub dialect: String,
    /// What a peer needs to reach this one.
    pub name: Vec<u8>,
    pub longest_datagram: usize,
    pub has_rma: bool,
    pub has_atomics: bool,
    /// Whether an adapter moves the data, and not the processor.
    pub is_offloaded: bool,
    /// Whether a `Send` or `Receive` may be in plain CUDA memory.
    pub takes_device_memory: bool,
}

/// Where a datagram or an operation goes.
#[derive(Clone, Copy)]
pub struct Route {
    pub peer: Peer,
    pub address: u64,
}

/// A byte of a peer's exposed memory.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: u64,
    pub key: u64,
}

/// What an atomic update makes of an integer and an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Add,
    Swap,
    /// Swaps if the integer has this value.
    SwapIf(u64),
}

/// The memory of an [`Action::Update`]. A short integer lies at the start of its word.
#[repr(C)]
pub struct Operands {
    pub operand: u64,
    pub expected: u64,
    /// It starts as a copy of the operand.
    pub old: u64,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// To the peer's `Receive` with this tag.
    Send(u64),
    Receive(u64),
    /// It ends once the data is in the peer's memory.
    Put(Place),
    Get(Place),
    Update(Place, Atomic),
}

/// An action on `len` bytes at `start`. For an update, those are the integer's width and its [`Operands`].
#[derive(Clone, Copy)]
pub struct Operation {
    pub id: usize,
    pub route: Route,
    pub action: Action,
    pub start: *mut u8,
    pub len: usize,
    /// Of memory on a GPU. Its context is current at the start, and at each poll until the end.
    pub home: Option<Home>,
}

pub enum Event<'a> {
    Received(&'a [u8]),
    /// The end of a datagram that was `Posted::Pending`.
    Sent(Peer, io::Result<()>),
    /// The end of the operation with this id. A `Receive` tells how much came.
    Ended(usize, io::Result<usize>),
    /// The way to this peer has failed, or the peer has closed it.
    Broken(Peer, io::Error),
}

pub enum Posted {
    Injected,
    Pending,
    /// There is no room now, so here is the datagram.
    Refused(Vec<u8>),
}

pub type Fill<'a> = &'a mut dyn FnMut(&mut [u8]);

impl Posted {
    pub fn refused(len: usize, fill: Fill) -> Self {
        let mut datagram = vec![0; len];
        fill(&mut datagram);
        Posted::Refused(datagram)
    }
}

/// Reliable datagrams, and operations on memory in place. Neither need complete in order.
///
/// A driver keeps no registration of the program's memory beyond the operation or exposure. The libraries' own caches
/// watch for unmapping.
pub trait Driver: Send {
    fn abilities(&self) -> &Abilities;

    fn route_to(&mut self, peer: Peer, name: &[u8]) -> io::Result<Route>;

    /// Sends `len` bytes, written by one call of `fill`. With `may_inject` false, an accepted datagram is `Pending` until
    /// it no longer depends on this process.
    fn post(&mut self, route: Route, len: usize, may_inject: bool, fill: Fill) -> io::Result<Posted>;

    /// If this succeeds, an [`Event::Ended`] follows.
    ///
    /// # Safety
    /// Until then the operation's memory is the driver's, and its key is not forgotten.
    unsafe fn start(&mut self, operation: Operation) -> io::Result<()>;

    /// Opens memory to those who learn its key. Gives a handle, and the key.
    ///
    /// # Safety
    /// The memory lasts until it is concealed.
    unsafe fn expose(&mut self, start: *mut u8, len: usize) -> io::Result<(u64, Vec<u8>)>;

    /// # Safety
    /// The handle is from `expose`, and is not used again.
    unsafe fn conceal(&mut self, handle: u64);

    /// Gives the first byte of what the peer has exposed.
    fn learn_key(&mut self, route: Route, key: &[u8]) -> io::Result<Place>;

    /// # Safety
    /// The place is from `learn_key`, and is not used again.
    unsafe fn forget_key(&mut self, _place: Place) {}

    /// Makes progress, and reports some of what has happened. An error is the driver's own, and final.
    fn poll(&mut self, report: &mut dyn FnMut(Event)) -> io::Result<bool>;
}
