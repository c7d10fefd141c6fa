//! The receiving side.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use ferry_datatype::{Buffer, Loan, Source};
use ferry_engine::{Ending, Envelope, Fault, Outcome};

use super::{Plan, cannot_be_cancelled, index_of, lend, message_of, one_for_each, words_in};
use crate::comm::Comm;
use crate::context::Lane;
use crate::ensure;
use crate::error::{Error, Result};
use crate::p2p::Selector;
use crate::progress::{Activity, Persistent, Runner, Task};
use crate::request::Request;
use crate::status::{Completion, Rank, Status, Tag};

pub struct PartitionedReceive {
    comm: Arc<Comm>,
    /// `None` for `MPI_PROC_NULL`.
    sender: Option<Sender>,
    into: Buffer,
    /// By partition: the bytes that have yet to arrive. Between rounds, none have.
    missing: Vec<AtomicUsize>,
}

#[derive(Clone)]
struct Sender {
    pattern: Envelope,
    /// Receives `plan`. It outlives a request that is freed unused, so that later ones still pair up in order.
    matched: Arc<Task>,
    plan: Arc<OnceLock<Plan>>,
}

impl PartitionedReceive {
    pub fn init(comm: Arc<Comm>, source: Rank, tag: Tag, into: Buffer, partitions: usize) -> Result<Request> {
        ensure!(source != Rank::Any, Rank, "source is MPI_ANY_SOURCE: a partitioned receive takes no wildcard");
        ensure!(tag != Tag::Any, Tag, "tag is MPI_ANY_TAG: a partitioned receive takes no wildcard");
        let missing = one_for_each(partitions)?;
        let sender = comm.selector(source, tag)?.map(|Selector { pattern, .. }| {
            let pattern = Envelope { context: comm.context().lane(Lane::Partitioned), ..pattern };
            let receive =
                comm.endpoint().receive_owned(pattern, Plan { tag: 0, partitions: 0, partition_bytes: 0 }.encode());
            let plan = Arc::<OnceLock<_>>::default();
            let place = plan.clone();
            let matched = comm.endpoint().spawn(Runner::AnyThread, async move {
                let (outcome, message) = receive.with_buffer().await;
                place.get_or_init(|| Plan::decode(&message));
                outcome
            });
            Sender { pattern, matched, plan }
        });
        comm.clone().persistent_request(Arc::new(Self { comm, sender, into, missing }))
    }

    pub fn has_arrived(&self, partition: i64) -> Result<bool> {
        let index = index_of(partition, self.missing.len()).map_err(|error| error.raised_on(self.comm.clone()))?;
        let is_whole = || self.missing[index].load(Acquire) == 0; // Partners: `count_arrived` and `receive_round`.
        if !is_whole() {
            self.comm.endpoint().advance_politely();
        }
        Ok(is_whole())
    }

    fn partition_bytes(&self) -> usize {
        self.into.len().checked_div(self.missing.len()).unwrap_or(0)
    }

    async fn receive_round(self: Arc<Self>, sender: Sender) -> Completion {
        let sent = self.receive_all(&sender).await;
        self.missing.iter().for_each(|missing| missing.store(0, Release));
        let room = self.into.len();
        let len = sent.as_ref().map_or(0, |&sent| sent.min(room));
        let error = sent.map_or_else(Some, |sent| (sent > room).then(|| Error::from(Fault::Truncated { sent, room })));
        Completion {
            status: Status::of_message(sender.pattern.source, sender.pattern.tag, len),
            error: error.map(|error| error.raised_on(self.comm.clone())),
        }
    }

    /// Returns the size of the message that was sent.
    async fn receive_all(&self, sender: &Sender) -> Result<usize> {
        sender.matched.join().await.into_result()?;
        let plan = *sender.plan.get().expect("the plan has come");
        let mut round = Round {
            receive: self,
            plan,
            pattern: Envelope { tag: plan.tag, ..sender.pattern },
            unannounced: plan.partitions,
            listening: None,
            runs: VecDeque::new(),
        };
        poll_fn(|context| round.poll(context)).await?;
        Ok(plan.partitions * plan.partition_bytes)
    }

