//! The process sets of a session.

use std::sync::Arc;

use ferry_engine::Peer;

use super::Group;
use crate::error;
use crate::error::Result;
use crate::info::Info;
use crate::process::Process;
use crate::session::Session;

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

    pub fn contains(self, process: &Process, peer: Peer) -> bool {
        let job = process.job;
        match self {
            Self::World => peer.index() < job.size,
            Self::ThisProcess => peer.index() == job.rank,
            Self::ThisHost => peer.index() < job.size && process.shares_host(peer),
        }
    }

    fn peers(self, process: &Process) -> impl Iterator<Item = Peer> {
        (0..process.job.size as u32).map(Peer).filter(move |&peer| self.contains(process, peer))
    }

    pub fn group(self, process: &'static Process, session: &Arc<Session>) -> Arc<Group> {
        Group::of(process, Some(session), self.peers(process).collect())
    }

    pub fn info(self, process: &Process) -> Arc<Info> {
        Info::from_pairs([("mpi_size", self.peers(process).count().to_string())])
    }
}
