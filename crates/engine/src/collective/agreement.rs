//! Agreement among the members that survive, whichever of them die and when.
//!
//! Each rank in turn is the coordinator, until one lives to finish. It gathers the votes, unless an earlier one has
//! already proposed a result; proposes to all higher ranks; and then dismisses them, the highest first. So once anyone
//! has left, all hold the same proposal, and whoever has not been dismissed still has all lower survivors to turn to.
//! Without deaths that is three messages for each member, and nobody has duties after leaving.

use ferry_datatype::{Source, Target};

use super::Team;
use super::transfers::Result;
use crate::Fault;

/// Two sets of bits, each combined by AND.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ballot {
    /// By rank: whether it is not known to have died.
    pub alive: Vec<bool>,
    /// The same number on all members.
    pub bytes: Vec<u8>,
}

impl Ballot {
    fn encode(&self) -> Vec<u8> {
        let bits = self.alive.chunks(8).map(|eight| eight.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit)));
        self.bytes.iter().copied().chain(bits).collect()
    }

    fn combine(&mut self, encoded: &[u8]) {
        let (bytes, bits) = encoded.split_at(self.bytes.len());
        self.bytes.iter_mut().zip(bytes).for_each(|(own, theirs)| *own &= theirs);
        self.alive.iter_mut().enumerate().for_each(|(rank, alive)| *alive &= bits[rank / 8] >> (rank % 8) & 1 == 1);
    }

    fn adopt(&mut self, encoded: &[u8]) {
        self.alive.fill(true);
        self.bytes.fill(u8::MAX);
        self.combine(encoded);
    }
}

/// Combines the ballots of all survivors, and perhaps of some who died. A rank whose ballot is missing is not `alive`
/// in the result, and this member has seen the death of every such rank.
///
/// Unlike the other algorithms it needs a team in which a death ends only the transfers with that rank, and those only
/// once its finished sends have been received. A send must finish whether or not it is ever received.
pub async fn agree(team: &impl Team, mut ballot: Ballot) -> Result<Ballot> {
    let (vote, mut incoming, mut proposed) = (ballot.encode(), ballot.encode(), false);
    let mut dismissed = false;
    for coordinator in 0..team.rank() {
        unless_dead(team.send(coordinator, Source::of(&vote)).await)?;
        if unless_dead(team.receive(coordinator, Target::of(&mut incoming)).await)? {
            ballot.adopt(&incoming);
            proposed = true;
            dismissed = unless_dead(team.receive(coordinator, Target::default()).await)?;
        }
        if dismissed {
            break;
        }
    }
    if !dismissed {
        coordinate(team, &mut ballot, proposed).await?;
    }
    for dead in (0..team.size()).filter(|&rank| !ballot.alive[rank]) {
        while unless_dead(team.receive(dead, Target::of(&mut incoming)).await)? {}
    }
    Ok(ballot)
}

/// All lower ranks are dead.
async fn coordinate(team: &impl Team, ballot: &mut Ballot, proposed: bool) -> Result {
    let higher = team.rank() + 1..team.size();
    if !proposed {
        ballot.alive[..team.rank()].fill(false);
        let mut vote = ballot.encode();
        for from in higher.clone() {
            match unless_dead(team.receive(from, Target::of(&mut vote)).await)? {
                true => ballot.combine(&vote),
                false => ballot.alive[from] = false,
            }
        }
    }
    let (proposal, dismissal) = (ballot.encode(), Source::default());
    for to in higher.clone() {
        unless_dead(team.send(to, Source::of(&proposal)).await)?;
    }
    for to in higher.rev() {
        unless_dead(team.send(to, dismissal).await)?;
    }
    Ok(())
}

/// Whether the transfer took place.
fn unless_dead(transfer: Result) -> Result<bool> {
    if transfer == Err(Fault::PeerFailed) { Ok(false) } else { transfer.map(|()| true) }
}
