//! What the checker keeps for a window, and the calls that give it memory.

use std::sync::Arc;

use ferry_datatype::Buffer;
use rustc_hash::FxHashMap;

use super::epochs::Epochs;
use super::letters::{self, Letter};
use super::origin::Incomplete;
use super::post::Span;
use super::target::Target;
use super::{Errand, Meeting, Operation, Visit};
use crate::comm::Comm;
use crate::group::Group;
use crate::progress::Endpoint;
use crate::window::{Flavor, Window};

pub(super) struct Watched {
    pub own: Target,
    pub endpoint: &'static Endpoint,
    pub context: u64,
    pub group: Arc<Group>,
    pub meeting: Meeting,
    pub is_shared: bool,
    /// The memory that MPI has allocated for it on this host, to which any of the host's members may store.
    pub allocated: Span,
    pub targets: FxHashMap<usize, Acquaintance>,
    pub incomplete: Incomplete,
    pub epochs: Epochs,
    /// The tag of the latest reply that it has asked for.
    pub exchanges: i32,
}

#[derive(Default)]
pub(super) struct Acquaintance {
    /// The latest tick that it is known to have reached, and its entry in this rank's clock at its latest head start.
    pub reached: u64,
    pub awaited_after: u64,
    pub unread: usize,
    /// The news when it last got this rank's clock with a flag.
    pub flagged: u64,
    /// A pending operation may fetch a flag from it.
    pub is_polled: bool,
    pub has_missed_accesses: bool,
}

pub(super) fn key(window: &Window) -> usize {
    std::ptr::from_ref(window).addr()
}

impl Watched {
    pub fn rank(&self) -> usize {
        self.group.rank().expect("a rank is in its windows")
    }

    pub fn all_or(&self, target: Option<usize>) -> std::ops::Range<usize> {
        target.map_or(0..self.group.size(), |target| target..target + 1)
    }

    /// Of one target or all, the ranks of those that pass the test.
    pub fn targets_that(&mut self, target: Option<usize>, test: impl Fn(&mut Acquaintance) -> bool) -> Vec<usize> {
        let meant = self.targets.iter_mut().filter(|(rank, _)| target.is_none_or(|target| target == **rank));
        meant.filter_map(|(&rank, known)| test(known).then_some(rank)).collect()
    }
}

impl Visit {
    /// For a window that has just been made, with this rank's memory in it.
    pub fn open(self, window: &Window, comm: &Comm, memory: Option<Buffer>, unit: usize) {
        let mut meeting = Meeting::barrier(comm);
        self.checker.with(|state| {
            state.number(&mut meeting);
            let Some(group) = meeting.members().cloned() else { return state.is_in_the_dark = true };
            let base = memory.as_ref().map_or(0, |memory| memory.source().base().addr() as isize);
            let (context, is_shared) = (meeting.move_apart(), window.flavor() == Flavor::Shared);
            let mut own = Target::new(base, unit as isize, &state.clock);
            own.stores.compared_at = self.site;
            // Many programs fill their own array straight after this call, and count on being the first.
            own.stores.skips_next = window.flavor() == Flavor::Created && !ferry_settings::CHECK_STRICT.get();
            let allocated = window.allocated().map_or(0..0, |all| all.start as isize..all.end as isize);
            let endpoint = state.runtime.progress.first_endpoint();
            let (targets, incomplete, epochs, exchanges) = Default::default();
            let watched = Watched {
                own,
                endpoint,
                context,
                group,
                meeting,
                is_shared,
                allocated,
                targets,
                incomplete,
                epochs,
                exchanges,
            };
            state.windows.insert(key(window), watched);
            memory.into_iter().for_each(|memory| state.expose(key(window), memory, !is_shared));
            state.errands.push(Errand::Spawn(endpoint, Box::pin(letters::serve(self.checker, key(window), context))));
            state.meet(key(window), self);
        });
    }

    pub fn attach(self, window: &Window, memory: Buffer) {
        self.checker.with(|state| state.expose(key(window), memory, true));
    }

    pub fn detach(self, window: &Window, base: usize) {
        self.checker.with(|state| state.withdraw(key(window), Some(base as isize)));
    }

    /// This rank may store to the memory of a target, or of all. So a change there is no longer that target's own.
    pub fn share(self, window: &Window, target: Option<usize>) {
        self.checker.with(|state| {
            let Some(watched) = state.windows.get(&key(window)).filter(|watched| !watched.is_shared) else { return };
            let (own, targets) = (watched.rank(), watched.all_or(target));
            targets.filter(|&it| it != own).for_each(|target| state.write_to(key(window), target, &Letter::Shared));
        });
    }

    /// For a window on memory that is not all there.
    pub fn leave_unread(self, window: &Window) {
        self.checker.with(|state| state.stop_comparing(key(window)));
    }

    /// Whether a memory tool has nothing against a window on this memory.
    pub fn exists(self, memory: Buffer) -> bool {
        let mut operation = Operation::default();
        (operation.sides[0].blocks, operation.site) = (vec![memory], self.site);
        self.checker.with(|state| state.survey(&mut operation) && state.check_addressable(&operation.sides[0], self))
    }
}
