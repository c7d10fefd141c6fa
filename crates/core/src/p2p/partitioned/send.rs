//! The sending side.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};

use ferry_datatype::Buffer;
use ferry_engine::{Envelope, Manner};

use super::{Plan, cannot_be_cancelled, index_of, lend, message_of, one_for_each};
use crate::comm::Comm;
use crate::context::Lane;
use crate::error::Result;
use crate::progress::{Activity, Persistent, Route, Runner, Transfer};
use crate::request::Request;
use crate::status::{Completion, Rank, Tag};
use crate::sync::Mutex;
use crate::{ensure, error};

pub struct PartitionedSend {
    comm: Arc<Comm>,
    /// `None` for `MPI_PROC_NULL`.
    route: Option<Route>,
    data: Buffer,
    partitions: usize,
    /// Held while a run is sent, which keeps its two messages together.
    round: Mutex<Round>,
}

#[derive(Default)]
struct Round {
    /// By partition: whether it has yet to be marked ready. Between rounds, none has.
    awaited: Vec<bool>,
    awaited_count: usize,
    transfers: Vec<Transfer>,
    /// The task that waits for the last partition.
    waker: Option<Waker>,
}

impl PartitionedSend {
    pub fn init(comm: Arc<Comm>, dest: Rank, tag: Tag, data: Buffer, partitions: usize) -> Result<Request> {
        let round = Mutex::new(Round { awaited: one_for_each(partitions)?, ..Round::default() });
        let route = comm.route(dest, tag)?.map(|Route { peer, envelope, .. }| {
            let endpoint = comm.endpoint();
            let envelope = Envelope { context: comm.context().lane(Lane::Partitioned), ..envelope };
            let partition_bytes = data.len().checked_div(partitions).unwrap_or(0);
            let plan = Plan { tag: unused_tag(&comm), partitions, partition_bytes };
            endpoint.spawn(Runner::AnyThread, Route { endpoint, peer, envelope }.send_owned(plan.encode()));
            Route { endpoint, peer, envelope: Envelope { tag: plan.tag, ..envelope } }
        });
        comm.clone().persistent_request(Arc::new(Self { comm, route, data, partitions, round }))
    }

    /// Sends runs of partitions, each given by its first and its last. After an error, none has been marked.
    pub fn mark_ready(&self, runs: &[(i64, i64)]) -> Result<()> {
        self.send_runs(runs).map_err(|error| error.raised_on(self.comm.clone()))?;
        // Earlier partitions may have been accepted by now.
        self.comm.endpoint().advance();
        self.comm.runtime.progress.want_background();
        Ok(())
    }

    fn send_runs(&self, runs: &[(i64, i64)]) -> Result<()> {
        let runs = runs.iter().map(|&(low, high)| self.range(low, high)).collect::<Result<Vec<_>>>()?;
        let Some(route) = self.route else { return Ok(()) };
        let mut round = self.round.lock();
        round.mark(runs.iter().cloned().flatten())?;
        for run in runs {
            let items = self.data.source().count() / self.partitions;
            round.transfers.push(route.send_owned(message_of([run.start, run.len()])));
            // SAFETY: marking has shown that no other run holds these partitions.
            #[allow(unsafe_code)]
            let part = unsafe { lend(self.data.source().items(run.start * items..run.end * items)) };
            round.transfers.push(route.send_lent(part, Manner::Standard));
        }
        if round.awaited_count == 0
            && let Some(waker) = round.waker.take()
        {
            waker.wake();
            self.comm.runtime.progress.wake_waiters();
        }
        Ok(())
    }

    fn range(&self, low: i64, high: i64) -> Result<Range<usize>> {
        ensure!(low <= high, Arg, "partition_low is {low}, which is above partition_high, {high}");
        Ok(index_of(low, self.partitions)?..index_of(high, self.partitions)? + 1)
    }

    async fn finish_round(self: Arc<Self>) -> Result<()> {
        let all_ready = poll_fn(|context| {
            let mut round = self.round.lock();
            if round.awaited_count == 0 {
                return Poll::Ready(std::mem::take(&mut round.transfers));
            }
            round.waker = Some(context.waker().clone());
            Poll::Pending
        });
        for transfer in all_ready.await {
            Completion::from(transfer.await).into_result().map_err(|error| error.raised_on(self.comm.clone()))?;
        }
        Ok(())
    }
}

impl Round {
    fn mark(&mut self, partitions: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let mut marked = 0;
        for partition in partitions.clone() {
            if !std::mem::take(&mut self.awaited[partition]) {
                partitions.take(marked).for_each(|earlier| self.awaited[earlier] = true);
                return Err(error!(Request, "partition {partition} is already ready, or the request was not started"));
            }
            marked += 1;
        }
        self.awaited_count -= marked;
        Ok(())
    }
}

impl Persistent for PartitionedSend {
    fn start(self: Arc<Self>) -> Result<Activity> {
        if self.route.is_none() {
            return Ok(Activity::Done);
        }
        let mut round = self.round.lock();
        round.awaited.fill(true);
        round.awaited_count = self.partitions;
        drop(round);
        Ok(self.comm.endpoint().spawn(Runner::AnyThread, self.finish_round()).into())
    }

    fn check_cancellable(&self) -> Result<()> {
        Err(cannot_be_cancelled(&self.comm))
    }
}

/// One comes round again only after two billion others.
fn unused_tag(comm: &Comm) -> i32 {
    Envelope::ANY - 1 - (comm.partitioned_sends.fetch_add(1, Relaxed) % i32::MAX as u32) as i32
}
