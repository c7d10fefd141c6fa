//! Some members of a team that spans hosts, as a team.

use ferry_datatype::{Reduction, Side, Source, Target};

use super::blocks::Targets;
use super::{Hosts, Step, Team};

/// Its messages are the whole team's, so two members must not meet in two subteams at once.
pub struct Subteam<'a, T> {
    team: &'a T,
    hosts: &'a Hosts,
    members: Members,
    rank: usize,
    size: usize,
    crowded: bool,
}

#[derive(Clone, Copy)]
enum Members {
    /// In the order of hosts, from this position.
    From(usize),
    /// The root for its own host, and the lowest rank of each other one.
    Leaders { root: usize, root_host: usize },
}

impl<'a, T: Team> Subteam<'a, T> {
    /// All ranks, host by host.
    pub fn all(team: &'a T, hosts: &'a Hosts) -> Self {
        Self::run(team, hosts, 0..team.size(), false)
    }

    pub fn on_host(team: &'a T, hosts: &'a Hosts, crowded: bool) -> Self {
        Self::run(team, hosts, hosts.positions_on(hosts.host_of(team.rank())), crowded)
    }

    fn run(team: &'a T, hosts: &'a Hosts, positions: std::ops::Range<usize>, crowded: bool) -> Self {
        let rank = hosts.position_of(team.rank()) - positions.start;
        Self { team, hosts, members: Members::From(positions.start), rank, size: positions.len(), crowded }
    }

    pub fn leaders(team: &'a T, hosts: &'a Hosts, root: usize) -> Self {
        let members = Members::Leaders { root, root_host: hosts.host_of(root) };
        Self { team, hosts, members, rank: hosts.host_of(team.rank()), size: hosts.count(), crowded: false }
    }

    /// Its rank in the whole team.
    pub fn member(&self, rank: usize) -> usize {
        match self.members {
            Members::From(first) => self.hosts.rank_at(first + rank),
            Members::Leaders { root, root_host } if rank == root_host => root,
            Members::Leaders { .. } => self.hosts.rank_at(self.hosts.positions_on(rank).start),
        }
    }

    /// The reverse.
    pub fn rank_for(&self, member: usize) -> usize {
        match self.members {
            Members::From(first) => self.hosts.position_of(member) - first,
            Members::Leaders { .. } => self.hosts.host_of(member),
        }
    }

    /// Takes a block for each member of the whole team, or none.
    pub fn reorder<'b>(&self, mut blocks: Targets<'b>) -> Targets<'b> {
        (0..blocks.len()).map(|rank| std::mem::take(&mut blocks[self.member(rank)])).collect()
    }
}

impl<T: Team> Team for Subteam<'_, T> {
    type Transfer = T::Transfer;

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn crowded(&self) -> bool {
        self.crowded
    }

    fn allows_short(&self) -> bool {
        self.team.allows_short()
    }

    fn send<'a>(&self, to: usize, data: Source<'a>) -> Step<'a, T::Transfer> {
        self.team.send(self.member(to), data)
    }

    fn receive<'a>(&self, from: usize, into: Target<'a>) -> Step<'a, T::Transfer> {
        self.team.receive(self.member(from), into)
    }

    fn receive_combined<'a>(
        &self,
        from: usize,
        reduction: &Reduction,
        side: Side,
        own: Option<Source<'a>>,
        out: Target<'a>,
    ) -> Step<'a, T::Transfer> {
        self.team.receive_combined(self.member(from), reduction, side, own, out)
    }
}
