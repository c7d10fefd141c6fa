//! Waiting for requests and testing them: one, any, all or some.

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use ferry_core::progress::Endpoints;
use ferry_core::request::{Requests as Table, State, Tested};
use ferry_os::out_of_line;

use super::prelude::*;

type Requests = Array<Option<Request>>;

/// What a routine does with each request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    Wait,
    /// Completes it if it has ended.
    Test,
    /// Leaves it as it is.
    Peek,
}

#[inline(always)]
fn table() -> &'static Table {
    &runtime().requests
}

impl Look {
    fn at(self, request: Option<Request>) -> Result<Tested> {
        request.map_or(Ok(Tested::Inactive), |request| match self {
            Look::Wait => table().wait(request),
            Look::Test => table().test(request),
            Look::Peek => table().peek(request),
        })
    }
}

/// Completes the requests from `at` on, for as long as they are those of messages that have ended well. Returns where it
/// stopped. There must be one.
#[inline(always)]
fn take_delivered(mut at: usize, count: usize, requests: Requests, first_status: StatusOut) -> usize {
    let Ok(Some(first)) = requests.get(at) else { return at };
    table().take_delivered(
        first,
        #[inline(always)]
        |outcome, is_freed| {
            // Neither fails, since neither array is null.
            let _ = first_status
                .write_at(at, outcome)
                .and_then(|()| if is_freed { requests.set(at, None) } else { Ok(()) });
            at += 1;
            if at < count { requests.get(at).ok()? } else { None }
        },
    );
    at
}

/// Like `take_delivered`, and waits for each request if it is asked to.
#[inline(never)]
fn finish_delivered(
    look: Look,
    Range { start: mut at, end }: Range<usize>,
    requests: Requests,
    first_status: StatusOut,
) -> usize {
    let requests = requests.of_handles();
    while at < end && look != Look::Peek {
        if look == Look::Wait
            && let Ok(Some(request)) = requests.get(at)
        {
            table().settle(request);
        }
        let before = at;
        at = take_delivered(at, end, requests, first_status);
        if at == before {
            break;
        }
    }
    at
}

/// For one request. Returns whether it completed it.
#[inline(always)]
fn finish_if_delivered(look: Look, request: Requests, status: StatusOut) -> bool {
    let look = if look == Look::Wait { Look::Test } else { look };
    finish_delivered(look, 0..1, request, status) == 1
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
    if take_delivered(0, 1, request.as_array(), status) == 1 {
        return Ok(());
    }
    out_of_line(move || match finish_delivered(Look::Wait, 0..1, request.as_array(), status) {
        0 => report(Look::Wait.at(request.read()?)?, status, || request.write(None::<Request>)),
        _ => Ok(()),
    })
}

#[inline(always)]
pub fn test(request: InOut<Option<Request>>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    if !may_have_ended(request.read()?)? {
        return flag.write(false);
    }
    if finish_if_delivered(Look::Test, request.as_array(), status) {
        return flag.write(true);
    }
    report_with_flag(Look::Test.at(request.read()?)?, flag, status, || request.write(None::<Request>))
}

pub fn request_get_status(request: Option<Request>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    may_have_ended(request)?;
    report_with_flag(Look::Peek.at(request)?, flag, status, || Ok(()))
}

/// Makes progress if the request is pending.
#[inline(always)]
fn may_have_ended(request: Option<Request>) -> Result<bool> {
    let state = request.map(|request| table().state(request)).transpose()?;
    Ok(if let Some(State::Pending(endpoint)) = state { endpoint.advance_politely() } else { true })
}

fn report_with_flag(
    tested: Tested,
    flag: Out<bool>,
    status: StatusOut,
    forget: impl FnOnce() -> Result<()>,
) -> Result<()> {
    flag.write(!matches!(tested, Tested::Pending | Tested::Stalled(_)))?;
    report(tested, status, forget)
}

#[inline(always)]
fn state_at(table: &Table, requests: &Requests, index: usize) -> Result<State> {
    requests
        .get(index)?
        .map_or(Ok(State::Inactive), |request| table.state(request))
        .map_err(|error| at_index(error, index))
}

