//! Completing any one request of an array.

use super::survey::{Survey, await_any};
use super::*;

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

#[inline(always)]
pub fn waitany(Count(count): Count, requests: Requests, index: Out<Option<usize>>, status: StatusOut) -> Result<()> {
    let first = requests.skip_all(c::REQUEST_NULL, 0..count);
    if first < count && take_delivered(0, 1, requests.skip(first), status) == 1 {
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
