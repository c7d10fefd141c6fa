//! The collective calls that work among the survivors of a failure, even on a revoked communicator.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::collective::{self as algorithms, Ballot};
use ferry_engine::{Manner, Peer};

use super::Call;
use crate::comm::Comm;
use crate::context::ContextId;
use crate::context::Lane;
use crate::ensure;
use crate::error::Result;
use crate::group::Group;

/// One agreement, which counts from the moment that this is made.
struct Agreement {
    comm: Arc<Comm>,
    everyone: Arc<Group>,
    number: u32,
}

impl Agreement {
    fn next(comm: Arc<Comm>) -> Self {
        Self { everyone: comm.everyone(), number: comm.health.agreements.fetch_add(1, Relaxed), comm }
    }

    /// By rank in `everyone`.
    fn marking(&self, peers: Vec<Peer>) -> Vec<bool> {
        let mut marks = vec![false; self.everyone.size()];
        peers.into_iter().filter_map(|peer| self.everyone.rank_of(peer)).for_each(|rank| marks[rank] = true);
        marks
    }

    async fn reach(&self, call: Call, bytes: Vec<u8>) -> Result<Ballot> {
        let alive = self.marking(self.comm.failed_peers()).into_iter().map(|failed| !failed).collect();
        let mut team = self.comm.team_of(&self.everyone, Lane::Survivors, call);
        // A rank that has its answer receives no more.
        team.manner = Manner::Unasked;
        let agreed = algorithms::agree(&team, Ballot { alive, bytes }).await?;
        // A revocation that went before has come to the first endpoint.
        if self.comm.endpoint().number != 0 {
            self.comm.runtime.progress.first_endpoint().advance();
        }
        Ok(agreed)
    }
}

impl Comm {
    /// Gives the AND of the addressed group's flags, and an error if not all have acknowledged every failure.
    pub fn agree(self: Arc<Self>, flag: i32) -> impl Future<Output = Result<(i32, Result<()>)>> + Send {
        const FLAG: usize = size_of::<i32>();
        let agreement = Agreement::next(self);
        let Agreement { comm, everyone, .. } = &agreement;
        let place_of = |group: &Group| if group.peer(0) == everyone.peer(0) { 0 } else { FLAG };
        let (own, wanted) = (place_of(comm.group()), place_of(comm.addressed()));
        let mut bytes = vec![u8::MAX; 2 * FLAG];
        bytes[own..][..FLAG].copy_from_slice(&flag.to_le_bytes());
        bytes.extend(agreement.marking(comm.acknowledged_peers()).into_iter().map(u8::from));
        async move {
            let Ballot { alive, bytes } = agreement.reach(Call::numbered(agreement.number), bytes).await?;
            let flag = i32::from_le_bytes(std::array::from_fn(|at| bytes[wanted + at]));
            Ok((flag, check_acknowledged(&alive, &bytes[2 * FLAG..])))
        }
    }

    /// The survivors, in the same order. `None` if the remote group has none.
    pub fn shrink(self: Arc<Self>) -> impl Future<Output = Result<Option<Arc<Comm>>>> + Send {
        let agreement = Agreement::next(self);
        async move {
            let Agreement { comm, everyone, number } = &agreement;
            let alive = agreement.reach(Call::numbered(*number), Vec::new()).await?.alive;
            let survives = |peer| everyone.rank_of(peer).is_some_and(|rank| alive[rank]);
            let rest = |group: &Arc<Group>| group.subset((0..group.size()).filter(|&rank| survives(group.peer(rank))));
            let (context, remote) =
                (ContextId::from_seed((comm.context(), "shrink", number)), comm.remote_group().map(rest));
            let is_possible = remote.as_ref().is_none_or(|remote| remote.size() > 0);
            Ok(is_possible.then(|| Arc::new(comm.child(context, rest(comm.group()), remote))))
        }
    }

    /// The barrier in `MPI_Finalize`.
    pub(crate) async fn last_barrier(self: &Arc<Self>) -> Result<()> {
        if self.runtime.failures.are_tolerated() {
            return Agreement::next(self.clone()).reach(Call::LAST, Vec::new()).await.map(drop);
        }
        Ok(algorithms::barrier(&self.team_of(self.group(), Lane::Survivors, Call::LAST)).await?)
    }
}

fn check_acknowledged(alive: &[bool], acknowledged: &[u8]) -> Result<()> {
    let unacknowledged = alive.iter().zip(acknowledged).filter(|&(&alive, &by_all)| !alive && by_all == 0).count();
    ensure!(
        unacknowledged == 0,
        ProcFailed,
        "{unacknowledged} of the failures are not yet acknowledged by all members"
    );
    Ok(())
}