#[cold]
pub(super) fn at_index(error: Error, index: usize) -> Error {
    error.context(format_args!("array_of_requests[{index}]"))
}

/// What one pass over an array of requests found, before it stopped.
struct Survey {
    first_complete: Option<usize>,
    pending: Endpoints,
}

impl Survey {
    #[inline(always)]
    fn of(count: usize, requests: &Requests, mut stops_at: impl FnMut(usize, State) -> bool) -> Result<Self> {
        let (table, requests) = (table(), &requests.of_handles());
        let mut survey = Self { first_complete: None, pending: table.progress.no_endpoints() };
        let mut next = 0;
        while let index = requests.skip_all(c::REQUEST_NULL, next..count)
            && index < count
        {
            next = index + 1;
            let state = state_at(table, requests, index)?;
            match state {
                State::Inactive => continue,
                State::Pending(endpoint) => survey.pending = survey.pending.with(endpoint),
                State::Complete => survey.first_complete = survey.first_complete.or(Some(index)),
            }
            if stops_at(index, state) {
                break;
            }
        }
        Ok(survey)
    }

    #[inline(never)]
    fn until_complete(count: usize, requests: &Requests) -> Result<Self> {
        Self::of(count, requests, |_, state| matches!(state, State::Complete))
    }

    /// Makes progress, and looks again if that changed anything.
    fn politely(mut survey: impl FnMut() -> Result<Self>) -> Result<Self> {
        let first = survey()?;
        if first.pending.advance() {
            return survey();
        }
        if first.first_complete.is_none() {
            first.pending.let_others_run();
        }
        Ok(first)
    }

    /// Whether a request is complete, or none is active.
    fn ends_wait(&self) -> bool {
        self.first_complete.is_some() || self.pending.is_empty()
    }
}

fn await_any(count: usize, requests: &Requests) -> Result<Option<usize>> {
    runtime().progress.wait(|| match Survey::until_complete(count, requests) {
        Ok(survey) if !survey.ends_wait() => Continue(survey.pending),
        survey => Break(survey.map(|survey| survey.first_complete)),
    })
}

fn report_any(
    found: Option<usize>,
    requests: &Requests,
    look: Look,
    index: Out<Option<usize>>,
    status: StatusOut,
) -> Result<()> {
    index.write(found)?;
    let Some(at) = found else { return status.write_empty() };
    report_at(at, *requests, look, status)?
}

/// The outer error is that of a bad handle.
#[inline(always)]
fn report_at(at: usize, requests: Requests, look: Look, status: StatusOut) -> Result<Result<()>> {
    if finish_if_delivered(look, requests.skip(at), status) {
        return Ok(Ok(()));
    }
    let tested = look.at(requests.get(at)?).map_err(|error| at_index(error, at))?;
    Ok(report(tested, status, || requests.set(at, None)))
}

#[inline(always)]
pub fn waitany(Count(count): Count, requests: Requests, index: Out<Option<usize>>, status: StatusOut) -> Result<()> {
    let first = requests.skip_all(c::REQUEST_NULL, 0..count);
    if first < count && finish_if_delivered(Look::Test, requests.skip(first), status) {
        return index.write(Some(first));
    }
    report_any(await_any(count, &requests)?, &requests, Look::Wait, index, status)
}

fn look_for_any(
    count: usize,
    requests: Requests,
    look: Look,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    let survey = Survey::politely(|| Survey::until_complete(count, &requests))?;
    flag.write(survey.ends_wait())?;
    if survey.ends_wait() {
        report_any(survey.first_complete, &requests, look, index, status)
    } else {
        index.write(None)
    }
}

pub fn testany(
    Count(count): Count,
    requests: Requests,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    look_for_any(count, requests, Look::Test, index, flag, status)
}

pub fn request_get_status_any(
    Count(count): Count,
    requests: Requests,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    look_for_any(count, requests, Look::Peek, index, flag, status)
}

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
