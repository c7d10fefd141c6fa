//! Waiting for requests and testing them: one, any, all or some.

mod all;
mod any;
mod survey;

use std::ops::Range;

pub use all::*;
pub use any::*;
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
    #[inline]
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
pub(super) fn report(tested: Tested, status: StatusOut, forget: impl FnOnce() -> Result<()>) -> Result<()> {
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
    if !may_have_ended(request)? {
        return flag.write(false);
    }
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

#[cold]
pub(super) fn at_index(error: Error, index: usize) -> Error {
    error.context(format_args!("array_of_requests[{index}]"))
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
