//! A send and a receive in one call.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Wake};

use ferry_datatype::Buffer;

use super::{Route, Selector, Transfer};
use crate::comm::Comm;
use crate::error::Result;
use crate::progress;
use crate::request::{Activity, Pending};
use crate::status::{Completion, Status};
use crate::task::{self, Task};

impl Comm {
    #[inline]
    pub fn sendrecv(
        &self,
        route: Option<Route>,
        data: &Buffer,
        selector: Option<Selector>,
        into: &Buffer,
    ) -> Completion {
        let send = route.map(|route| Transfer::send(route, data));
        let received = self.receive(selector, into);
        with_send(received, send.map(|send| send.wait().into()))
    }

    pub fn start_sendrecv(
        self: &Arc<Self>,
        route: Option<Route>,
        data: &Buffer,
        selector: Option<Selector>,
        into: Buffer,
    ) -> Activity {
        let receive = selector.map(|selector| Transfer::receive(selector.pattern, into, None));
        let (send, comm) = (route.map(|route| Transfer::send(route, data)), self.clone());
        let must_cancel = Arc::new(AtomicBool::new(false));
        let both = finish_both([receive, send], must_cancel.clone());
        let task = task::spawn(async move {
            let both = both.await;
            Completion { error: both.error.map(|error| error.raised_on(comm)), ..both }
        });
        Activity::Other(Arc::new(Exchange { task, must_cancel }))
    }
}

/// The receive, then the send. It counts as cancelled if either was.
async fn finish_both(mut halves: [Option<Transfer>; 2], must_cancel: Arc<AtomicBool>) -> Completion {
    let mut ended = [Completion::from(Status::FROM_NULL), Status::EMPTY.into()];
    for nth in 0..halves.len() {
        let outcome = poll_fn(|context| {
            if must_cancel.swap(false, Relaxed) {
                halves.iter().flatten().for_each(Transfer::cancel);
            }
            halves[nth].as_mut().map_or(Poll::Ready(None), |half| Pin::new(half).poll(context).map(Some))
        });
        if let Some(outcome) = outcome.await {
            ended[nth] = outcome.into();
        }
    }
    let [mut received, sent] = ended;
    received.status.cancelled |= sent.status.cancelled;
    with_send(received, Some(sent))
}

struct Exchange {
    task: Arc<Task>,
    /// Waking the task orders it.
    must_cancel: Arc<AtomicBool>,
}

impl Pending for Exchange {
    fn is_complete(&self) -> bool {
        self.task.is_complete()
    }

    fn is_interrupted(&self) -> bool {
        self.task.is_interrupted()
    }

    fn completion(&self) -> Completion {
        self.task.completion()
    }

    fn cancel(&self) -> Result<()> {
        self.must_cancel.store(true, Relaxed);
        self.task.wake_by_ref();
        progress::wake_waiters();
        Ok(())
    }
}

#[inline]
fn with_send(received: Completion, sent: Option<Completion>) -> Completion {
    Completion { error: received.error.or(sent.and_then(|sent| sent.error)), ..received }
}
