//! Waiting for requests and testing them: one, any, all or some.

use std::ops::Range;

use ferry_core::failure;
use ferry_core::progress::{advance_politely, look_politely, wait_until};
use ferry_core::request::{State, Tested};

use super::prelude::*;

type Requests = Array<Option<Request>>;

/// `Request::test` completes a request, and `Request::peek` leaves it as it is.
trait Look: Fn(Request) -> Result<Tested> + Copy {}
impl<F: Fn(Request) -> Result<Tested> + Copy> Look for F {}

#[inline(always)]
fn look_at(request: Option<Request>, look: impl Look) -> Result<Tested> {
    match request {
        Some(request) => look(request),
        None => Ok(Tested::Inactive),
    }
}

/// Waits for the request, then completes it.
fn finish(request: Request) -> Result<Tested> {
    loop {
        request.settle();
        match request.test()? {
            // Another thread has acknowledged the failure that stalled it.
            Tested::Pending => {}
            settled => return Ok(settled),
        }
    }
}

/// Waits for the request, and completes it if it is that of a message that ended well. That is the common case.
#[inline(always)]
fn finish_message(request: Option<Request>) -> Option<Status> {
    let (request, mut settled) = (request?, false);
    loop {
        let status = request.take_delivered();
        if status.is_some() || std::mem::replace(&mut settled, true) {
            return status;
        }
        request.settle();
    }
}

/// Reports on one request. `forget` sets the program's handle to null.
#[inline(always)]
fn report(tested: Tested, status: StatusOut, forget: impl FnOnce() -> Result<()>) -> Result<()> {
    match tested {
        Tested::Pending => Ok(()),
        Tested::Stalled(error) => Err(error),
        Tested::Inactive => status.write_empty(),
        Tested::Complete { completion, freed } => {
            if freed {
                forget()?;
            }
            status.report(completion)
        }
    }
}

#[inline(always)]
pub fn wait(request: InOut<Option<Request>>, status: StatusOut) -> Result<()> {
    let Some(delivered) = finish_message(request.read()?) else { return wait_in_general(request, status) };
    request.write(None::<Request>)?;
    status.write(delivered)
}

#[inline(never)]
fn wait_in_general(request: InOut<Option<Request>>, status: StatusOut) -> Result<()> {
    report(look_at(request.read()?, finish)?, status, || request.write(None::<Request>))
}

pub fn test(request: InOut<Option<Request>>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    let tested = look_once(request.read()?, Request::test, flag)?;
    report(tested, status, || request.write(None::<Request>))
}

pub fn request_get_status(request: Option<Request>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    report(look_once(request, Request::peek, flag)?, status, || Ok(()))
}

fn look_once(request: Option<Request>, look: impl Look, flag: Out<bool>) -> Result<Tested> {
    if request.map(Request::state).transpose()? == Some(State::Pending) {
        advance_politely();
    }
    let tested = look_at(request, look)?;
    flag.write(!matches!(tested, Tested::Pending | Tested::Stalled(_)))?;
    Ok(tested)
}

#[inline]
fn state_at(requests: &Requests, index: usize) -> Result<State> {
    requests.get(index)?.map_or(Ok(State::Inactive), Request::state).map_err(|error| at_index(error, index))
}

#[cold]
pub(super) fn at_index(error: Error, index: usize) -> Error {
    error.context(format_args!("array_of_requests[{index}]"))
}

/// The first complete request, `Some(None)` if none is active, and `None` if the active ones are all pending.
fn first_complete(count: usize, requests: &Requests) -> Result<Option<Option<usize>>> {
    let mut any_active = false;
    for index in 0..count {
        match state_at(requests, index)? {
            State::Complete => return Ok(Some(Some(index))),
            State::Pending => any_active = true,
            State::Inactive => {}
        }
    }
    Ok((!any_active).then_some(None))
}

