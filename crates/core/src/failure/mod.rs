//! Surviving a failed process (ULFM): who has failed, which communicators are revoked, and what follows from that.
//!
//! The engine ends operations by peer and by context. This module knows the communicators, and so tells it which.

mod watch;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, MutexGuard};

use watch::Watch;

use crate::context::ContextId;
use crate::error::{Class, Error};
use crate::group::Group;
use crate::process::Process;
use crate::sync::Mutex;

pub struct Failures {
    process: &'static Process,
    /// Set before an engine first hears of a failure or a revocation.
    have_occurred: AtomicBool,
    /// Taken before an endpoint's lock, never under it.
    watch: Mutex<Watch>,
}

impl Failures {
    pub(crate) fn watch(process: &'static Process) -> &'static Self {
        let watch = Mutex::new(Watch::new(process));
        let failures = &*Box::leak(Box::new(Self { process, have_occurred: AtomicBool::new(false), watch }));
        process.progress.on_failure(|| failures.note_trouble().attend());
        failures
    }

    /// Whether the job goes on when a process fails.
    #[inline(always)]
    pub fn are_tolerated(&self) -> bool {
        self.process.progress.tolerates_failures
    }

    /// Whether this process knows of any failure or revocation.
    #[inline(always)]
    pub fn have_occurred(&self) -> bool {
        self.have_occurred.load(Relaxed)
    }

    /// Another thread may be taking in news, and have ended only some of the operations that it concerns.
    pub fn await_whole_news(&self) {
        drop(self.lock());
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock()
    }

    fn note_trouble(&self) -> MutexGuard<'_, Watch> {
        let watch = self.lock();
        self.have_occurred.store(true, Relaxed);
        watch
    }

    pub(crate) fn revoke(&self, context: ContextId, everyone: &Group) {
        self.note_trouble().revoke(context, everyone);
        self.process.progress.wake_waiters();
    }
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
    pub roster: Option<Arc<Roster>>,
    failures: &'static Failures,
    context: ContextId,
}

impl Drop for Health {
    #[inline]
    fn drop(&mut self) {
        if self.roster.is_none() && self.failures.have_occurred() && !self.context.is_private() {
            ferry_os::out_of_line(|| self.failures.lock().retire(self.context));
        }
    }
}

pub(crate) struct Roster {
    context: ContextId,
    addressed: Arc<Group>,
    everyone: Arc<Group>,
    /// How many of its failed members, in the order of their failures, the program has acknowledged.
    acknowledged: AtomicUsize,
}

impl Health {
    #[inline]
    pub fn new(
        failures: &'static Failures,
        context: ContextId,
        group: &Arc<Group>,
        remote: Option<&Arc<Group>>,
    ) -> Self {
        let roster = failures.are_tolerated().then(|| failures.lock().enrol(Roster::new(context, group, remote)));
        Self { agreements: AtomicU32::new(0), roster, failures, context }
    }
}

impl Roster {
    pub fn acknowledged(&self) -> usize {
        self.acknowledged.load(Relaxed)
    }

    fn new(context: ContextId, group: &Arc<Group>, remote: Option<&Arc<Group>>) -> Self {
        let (addressed, everyone) = (remote.unwrap_or(group).clone(), both(group, remote));
        Self { context, addressed, everyone, acknowledged: AtomicUsize::new(0) }
    }
}

/// In an order that is the same on both sides.
pub(crate) fn both(group: &Arc<Group>, remote: Option<&Arc<Group>>) -> Arc<Group> {
    match remote {
        None => group.clone(),
        Some(remote) if group.fingerprint() < remote.fingerprint() => group.union(remote),
        Some(remote) => remote.union(group),
    }
}