    /// That part of the buffer, unless it begins or ends within an item that has gaps.
    fn part(&self, bytes: &Range<usize>) -> Option<Source<'_>> {
        let (whole, item) = (self.into.source(), self.into.source().datatype().size());
        whole.bytes(bytes.start, bytes.len()).or_else(|| {
            let is_whole_items = bytes.start.is_multiple_of(item) && bytes.end.is_multiple_of(item);
            is_whole_items.then(|| whole.items(bytes.start / item..bytes.end / item))
        })
    }

    /// For writing one run's bytes.
    #[allow(unsafe_code)]
    fn lend<'a>(&self, part: Source<'a>) -> Loan<'a> {
        // SAFETY: the sender puts each partition in one run of a round.
        unsafe { lend(part) }
    }

    fn count_arrived(&self, mut bytes: Range<usize>) {
        let each = self.partition_bytes();
        while !bytes.is_empty() {
            let partition = bytes.start / each;
            let end = bytes.end.min((partition + 1) * each);
            self.missing[partition].fetch_sub(end - bytes.start, Release);
            bytes.start = end;
        }
    }
}

impl Persistent for PartitionedReceive {
    fn start(self: Arc<Self>) -> Result<Activity> {
        let Some(sender) = self.sender.clone() else { return Ok(Activity::FromNull) };
        // Empty partitions arrive when the round ends.
        self.missing.iter().for_each(|missing| missing.store(self.partition_bytes().max(1), Relaxed));
        Ok(self.comm.endpoint().spawn(Runner::AnyThread, self.receive_round(sender)).into())
    }

    fn check_cancellable(&self) -> Result<()> {
        Err(cannot_be_cancelled(&self.comm))
    }
}

struct Round<'a> {
    receive: &'a PartitionedReceive,
    plan: Plan,
    pattern: Envelope,
    /// How many of the sender's partitions are in no run so far.
    unannounced: usize,
    listening: Option<Receiving>,
    runs: VecDeque<Run>,
}

/// Some of the sender's partitions, on their way.
struct Run {
    transfer: Receiving,
    /// Where they go. Any that lie beyond the buffer are cut off.
    bytes: Range<usize>,
    /// Whether they are received into a buffer of their own first.
    is_staged: bool,
}

type Receiving = Pin<Box<dyn Future<Output = (Outcome, Buffer)> + Send>>;

impl Round<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let (posted, landed) = (self.post_runs(context)?, self.land_runs(context)?);
        ready!(posted);
        landed.map(Ok)
    }

    /// Posts a receive for each run that is announced.
    fn post_runs(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        while self.unannounced > 0 {
            let mut listening = self.listening.take().unwrap_or_else(|| self.receive_into(message_of([0, 0])));
            let Poll::Ready((outcome, announcement)) = listening.as_mut().poll(context) else {
                self.listening = Some(listening);
                return Poll::Pending;
            };
            check(outcome)?;
            let [first, count] = words_in(&announcement);
            self.unannounced -= count;
            self.post(first..first + count)?;
        }
        Poll::Ready(Ok(()))
    }

    fn post(&mut self, partitions: Range<usize>) -> Result<()> {
        let offset = |partition| self.receive.into.len().min(partition * self.plan.partition_bytes);
        let bytes = offset(partitions.start)..offset(partitions.end);
        let part = self.receive.part(&bytes);
        let into = part.map_or_else(|| Buffer::zeroed(bytes.len()), |part| Ok(self.receive.lend(part).keep()))?;
        self.runs.push_back(Run { transfer: self.receive_into(into), bytes, is_staged: part.is_none() });
        Ok(())
    }

    fn receive_into(&self, buffer: Buffer) -> Receiving {
        Box::pin(self.receive.comm.endpoint().receive_owned(self.pattern, buffer).with_buffer())
    }

    /// Counts the runs that have arrived, oldest first.
    fn land_runs(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        while let Some(run) = self.runs.front_mut() {
            let (outcome, buffer) = ready!(run.transfer.as_mut().poll(context));
            check(outcome)?;
            if run.is_staged {
                self.receive.lend(self.receive.into.source()).target().unpack_from(run.bytes.start, buffer.source());
            }
            self.receive.count_arrived(run.bytes.clone());
            self.runs.pop_front();
        }
        Poll::Ready(Ok(()))
    }
}

/// Truncation is reported once, for the whole message.
fn check(outcome: Outcome) -> Result<()> {
    match outcome.ending {
        Ending::Failed(fault) if !matches!(fault, Fault::Truncated { .. }) => Err(fault.into()),
        _ => Ok(()),
    }
}
