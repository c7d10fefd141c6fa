//! Splitting a communicator by colour, or by the hardware that processes share.

use std::sync::Arc;

use ferry_engine::Peer;
use ferry_os::hardware::Resource;

use crate::collective::internal;
use crate::comm::Comm;
use crate::context::ContextId;
use crate::error::Result;
use crate::group::Group;
use crate::group::ProcessSet;
use crate::info::Info;
use crate::process::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitType {
    Shared,
    HardwareGuided,
    HardwareUnguided,
    ResourceGuided,
}

const RESOURCE_KEY: &str = "mpi_hw_resource_type";
const LEVELS: usize = Resource::ALL.len();
const NO_COLOR: i32 = -1;

/// What every member put forward: a key, then `N` colours. The remote group's is empty on an intracommunicator.
struct Ballots<'a, const N: usize> {
    comm: &'a Comm,
    context: ContextId,
    local: Vec<Ballot<N>>,
    remote: Vec<Ballot<N>>,
}

struct Ballot<const N: usize> {
    key: i32,
    colors: [i32; N],
}

impl Comm {
    pub fn split(&self, color: Option<usize>, key: i32) -> Result<Option<Arc<Comm>>> {
        Ok(Ballots::gather(self, key, [color])?.split(0, |_| true))
    }

    /// `None` opts out. Every type takes the same collective step, since such a member does not know the others' type.
    pub fn split_type(
        &self,
        split_type: Option<SplitType>,
        key: i32,
        info: Option<&Info>,
    ) -> Result<Option<Arc<Comm>>> {
        let hint = |key| info.and_then(|info| info.text(key));
        let by_resource = || resource_named(&hint(RESOURCE_KEY)?)?.instance();
        let set = hint("mpi_pset_name").filter(|_| split_type == Some(SplitType::ResourceGuided));
        let set = set.and_then(|name| self.session().and(ProcessSet::named(name.as_bytes()).ok()));
        let color = match split_type {
            Some(SplitType::HardwareUnguided) => return self.split_unguided(key, info),
            Some(SplitType::Shared) => Some(0),
            Some(SplitType::HardwareGuided | SplitType::ResourceGuided) => set.map(|_| 0).or_else(by_resource),
            None => None,
        };
        let ballots = Ballots::gather(self, key, [color; LEVELS])?;
        let is_near = if split_type == Some(SplitType::Shared) { Process::shares_memory } else { Process::shares_host };
        let is_near = |peer| is_near(self.process(), peer);
        Ok(ballots.split(0, |peer| set.map_or_else(|| is_near(peer), |set| set.contains(self.process(), peer))))
    }

    /// By the largest kind of resource that tells any members apart.
    fn split_unguided(&self, key: i32, info: Option<&Info>) -> Result<Option<Arc<Comm>>> {
        let ballots = Ballots::gather(self, key, Resource::ALL.map(Resource::instance))?;
        let spans_hosts =
            !self.group().peers().chain(self.addressed().peers()).all(|peer| self.process().shares_host(peer));
        let Some(level) = (0..LEVELS).find(|&level| spans_hosts || ballots.differ(level)) else { return Ok(None) };
        let part = ballots.split(level, |peer| self.process().shares_host(peer));
        if let Some(info) = info.filter(|_| part.is_some()) {
            info.set(RESOURCE_KEY, uri(Resource::ALL[level]));
        }
        Ok(part)
    }
}

impl<'a, const N: usize> Ballots<'a, N> {
    fn gather(comm: &'a Comm, key: i32, colors: [Option<usize>; N]) -> Result<Self> {
        let context = comm.next_context();
        let words = std::iter::once(key).chain(colors.map(|color| color.map_or(NO_COLOR, |color| color as i32)));
        let local = internal::allgather_now(comm, &internal::to_bytes(words))?;
        let remote = if comm.is_inter() { comm.block_on(internal::swap_bytes(comm, &local))? } else { Vec::new() };
        let ballot = |words: &[i32]| Ballot { key: words[0], colors: std::array::from_fn(|level| words[1 + level]) };
        let read = |bytes| internal::to_words(bytes).chunks_exact(1 + N).map(ballot).collect();
        Ok(Self { comm, context, local: read(&local), remote: read(&remote) })
    }

    fn own_color(&self, level: usize) -> i32 {
        self.local[self.comm.rank()].colors[level]
    }

    fn differ(&self, level: usize) -> bool {
        self.local.iter().chain(&self.remote).any(|ballot| ballot.colors[level] != self.own_color(level))
    }

    /// The communicator of those with this process's colour that are also near it.
    fn split(&self, level: usize, is_near: impl Fn(Peer) -> bool) -> Option<Arc<Comm>> {
        let (comm, color) = (self.comm, Some(self.own_color(level)).filter(|&color| color != NO_COLOR)?);
        let side = |ballots: &[Ballot<N>], group: &Group| {
            let belongs = |&rank: &usize| ballots[rank].colors[level] == color && is_near(group.peer(rank));
            let mut ranks: Vec<_> = (0..ballots.len().min(group.size())).filter(belongs).collect();
            ranks.sort_by_key(|&rank| ballots[rank].key);
            Some((*ranks.first()?, group.subset(ranks)))
        };
        let (first, group) = side(&self.local, comm.group())?;
        let remote = if comm.is_inter() { Some(side(&self.remote, comm.addressed())?) } else { None };
        let remote_first = remote.as_ref().map_or(first, |&(first, _)| first);
        let context =
            self.context.part([color as u64, (first.min(remote_first) as u64) << 32 | first.max(remote_first) as u64]);
        Some(Arc::new(comm.child(context, group, remote.map(|(_, group)| group))))
    }
}

/// The standard's examples, and so programs, use hwloc's names.
fn uri(resource: Resource) -> String {
    format!("hwloc://{}", resource.name())
}

fn resource_named(name: &str) -> Option<Resource> {
    match name.to_ascii_lowercase().trim_start_matches("hwloc://") {
        "mpi_shared_memory" => Some(Resource::Machine),
        "socket" => Some(Resource::Package),
        "hwthread" => Some(Resource::HardwareThread),
        name => Resource::ALL.into_iter().find(|resource| resource.name().eq_ignore_ascii_case(name)),
    }
}

/// For each kind of resource that the host has, whether this process is confined to one of them.
pub fn hardware_resources() -> Arc<Info> {
    let present = Resource::ALL.into_iter().filter(|resource| resource.exists());
    Info::from_pairs(present.map(|resource| (uri(resource), resource.instance().is_some().to_string())))
}