fn report_any(
    found: Option<usize>,
    requests: &Requests,
    look: impl Look,
    index: Out<Option<usize>>,
    status: StatusOut,
) -> Result<()> {
    index.write(found)?;
    let Some(at) = found else { return status.write_empty() };
    report(look_at(requests.get(at)?, look)?, status, || requests.set(at, None))
}

pub fn waitany(Count(count): Count, requests: Requests, index: Out<Option<usize>>, status: StatusOut) -> Result<()> {
    let found = wait_until(|| first_complete(count, &requests).transpose())?;
    report_any(found, &requests, Request::test, index, status)
}

fn look_for_any(
    count: usize,
    requests: Requests,
    look: impl Look,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    let found = look_politely(|| first_complete(count, &requests))?;
    flag.write(found.is_some())?;
    match found {
        Some(found) => report_any(found, &requests, look, index, status),
        None => index.write(None),
    }
}

pub fn testany(
    Count(count): Count,
    requests: Requests,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    look_for_any(count, requests, Request::test, index, flag, status)
}

pub fn request_get_status_any(
    Count(count): Count,
    requests: Requests,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    look_for_any(count, requests, Request::peek, index, flag, status)
}

/// Reports on the requests at `indices`, as (status, request). Error fields are written only if one fails.
#[inline(never)]
fn report_each(
    indices: impl Iterator<Item = (usize, usize)>,
    requests: &Requests,
    look: impl Look,
    statuses: &Statuses,
) -> Result<()> {
    let mut failure = None;
    for (nth, at) in indices {
        let status = statuses.at(nth)?;
        let tested = look_at(requests.get(at)?, look).map_err(|error| at_index(error, at))?;
        let outcome = report(tested, status, || requests.set(at, None));
        if outcome.is_err() || failure.is_some() {
            note_error(outcome, at, nth, statuses, &mut failure)?;
        }
    }
    failure.map_or(Ok(()), Err)
}

#[cold]
fn note_error(
    outcome: Result<()>,
    at: usize,
    nth: usize,
    statuses: &Statuses,
    failure: &mut Option<Error>,
) -> Result<()> {
    statuses.at(nth)?.write_error(outcome.as_ref().map_or_else(Error::code, |()| Code::Success))?;
    if let (Err(error), None) = (outcome, &failure) {
        (0..nth).try_for_each(|earlier| statuses.at(earlier)?.write_error(Code::Success))?;
        *failure = Some(in_status(error, at));
    }
    Ok(())
}

fn in_status(error: Error, at: usize) -> Error {
    error.context(format_args!("array_of_requests[{at}] failed")).reclassified(Class::InStatus)
}

/// Whether a failure or a revocation has hit one of the requests, after which the others might never complete.
fn any_interrupted(count: usize, requests: &Requests) -> bool {
    let is_interrupted = |at| requests.get(at).ok().flatten().is_some_and(Request::is_interrupted);
    failure::has_occurred() && (0..count).any(is_interrupted)
}

/// Reports on all requests as they are now. Those that are pending stay so, and say it in their statuses.
#[cold]
fn report_interruption(count: usize, requests: &Requests, look: impl Look, statuses: &Statuses) -> Result<()> {
    let mut failure = None;
    for at in 0..count {
        let (tested, status) = (look_at(requests.get(at)?, look)?, statuses.at(at)?);
        let is_pending = matches!(tested, Tested::Pending);
        let outcome = report(tested, status, || requests.set(at, None));
        let code = outcome.as_ref().map_or_else(Error::code, |()| Code::Success);
        status.write_error(if is_pending { Class::Pending.into() } else { code })?;
        failure = failure.or(outcome.err().map(|error| in_status(error, at)));
    }
    failure.map_or(Ok(()), Err)
}

