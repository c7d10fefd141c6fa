//! The requests of request-based calls.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;
use std::sync::{Arc, OnceLock};

use super::Window;
use super::messages::Ticket;
use crate::error::Result;
use crate::progress::{Activity, Pending};
use crate::request::Request;
use crate::status::Completion;

/// An operation that is under way.
#[derive(Clone, Copy)]
pub enum UnderWay {
    Messages(Ticket),
    /// It counts as complete once all of the adapter's accesses to this rank so far are.
    Adapter(usize),
}

impl Window {
    #[inline]
    pub fn request(self: &Arc<Self>, operation: Option<UnderWay>) -> Result<Request> {
        let Some(operation) = operation else {
            fence(Acquire); // Nothing later may overtake the loads of a get that is complete. Partner: a flush.
            return self.comm.request(Activity::Done);
        };
        self.request_under_way(operation)
    }

    #[inline(never)]
    fn request_under_way(self: &Arc<Self>, operation: UnderWay) -> Result<Request> {
        // The program may now compute, and waiting for a short put would send nothing.
        self.messages().send_gathered();
        self.comm.request(Activity::Other(Arc::new(Requested {
            window: self.clone(),
            operation,
            latest: match (operation, &self.remotes) {
                (UnderWay::Adapter(rank), Some(remotes)) => remotes.latest(rank),
                _ => 0,
            },
            outcome: OnceLock::new(),
        })))
    }
}

struct Requested {
    window: Arc<Window>,
    operation: UnderWay,
    /// The number of the adapter's latest access to the target.
    latest: u64,
    outcome: OnceLock<Result<()>>,
}

impl Pending for Requested {
    fn is_complete(&self) -> bool {
        match self.operation {
            UnderWay::Messages(ticket) => self.window.messages().is_settled(ticket),
            UnderWay::Adapter(rank) => {
                self.window.remotes.iter().all(|remotes| remotes.is_complete_up_to(rank, self.latest))
            }
        }
    }

    fn wake_at_end(&self, waker: &std::task::Waker) {
        match self.operation {
            UnderWay::Messages(ticket) => self.window.messages().wake_when_settled(ticket, waker),
            // An adapter tells only those who ask.
            UnderWay::Adapter(_) => waker.wake_by_ref(),
        }
    }

    fn completion(&self) -> Completion {
        let outcome = self.outcome.get_or_init(|| match self.operation {
            UnderWay::Messages(ticket) => self.window.messages().outcome(ticket),
            UnderWay::Adapter(_) => Ok(()),
        });
        outcome.clone().map_err(|error| error.raised_on(self.window.clone())).into()
    }
}
