//! Starting, completing, cancelling and freeing requests.

use ferry_core::error::Result;
use ferry_core::request::{Request, State, Tested};

use super::Call;
use crate::argument::{Array, Count, InOut};
use crate::{LIBRARY, runtime};

/// Completes a request on behalf of no routine, if its operation has ended.
pub fn test_for_continuation(routine: &str, request: Request) -> Result<Tested> {
    let tested = runtime().requests.test(request)?;
    if let (Some(checker), Tested::Complete { completion, .. }) = (LIBRARY.tools.checker(), &tested) {
        let _presence = checker.presence();
        checker.visit(routine).complete(vec![(request, Some(completion.status))], false);
    }
    Ok(tested)
}

impl Call<'_> {
    pub(super) fn on_requests(&mut self) -> Result<()> {
        let (name, stem, checker) = (self.row.routine.name, self.row.stem, self.checker);
        let requests: Vec<Option<Request>> = match stem {
            "grequest_start" | "grequest_complete" => return Ok(()),
            "request_get_status" => vec![self.get("request")?],
            _ if self.has("request") => vec![self.at::<InOut<_>>("request")?.read()?],
            _ => {
                let Count(count) = self.get(if self.has("count") { "count" } else { "incount" })?;
                self.at::<Array<_>>("array_of_requests")?.read(count)?
            }
        };
        let given: Vec<_> = requests.iter().copied().flatten().collect();
        let Some(&first) = given.first() else { return Ok(()) };
        if given.len() > 1 {
            checker.check_sessions(name, checker.sessions_of(&given).into_iter());
        }
        match stem {
            "start" | "startall" => checker.visit(name).start(&given, || self.run()),
            "cancel" if self.run() => checker.visit(name).cancelled(first),
            "request_free" if runtime().requests.check_freeable(first).is_ok() && checker.visit(name).free(first) => {
                self.code = Some(0);
                self.at::<InOut<Request>>("request")?.write(None::<Request>)?;
            }
            "cancel" | "request_free" => {}
            _ => self.complete(&requests),
        }
        Ok(())
    }

    fn complete(&mut self, requests: &[Option<Request>]) {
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
            let reported = call.reported(requests.len()).into_iter().enumerate();
            reported.filter_map(|(nth, at)| Some((requests.get(at)?.filter(has_ended)?, status(nth)))).collect()
        });
        if !completed.is_empty() {
            let visit = self.checker.visit(self.row.routine.name);
            visit.complete(completed, self.row.stem.starts_with("wait") && self.code == Some(0));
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
