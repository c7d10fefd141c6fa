//! Starting, completing, cancelling and freeing requests.

use ferry_core::error::Result;
use ferry_core::request::{Request, State, Tested};
use ferry_core::tools::check::Known;

use super::Call;
use crate::argument::{Array, Count, InOut};
use crate::{LIBRARY, runtime};

/// Completes a request on behalf of no routine, if its operation has ended.
pub fn test_for_continuation(routine: &str, request: Request) -> Result<Tested> {
    let followed = LIBRARY.tools.checker().and_then(|checker| Some((checker, checker.identify(&[Some(request)])[0]?)));
    let tested = runtime().requests.test(request)?;
    if let (Some((checker, known)), Tested::Complete { completion, .. }) = (followed, &tested) {
        let _presence = checker.presence();
        checker.visit(routine).complete(vec![(known, Some(completion.status))], false);
    }
    Ok(tested)
}

impl Call<'_> {
    pub(super) fn on_requests(&mut self) -> Result<()> {
        let (name, stem, checker) = (self.row.routine.name, self.row.stem, self.checker);
        if matches!(stem, "grequest_start" | "grequest_complete") {
            return Ok(());
        }
        let requests = self.requests()?;
        let Some(&first) = requests.iter().flatten().next() else { return Ok(()) };
        let known = checker.identify(&requests);
        checker.check_sessions(name, known.iter().flatten().filter_map(|known| known.session));
        match stem {
            "start" | "startall" => {
                checker.visit(name).start(&Vec::from_iter(requests.into_iter().flatten()), || self.run())
            }
            "cancel" if self.run() => checker.visit(name).cancelled(first),
            "request_free" if runtime().requests.check_freeable(first).is_ok() && checker.visit(name).free(first) => {
                self.code = Some(0);
                self.at::<InOut<Request>>("request")?.write(None::<Request>)?;
            }
            "cancel" | "request_free" => {}
            _ => self.complete(&requests, &known),
        }
        Ok(())
    }

    /// As the program's variables hold them now.
    fn requests(&self) -> Result<Vec<Option<Request>>> {
        match self.row.stem {
            "request_get_status" => Ok(vec![self.get("request")?]),
            _ if self.has("request") => Ok(vec![self.at::<InOut<_>>("request")?.read()?]),
            _ => {
                let Count(count) = self.get(if self.has("count") { "count" } else { "incount" })?;
                self.at::<Array<_>>("array_of_requests")?.read(count)
            }
        }
    }

    fn complete(&mut self, requests: &[Option<Request>], known: &[Option<Known>]) {
        let completed: Vec<_> = self.run_with_statuses(requests.len(), |call, status| {
            // To ask for the state of a pending request may run the program's continuations.
            let has_ended = |&request: &Request| {
                !runtime().requests.is_pending(request).unwrap_or(false)
                    && match runtime().requests.state(request) {
                        Ok(State::Pending(_)) => false,
                        Ok(State::Complete) => call.row.stem.starts_with("request_get_status") && call.has_acted(),
                        Ok(State::Inactive) | Err(_) => true,
                    }
            };
            let reported = call.reported(requests.len());
            // Another thread may have got the handle of a request that the call has freed.
            let left = if reported.is_empty() { Vec::new() } else { call.requests().unwrap_or_default() };
            let is_over = |at: usize| left.get(at) == Some(&None) || requests[at].as_ref().is_some_and(has_ended);
            let reported = reported.into_iter().enumerate();
            reported.filter_map(|(nth, at)| Some((known.get(at)?.filter(|_| is_over(at))?, status(nth)))).collect()
        });
        if !completed.is_empty() {
            let visit = self.checker.visit(self.row.routine.name);
            // After the other routines, the program may have to serve the remaining requests first.
            visit.complete(completed, matches!(self.row.stem, "wait" | "waitall") && self.code == Some(0));
            self.checker.complete_orphans(Some(visit));
        }
    }

    /// The indices of the requests that the statuses are for, if the call has completed them.
    fn reported(&self, count: usize) -> Vec<usize> {
        if self.code == Some(0) && !self.has_acted() {
            Vec::new()
        } else if self.has("index") {
            vec![self.load("index") as usize]
        } else if self.has("outcount") {
            let count = Some(self.load("outcount") as usize).filter(|&some| some <= count).unwrap_or(0);
            self.at::<Array<usize>>("array_of_indices").and_then(|indices| indices.read(count)).unwrap_or_default()
        } else {
            (0..count).collect()
        }
    }
}
