//! A send and a receive in one call.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Wake};

use ferry_datatype::Loan;
use ferry_engine::Manner;

use super::Selector;
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::{Activity, Pending, Progress, Route, Runner, Task, Transfer};
use crate::request::Request;
use crate::status::{Completion, Status};

/// A second copy of so many bytes costs less than posting a receive.
const SHORT: usize = 1024;

/// `send` is already under way.
#[inline(always)]
pub fn sendrecv<R>(
    send: Option<Transfer>,
    selector: Option<Selector>,
    into: Loan<'_>,
    report: impl FnOnce(Completion) -> R,
) -> R {
    match send.filter(Transfer::is_under_way) {
        None => super::receive(selector, into, report),
        Some(send) => ferry_os::out_of_line(move || {
            let received = super::receive(selector, into, |received| received);
            report(with_send(received, Some(send.wait().into())))
        }),
    }
}

impl Route {
    #[inline(always)]
    pub fn gains_by_one_copy(&self, data: &Loan<'_>) -> bool {
        data.source().len() > SHORT && self.peer == self.endpoint.progress.me() && data.source().is_dense()
    }
}

/// The receive comes first, so that the data can go straight to it.
pub fn sendrecv_with_self(route: Route, data: Loan<'_>, selector: Selector, into: Loan<'_>) -> Completion {
    let receive = selector.endpoint.receive_owned(selector.pattern, into.keep());
    let is_sent = route.endpoint.lock().engine.hand_to_self(route.peer, route.envelope, data.source());
    let send = (!is_sent).then(|| route.send_lent(data, Manner::Standard));
    with_send(receive.wait().into(), send.map(|send| send.wait().into()))
}

impl Comm {
    pub fn request_sendrecv(
        self: &Arc<Self>,
        send: Option<Transfer>,
        selector: Option<Selector>,
        into: Loan<'_>,
    ) -> Result<Request> {
        let receive = selector.map(|Selector { endpoint, pattern, .. }| endpoint.receive_owned(pattern, into.keep()));
        let (comm, must_cancel) = (self.clone(), Arc::new(AtomicBool::new(false)));
        let (both, endpoint) =
            (finish_both([receive, send], must_cancel.clone()), selector.map_or(self.endpoint(), |it| it.endpoint));
        let task = endpoint.spawn(Runner::AnyThread, async move {
            let both = both.await;
            Completion { error: both.error.map(|error| error.raised_on(comm)), ..both }
        });
        let exchange = Exchange { task, progress: endpoint.progress, must_cancel };
        self.runtime.requests.add(endpoint, Activity::Other(Arc::new(exchange)))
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
    progress: &'static Progress,
    /// Waking the task orders it.
    must_cancel: Arc<AtomicBool>,
}

impl Pending for Exchange {
    fn is_complete(&self) -> bool {
        self.task.is_complete()
    }

    fn wake_at_end(&self, waker: &std::task::Waker) {
        self.task.wake_at_end(waker);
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
        self.progress.wake_waiters();
        Ok(())
    }
}

#[inline(always)]
fn with_send(received: Completion, sent: Option<Completion>) -> Completion {
    Completion { error: received.error.or(sent.and_then(|sent| sent.error)), ..received }
}
