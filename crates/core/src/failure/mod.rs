//! Surviving a failed process (ULFM): who has failed, which communicators are revoked, and what follows from that.
//!
//! The engine ends operations by peer and by context. This module knows the communicators, and so tells it which.

mod watch;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use ferry_engine::{Fault, Peer};
use watch::WATCH;
pub(crate) use watch::{attend, has_news};

use crate::comm::{Comm, ContextId, Lane};
use crate::error::{Class, Error, Result};
use crate::group::Group;
use crate::progress::{self, locked};

static TOLERATED: AtomicBool = AtomicBool::new(false);
/// Set before the engine first hears of a failure or a revocation.
static TROUBLED: AtomicBool = AtomicBool::new(false);

pub(crate) fn tolerate() {
    TOLERATED.store(true, Relaxed);
}

/// Whether the job goes on when a process fails.
#[inline(always)]
pub fn is_tolerated() -> bool {
    TOLERATED.load(Relaxed)
}

/// Whether this process knows of any failure or revocation.
#[inline(always)]
pub fn has_occurred() -> bool {
    TROUBLED.load(Relaxed)
}

impl Error {
    pub fn comes_from_failure(&self) -> bool {
        [Class::ProcFailed, Class::ProcFailedPending, Class::Revoked].into_iter().any(|class| self.is(class))
    }
}

/// A communicator's part in all this.
pub(crate) struct Health {
    /// Counted apart from other collective calls, of which members make different numbers around a failure.
    pub agreements: AtomicU32,
    /// `None` where failures are not tolerated.
    roster: Option<Arc<Roster>>,
}

struct Roster {
    context: ContextId,
    addressed: Arc<Group>,
    everyone: Arc<Group>,
    /// How many of its failed members, in the order of their failures, the program has acknowledged.
    acknowledged: AtomicUsize,
}

impl Health {
    #[inline]
    pub fn new(context: ContextId, group: &Arc<Group>, remote: Option<&Arc<Group>>) -> Self {
        let roster = is_tolerated().then(|| WATCH.lock().enrol(Roster::new(context, group, remote)));
        Self { agreements: AtomicU32::new(0), roster }
    }
}

impl Roster {
    fn new(context: ContextId, group: &Arc<Group>, remote: Option<&Arc<Group>>) -> Self {
        let (addressed, everyone) = (remote.unwrap_or(group).clone(), both(group, remote));
        Self { context, addressed, everyone, acknowledged: AtomicUsize::new(0) }
    }
}

/// In an order that is the same on both sides.
fn both(group: &Arc<Group>, remote: Option<&Arc<Group>>) -> Arc<Group> {
    match remote {
        None => group.clone(),
        Some(remote) if group.fingerprint() < remote.fingerprint() => group.union(remote),
        Some(remote) => remote.union(group),
    }
}

impl Comm {
    /// The members of both groups.
    pub(crate) fn everyone(&self) -> Arc<Group> {
        both(self.group(), self.remote_group())
    }

    /// Fails where a collective call would: the communicator is revoked, or a member is known to have failed.
    #[inline(always)]
    pub fn check_intact(&self) -> Result<()> {
        if has_occurred() { self.check_bar(Lane::Collective) } else { Ok(()) }
    }

    /// For calls that send nothing, and so would not find out.
    #[inline(never)]
    pub(crate) fn check_unrevoked(&self) -> Result<()> {
        if has_occurred() { self.check_bar(Lane::PointToPoint) } else { Ok(()) }
    }

    #[inline(never)]
    pub(crate) fn check_bar(&self, lane: Lane) -> Result<()> {
        let bar = locked(|local| local.engine.bar_on(self.context().lane(lane)));
        bar.map_or(Ok(()), |obstacle| Err(Fault::from(obstacle).into()))
    }

    pub fn revoke(&self) {
        WATCH.lock().revoke(self.context(), &self.everyone());
        progress::wake_waiters();
    }

    pub fn is_revoked(&self) -> bool {
        progress::advance_politely();
        self.check_bar(Lane::PointToPoint).is_err()
    }

    /// The members that are known to have failed, in the order in which they did.
    pub fn failed_members(&self) -> Arc<Group> {
        progress::advance_politely();
        Group::in_session(self.session(), self.failed_peers())
    }

    pub fn acknowledged_members(&self) -> Arc<Group> {
        Group::in_session(self.session(), self.acknowledged_peers())
    }

    /// Acknowledges the first `count` failed members. Returns how many are acknowledged now.
    pub fn acknowledge(&self, count: usize) -> usize {
        progress::advance();
        self.health.roster.as_ref().map_or(0, |roster| WATCH.lock().acknowledge(roster, count))
    }

    pub(crate) fn failed_peers(&self) -> Vec<Peer> {
        self.health.roster.as_ref().map(|roster| WATCH.lock().failed_in(roster)).unwrap_or_default()
    }

    pub(crate) fn acknowledged_peers(&self) -> Vec<Peer> {
        let count = self.health.roster.as_ref().map_or(0, |roster| roster.acknowledged.load(Relaxed));
        self.failed_peers().into_iter().take(count).collect()
    }
}
