//! Collectives on two levels: within each host, and among one leader from each. Data then crosses the network once a
//! host. The root leads its own host, and otherwise the lowest rank does.

use ferry_datatype::{Reduction, Side, Source, Target};
use rustc_hash::FxHashMap;

use super::blocks::scratch_if;
use super::transfers::{Outcome, Result};
use super::{Step, Team, allreduce, barrier, bcast, reduce};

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
        bcast::tree(&local, Target::default(), 0).await
    }

    pub async fn bcast(&self, team: &impl Team, mut data: Target<'_>, root: usize) -> Result {
        let (Levels { local: (local, leader), leaders }, mut outcome) = (self.levels(team, root), Outcome::new());
        if let Some((leaders, root)) = leaders {
            outcome.note(bcast(&leaders, data.reborrow(), root).await)?;
        }
        outcome.end(bcast(&local, data, leader).await)
    }

    pub async fn reduce(
        &self,
        team: &impl Team,
        send: Option<Source<'_>>,
        mut receive: Target<'_>,
        reduction: &Reduction,
        root: usize,
    ) -> Result {
        if !self.in_rank_order && !reduction.is_commutative() {
            return reduce(team, send, receive, reduction, root).await;
        }
        let (Levels { local: (local, leader), leaders }, mut outcome) = (self.levels(team, root), Outcome::new());
        let Some((leaders, top)) = leaders else { return reduce(&local, send, receive, reduction, leader).await };
        let mut scratch = scratch_if(team.rank() != root, send.unwrap_or(receive.source()))?;
        let (send, mut partial) = match team.rank() == root {
            true => (send, receive.reborrow()),
            false => (send.or(Some(receive.source())), scratch.target()),
        };
        outcome.note(reduce(&local, send, partial.reborrow(), reduction, leader).await)?;
        outcome.end(reduce(&leaders, None, partial, reduction, top).await)
    }

    pub async fn allreduce(
        &self,
        team: &impl Team,
        send: Option<Source<'_>>,
        mut receive: Target<'_>,
        reduction: &Reduction,
    ) -> Result {
        if !self.in_rank_order && !reduction.is_commutative() {
            return allreduce(team, send, receive, reduction).await;
        }
        let (Levels { local: (local, _), leaders }, mut outcome) = (self.levels(team, 0), Outcome::new());
        outcome.note(reduce(&local, send, receive.reborrow(), reduction, 0).await)?;
        if let Some((leaders, _)) = leaders {
            outcome.note(allreduce(&leaders, None, receive.reborrow(), reduction).await)?;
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
