//! Joining two groups in an intercommunicator, and merging one.

use std::sync::Arc;

use crate::collective::{Call, internal};
use crate::comm::Comm;
use crate::context::ContextId;
use crate::error::{Class, Errhandler, Error, Result};
use crate::group::Group;
use crate::process::Process;
use crate::runtime::Runtime;
use crate::status::Rank;
use crate::{ensure, error};

/// The classes of error that a leader passes on to its group.
const EXCUSES: [Class; 2] = [Class::ProcFailed, Class::Revoked];

/// How a leader reaches the other group's.
pub struct Bridge {
    channel: Comm,
    partner: usize,
    call: Call,
}

impl Bridge {
    /// Its messages match none of the program's on `peer_comm`.
    pub fn over(peer_comm: &Comm, remote_leader: Rank, tag: i32) -> Result<Bridge> {
        let partner = remote_leader.below(peer_comm.addressed().size());
        let partner = partner.ok_or_else(|| peer_comm.no_such_rank("remote_leader", remote_leader))?;
        let channel =
            peer_comm.child(peer_comm.context(), peer_comm.group().clone(), peer_comm.remote_group().cloned());
        Ok(Bridge { channel, partner, call: Call::numbered(tag as u32) })
    }

    fn introduce(&self, local: &Group) -> Result<Vec<u8>> {
        let is_apart = !local.contains(self.channel.addressed().peer(self.partner));
        ensure!(is_apart, Rank, "remote_leader is {}: that process is in the local group", self.partner);
        let team = self.channel.leaders(self.call);
        introduce(self.channel.process(), local, |greeting| {
            self.channel.block_on(internal::swap_with(&team, self.partner, &greeting))
        })
    }
}

/// For two leaders that `trade` greetings. Gives a seed for the context id that both share, then the remote group.
pub(crate) fn introduce(
    process: &Process,
    local: &Group,
    trade: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let (own, group) = (process.unique_context().to_bytes(), local.to_bytes());
    let mut theirs = trade([&own[..], &group].concat())?;
    // Both leaders find the same, so no member waits for one that has failed.
    Group::check_reach([&group, theirs.get(own.len()..).unwrap_or_default()])?;
    theirs.iter_mut().zip(own).for_each(|(seed, own)| *seed ^= own);
    Ok(theirs)
}

impl Comm {
    /// `MPI_Intercomm_create`. Only the leader calls `bridge`.
    pub fn join_group(&self, leader: Rank, bridge: impl FnOnce() -> Result<Bridge>) -> Result<Arc<Comm>> {
        self.check_intra()?;
        let leader = leader.below(self.size()).ok_or_else(|| self.no_such_rank("local_leader", leader))?;
        let mut used = None;
        let introduce = || used.insert(bridge()?).introduce(self.group());
        let introduction = if self.rank() == leader { introduce() } else { Ok(Vec::new()) };
        // A leader that fails says so, so that the others fail too and do not wait.
        let said = introduction.as_ref().map_or_else(excuse, Vec::clone);
        let heard = introduction.and(self.block_on(internal::bcast_bytes(self, &said, leader)))?;
        let (seed, remote) = heard.split_first_chunk::<8>().ok_or_else(|| {
            let class = heard.first().and_then(|&nth| EXCUSES.get(usize::from(nth))).unwrap_or(&Class::Other);
            Error::new(*class, format_args!("the local leader, rank {leader}, could not reach the remote one"))
        })?;
        let remote = Group::from_bytes(self.process(), remote)?;
        check_disjoint(self.group(), &remote)?;
        let both = self.child(ContextId::from_seed(seed), self.group().clone(), Some(remote));
        if both.ties.is_some() {
            self.block_on(self.await_listeners(used, &both))?;
        }
        Ok(Arc::new(both))
    }

    /// A process listens for other jobs only once it has heard of one, so none may call another before all have.
    async fn await_listeners(&self, bridge: Option<Bridge>, both: &Comm) -> Result<()> {
        internal::barrier(self).await?;
        if let Some(Bridge { channel, partner, call }) = bridge {
            internal::swap_with(&channel.leaders(call), partner, &[]).await?;
        }
        internal::barrier(self).await?;
        // This connects the two groups, so that each notices the other's death.
        internal::barrier(both).await
    }

    /// `MPI_Intercomm_create_from_groups`. Each group comes with its leader.
    pub fn from_groups(
        runtime: &'static Runtime,
        (local, local_leader): (&Arc<Group>, Rank),
        (remote, remote_leader): (&Arc<Group>, Rank),
        tag: &[u8],
        handler: Arc<Errhandler>,
    ) -> Result<Option<Arc<Comm>>> {
        if local.size() == 0 || remote.size() == 0 {
            return Ok(None);
        }
        ensure!(local.rank().is_some(), Group, "local_group does not hold the calling process");
        check_disjoint(local, remote)?;
        let mut sides = [local.fingerprint(), remote.fingerprint()];
        let side = Comm::new(runtime, ContextId::from_seed(("side", tag, &sides)), local.clone(), None, handler);
        sides.sort();
        let both = side.child(ContextId::from_seed(("sides", tag, sides)), local.clone(), Some(remote.clone()));
        let bridge = Bridge::over(&both, remote_leader, 0)?;
        side.join_group(local_leader, || Ok(bridge)).map(Some)
    }

    pub fn merge(&self, high: bool) -> Result<Arc<Comm>> {
        let (remote, context) = (self.checked_remote_group()?, self.next_context());
        let remote_is_high = self.block_on(internal::swap_bytes(self, &[high.into()]))? == [1];
        let comes_first = (high, self.group().fingerprint()) < (remote_is_high, remote.fingerprint());
        let group = if comes_first { self.group().union(remote) } else { remote.union(self.group()) };
        Ok(Arc::new(self.child(context, group, None)))
    }

    pub fn checked_remote_group(&self) -> Result<&Arc<Group>> {
        self.remote_group().ok_or_else(|| error!(Comm, "comm is an intracommunicator: it has no remote group"))
    }

    pub fn check_intra(&self) -> Result<()> {
        ensure!(!self.is_inter(), Comm, "comm is an intercommunicator, which this routine does not take");
        Ok(())
    }
}

pub(crate) fn check_disjoint(local: &Group, remote: &Group) -> Result<()> {
    ensure!(!remote.peers().any(|peer| local.contains(peer)), Group, "the local and remote groups overlap");
    Ok(())
}

/// Too short to be an introduction.
fn excuse(error: &Error) -> Vec<u8> {
    EXCUSES.iter().position(|&class| error.is(class)).map(|nth| nth as u8).into_iter().collect()
}
