//! Finding out which requests of an array are complete.

use std::ops::ControlFlow::{Break, Continue};

use ferry_core::progress::Endpoints;

use super::*;

#[inline(always)]
pub fn state_at(table: &Table, requests: &Requests, index: usize) -> Result<State> {
    requests
        .get(index)?
        .map_or(Ok(State::Inactive), |request| table.state(request))
        .map_err(|error| at_index(error, index))
}

/// What one pass over an array of requests found, before it stopped.
pub struct Survey {
    pub first_complete: Option<usize>,
    pub pending: Endpoints,
}

impl Survey {
    /// Where `stops_at` goes on past a pending request, it may not be shown the pending ones that follow.
    #[inline(always)]
    pub fn of(count: usize, requests: &Requests, mut stops_at: impl FnMut(usize, State) -> bool) -> Result<Self> {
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
            if let (State::Pending(_), Ok(Some(pending))) = (state, requests.get(index)) {
                next += table.count_pending(pending, (next..count).map_while(|at| requests.get(at).ok()));
            }
        }
        Ok(survey)
    }

    #[inline(never)]
    pub fn until_complete(count: usize, requests: &Requests) -> Result<Self> {
        Self::of(count, requests, |_, state| matches!(state, State::Complete))
    }

    /// Makes progress, and looks again if that changed anything.
    #[inline(always)]
    pub fn politely(mut survey: impl FnMut() -> Result<Self>) -> Result<Self> {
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
    pub fn ends_wait(&self) -> bool {
        self.first_complete.is_some() || self.pending.is_empty()
    }
}

pub fn await_any(count: usize, requests: &Requests) -> Result<Option<usize>> {
    runtime().progress.wait(|| match Survey::until_complete(count, requests) {
        Ok(survey) if !survey.ends_wait() => Continue(survey.pending),
        survey => Break(survey.map(|survey| survey.first_complete)),
    })
}
