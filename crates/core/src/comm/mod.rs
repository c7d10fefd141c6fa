//! Communicators.

mod boards;
mod endpoints;
mod failure;
mod hints;
mod neighbors;
mod placement;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use ferry_engine::Peer;
pub use hints::Assertion;

use self::boards::Boards;
use self::endpoints::Placement;
use self::hints::Hints;
use crate::attribute::{Attributes, Cached};
use crate::context::ContextId;
use crate::error;
use crate::error::{Errhandler, Error, HandlerSlot, Raises, Target};
use crate::failure::Health;
use crate::group::Group;
use crate::name::{Name, Named};
use crate::object::Identity;
use crate::process::{Process, Ties};
use crate::request::Ownership;
use crate::runtime::Runtime;
use crate::send_buffer::SendBuffer;
use crate::session::Session;
use crate::status::Rank;
use crate::topology::{Neighbors, Topology};

pub struct Comm {
    identity: Identity,
    pub runtime: &'static Runtime,
    placement: Placement,
    ownership: Ownership,
    context: ContextId,
    rank: usize,
    group: Arc<Group>,
    /// The group that ranks in messages refer to: the remote one, or else `group`.
    addressed: Arc<Group>,
    /// Its first peer and its size if its peers are consecutive, or else no size.
    addressed_run: (Peer, u32),
    is_inter: bool,
    /// `None` if all members are of this job.
    pub(crate) ties: Option<Box<Ties>>,
    handler: HandlerSlot,
    /// The collective calls made so far, which all members count alike.
    pub(crate) calls: AtomicU32,
    pub(crate) nonblocking_calls: AtomicU32,
    /// The tag of the latest, for reports.
    pub(crate) latest_call: AtomicI32,
    pub(crate) partitioned_sends: AtomicU32,
    boards: Boards,
    spans_hosts: OnceLock<bool>,
    pub(crate) health: Health,
    /// The context ids derived so far, which all members count alike.
    offspring: AtomicU64,
    pub send_buffer: SendBuffer,
    attributes: Attributes<Comm>,
    name: Name,
    hints: Hints,
    pub(crate) topology: Option<Arc<Topology>>,
    neighbors: OnceLock<Box<Neighbors>>,
}

crate::object!(Comm);

impl Raises for Comm {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

impl Cached for Comm {
    #[inline]
    fn attributes(&self) -> &Attributes<Self> {
        &self.attributes
    }
}

impl Named for Comm {
    fn name_slot(&self) -> &Name {
        &self.name
    }

    fn note_name(&self, name: &[u8]) {
        self.runtime.progress.observer.communicator_named(self.context, name);
    }
}

impl Comm {
    /// This process must be in `group`.
    #[inline]
    pub fn new(
        runtime: &'static Runtime,
        context: ContextId,
        group: Arc<Group>,
        remote: Option<Arc<Group>>,
        handler: Arc<Errhandler>,
    ) -> Self {
        let shape = [group.size(), group.rank().unwrap_or(0), remote.as_ref().map_or(0, |remote| remote.size())];
        runtime.progress.observer.communicator_made(shape);
        Self {
            identity: Identity::default(),
            runtime,
            placement: Placement::default(),
            ownership: Ownership::default(),
            context,
            rank: group.rank().expect("a communicator holds the process that makes it"),
            is_inter: remote.is_some(),
            health: Health::new(runtime.failures, context, &group, remote.as_ref()),
            ties: Ties::of(runtime.process, || [&group].into_iter().chain(&remote).flat_map(|group| group.peers())),
            addressed_run: remote.as_ref().unwrap_or(&group).as_run(),
            addressed: remote.unwrap_or_else(|| group.clone()),
            group,
            handler: HandlerSlot::new(Target::Communicator, handler),
            calls: AtomicU32::new(0),
            nonblocking_calls: AtomicU32::new(0),
            latest_call: AtomicI32::new(0),
            partitioned_sends: AtomicU32::new(0),
            boards: Boards::default(),
            spans_hosts: OnceLock::new(),
            offspring: AtomicU64::new(0),
            send_buffer: SendBuffer::default(),
            attributes: Attributes::new(),
            name: Name::default(),
            hints: Hints::default(),
            topology: None,
            neighbors: OnceLock::new(),
        }
    }

    /// The peer that a message with this rank goes to, if there is such a rank.
    #[inline(always)]
    pub(crate) fn addressee(&self, rank: i32) -> Option<Peer> {
        let (Peer(first), len) = self.addressed_run;
        if (rank as u32) < len {
            return Some(Peer(first + rank as u32));
        }
        std::hint::cold_path();
        ((rank as usize) < self.addressed.size()).then(|| self.addressed.peer(rank as usize))
    }

    /// `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub(crate) fn predefined_pair(runtime: &'static Runtime) -> (Arc<Comm>, Arc<Comm>) {
        let process = runtime.process;
        let make = |name: &'static str, first: usize, size| {
            let (context, group) = (
                ContextId::from_seed((process.job.id, name)).at_place(0),
                Group::consecutive(process, Peer(first as u32), size),
            );
            runtime.progress.observer.communicator_named(context, name.as_bytes());
            Arc::new(Comm {
                identity: Identity::predefined(name),
                ..Comm::new(runtime, context, group, None, Errhandler::initial())
            })
        };
        (make("MPI_COMM_WORLD", 0, process.job.size), make("MPI_COMM_SELF", process.job.rank, 1))
    }

    /// A new id, the same on all members, with no message. It counts as a collective call.
    #[inline]
    pub fn next_context(&self) -> ContextId {
        // The standard forbids two threads to start collective calls on one communicator at once.
        let nth = self.offspring.load(Relaxed);
        self.offspring.store(nth + 1, Relaxed);
        self.context.child(nth)
    }

    /// A duplicate for the library's own messages, as of a window or a file: no attributes, hints or topology.
    /// It counts as a collective call, and sends no message.
    pub fn private_copy(&self) -> Arc<Comm> {
        Arc::new(self.child(self.next_context().private(), self.group.clone(), self.remote_group().cloned()))
    }

    /// A communicator that inherits this one's error handler.
    #[inline]
    pub fn child(&self, context: ContextId, group: Arc<Group>, remote: Option<Arc<Group>>) -> Comm {
        Comm::new(self.runtime, context, group, remote, self.handler.get())
    }

    #[inline(always)]
    pub fn process(&self) -> &'static Process {
        self.runtime.process
    }

    /// `None` in the World Model.
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.group.session()
    }

    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_deref()
    }

    #[inline]
    pub fn remote_group(&self) -> Option<&Arc<Group>> {
        self.is_inter.then_some(&self.addressed)
    }

    #[inline(always)]
    pub fn context(&self) -> ContextId {
        self.context
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.group.size()
    }

    #[inline(always)]
    pub fn group(&self) -> &Arc<Group> {
        &self.group
    }

    /// The remote group of an intercommunicator, and otherwise the group.
    #[inline(always)]
    pub fn addressed(&self) -> &Arc<Group> {
        &self.addressed
    }

    #[inline(always)]
    pub fn is_inter(&self) -> bool {
        self.is_inter
    }

    /// The error for a rank that is not in the addressed group.
    #[cold]
    #[inline(never)]
    pub fn no_such_rank(&self, argument: &str, rank: Rank) -> Error {
        let whose = if self.is_inter { "remote group" } else { "communicator" };
        error!(Rank, "{argument} is {rank}: the {whose} has ranks 0 to {}", self.addressed.size() - 1)
    }
}