#[inline(never)]
fn waitall_unless_interrupted(count: usize, requests: Requests, statuses: Statuses) -> Result<()> {
    for at in 0..count {
        let is_settled = || !matches!(state_at(&requests, at), Ok(State::Pending));
        wait_until(|| (is_settled() || any_interrupted(count, &requests)).then_some(()));
        if !is_settled() {
            return report_interruption(count, &requests, Request::test, &statuses);
        }
    }
    report_each((0..count).enumerate(), &requests, finish, &statuses)
}

pub fn waitall(Count(count): Count, requests: Requests, statuses: Statuses) -> Result<()> {
    if failure::is_tolerated() {
        return waitall_unless_interrupted(count, requests, statuses);
    }
    let mut at = 0;
    while at < count {
        let Some(first) = requests.get(at)? else { break };
        let before = at;
        at = finish_delivered(first, at..count, &requests, &statuses);
        if at == before {
            if !matches!(first.state(), Ok(State::Pending)) {
                break;
            }
            first.settle();
        }
    }
    report_each((at..count).zip(at..), &requests, finish, &statuses)
}

/// Completes requests for as long as they are those of messages that ended well. Returns where it stopped.
#[inline(always)]
fn finish_delivered(
    first: Request,
    Range { start: mut at, end }: Range<usize>,
    requests: &Requests,
    statuses: &Statuses,
) -> usize {
    let Ok(mut status) = statuses.at(at) else { return at };
    first.take_each_delivered(
        #[inline(always)]
        |delivered| {
            // Neither fails, since neither array is null.
            let _ = requests.set(at, None).and_then(|()| status.write(delivered));
            (at, status) = (at + 1, status.skip(1));
            if at < end { requests.get(at).ok()? } else { None }
        },
    );
    at
}

fn none_pending(count: usize, requests: &Requests) -> Result<Option<()>> {
    for index in 0..count {
        if state_at(requests, index)? == State::Pending {
            return Ok(None);
        }
    }
    Ok(Some(()))
}

fn look_for_all(count: usize, requests: Requests, look: impl Look, flag: Out<bool>, statuses: Statuses) -> Result<()> {
    let all_done = look_politely(|| none_pending(count, &requests))?.is_some();
    if any_interrupted(count, &requests) {
        let outcome = report_interruption(count, &requests, look, &statuses);
        let is_over = |at| {
            !matches!(
                requests.get(at).and_then(|request| look_at(request, Request::peek)),
                Ok(Tested::Pending | Tested::Stalled(_))
            )
        };
        return flag.write((0..count).all(is_over)).and(outcome);
    }
    flag.write(all_done)?;
    if all_done { report_each((0..count).enumerate(), &requests, look, &statuses) } else { Ok(()) }
}

pub fn testall(Count(count): Count, requests: Requests, flag: Out<bool>, statuses: Statuses) -> Result<()> {
    look_for_all(count, requests, Request::test, flag, statuses)
}

pub fn request_get_status_all(
    Count(count): Count,
    requests: Requests,
    flag: Out<bool>,
    statuses: Statuses,
) -> Result<()> {
    look_for_all(count, requests, Request::peek, flag, statuses)
}

fn report_some(
    count: usize,
    requests: Requests,
    look: impl Look,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    let (mut complete, mut any_active) = (Vec::new(), false);
    for index in 0..count {
        let state = state_at(&requests, index)?;
        any_active |= state != State::Inactive;
        complete.extend((state == State::Complete).then_some(index));
    }
    outcount.write(any_active.then_some(complete.len()))?;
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
    wait_until(|| first_complete(count, &requests).transpose())?;
    report_some(count, requests, Request::test, outcount, indices, statuses)
}

pub fn testsome(
    Count(count): Count,
    requests: Requests,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    look_politely(|| first_complete(count, &requests))?;
    report_some(count, requests, Request::test, outcount, indices, statuses)
}

pub fn request_get_status_some(
    Count(count): Count,
    requests: Requests,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result<()> {
    look_politely(|| first_complete(count, &requests))?;
    report_some(count, requests, Request::peek, outcount, indices, statuses)
}
