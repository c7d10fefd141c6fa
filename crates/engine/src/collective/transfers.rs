//! Waiting for transfers, and what their faults do to a call.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use ferry_datatype::{Source, Target};
use smallvec::SmallVec;

use super::{Step, Team};
use crate::Fault;

pub type Result<T = ()> = std::result::Result<T, Fault>;

/// Holds the first truncation back until the pattern is finished, so that the other members do not hang.
pub struct Outcome(Result);

impl Outcome {
    pub fn new() -> Self {
        Self(Ok(()))
    }

    /// Fails only for a fault that ends the call at once.
    #[inline(always)]
    pub fn note(&mut self, step: Result) -> Result {
        if let Err(Fault::Truncated { .. }) = step {
            self.0 = self.0.and(step);
            return Ok(());
        }
        step
    }

    pub fn end(mut self, last_step: Result) -> Result {
        self.note(last_step)?;
        self.0
    }

    pub fn finish(self) -> Result {
        self.0
    }
}

/// The result of a transfer that has already finished, as a small send has.
#[inline(always)]
pub fn finished(transfer: &mut (impl Future<Output = Result> + Unpin)) -> Option<Result> {
    match Pin::new(transfer).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    }
}

pub async fn exchange(team: &impl Team, to: usize, data: Source<'_>, from: usize, into: Target<'_>) -> Result {
    let sending = team.send(to, data);
    let mut outcome = Outcome::new();
    outcome.note(team.receive(from, into).await)?;
    outcome.end(sending.await)
}

/// Transfers that are under way together.
pub struct Batch<'t, T: Team> {
    team: &'t T,
    unfinished: SmallVec<[Step<'t, T::Transfer>; 2]>,
}

impl<'t, T: Team> Batch<'t, T> {
    pub fn new(team: &'t T) -> Self {
        Self { team, unfinished: SmallVec::new() }
    }

    #[inline(always)]
    pub fn send(&mut self, to: usize, data: Source<'t>) -> Result {
        let mut sending = self.team.send(to, data);
        finished(&mut sending).unwrap_or_else(|| {
            self.unfinished.push(sending);
            Ok(())
        })
    }

    #[inline(always)]
    pub fn receive(&mut self, from: usize, into: Target<'t>) {
        self.unfinished.push(self.team.receive(from, into));
    }

    #[allow(clippy::manual_async_fn, reason = "the future would hold the batch twice")]
    #[inline(always)]
    pub fn wait(mut self) -> impl Future<Output = Result> {
        async move {
            let mut outcome = Outcome::new();
            for transfer in &mut self.unfinished {
                outcome.note(transfer.await)?;
            }
            outcome.finish()
        }
    }
}

/// The rank `steps` above `rank` on a circle; `steps` is at most `size`.
pub fn ahead(rank: usize, steps: usize, size: usize) -> usize {
    if rank + steps < size { rank + steps } else { rank + steps - size }
}

pub fn behind(rank: usize, steps: usize, size: usize) -> usize {
    ahead(rank, size - steps, size)
}

/// 1, 2, 4 and so on, below `size`.
pub fn distances(size: usize) -> impl DoubleEndedIterator<Item = usize> + Send {
    (0..size.next_power_of_two().trailing_zeros()).map(|round| 1 << round)
}
