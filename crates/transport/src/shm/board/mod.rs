//! Boards: flags and data that a communicator's ranks on one host post for each other. See
//! [`ferry_engine::collective::Board`] for what the methods mean. Nothing here waits; it says what to wait for.

mod arena;
mod page;
mod roster;
mod stock;

use std::sync::Arc;

pub(super) use arena::{Arena, END_OFFSET};
use ferry_datatype::{Source, Target};
use ferry_engine::collective::{INLINE_BYTES, Member, Placement, Readers};
pub(super) use page::Directory;
pub use stock::Boards;

use self::page::{CLOSED, NOTICES, STEP_BITS, notice_for};
use self::roster::Roster;
use crate::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release, SeqCst, fence};

const STEPS: u64 = 1 << STEP_BITS;

/// One call at a time uses it. Its own words are atomic only so that successive calls may come from any thread.
pub struct Board {
    roster: Arc<Roster>,
    /// The stamp of the current call's first step.
    call: AtomicU64,
    label: AtomicU64,
    /// The stage of the latest room, as a notice has it.
    stage: AtomicU64,
    /// The steps of a call that has more than a stamp has bits for.
    overflow: AtomicU64,
    /// The stamp and readers of each notice's last post. The notice's own line may be in a reader's cache.
    posted: [(AtomicU64, AtomicU32); NOTICES],
}

/// Why a step cannot be taken.
pub enum Hold {
    Wait(Wait),
    /// The member's call has another label, or has ended without the post.
    Mismatch {
        member: usize,
        label: Option<u64>,
    },
    NoMemory,
}

/// A word of another rank's, and the value that it has to reach.
#[derive(Clone, Copy)]
pub struct Wait {
    boards: &'static Boards,
    /// That rank's place on the host.
    pub slot: usize,
    flag: &'static AtomicU64,
    value: u64,
    /// If this reaches the value, the other never will.
    rival: Option<&'static AtomicU64>,
}

impl Wait {
    fn new(boards: &'static Boards, slot: usize, flag: &'static AtomicU64, value: u64) -> Self {
        Self { boards, slot, flag, value, rival: None }
    }

    /// Whether the step is worth trying again.
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.flag.load(Relaxed) >= self.value
    }

    /// `is_over` for a rank whose doorbell is armed. Otherwise the other rank will ring it.
    pub fn is_over_before_sleep(&self) -> bool {
        self.boards.arenas[self.slot].directory.sleepers.announce(self.boards.me);
        fence(SeqCst);
        self.is_over() || self.rival.is_some_and(|rival| (self.value..CLOSED).contains(&rival.load(Relaxed)))
    }
}

impl Board {
    /// `slots` are the members' places on the host. All give the same `id`, which is not 0 and is no other board's.
    /// `None` if no memory can be mapped.
    pub fn open(
        boards: &'static Boards,
        id: u64,
        placement: Arc<Placement>,
        slots: impl Iterator<Item = usize>,
    ) -> Option<Self> {
        let (number, members) = (boards.take_page(id)?, slots.map(roster::Member::new).collect());
        let (own, word) = (boards.own().page(number)?, || AtomicU64::new(0));
        Some(Self {
            roster: Arc::new(Roster { boards, id, number, own, members, placement, all_left: word() }),
            call: AtomicU64::new(STEPS),
            label: word(),
            stage: word(),
            overflow: word(),
            posted: std::array::from_fn(|_| (word(), AtomicU32::new(0))),
        })
    }

    #[inline(always)]
    pub fn placement(&self) -> &Placement {
        &self.roster.placement
    }

    #[inline(always)]
    fn stamp(&self, step: usize) -> u64 {
        self.call.load(Relaxed) + step as u64
    }

    #[inline(always)]
    pub fn begin(&self, label: u64) {
        self.label.store(label, Relaxed);
    }

    pub fn label(&self) -> u64 {
        self.label.load(Relaxed)
    }

