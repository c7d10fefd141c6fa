//! The step that all reductions are made of: receive a vector and combine it with one's own.

use ferry_datatype::{Buffer, Reduction};

use super::Team;
use super::blocks::scratch_like;
use super::transfers::{Outcome, Result, finished};

/// The side of the operation that an incoming vector takes. Lower ranks go on the left.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub fn of(from: usize, rank: usize) -> Self {
        if from < rank { Self::Left } else { Self::Right }
    }
}

/// `out` = the vector from `from`, combined with `own`. The two may be the same buffer.
#[derive(Clone, Copy)]
pub struct Combine<'a> {
    pub reduction: &'a Reduction,
    pub from: usize,
    pub side: Side,
    pub own: &'a Buffer,
    pub out: &'a Buffer,
}

impl Combine<'_> {
    pub async fn run(&self, team: &impl Team) -> Result {
        let dense = self.own.dense_start().is_some() && self.out.dense_start().is_some();
        if dense && self.reduction.item_size().is_some() {
            team.receive_combined(self.from, self.reduction, self.side == Side::Left, self.own, self.out).await
        } else {
            Box::pin(self.through_scratch(team, std::future::ready(Ok(())))).await
        }
    }

    /// Also sends `data`, which shares no memory with `out`.
    pub async fn sending(&self, team: &impl Team, to: usize, data: &Buffer) -> Result {
        let sending = team.send(to, data);
        let mut outcome = Outcome::new();
        outcome.note(self.run(team).await)?;
        outcome.end(sending.await)
    }

    /// Also sends `own` as it was. If that is `out`, it must not change while the send reads it.
    pub async fn sending_own(&self, team: &impl Team, to: usize) -> Result {
        if !std::ptr::eq(self.own, self.out) {
            return self.sending(team, to, self.own).await;
        }
        let mut sending = team.send(to, self.own);
        match finished(&mut sending) {
            Some(sent) => sent?,
            None => return Box::pin(self.through_scratch(team, sending)).await,
        }
        self.run(team).await
    }

    async fn through_scratch(&self, team: &impl Team, before_writing: impl Future<Output = Result>) -> Result {
        let incoming = scratch_like(self.out)?;
        let mut outcome = Outcome::new();
        outcome.note(team.receive(self.from, &incoming).await)?;
        before_writing.await?;
        match self.side {
            Side::Left => self.reduction.combine(&incoming, self.own, self.out),
            Side::Right => {
                self.reduction.apply(self.own, &incoming);
                self.out.copy_from(&incoming);
            }
        }
        outcome.finish()
    }
}
