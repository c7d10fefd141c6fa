//! Windows: one-sided communication.
//!
//! Each target has its own route. Memory that the origin can map is loaded and stored. Long puts and gets on other memory
//! of the host are copied by the kernel, an adapter does those on other hosts, and all else goes as active messages.

mod access;
mod adapter;
mod adapter_atomics;
mod attached;
mod control;
mod create;
mod epoch;
mod hints;
mod latch;
mod locks;
mod messages;
mod request;
mod segment;
mod unmapped;

use std::sync::Arc;
use std::sync::atomic::AtomicU8;

pub use access::{Place, Started};
pub use epoch::LockType;
use ferry_datatype::{Buffer, Shared};
use ferry_engine::Envelope;
use ferry_transport::Foreign;
pub use messages::Reach;

use self::adapter::Remotes;
use self::attached::Attachments;
use self::control::Control;
use self::epoch::Epochs;
use self::hints::{Hints, NO_LOCKS};
use self::messages::Messages;
use crate::attribute::{Attributes, Cached};
use crate::collective::{Barrier, Collective};
use crate::comm::Comm;
use crate::context::Lane;
use crate::error::{Error, HandlerSlot, Raises, Result};
use crate::group::Group;
use crate::info::Info;
use crate::name::{Name, Named};
use crate::object::Identity;
use crate::progress::Route;
use crate::status::Rank;
use crate::sync::Mutex;
use crate::{ensure, error};

/// The tags on a window's communicator.
const FENCED: i32 = 0;
const POSTED: i32 = 1;
const COMPLETED: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Created,
    Allocated,
    Shared,
    Dynamic,
}

pub struct Window {
    identity: Identity,
    flavor: Flavor,
    comm: Arc<Comm>,
    members: Box<[Member]>,
    /// The first member of each other host.
    far_leaders: Box<[usize]>,
    control: Arc<Control>,
    /// `None` if every member reaches all others directly.
    messages: Option<Messages>,
    /// `None` if no member's memory is exposed to an adapter.
    remotes: Option<Remotes>,
    /// `None` unless it is dynamic, and its members show each other what they attach.
    attachments: Option<Attachments>,
    /// The short copies that the kernel has made since the last flush.
    short_copies: AtomicU8,
    epochs: Epochs,
    hints: Mutex<Hints>,
    handler: HandlerSlot,
    attributes: Attributes<Window>,
    name: Name,
}

crate::object!(Window);

#[derive(Default)]
struct Member {
    size: usize,
    unit: usize,
    /// Its place in `control`, if it shares that.
    place: Option<usize>,
    /// Its bytes, if this process maps them.
    memory: Option<Shared>,
    /// Its bytes, if the kernel may be able to copy them.
    foreign: Option<Box<Foreign>>,
    /// Which epoch is open on this member alone; zero for none.
    access: AtomicU8,
}

/// A member's memory, as this process can load and store it.
#[derive(Clone, Copy)]
pub struct Extent {
    pub base: usize,
    pub size: usize,
    pub unit: usize,
}

impl Window {
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    pub fn group(&self) -> &Arc<Group> {
        self.comm.group()
    }

    pub fn own_extent(&self) -> Extent {
        self.members[self.comm.rank()].extent()
    }

    /// `MPI_PROC_NULL` stands for the first member with any memory.
    pub fn shared_query(&self, rank: Rank) -> Result<Extent> {
        ensure!(self.flavor != Flavor::Dynamic, RmaFlavor, "a dynamic window has no fixed memory to ask about");
        let first = || self.members.iter().position(|member| member.size > 0).unwrap_or(0);
        Ok(self.members[self.check_rank("rank", rank)?.unwrap_or_else(first)].extent())
    }

    /// From the first to the last byte that MPI has allocated for the members on this host.
    pub(crate) fn allocated(&self) -> Option<std::ops::Range<usize>> {
        let parts = self.members.iter().filter_map(|member| member.memory.as_ref());
        let all = parts.map(|part| part.address()..part.address() + part.size());
        let whole = all.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
        whole.filter(|_| matches!(self.flavor, Flavor::Allocated | Flavor::Shared))
    }

    pub fn attach(&self, memory: Buffer) -> Result<()> {
        self.check_dynamic()?;
        let memory = exposed(memory);
        self.messages().with_regions(|regions| {
            regions.attach(memory.address(), memory.clone()).map(|()| self.show_attached(&memory))
        })
    }

    pub fn detach(&self, base: usize) -> Result<()> {
        self.check_dynamic()?;
        self.messages().with_regions(|regions| {
            regions.detach(base)?.inspect(|memory| self.hide_attached(memory));
            Ok(())
        })
    }

    fn check_dynamic(&self) -> Result<()> {
        ensure!(self.flavor == Flavor::Dynamic, RmaFlavor, "the window was not made by MPI_Win_create_dynamic");
        Ok(())
    }

    #[inline(always)]
    fn messages(&self) -> &Messages {
        self.messages.as_ref().expect("a window with a member out of reach has agents")
    }

    /// The hints in effect now, defaults included. Keys that were ignored are left out.
    pub fn hints_in_use(&self) -> Arc<Info> {
        self.hints.lock().report()
    }

    pub fn set_hints(&self, given: &Info) {
        self.hints.lock().update(given);
        self.serve_in_background();
    }

    /// Only a passive target is accessed while it makes no calls of its own.
    fn serve_in_background(&self) {
        if self.messages.is_some() && self.hints.lock().get(NO_LOCKS) == Some(false) {
            self.comm.runtime.progress.want_background();
        }
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn check_rank(&self, argument: &'static str, rank: Rank) -> Result<Option<usize>> {
        match rank.below(self.members.len()) {
            None if rank != Rank::Null => Err(self.no_such_rank(argument, rank)),
            rank => Ok(rank),
        }
    }

    #[cold]
    #[inline(never)]
    fn no_such_rank(&self, argument: &str, rank: Rank) -> Error {
        error!(Rank, "{argument} is {rank}: the window has ranks 0 to {}", self.members.len() - 1)
    }

    fn barrier(&self) -> Result<()> {
        Barrier.complete(&self.comm)
    }
}

impl Member {
    fn extent(&self) -> Extent {
        let (base, size) = self.memory.as_ref().map_or((0, 0), |memory| (memory.address(), memory.size()));
        Extent { base, size, unit: self.unit }
    }
}

#[allow(unsafe_code)]
fn exposed(bytes: Buffer) -> Shared {
    // SAFETY: the program's epochs keep the accesses to a window apart, and a latch those of accumulates.
    unsafe { Shared::of_buffer(bytes) }.expect("a window's memory has no gaps")
}

fn envelope(comm: &Comm, source: i32, tag: i32) -> Envelope {
    Envelope { context: comm.context().lane(Lane::PointToPoint), source, tag }
}

fn route(comm: &Comm, rank: usize, tag: i32) -> Route {
    Route {
        endpoint: comm.endpoint(),
        peer: comm.group().peer(rank),
        envelope: envelope(comm, comm.rank() as i32, tag),
    }
}

impl Raises for Window {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

impl Cached for Window {
    fn attributes(&self) -> &Attributes<Self> {
        &self.attributes
    }
}

impl Named for Window {
    fn name_slot(&self) -> &Name {
        &self.name
    }
}
