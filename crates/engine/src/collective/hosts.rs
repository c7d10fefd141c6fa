//! Collectives on two levels: within each host, and among one leader from each. Data then crosses the network once a
//! host. The root leads its own host, and otherwise the lowest rank does.

use ferry_datatype::{Source, Target};

use super::blocks::{Cuts, scratch_bytes, scratch_if, scratch_like, starts};
use super::host::{Board, Site};
use super::partial::Partial;
use super::placement::Hosts;
use super::selector::{Pattern, Way};
use super::slots::{Cut, Slots};
use super::subteam::Subteam;
use super::transfers::{Outcome, Result};
use super::tuning::Shape;
use super::within::Within;
use super::{Team, allgather, allreduce, barrier, bcast, reduce};

/// No two members meet on both levels, so the levels' messages stay apart.
pub struct Levels<'a, T, B> {
    team: &'a T,
    hosts: &'a Hosts,
    site: &'a Site,
    way: Way,
    board: Option<&'a B>,
    host: usize,
    root: usize,
}

impl<'a, T: Team, B: Board> Levels<'a, T, B> {
    pub fn new(Within { team, site, way, board }: Within<'a, T, B>, hosts: &'a Hosts, root: usize) -> Self {
        Self { team, hosts, site, way, board, host: hosts.host_of(team.rank()), root }
    }

    fn local_team(&self) -> Subteam<'a, T> {
        Subteam::on_host(self.team, self.hosts, self.site.is_crowded)
    }

    fn local_leader(&self) -> usize {
        if self.hosts.host_of(self.root) == self.host { self.local_team().rank_for(self.root) } else { 0 }
    }

    /// Only a leader has this team.
    fn leaders(&self) -> Option<Subteam<'a, T>> {
        Some(Subteam::leaders(self.team, self.hosts, self.root))
            .filter(|team| team.member(self.host) == self.team.rank())
    }

    fn within<'b>(&'b self, team: &'b Subteam<'b, T>) -> Within<'b, Subteam<'b, T>, B> {
        Within { team, site: self.site, way: self.way, board: self.board }
    }

    async fn hand_down(&self, data: Target<'_>) -> Result {
        let way = self.site.way(Pattern::Bcast(data.len()));
        Within { way, ..self.within(&self.local_team()) }.bcast(data, self.local_leader()).await
    }

    pub async fn barrier(self) -> Result {
        self.within(&self.local_team()).arrive().await?;
        if let Some(leaders) = self.leaders() {
            barrier(&leaders).await?;
        }
        self.hand_down(Target::default()).await
    }

    pub async fn bcast(self, mut data: Target<'_>) -> Result {
        let mut outcome = Outcome::new();
        if let Some(leaders) = self.leaders() {
            outcome.note(bcast(&leaders, data.reborrow(), self.hosts.host_of(self.root)).await)?;
        }
        outcome.end(self.hand_down(data).await)
    }

    pub async fn reduce(self, mut partial: Partial<'_>) -> Result {
        let (team, reduction, mut outcome) = (self.local_team(), partial.reduction, Outcome::new());
        let Some(leaders) = self.leaders() else {
            return self.within(&team).reduce(partial, self.local_leader()).await;
        };
        let mut scratch = scratch_if(self.team.rank() != self.root, partial.value())?;
        let mut total = match self.team.rank() == self.root {
            true => partial.reborrow(),
            false => partial.redirected(scratch.target()),
        };
        outcome.note(self.within(&team).reduce(total.reborrow(), self.local_leader()).await)?;
        outcome.end(reduce(&leaders, None, total.out, reduction, self.hosts.host_of(self.root)).await)
    }

    pub async fn allreduce(self, mut partial: Partial<'_>) -> Result {
        let mut outcome = Outcome::new();
        outcome.note(self.within(&self.local_team()).reduce(partial.reborrow(), 0).await)?;
        if let Some(leaders) = self.leaders() {
            outcome.note(allreduce(&leaders, None, partial.out.reborrow(), partial.reduction).await)?;
        }
        outcome.end(self.hand_down(partial.out).await)
    }

    /// This rank takes these `items` of the result, to the start of its `out`.
    pub async fn reduce_scatter(self, mut partial: Partial<'_>, items: std::ops::Range<usize>) -> Result {
        let mut total = scratch_like(partial.value())?;
        let result = self.allreduce(partial.redirected(total.target())).await;
        partial.out.copy_from(total.source().items(items));
        result
    }

    /// The blocks travel packed, host by host. `send` is the right length.
    pub async fn allgather(self, send: Option<Source<'_>>, mut all: impl Slots) -> Result {
        let (Self { team, hosts, .. }, mut outcome) = (&self, Outcome::new());
        let starts = starts((0..team.size()).map(|position| all.len(hosts.rank_at(position))));
        let (cuts, mut packed) = (Cuts::At(&starts), scratch_bytes(starts[team.size()])?);
        let (own, offset) = send.map_or_else(|| all.source(team.rank()), |send| (send, 0));
        own.pack_into(offset, packed.target().items(cuts.block(hosts.position_of(team.rank()))));
        let here = hosts.positions_on(self.host);
        let locals = Cut { bytes: packed.target(), starts: &starts[here.start..=here.end] };
        outcome.note(self.within(&self.local_team()).collect(locals).await)?;
        if let Some(leaders) = self.leaders() {
            let firsts = (0..hosts.count()).map(|host| starts[hosts.positions_on(host).start]);
            let firsts: Vec<_> = firsts.chain([packed.len()]).collect();
            let algorithm = Shape::of(&leaders).allgather(packed.len());
            outcome.note(allgather::relayed(algorithm, &leaders, None, packed.target(), Cuts::At(&firsts)).await)?;
        }
        outcome.note(self.hand_down(packed.target()).await)?;
        (0..team.size()).for_each(|at| all.store(hosts.rank_at(at), 0, packed.source().items(cuts.block(at))));
        outcome.finish()
    }
}
