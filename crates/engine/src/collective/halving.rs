//! Recursive halving, and the folding of any team into a power of two.

use ferry_datatype::Side;

use super::Team;
use super::allgather::aligned;
use super::blocks::Cuts;
use super::partial::Partial;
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

/// Reduces so that member m ends with block m of the output, which `cuts` gives one block per member.
/// For commutative operations, in teams of two or more.
pub async fn halve(team: &impl Team, mut whole: Partial<'_>, cuts: Cuts<'_>) -> Result {
    let (rank, fold, mut outcome) = (team.rank(), Fold::new(team.size()), Outcome::new());
    let Some(member) = fold.member(rank) else { return team.send(rank + 1, whole.value()).await };
    if fold.is_paired(rank) {
        outcome.note(whole.add(team, rank - 1, Side::Left).await)?;
    }
    for distance in distances(fold.members).rev() {
        let [kept, given] = [member, member ^ distance].map(|member| cuts.span(aligned(member, distance)));
        let (input, peer) = (whole.input.take(), fold.rank(member ^ distance));
        let (out, worked) = whole.out.reborrow().two_runs(kept.clone(), given.clone());
        let given = input.map_or(worked.source(), |input| input.items(given));
        let mut half = Partial { reduction: whole.reduction, input: input.map(|input| input.items(kept)), out };
        outcome.note(half.add_sending(team, peer, Side::Left, peer, given).await)?;
    }
    outcome.finish()
}
