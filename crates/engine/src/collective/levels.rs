//! Collectives on two levels: within each host, and among one leader from each. Data then crosses the network once a
//! host. The root leads its own host, and otherwise the lowest rank does.

use ferry_datatype::{Buffer, Reduction};
use rustc_hash::FxHashMap;

use super::blocks::scratch_like;
use super::transfers::{Outcome, Result};
use super::{Team, allreduce, barrier, bcast, reduce};

type HostOf = Box<dyn Fn(usize) -> usize + Send + Sync>;

/// One member's view of where a team's ranks run.
pub struct Hosts {
    host_of: HostOf,
    /// Each host's place in `leaders`.
    places: FxHashMap<usize, usize>,
    leaders: Vec<usize>,
    /// The ranks on this host, in rising order.
    locals: Vec<usize>,
    /// Each host's ranks are consecutive, so combining host by host keeps rank order.
    in_rank_order: bool,
    crowded: bool,
}

/// Some members of a team, as a team. No two members meet on both levels, so the levels' messages stay apart.
struct Level<'a, T> {
    team: &'a T,
    members: &'a [usize],
    rank: usize,
    /// A place in `members`, and the rank that takes it.
    stand_in: (usize, usize),
    crowded: bool,
}

/// A call's two teams, each with its root. Only a leader has the second.
struct Levels<'a, T> {
    local: (Level<'a, T>, usize),
    leaders: Option<(Level<'a, T>, usize)>,
}

impl Hosts {
    /// `None` if there is just one level. `crowded` is the same for the members on one host.
    pub fn new(rank: usize, size: usize, crowded: bool, host_of: HostOf) -> Option<Self> {
        let (mut places, mut leaders, mut locals) = (FxHashMap::default(), Vec::new(), Vec::new());
        let (own, mut in_rank_order) = (host_of(rank), true);
        for (member, host) in (0..size).map(&host_of).enumerate() {
            let place = *places.entry(host).or_insert(leaders.len());
            leaders.extend((place == leaders.len()).then_some(member));
            locals.extend((host == own).then_some(member));
            in_rank_order &= place + 1 == leaders.len();
        }
        (2..size).contains(&leaders.len()).then_some(Self { host_of, places, leaders, locals, in_rank_order, crowded })
    }

    fn levels<'a, T: Team>(&'a self, team: &'a T, root: usize) -> Levels<'a, T> {
        let place = |rank| self.places[&(self.host_of)(rank)];
        let local_rank = |rank| self.locals.binary_search(&rank).unwrap_or(0);
        let level = |members, rank, stand_in, crowded| Level { team, members, rank, stand_in, crowded };
        let (own, leader) = (local_rank(team.rank()), local_rank(root));
        let leaders = || (level(&self.leaders, place(team.rank()), (place(root), root), false), place(root));
        Levels {
            local: (level(&self.locals, own, (own, team.rank()), self.crowded), leader),
            leaders: (own == leader).then(leaders),
        }
    }

    pub async fn barrier(&self, team: &impl Team) -> Result {
        let Levels { local: (local, _), leaders } = self.levels(team, 0);
        barrier::arrive(&local).await?;
        if let Some((leaders, _)) = leaders {
            barrier(&leaders).await?;
        }
        bcast::tree(&local, &Buffer::empty(), 0).await
    }

    pub async fn bcast(&self, team: &impl Team, data: &Buffer, root: usize) -> Result {
        let (Levels { local: (local, leader), leaders }, mut outcome) = (self.levels(team, root), Outcome::new());
        if let Some((leaders, root)) = leaders {
            outcome.note(bcast(&leaders, data, root).await)?;
        }
        outcome.end(bcast(&local, data, leader).await)
    }

    pub async fn reduce(
        &self,
        team: &impl Team,
        send: Option<&Buffer>,
        receive: &Buffer,
        reduction: &Reduction,
        root: usize,
    ) -> Result {
        if !self.in_rank_order && !reduction.is_commutative() {
            return reduce(team, send, receive, reduction, root).await;
        }
        let (Levels { local: (local, leader), leaders }, mut outcome) = (self.levels(team, root), Outcome::new());
        let Some((leaders, top)) = leaders else { return reduce(&local, send, receive, reduction, leader).await };
        let input = send.unwrap_or(receive);
        let (send, partial) =
            if team.rank() == root { (send, receive.clone()) } else { (Some(input), scratch_like(input)?) };
        outcome.note(reduce(&local, send, &partial, reduction, leader).await)?;
        outcome.end(reduce(&leaders, None, &partial, reduction, top).await)
    }

    pub async fn allreduce(
        &self,
        team: &impl Team,
        send: Option<&Buffer>,
        receive: &Buffer,
        reduction: &Reduction,
    ) -> Result {
        if !self.in_rank_order && !reduction.is_commutative() {
            return allreduce(team, send, receive, reduction).await;
        }
        let (Levels { local: (local, _), leaders }, mut outcome) = (self.levels(team, 0), Outcome::new());
        outcome.note(reduce(&local, send, receive, reduction, 0).await)?;
        if let Some((leaders, _)) = leaders {
            outcome.note(allreduce(&leaders, None, receive, reduction).await)?;
        }
        outcome.end(bcast(&local, receive, 0).await)
    }
}

impl<T> Level<'_, T> {
    fn member(&self, place: usize) -> usize {
        if place == self.stand_in.0 { self.stand_in.1 } else { self.members[place] }
    }
}

impl<T: Team> Team for Level<'_, T> {
    type Transfer = T::Transfer;

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.members.len()
    }

    fn crowded(&self) -> bool {
        self.crowded
    }

    fn send(&self, to: usize, data: &Buffer) -> T::Transfer {
        self.team.send(self.member(to), data)
    }

    fn receive(&self, from: usize, into: &Buffer) -> T::Transfer {
        self.team.receive(self.member(from), into)
    }

    fn receive_combined(
        &self,
        from: usize,
        reduction: &Reduction,
        incoming_is_left: bool,
        own: &Buffer,
        out: &Buffer,
    ) -> T::Transfer {
        self.team.receive_combined(self.member(from), reduction, incoming_is_left, own, out)
    }
}
