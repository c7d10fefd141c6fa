//! The operations that the driver has under way, and what each is for.

use std::io;
use std::time::{Duration, Instant};

use ferry_device::Home;
use ferry_engine::{Peer, Sink};
use rustc_hash::FxHashMap;
use slab::Slab;

use super::Hub;
use super::driver::{Action, Operation};
use super::frame::Purpose;
use super::one_sided::Access;
use super::rendezvous::Offered;

/// Where software serves an access, its target has no event that would keep it polling. So a slow one gets a datagram.
const FIRST_NUDGE: Duration = Duration::from_micros(100);
const NUDGE_GAP: Duration = Duration::from_millis(1);

pub(super) enum Task {
    /// Sends the data of this offer, or nothing if it was revoked.
    Serve(Option<u32>),
    Fetch {
        receive: u32,
        len: usize,
    },
    Access(Access),
}

#[derive(Default)]
pub(super) struct Tasks {
    /// With whether each one's memory is on a GPU.
    under_way: Slab<(Peer, Task, bool)>,
    /// Those of them that the current poll has reported.
    pub ended: Vec<(usize, io::Result<usize>)>,
    /// That of the first task on a GPU. Older releases of UCX serve one context only.
    home: Option<Home>,
    on_gpu: usize,
    /// By send.
    pub offers: FxHashMap<u32, Offered>,
    pub fetches_made: u64,
    /// The receives that the engine has yet to hear of, and whether they got their data.
    fetched: Vec<(u32, bool)>,
    /// The targets of accesses, with when to nudge them.
    pub nudges: FxHashMap<Peer, Instant>,
}

impl Tasks {
    pub fn are_over(&self) -> bool {
        self.under_way.is_empty() && self.fetched.is_empty()
    }

    /// The context to poll in: the libraries call the GPU's driver on whichever thread polls them.
    pub fn gpu_context(&self) -> Option<Home> {
        self.home.filter(|_| self.on_gpu > 0)
    }

    pub fn hand_over(&mut self, sink: &mut dyn Sink) -> bool {
        self.fetched.drain(..).map(|(receive, has_succeeded)| sink.fetched(receive, has_succeeded)).count() > 0
    }

    /// A nudge amid a long access that is going well slows it by half again.
    pub fn expect_answer(&mut self, target: Peer, len: usize) {
        self.nudges.insert(target, Instant::now() + NUDGE_GAP.min(FIRST_NUDGE + Duration::from_nanos(len as u64)));
    }
}

pub(super) fn visit<T>(home: Option<Home>, work: impl FnOnce() -> T) -> T {
    match home {
        Some(home) => home.visit(work),
        None => work(),
    }
}

impl Hub {
    /// # Safety
    /// If this succeeds, the memory is the driver's until the task has ended.
    pub unsafe fn start_task(
        &mut self,
        peer: Peer,
        action: Action,
        (start, len, home): (*mut u8, usize, Option<Home>),
        task: Task,
    ) -> io::Result<()> {
        if home.is_some_and(|home| *self.tasks.home.get_or_insert(home) != home) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.meet(peer);
        let (link, entry) = (self.links.get(peer), self.tasks.under_way.vacant_entry());
        let (Some(driver), Some(route), false) = (&mut self.driver, link.route, link.is_gone) else {
            return Err(io::ErrorKind::NotConnected.into());
        };
        // SAFETY: as promised.
        visit(home, || unsafe { driver.start(Operation { id: entry.key(), route, action, start, len, home }) })?;
        entry.insert((peer, task, home.is_some()));
        self.tasks.on_gpu += usize::from(home.is_some());
        (link.operations, self.is_lively) = (link.operations + 1, true);
        Ok(())
    }

    pub fn end_task(&mut self, id: usize, outcome: io::Result<usize>) {
        let (peer, task, is_on_gpu) = self.tasks.under_way.remove(id);
        self.tasks.on_gpu -= usize::from(is_on_gpu);
        let link = self.links.get(peer);
        link.operations -= 1;
        let is_gone = link.is_gone;
        if link.operations == 0 {
            self.tasks.nudges.remove(&peer);
        }
        match (task, outcome) {
            (_, Err(cause)) if !is_gone => self.give_up(peer, cause.to_string()),
            (_, Err(_)) | (Task::Serve(None), _) => {}
            (Task::Serve(Some(send)), _) => _ = self.tasks.offers.remove(&send),
            (Task::Fetch { receive, len }, Ok(arrived)) => self.tasks.fetched.push((receive, arrived == len)),
            (Task::Access(access), _) => access.finish(),
        }
    }

    /// Waits for operations with this peer that need nothing more of either engine. Frames are held meanwhile.
    pub fn advance_while(&mut self, peer: Peer, goes_on: impl Fn(&Self) -> bool) {
        while goes_on(self) && self.driver.is_some() && !self.links.get(peer).is_gone {
            if self.advance(None) {
                self.links.owner.doorbell.ring();
            } else {
                self.review_if_due();
                std::thread::yield_now();
            }
        }
    }

    pub fn nudge_targets(&mut self) {
        if self.tasks.nudges.is_empty() {
            return;
        }
        let now = Instant::now();
        let due = self.tasks.nudges.iter_mut().filter(|(_, at)| **at <= now);
        let due: Vec<_> = due.map(|(&peer, at)| (peer, *at = now + NUDGE_GAP).0).collect();
        for peer in due {
            if !self.links.get(peer).is_sending() {
                self.signal(peer, Purpose::Receipt);
            }
        }
    }
}
