//! The step that all reductions are made of: receive a vector and combine it with one's own.

use ferry_datatype::{Reduction, Side, Source, Target};

use super::Team;
use super::blocks::{deliver, scratch_like};
use super::transfers::{Outcome, Result, finished};

/// Lower ranks go on the left.
pub fn side_of(from: usize, rank: usize) -> Side {
    if from < rank { Side::Left } else { Side::Right }
}

/// A rank's result so far.
pub struct Partial<'a> {
    pub reduction: &'a Reduction,
    /// Where it is until the first step. After that, or if this is `None`, it is in `out`.
    pub input: Option<Source<'a>>,
    pub out: Target<'a>,
}

impl Partial<'_> {
    #[inline(always)]
    pub fn value(&self) -> Source<'_> {
        self.input.unwrap_or(self.out.source())
    }

    pub fn reborrow(&mut self) -> Partial<'_> {
        Partial { reduction: self.reduction, input: self.input, out: self.out.reborrow() }
    }

    /// With another output. This one's is left as it is.
    pub fn redirected<'b>(&'b self, out: Target<'b>) -> Partial<'b> {
        Partial { reduction: self.reduction, input: Some(self.value()), out }
    }

    /// Puts the result in `out`, even if there has been no step.
    pub fn settle(self) -> Result {
        self.input.map_or(Ok(()), |input| deliver(input, self.out))
    }

    /// Combines with the vector of `from`, which takes this side of the operation.
    pub async fn add(&mut self, team: &impl Team, from: usize, side: Side) -> Result {
        if self.reduction.is_builtin() && self.value().is_dense() && self.out.source().is_dense() {
            team.receive_combined(from, self.reduction, side, self.input.take(), self.out.reborrow()).await
        } else {
            Box::pin(self.add_through_scratch(team, from, side)).await
        }
    }

    /// Also sends `data`.
    pub async fn add_sending(
        &mut self,
        team: &impl Team,
        from: usize,
        side: Side,
        to: usize,
        data: Source<'_>,
    ) -> Result {
        let sending = team.send(to, data);
        let mut outcome = Outcome::new();
        outcome.note(self.add(team, from, side).await)?;
        outcome.end(sending.await)
    }

    /// Also sends the result as it was, which must not change while the send reads it.
    pub async fn add_sending_own(&mut self, team: &impl Team, from: usize, side: Side, to: usize) -> Result {
        if let Some(input) = self.input {
            return self.add_sending(team, from, side, to, input).await;
        }
        let mut sending = team.send(to, self.out.source());
        if let Some(sent) = finished(&mut sending) {
            drop(sending);
            sent?;
            return self.add(team, from, side).await;
        }
        let (mut incoming, mut outcome) = (scratch_like(self.out.source())?, Outcome::new());
        outcome.note(team.receive(from, incoming.target()).await)?;
        sending.await?;
        self.combine(incoming.target(), side);
        outcome.finish()
    }

    async fn add_through_scratch(&mut self, team: &impl Team, from: usize, side: Side) -> Result {
        let (mut incoming, mut outcome) = (scratch_like(self.out.source())?, Outcome::new());
        outcome.note(team.receive(from, incoming.target()).await)?;
        self.combine(incoming.target(), side);
        outcome.finish()
    }

    /// It may overwrite `other`.
    pub fn combine(&mut self, mut other: Target<'_>, side: Side) {
        if self.reduction.is_builtin() {
            self.reduction.combine(other.source(), side, self.input.take(), self.out.reborrow(), 0);
        } else if side == Side::Left {
            self.input.take().inspect(|&input| self.out.copy_from(input));
            self.reduction.apply(other.source(), self.out.reborrow());
        } else {
            self.reduction.apply(self.value(), other.reborrow());
            self.out.copy_from(other.source());
            self.input = None;
        }
    }
}

/// Combines `count` vectors from left to right into `out`. `None` stands for what `out` holds, and only for one of the
/// first two.
#[inline(always)]
pub fn fold<'a>(
    reduction: &Reduction,
    count: usize,
    operand: impl Fn(usize) -> Option<Source<'a>>,
    mut out: Target<'_>,
) -> Result {
    if count < 2 {
        (0..count).filter_map(operand).for_each(|only| out.copy_from(only));
        return Ok(());
    }
    if !reduction.is_builtin() {
        return fold_by_user(reduction, count, &operand, out);
    }
    let mut left = operand(0);
    for nth in 1..count {
        let (theirs, side, own) = match operand(nth) {
            Some(right) => (right, Side::Right, left.take()),
            None => (left.take().unwrap_or_default(), Side::Left, None),
        };
        reduction.combine(theirs, side, own, out.reborrow(), 0);
    }
    Ok(())
}

/// A user's function overwrites its right operand, and needs both in the layout of `out`. So the total moves to and fro
/// between `out` and scratch.
#[inline(never)]
fn fold_by_user<'a>(
    reduction: &Reduction,
    count: usize,
    operand: &dyn Fn(usize) -> Option<Source<'a>>,
    mut out: Target<'_>,
) -> Result {
    let datatype = out.source().datatype().clone();
    if count == 2
        && let Some(left) = operand(0).filter(|&left| lies_like(left, out.source()))
        && let Some(left) = left.cast(0, out.count(), &datatype)
    {
        operand(1).inspect(|&right| out.copy_from(right));
        reduction.apply(left, out.reborrow());
        return Ok(());
    }
    let mut scratch = scratch_like(out.source())?;
    let starts_in_out = operand(0).is_none() || operand(1).is_some() && count % 2 == 1;
    let mut places = [scratch.target(), out.reborrow()];
    places.rotate_left(starts_in_out.into());
    for nth in 0..count {
        let [total, other] = &mut places;
        operand(nth).inspect(|&next| total.copy_from(next));
        if nth > 0 {
            reduction.apply(other.source(), total.reborrow());
        }
        places.swap(0, 1);
    }
    if starts_in_out == count.is_multiple_of(2) {
        out.copy_from(scratch.source());
    }
    Ok(())
}

/// Whether items like `model`'s would lie in the data's memory just as its bytes do.
fn lies_like(data: Source<'_>, model: Source<'_>) -> bool {
    let is_aligned = data.dense_start().is_some_and(|start| start.addr().is_multiple_of(align_of::<u128>()));
    is_aligned
        && model.dense_start() == Some(model.base())
        && model.datatype().extent() == model.datatype().size() as isize
}
