//! The members of one board, and how far each has got.
//!
//! A rank finds another's page by the board's id, so making a board takes no message. A page is reused only once every
//! member has closed the board and found all the others, since a page that is gone looks like one that is yet to come.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use ferry_engine::collective::{Placement, Readers};

use super::exchange::Exchange;
use super::page::{CLOSED, DETACHED, Page};
use super::{Boards, Hold, Wait};
use crate::shm::mailbox::Mailbox;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

pub(super) struct Roster {
    pub boards: &'static Boards,
    pub id: u64,
    pub number: u32,
    pub own: &'static Page,
    pub own_member: usize,
    pub sleepers: &'static Mailbox,
    pub members: Box<[Member]>,
    pub placement: Arc<Placement>,
    /// All members are known to have left the posts up to this stamp.
    pub all_left: AtomicU64,
    pub exchange: Mutex<Exchange>,
    /// The places in the stock of the stages that it used last.
    pub leases: Mutex<Vec<usize>>,
}

pub(super) struct Member {
    pub slot: usize,
    pub page: OnceLock<&'static Page>,
    /// As last read.
    left: AtomicU64,
}

impl Member {
    pub fn new(slot: usize) -> Self {
        Self { slot, page: OnceLock::new(), left: AtomicU64::new(0) }
    }
}

impl Roster {
    pub fn page_of(&self, member: usize) -> Result<&'static Page, Hold> {
        let Member { slot, page, .. } = &self.members[member];
        if let Some(page) = page.get() {
            return Ok(page);
        }
        let (arena, is_unmapped) = (&self.boards.arenas[*slot], std::cell::Cell::new(false));
        let version = arena.directory.version.load(Acquire);
        let map = |number| {
            let page = arena.page(number);
            is_unmapped.set(page.is_none());
            page
        };
        match arena.directory.find(self.id, map) {
            Some(found) => Ok(page.get_or_init(|| found)),
            None if is_unmapped.get() => Err(Hold::NoMemory),
            None => Err(Hold::Wait(Wait::new(self.boards, *slot, &arena.directory.version, version + 1))),
        }
    }

    #[inline(always)]
    pub fn all_have_left(&self, stamp: u64) -> bool {
        self.all_left.load(Acquire) >= stamp
    }

    /// Readers that have opened the board will also close it.
    pub fn await_arrival(&self, readers: Readers) -> Result<(), Hold> {
        self.placement.site.listed(readers).iter().try_for_each(|&member| self.page_of(usize::from(member)).map(drop))
    }

    /// This rank counts as a reader of its own posts.
    #[inline(never)]
    pub fn await_leaving(&self, readers: Readers, stamp: u64) -> Result<(), Hold> {
        let site = &self.placement.site;
        for member in site.listed(readers).iter().map(|&member| usize::from(member)).chain([self.own_member]) {
            let Member { slot, left, .. } = &self.members[member];
            if left.load(Acquire) < stamp {
                let page = self.page_of(member)?;
                let now = page.left_of(self.id);
                left.store(now, Release);
                if now < stamp {
                    return Err(Hold::Wait(Wait::new(self.boards, *slot, page.left(), stamp)));
                }
            }
        }
        Ok(())
    }

    /// Call it after `await_leaving`. In a pair, that has just learnt where all members are.
    pub fn note_pair_progress(&self) {
        let partner = self.members[1 - self.own_member].left.load(Relaxed);
        self.all_left.fetch_max(partner.min(self.own.left().load(Relaxed)), Release);
    }

    pub fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn leases(&self) -> MutexGuard<'_, Vec<usize>> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    pub fn wake_sleepers(&self) {
        if self.sleepers.has_announcements() {
            self.boards.wake_sleepers();
        }
    }

    pub fn close(&self) {
        let has_found_all = (0..self.members.len()).all(|member| self.page_of(member).is_ok());
        self.own.leave(if has_found_all { DETACHED } else { CLOSED });
        self.boards.wake_sleepers();
    }

    /// For a board that this rank has closed.
    pub fn is_deserted(&self) -> bool {
        if self.own.left().load(Relaxed) == CLOSED {
            self.close();
        }
        self.await_leaving(Readers::run(0..self.members.len()), DETACHED).is_ok()
    }
}
