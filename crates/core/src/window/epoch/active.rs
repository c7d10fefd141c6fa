//! Epochs in which the target takes part: fences, and post-start-complete-wait.

use std::pin::Pin;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::task::{Context, Poll, Waker};

use ferry_datatype::Buffer;
use ferry_engine::Outcome;

use super::{Open, STARTED};
use crate::error::Result;
use crate::group::Group;
use crate::progress::Transfer;
use crate::status::Completion;
use crate::window::messages::Reach;
use crate::window::{COMPLETED, FENCED, Flavor, POSTED, Window, envelope, route};
use crate::{ensure, error};

impl Window {
    pub fn fence(&self, nothing_follows: bool) -> Result<()> {
        self.check_only_fence()?;
        // A message to the only other member follows the operations, and so stands in for their flush.
        let is_pair = self.members.len() == 2 && self.messages.is_some() && self.reach_before_signal() == Reach::Origin;
        let completed = self.complete_operations(None, if is_pair { Reach::Origin } else { Reach::Target });
        if is_pair {
            self.epochs.is_unsettled.store(true, Relaxed);
            let other = 1 - self.comm.rank();
            self.signal(other, FENCED);
            Completion::from(self.await_signal(other, FENCED).wait()).into_result()?;
        } else {
            self.barrier()?;
        }
        fence(SeqCst);
        self.epochs.fenced.store(!nothing_follows, Relaxed);
        self.epochs.fence_used.store(false, Relaxed);
        completed
    }

    pub fn post(&self, origins: &Group) -> Result<()> {
        let mut open = self.epochs.open.lock();
        ensure!(open.posted.is_none(), RmaSync, "the epoch of an earlier MPI_Win_post is still open");
        self.check_no_fence()?;
        let origins = self.ranks_of(origins, &mut open)?;
        open.posted = Some(origins.iter().map(|&origin| self.await_signal(origin, COMPLETED)).collect());
        origins.iter().for_each(|&origin| self.signal(origin, POSTED));
        Ok(())
    }

    /// Waits until every target has posted.
    pub fn start(&self, targets: &Group) -> Result<()> {
        let mut open = self.epochs.open.lock();
        self.check_no_access(&open, false).and_then(|()| self.check_no_fence())?;
        let targets = self.ranks_of(targets, &mut open)?;
        open.started = Some(targets.clone());
        drop(open);
        self.epochs.fenced.store(false, Relaxed);
        for target in targets {
            Completion::from(self.await_signal(target, POSTED).wait()).into_result()?;
            self.members[target].access.store(STARTED, Relaxed);
        }
        Ok(())
    }

    pub fn complete(&self) -> Result<()> {
        let started = self.epochs.open.lock().started.take();
        let targets = started.ok_or_else(|| error!(RmaSync, "MPI_Win_start has opened no epoch"))?;
        let completed = self.complete_operations(None, self.reach_before_signal());
        for target in targets {
            self.members[target].access.store(0, Relaxed);
            self.signal(target, COMPLETED);
        }
        completed
    }

    /// A signal arrives after the operations before it. Only a dynamic window's target may have objections to them.
    fn reach_before_signal(&self) -> Reach {
        if self.flavor == Flavor::Dynamic { Reach::Target } else { Reach::Origin }
    }

    /// Ends the exposure epoch if every origin has completed. Makes no progress.
    fn try_end_exposure(&self) -> Result<bool> {
        let mut open = self.epochs.open.lock();
        let origins = open.posted.as_mut().ok_or_else(|| error!(RmaSync, "MPI_Win_post has opened no epoch"))?;
        while let Some(Poll::Ready(outcome)) = origins.last_mut().map(poll) {
            origins.pop();
            Completion::from(outcome).into_result()?;
        }
        Ok(open.posted.take_if(|origins| origins.is_empty()).is_some())
    }

    pub fn wait(&self) -> Result<()> {
        self.comm.endpoint().wait_until(|| self.try_end_exposure().map(|ended| ended.then_some(())).transpose())
    }

    /// `MPI_Win_test`.
    pub fn test(&self) -> Result<bool> {
        if self.try_end_exposure()? {
            return Ok(true);
        }
        self.comm.endpoint().advance_politely();
        self.try_end_exposure()
    }

    fn ranks_of(&self, group: &Group, open: &mut Open) -> Result<Vec<usize>> {
        if open.ranks.is_empty() {
            open.ranks = self.group().peers().zip(0..).collect();
        }
        let rank = |(at, peer)| {
            let known = open.ranks.get(&peer).copied();
            known.ok_or_else(|| error!(Group, "rank {at} of group is not a member of the window"))
        };
        group.peers().enumerate().map(rank).collect()
    }

    fn signal(&self, rank: usize, tag: i32) {
        route(&self.comm, rank, tag).send_detached(Buffer::default());
    }

    fn await_signal(&self, rank: usize, tag: i32) -> Transfer {
        self.comm.endpoint().receive_owned(envelope(&self.comm, rank as i32, tag), Buffer::default())
    }
}

fn poll(signal: &mut Transfer) -> Poll<Outcome> {
    Pin::new(signal).poll(&mut Context::from_waker(Waker::noop()))
}
