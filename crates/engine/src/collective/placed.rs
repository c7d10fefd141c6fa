//! Each collective as its [`Plan`] has it run. The arguments are those of the algorithms that know no placement.

use ferry_datatype::{Buffer, Reduction, Source, Target};

use super::blocks::{Cuts, Sources, even_sources, listed, starts};
use super::host::{Board, blocks, rooted, whole};
use super::hosts::Levels;
use super::partial::Partial;
use super::selector::{DEVICE_BYTES, Plan, Way};
use super::slots::{Even, Slots};
use super::subteam::Subteam;
use super::transfers::Result;
use super::tuning::{Rooted, Shape};
use super::within::Within;
use super::{Placement, Team, allgather, gather, reduce_scatter, scatter};
use crate::Fault;

/// One member's part in one call.
pub struct Placed<'a, T, B> {
    pub team: &'a T,
    /// `None` goes with [`Plan::MESSAGES`].
    pub placement: Option<&'a Placement>,
    pub plan: Plan,
    /// All members on this host have one, or none has.
    pub board: Option<&'a B>,
}

impl<'a, T: Team, B: Board> Placed<'a, T, B> {
    #[inline(always)]
    fn site(&self) -> Option<Within<'a, T, B>> {
        Some(Within { team: self.team, site: &self.placement?.site, way: self.plan.way, board: self.board })
    }

    /// Where the team is on one host, and the plan uses its tree.
    #[inline(always)]
    fn within(&self) -> Option<Within<'a, T, B>> {
        self.site().filter(|_| !self.plan.by_hosts && self.plan.way != Way::Messages)
    }

    #[inline(always)]
    async fn is_on_devices(&self, len: usize, own: Source<'_>) -> Result<bool> {
        match (len >= DEVICE_BYTES).then(|| self.within()).flatten() {
            Some(within) => Ok(Box::pin(within.locate(len, own)).await? != whole::Whereabouts::Host),
            None => Ok(false),
        }
    }

    fn levels(&self, root: usize) -> Option<Levels<'a, T, B>> {
        let hosts = self.placement.filter(|_| self.plan.by_hosts)?.hosts.as_ref()?;
        Some(Levels::new(self.site()?, hosts, root))
    }

    /// For a ring or a tree over hosts whose ranks are not consecutive.
    fn host_order(&self) -> Option<Subteam<'a, T>> {
        let hosts = self.placement?.hosts.as_ref().filter(|hosts| !hosts.keep_rank_order())?;
        Some(Subteam::all(self.team, hosts))
    }

    pub async fn barrier(&self) -> Result {
        match (self.levels(0), self.within().and_then(|within| within.local())) {
            (Some(levels), _) => Box::pin(levels.barrier()).await,
            (None, Some((local, tree))) => whole::barrier(local, tree).await,
            (None, None) => super::barrier(self.team).await,
        }
    }

    pub async fn bcast(&self, data: Target<'_>, root: usize) -> Result {
        match (self.levels(root), self.within()) {
            (Some(levels), _) => Box::pin(levels.bcast(data)).await,
            (None, Some(within)) => within.bcast(data, root).await,
            (None, None) => super::bcast(self.team, data, root).await,
        }
    }

    pub async fn reduce(
        &self,
        input: Option<Source<'_>>,
        out: Target<'_>,
        reduction: &Reduction,
        root: usize,
    ) -> Result {
        match (self.levels(root), self.within()) {
            (Some(levels), _) => Box::pin(levels.reduce(Partial { reduction, input, out })).await,
            (None, Some(within)) => Box::pin(within.reduce(Partial { reduction, input, out }, root)).await,
            (None, None) => super::reduce(self.team, input, out, reduction, root).await,
        }
    }

    pub async fn allreduce(&self, input: Option<Source<'_>>, out: Target<'_>, reduction: &Reduction) -> Result {
        match (self.levels(0), self.within()) {
            (Some(levels), _) => Box::pin(levels.allreduce(Partial { reduction, input, out })).await,
            (None, Some(within)) => Box::pin(within.allreduce(Partial { reduction, input, out })).await,
            (None, None) => super::allreduce(self.team, input, out, reduction).await,
        }
    }

    /// `counts` has the number of items that each rank gets, unless all get the same.
    pub async fn reduce_scatter(
        &self,
        input: Option<Source<'_>>,
        out: Target<'_>,
        counts: Option<&[usize]>,
        reduction: &Reduction,
    ) -> Result {
        let (partial, starts) = (Partial { reduction, input, out }, counts.map(|it| starts(it.iter().copied())));
        let cuts = starts.as_deref().map_or(Cuts::even(partial.value().count(), self.team.size()), Cuts::At);
        let own = cuts.block(self.team.rank());
        match (self.levels(0), self.within()) {
            (Some(levels), _) => Box::pin(levels.reduce_scatter(partial, own)).await,
            (None, Some(within)) => Box::pin(within.reduce_scatter(partial, own)).await,
            (None, None) => {
                let algorithm = Shape::of(self.team).reduce_scatter(partial.value().len(), reduction);
                reduce_scatter::run(algorithm, self.team, input, partial.out, cuts, reduction).await
            }
        }
    }

    pub async fn scan(
        &self,
        input: Option<Source<'_>>,
        out: Target<'_>,
        reduction: &Reduction,
        is_inclusive: bool,
    ) -> Result {
        match self.within() {
            Some(within) => within.scan(input, out, reduction, is_inclusive).await,
            None if Shape::of(self.team).chains_scan() => {
                Box::pin(super::scan::chain(self.team, Partial { reduction, input, out }, is_inclusive)).await
            }
            None if is_inclusive => Box::pin(super::scan(self.team, input, out, reduction)).await,
            None => Box::pin(super::exscan(self.team, input, out, reduction)).await,
        }
    }

    pub async fn allgather(&self, send: Option<Source<'_>>, all: Target<'_>) -> Result {
        match self.has_own_allgather() {
            true => self.allgather_slots(send, Even::new(all, self.team.size())).await,
            false => Box::pin(super::allgather(self.team, send, all)).await,
        }
    }

    pub async fn allgatherv(&self, send: Option<Source<'_>>, all: &mut [Buffer]) -> Result {
        match self.has_own_allgather() {
            true => self.allgather_slots(send, all).await,
            false => Box::pin(super::allgatherv(self.team, send, all)).await,
        }
    }

    fn has_own_allgather(&self) -> bool {
        self.plan.by_hosts || self.board.is_some() && self.within().is_some() || self.host_order().is_some()
    }

    async fn allgather_slots(&self, mut send: Option<Source<'_>>, mut all: impl Slots) -> Result {
        let (rank, mut result) = (self.team.rank(), Ok(()));
        if let Some(misfit) = send.take_if(|send| send.len() != all.len(rank)) {
            // The others must still get a block of the length that they expect.
            all.target(rank).copy_from(misfit);
            result = Err(Fault::Truncated { sent: misfit.len(), room: all.len(rank) });
        }
        match (self.levels(0), self.within().and_then(|within| within.local())) {
            (Some(levels), _) => Box::pin(levels.allgather(send, all)).await?,
            (None, Some(_)) if self.is_on_devices(all.total_and_longest().0, all.source(rank).0).await? => {
                send.inspect(|&send| all.store(rank, 0, send));
                Box::pin(allgather::ring(self.team, all.targets())).await?
            }
            (None, Some((local, tree))) => blocks::allgather(local, tree, send, all).await?,
            (None, None) => {
                send.inspect(|&send| all.store(rank, 0, send));
                let team = self.host_order().expect("other teams have no allgather of their own");
                Box::pin(allgather::ring(&team, team.reorder(all.targets()))).await?
            }
        }
        result
    }

    pub async fn alltoall(&self, send: Option<Source<'_>>, mut receive: Target<'_>) -> Result {
        let is_on_devices = self.is_on_devices(receive.len(), receive.source()).await?;
        let local = self.within().and_then(|within| within.local()).filter(|_| !is_on_devices);
        match (local, send.filter(|send| send.len() != receive.len())) {
            (Some((local, _)), None) => blocks::alltoall(local, send, receive).await,
            (Some((local, _)), Some(misfit)) => {
                let [sent, room] = [misfit.len(), receive.len()].map(|len| len / self.team.size());
                receive.copy_from(misfit);
                Box::pin(blocks::alltoall(local, None, receive)).await.and(Err(Fault::Truncated { sent, room }))
            }
            (None, _) => Box::pin(super::alltoall(self.team, send, receive)).await,
        }
    }

    pub async fn gather(&self, send: Option<Source<'_>>, all: Target<'_>, root: usize) -> Result {
        let algorithm = Shape::of(self.team).rooted(self.team.allows_short());
        self.gather_blocks(algorithm, send, Even::new(all, self.team.size()), root).await
    }

    pub async fn gatherv(&self, send: Option<Source<'_>>, all: &mut [Buffer], root: usize) -> Result {
        self.gather_blocks(Rooted::Flat, send, all, root).await
    }

    async fn gather_blocks(
        &self,
        algorithm: Rooted,
        send: Option<Source<'_>>,
        mut all: impl Slots,
        root: usize,
    ) -> Result {
        if let Some((local, _)) = self.within().and_then(|within| within.local()) {
            return rooted::gather(local, self.team, send, all, root).await;
        }
        let all = if self.team.rank() == root { all.targets() } else { Default::default() };
        match self.host_order().filter(|_| algorithm == Rooted::Tree) {
            Some(team) => Box::pin(gather::run(algorithm, &team, send, team.reorder(all), team.rank_for(root))).await,
            None => gather::run(algorithm, self.team, send, all, root).await,
        }
    }

    pub async fn scatter(&self, all: Source<'_>, receive: Option<Target<'_>>, root: usize) -> Result {
        let algorithm = Shape::of(self.team).rooted(self.team.allows_short());
        self.scatter_blocks(algorithm, even_sources(all, self.team.size()), receive, root).await
    }

    pub async fn scatterv(&self, all: &[Buffer], receive: Option<Target<'_>>, root: usize) -> Result {
        self.scatter_blocks(Rooted::Flat, listed(all), receive, root).await
    }

    async fn scatter_blocks<'b>(
        &self,
        algorithm: Rooted,
        all: impl Sources<'b>,
        receive: Option<Target<'_>>,
        root: usize,
    ) -> Result {
        match self.within().and_then(|within| within.local()) {
            Some((local, _)) => rooted::scatter(local, self.team, all, receive, root).await,
            None if let (Rooted::Tree, Some(team)) = (algorithm, self.host_order()) => {
                Box::pin(scatter::run(algorithm, &team, |rank| all(team.member(rank)), receive, team.rank_for(root)))
                    .await
            }
            None => scatter::run(algorithm, self.team, all, receive, root).await,
        }
    }
}
