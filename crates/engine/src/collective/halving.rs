//! Recursive halving, and the folding of any team into a power of two.

use ferry_datatype::{Buffer, Reduction};

use super::Team;
use super::allgather::aligned;
use super::blocks::Parts;
use super::combine::{Combine, Side};
use super::transfers::{Outcome, Result, distances};

/// The lowest ranks pair up, and the even one of each pair hands its vector to the odd one and sits out.
/// That leaves a power of two of members, still in rank order.
#[derive(Clone, Copy)]
pub struct Fold {
    pub members: usize,
    pairs: usize,
}

impl Fold {
    pub fn new(size: usize) -> Self {
        let members = 1 << size.ilog2();
        Self { members, pairs: size - members }
    }

    pub fn is_paired(self, rank: usize) -> bool {
        rank < 2 * self.pairs
    }

    pub fn member(self, rank: usize) -> Option<usize> {
        if self.is_paired(rank) { (rank % 2 == 1).then_some(rank / 2) } else { Some(rank - self.pairs) }
    }

    /// The lowest rank that `member` stands for.
    pub fn first_rank(self, member: usize) -> usize {
        member + member.min(self.pairs)
    }

    pub fn rank(self, member: usize) -> usize {
        self.first_rank(member + 1) - 1
    }
}

/// Reduces `input` so that member m ends with block m of `work`, which has one block per member and may be `input`.
/// For commutative operations, in teams of two or more.
pub async fn halve(team: &impl Team, input: &Buffer, work: Parts<'_>, reduction: &Reduction) -> Result {
    let (rank, fold) = (team.rank(), Fold::new(team.size()));
    let Some(member) = fold.member(rank) else { return team.send(rank + 1, input).await };
    let (mut current, mut outcome) = (work.over(input), Outcome::new());
    if fold.is_paired(rank) {
        outcome.note(
            Combine { reduction, from: rank - 1, side: Side::Left, own: input, out: work.whole }.run(team).await,
        )?;
        current = work;
    }
    for distance in distances(fold.members).rev() {
        let (kept, given) = (aligned(member, distance), current.span(aligned(member ^ distance, distance)));
        let (own, out, peer) = (&current.span(kept.clone()), &work.span(kept), fold.rank(member ^ distance));
        outcome
            .note(Combine { reduction, from: peer, side: Side::Left, own, out }.sending(team, peer, &given).await)?;
        current = work;
    }
    outcome.finish()
}
