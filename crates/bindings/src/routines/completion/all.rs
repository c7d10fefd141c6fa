//! Completing all requests of an array, or all that have ended.

use std::ops::ControlFlow::{Break, Continue};

use super::survey::{Survey, await_any, state_at};
use super::*;

/// Reports on the requests at `indices`, as (status, request). Error fields are written only if one fails.
#[inline(never)]
fn report_each(
    indices: impl Iterator<Item = (usize, usize)>,
    requests: &Requests,
    look: Look,
    statuses: &Statuses,
) -> Result<()> {
    let mut failure = None;
    for (nth, at) in indices {
        let outcome = report_at(at, *requests, look, statuses.at(nth)?)?;
        if outcome.is_err() || failure.is_some() {
            failure = note_error(outcome, at, nth, statuses, failure)?;
        }
    }
    failure.map_or(Ok(()), Err)
}

/// Gives the first failure.
#[cold]
#[inline(never)]
fn note_error(
    outcome: Result<()>,
    at: usize,
    nth: usize,
    statuses: &Statuses,
    failure: Option<Error>,
) -> Result<Option<Error>> {
    statuses.at(nth)?.write_error(outcome.as_ref().map_or_else(Error::code, |()| Code::Success))?;
    if failure.is_none() {
        (0..nth).try_for_each(|earlier| statuses.at(earlier)?.write_error(Code::Success))?;
    }
    Ok(failure.or_else(|| outcome.err().map(|error| in_status(error, at))))
}

fn in_status(error: Error, at: usize) -> Error {
    error.context(format_args!("array_of_requests[{at}] failed")).reclassified(Class::InStatus)
}

/// Whether a failure or a revocation has hit one of the requests, after which the others might never complete.
fn any_interrupted(count: usize, requests: &Requests) -> bool {
    let is_interrupted = |at| requests.get(at).ok().flatten().is_some_and(|request| table().is_interrupted(request));
    runtime().failures.have_occurred() && (0..count).any(is_interrupted)
}

/// Reports on the rest of the requests as they are now. Those that are pending stay so, and say it in their statuses.
#[cold]
fn report_interruption(rest: Range<usize>, requests: &Requests, look: Look, statuses: &Statuses) -> Result<()> {
    runtime().failures.await_whole_news();
    (0..rest.start).try_for_each(|done| statuses.at(done)?.write_error(Code::Success))?;
    let mut failure = None;
    for at in rest {
        let (tested, status) = (look.at(requests.get(at)?)?, statuses.at(at)?);
        let is_pending = matches!(tested, Tested::Pending);
        let outcome = report(tested, status, || requests.set(at, None));
        let code = outcome.as_ref().map_or_else(Error::code, |()| Code::Success);
        status.write_error(if is_pending { Class::Pending.into() } else { code })?;
        failure = failure.or(outcome.err().map(|error| in_status(error, at)));
    }
    failure.map_or(Ok(()), Err)
}

/// Returns whether none is pending any more.
#[inline(never)]
fn await_all_unless_interrupted(count: usize, requests: &Requests) -> bool {
    (0..count).all(|at| {
        runtime().progress.wait(|| match state_at(table(), requests, at) {
            Ok(State::Pending(_)) if any_interrupted(count, requests) => Break(false),
            Ok(State::Pending(endpoint)) => Continue(endpoint.alone()),
            _ => Break(true),
        })
    })
}

#[inline(always)]
pub fn waitall(Count(count): Count, requests: Requests, statuses: Statuses) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let first_status = statuses.at(0)?;
    let done = take_delivered(0, count, requests, first_status);
    if done == count {
        return Ok(());
    }
    out_of_line(move || {
        let done = match runtime().failures.are_tolerated() {
            false => finish_delivered(Look::Wait, done..count, requests, first_status),
            true if await_all_unless_interrupted(count, &requests) => done,
            true => return report_interruption(done..count, &requests, Look::Test, &statuses),
        };
        report_each((done..count).map(|at| (at, at)), &requests, Look::Wait, &statuses)
    })
}

fn look_for_all(count: usize, requests: Requests, look: Look, flag: Out<bool>, statuses: Statuses) -> Result<()> {
    let until_pending = || {
        let survey = Survey::of(count, &requests, |_, state| matches!(state, State::Pending(_)))?;
        Ok(Survey { first_complete: None, ..survey })
    };
    let all_done = Survey::politely(until_pending)?.pending.is_empty();
    if any_interrupted(count, &requests) {
        let outcome = report_interruption(0..count, &requests, look, &statuses);
        let peek = |at| Look::Peek.at(requests.get(at)?);
        let is_over = |at| !matches!(peek(at), Ok(Tested::Pending | Tested::Stalled(_)));
        return flag.write((0..count).all(is_over)).and(outcome);
    }
    flag.write(all_done)?;
    if all_done { report_each((0..count).enumerate(), &requests, look, &statuses) } else { Ok(()) }
}

pub fn testall(Count(count): Count, requests: Requests, flag: Out<bool>, statuses: Statuses) -> Result<()> {
    look_for_all(count, requests, Look::Test, flag, statuses)
}

pub fn request_get_status_all(
    Count(count): Count,
    requests: Requests,
    flag: Out<bool>,
    statuses: Statuses,
) -> Result<()> {
    look_for_all(count, requests, Look::Peek, flag, statuses)
}

fn look_for_some(
    count: usize,
    requests: Requests,
    look: Look,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    let mut complete = Vec::new();
    let mut survey = || {
        complete.clear();
        Survey::of(count, &requests, |index, state| {
            complete.extend(matches!(state, State::Complete).then_some(index));
            false
        })
    };
    if look == Look::Wait {
        await_any(count, &requests)?;
    }
    let Survey { first_complete, pending } = Survey::politely(&mut survey)?;
    outcount.write((first_complete.is_some() || !pending.is_empty()).then_some(complete.len()))?;
    if complete.is_empty() {
        return Ok(());
    }
    indices.write(complete.iter().copied())?;
    report_each(complete.into_iter().enumerate(), &requests, look, &statuses)
}

pub fn waitsome(
    Count(count): Count,
    requests: Requests,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    look_for_some(count, requests, Look::Wait, outcount, indices, statuses)
}

pub fn testsome(
    Count(count): Count,
    requests: Requests,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    look_for_some(count, requests, Look::Test, outcount, indices, statuses)
}

pub fn request_get_status_some(
    Count(count): Count,
    requests: Requests,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    look_for_some(count, requests, Look::Peek, outcount, indices, statuses)
}
