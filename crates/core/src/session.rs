//! Sessions and their process sets. All sessions share the process's one engine.

use std::sync::Arc;

use ferry_engine::Peer;

use crate::error::{Errhandler, HandlerSlot, Raises, Result, Target};
use crate::group::Group;
use crate::info::Info;
use crate::object::Identity;
use crate::p2p::SendBuffer;
use crate::{diagnosis, error, memory_kinds, runtime};

const THREAD_LEVEL: &str = "thread_level";
const MULTIPLE: &str = "MPI_THREAD_MULTIPLE";
const THREAD_LEVELS: [&str; 4] = ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", MULTIPLE];

pub struct Session {
    identity: Identity,
    handler: HandlerSlot,
    /// Every level works, so this is the one asked for.
    thread_level: &'static str,
    memory_kinds: String,
    pub send_buffer: SendBuffer,
}

crate::object!(Session);

impl Raises for Session {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

impl Session {
    pub fn open(info: Option<&Info>, handler: Arc<Errhandler>) -> Result<Arc<Session>> {
        let thread_level = thread_level_in(info)?;
        runtime::enter()?;
        if thread_level == MULTIPLE {
            diagnosis::allow_threads();
        }
        Ok(Arc::new(Session {
            identity: Identity::default(),
            handler: HandlerSlot::new(Target::Session, handler),
            thread_level,
            memory_kinds: info.and_then(memory_kinds::granted_to).unwrap_or_else(|| memory_kinds::at_launch().into()),
            send_buffer: SendBuffer::default(),
        }))
    }

    /// Waits for no other process, except that they take what this one has sent.
    pub fn close(&self) -> Result<()> {
        self.send_buffer.detach().and(runtime::leave_when_quiet())
    }

    pub fn memory_kinds(&self) -> &str {
        &self.memory_kinds
    }

    pub fn hints_in_use(&self) -> Arc<Info> {
        Info::from_pairs([(THREAD_LEVEL, self.thread_level), (memory_kinds::SUPPORTED, &self.memory_kinds)])
    }

    pub fn group(self: &Arc<Self>, set: ProcessSet) -> Arc<Group> {
        Group::in_session(Some(self), set.peers().collect())
    }
}

fn thread_level_in(info: Option<&Info>) -> Result<&'static str> {
    let Some((info, wanted)) = info.and_then(|info| Some((info, info.text(THREAD_LEVEL)?))) else {
        return Ok(MULTIPLE);
    };
    let unknown = || error!(InfoValue, "thread_level is {wanted:?}: it must be one of {}", THREAD_LEVELS.join(", "));
    info.keyword(THREAD_LEVEL, THREAD_LEVELS.map(|level| (level, level))).ok_or_else(unknown)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessSet {
    World,
    ThisProcess,
    ThisHost,
}

impl ProcessSet {
    pub const ALL: [(ProcessSet, &str); 3] =
        [(Self::World, "mpi://WORLD"), (Self::ThisProcess, "mpi://SELF"), (Self::ThisHost, "mpix://SHARED")];

    pub fn named(name: &[u8]) -> Result<ProcessSet> {
        let found = Self::ALL.into_iter().find(|(_, known)| known.as_bytes().eq_ignore_ascii_case(name));
        let unknown = || error!(Arg, "pset_name is \"{}\": there is no such process set", name.escape_ascii());
        found.map(|(set, _)| set).ok_or_else(unknown)
    }

    pub fn contains(self, peer: Peer) -> bool {
        let job = &runtime::process().job;
        match self {
            Self::World => peer.index() < job.size,
            Self::ThisProcess => peer.index() == job.rank,
            Self::ThisHost => peer.index() < job.size && runtime::shares_host(peer),
        }
    }

    fn peers(self) -> impl Iterator<Item = Peer> {
        (0..runtime::process().job.size as u32).map(Peer).filter(move |&peer| self.contains(peer))
    }

    pub fn info(self) -> Arc<Info> {
        Info::from_pairs([("mpi_size", self.peers().count().to_string())])
    }
}