    /// `None` where only [`Board::room`] can tell.
    #[inline(always)]
    pub fn room_at_once(&self, step: usize, readers: Readers, len: usize) -> Option<Target<'_>> {
        let stamp = self.stamp(step);
        let is_free = len <= INLINE_BYTES && self.roster.all_have_left(self.posted[notice_for(stamp)].0.load(Relaxed));
        is_free.then(|| self.claim(stamp, readers, 0).inline().items(0..len))
    }

    pub fn room(&self, step: usize, readers: Readers, len: usize) -> Result<Target<'_>, Hold> {
        let (Roster { boards, .. }, stamp) = (&*self.roster, self.stamp(step));
        let (last, last_readers) = &self.posted[notice_for(stamp)];
        if !self.roster.all_have_left(last.load(Relaxed)) {
            self.roster.await_leaving(Readers::from_bits(last_readers.load(Relaxed)), last.load(Relaxed))?;
        }
        if len <= INLINE_BYTES {
            return Ok(self.claim(stamp, readers, 0).inline().items(0..len));
        }
        let block = boards.lease(&self.roster, stamp, readers, len)?;
        self.claim(stamp, readers, u64::from(block) + 1);
        Ok(boards.own().stage(block).ok_or(Hold::NoMemory)?.items(0..len))
    }

    #[inline(always)]
    fn claim(&self, stamp: u64, readers: Readers, stage: u64) -> &page::Notice {
        let (last, last_readers) = &self.posted[notice_for(stamp)];
        last.store(stamp, Relaxed);
        last_readers.store(readers.to_bits(), Relaxed);
        self.stage.store(stage, Relaxed);
        self.roster.own.notice(stamp)
    }

    #[inline(always)]
    pub fn publish(&self, step: usize) {
        let stamp = self.stamp(step);
        self.roster.own.notice(stamp).post(stamp, self.label(), self.stage.load(Relaxed));
        self.roster.boards.wake_sleepers();
    }

    /// Looks at each writer's flag up to `looks` times. False means that only [`Board::await_posts`] can tell.
    #[inline(always)]
    pub fn has_posts(&self, step: usize, writers: &[Member], looks: u32) -> bool {
        let (roster, stamp) = (&*self.roster, self.stamp(step));
        for &writer in writers {
            if usize::from(writer) != roster.placement.site.own() {
                let Some(page) = roster.members[usize::from(writer)].page.get() else { return false };
                let notice = page.notice(stamp);
                if !(0..looks).any(|_| notice.is_posted(stamp))
                    || (notice.label.load(Relaxed) ^ self.label()) | notice.stage.load(Relaxed) != 0
                {
                    return false;
                }
            }
        }
        true
    }

    /// With `is_late`, it also looks whether a writer has gone on without posting, which slows that writer.
    pub fn await_posts(&self, step: usize, writers: &[Member], is_late: bool) -> Result<(), Hold> {
        let (roster, stamp) = (&*self.roster, self.stamp(step));
        for member in writers.iter().map(|&writer| usize::from(writer)).filter(|&it| it != roster.placement.site.own())
        {
            let (page, slot) = (roster.page_of(member)?, roster.members[member].slot);
            let notice = page.notice(stamp);
            let has_gone_on = is_late && (stamp..CLOSED).contains(&page.left().load(Acquire));
            if !notice.is_posted(stamp) {
                let wait = Wait { rival: Some(page.left()), ..Wait::new(roster.boards, slot, &notice.stamp, stamp) };
                let has_gone_on = has_gone_on || notice.stamp.load(Relaxed) > stamp;
                return Err(if has_gone_on { Hold::Mismatch { member, label: None } } else { Hold::Wait(wait) });
            }
            if notice.label.load(Relaxed) != self.label() {
                return Err(Hold::Mismatch { member, label: Some(notice.label.load(Relaxed)) });
            }
            if let Some(block) = notice.stage.load(Relaxed).checked_sub(1) {
                roster.boards.arenas[slot].stage(block as u32).ok_or(Hold::NoMemory)?;
            }
        }
        Ok(())
    }

    /// All the memory of a post of `len` bytes.
    #[inline(always)]
    pub fn read(&self, step: usize, writer: usize, len: usize) -> Source<'_> {
        let roster::Member { slot, page, .. } = &self.roster.members[writer];
        let notice = page.get().unwrap_or(&self.roster.own).notice(self.stamp(step));
        let data = match len <= INLINE_BYTES {
            true => notice.inline(),
            false => {
                let block = notice.stage.load(Relaxed).wrapping_sub(1) as u32;
                self.roster.boards.arenas[*slot].stage(block).expect("the post was awaited")
            }
        };
        data.into_source()
    }

    #[inline(always)]
    pub fn leave(&self, step: usize) {
        self.roster.own.leave(self.stamp(step));
        self.roster.boards.wake_sleepers();
        if step as u64 >= STEPS - 1 {
            self.overflow.store(step as u64 + 1, Relaxed);
        }
    }

    /// Grows with each step that this rank leaves.
    #[inline(always)]
    pub fn progress(&self) -> u64 {
        self.roster.own.left().load(Relaxed)
    }

    #[inline(always)]
    pub fn note_all_reached(&self, step: usize) {
        self.roster.all_left.store(self.stamp(step) - 1, Release);
    }

    #[inline(always)]
    pub fn end(&self) {
        let last = self.stamp(self.overflow.load(Relaxed) as usize) | (STEPS - 1);
        self.overflow.store(0, Relaxed);
        self.call.store(last + 1, Relaxed);
        self.roster.own.leave(last);
        self.roster.boards.wake_sleepers();
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let used = self.posted.iter().rev().fold(0, |used, (stamp, _)| used << 1 | u64::from(stamp.load(Relaxed) != 0));
        self.roster.boards.close(self.roster.clone(), used);
    }
}
