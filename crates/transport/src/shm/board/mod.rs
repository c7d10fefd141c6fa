//! Boards: flags and data that a communicator's ranks on one host post for each other. See
//! [`ferry_engine::collective::Board`] for what the methods mean. Nothing here waits; it says what to wait for.

mod arena;
mod exchange;
mod page;
mod roster;
mod stock;

use std::sync::Arc;

pub(super) use arena::{Arena, END_OFFSET};
use ferry_datatype::{Source, Target};
use ferry_engine::collective::{INLINE_BYTES, Member, Placement, Readers};
use ferry_os::prefetch;
pub(super) use page::Directory;
pub use stock::Boards;

use self::page::{CLOSED, NOTICES, Notice, STEP_BITS, notice_for};
use self::roster::Roster;
use crate::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release, SeqCst, fence};

const STEPS: u64 = 1 << STEP_BITS;
/// In calls.
const LOOKAHEAD: u64 = 3;
/// Of a longer post, a reader may want only a part.
const PREFETCHED: u64 = 1024;

/// One call at a time uses it. Its own words are atomic only so that successive calls may come from any thread.
pub struct Board {
    roster: Arc<Roster>,
    /// The number of the current call, from one.
    call: AtomicU64,
    label: AtomicU64,
    /// The stage and the length of the latest room, as a notice has them.
    stage: AtomicU64,
    len: AtomicU64,
    /// The numbers that a call takes besides its own, if it has more steps than a stamp has bits for.
    overflow: AtomicU64,
    /// The stamp and readers of each notice's last post. The notice's own line may be in a reader's cache.
    posted: [(AtomicU64, AtomicU32); NOTICES],
}

/// Where a post's data is, as its notice has it: zero, or a block of some rank's and whether it goes to the reader.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stage(u64);

impl Stage {
    const NONE: Stage = Stage(0);
    const CHANGES_HANDS: u64 = 1 << 63;

    fn new(slot: usize, block: u32) -> Self {
        Self((slot as u64 + 1) << u32::BITS | u64::from(block))
    }

    fn block(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn memory(self, boards: &Boards) -> Option<Target<'_>> {
        boards.arenas.get(usize::from((self.0 >> u32::BITS) as u16).wrapping_sub(1))?.stage(self.block())
    }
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
            roster: Arc::new(Roster {
                boards,
                id,
                number,
                own,
                members,
                all_left: word(),
                exchange: Default::default(),
                leases: Default::default(),
                own_member: placement.site.own(),
                sleepers: &boards.own().directory.sleepers,
                placement,
            }),
            call: AtomicU64::new(1),
            label: word(),
            stage: word(),
            len: word(),
            overflow: word(),
            posted: std::array::from_fn(|_| (word(), AtomicU32::new(0))),
        })
    }

    #[inline(always)]
    pub fn placement(&self) -> &Placement {
        &self.roster.placement
    }

    #[inline(always)]
    fn call(&self) -> u64 {
        self.call.load(Relaxed)
    }

    #[inline(always)]
    fn stamp(&self, step: usize) -> u64 {
        (self.call() << STEP_BITS) + step as u64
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
        let last = self.posted[notice_for(self.call(), step)].0.load(Relaxed);
        (len <= INLINE_BYTES && self.roster.all_have_left(last)).then(
            #[inline(always)]
            || self.claim(step, readers, Stage::NONE, len).items(0..len),
        )
    }

    pub fn room(&self, step: usize, readers: Readers, len: usize) -> Result<Target<'_>, Hold> {
        let (roster, (last, last_readers)) = (&self.roster, &self.posted[notice_for(self.call(), step)]);
        if !roster.all_have_left(last.load(Relaxed)) {
            roster.await_leaving(Readers::from_bits(last_readers.load(Relaxed)), last.load(Relaxed))?;
            if roster.members.len() == 2 {
                roster.note_pair_progress();
            }
        }
        if len <= INLINE_BYTES {
            return Ok(self.claim(step, readers, Stage::NONE, len).items(0..len));
        }
        let stage = match self.stage_to_give(readers) {
            Some(stage) => stage,
            None => Stage::new(roster.boards.me, roster.boards.lease(roster, self.stamp(step), readers, len)?),
        };
        self.claim(step, readers, stage, len);
        Ok(stage.memory(roster.boards).ok_or(Hold::NoMemory)?.items(0..len))
    }

    pub fn have_arrived(&self, readers: Readers) -> bool {
        self.roster.await_arrival(readers).is_ok()
    }

    fn stage_to_give(&self, readers: Readers) -> Option<Stage> {
        let Roster { boards, own, members, own_member, .. } = &*self.roster;
        let bring = || {
            self.roster.await_arrival(readers).ok()?;
            Some(Stage(Stage::new(boards.me, boards.take_block()?).0 | Stage::CHANGES_HANDS))
        };
        let is_for_partner = members.len() == 2 && readers != Readers::one(*own_member);
        is_for_partner.then(|| self.roster.exchange().take(own.left().load(Relaxed), bring))?
    }

    /// Gives the notice's own room.
    #[inline(always)]
    fn claim(&self, step: usize, readers: Readers, stage: Stage, len: usize) -> Target<'_> {
        let (call, stamp) = (self.call(), self.stamp(step));
        let (last, last_readers) = &self.posted[notice_for(call, step)];
        last.store(stamp, Relaxed);
        last_readers.store(readers.to_bits(), Relaxed);
        self.stage.store(stage.0, Relaxed);
        self.len.store(len as u64, Relaxed);
        self.roster.own.notice(call, step).inline()
    }

    #[inline(always)]
    pub fn publish(&self, step: usize) {
        let (roster, call, len) = (&*self.roster, self.call(), self.len.load(Relaxed));
        roster.own.notice(call, step).post(self.stamp(step), self.label(), self.stage.load(Relaxed), len);
        // The next call's post is likely as long, and then need not wait for its lines, unless a reader is early.
        roster.own.notice(call + 1, step).claim_lines(len as usize);
        roster.wake_sleepers();
    }

    /// Looks at each writer's flag once, and up to `looks` times more. False means that only [`Board::await_posts`] can tell.
    #[inline(always)]
    pub fn has_posts(&self, step: usize, writers: &[Member], looks: u32) -> bool {
        let (roster, call, label) = (&*self.roster, self.call(), self.label());
        for &writer in writers {
            if usize::from(writer) != roster.own_member {
                let Some(page) = roster.members[usize::from(writer)].page.get() else { return false };
                let (notice, stamp) = (page.notice(call, step), (call << STEP_BITS) + step as u64);
                let is_ahead = notice.is_posted(stamp);
                if is_ahead && !self.has_readers(step) {
                    // A writer that need not wait for us may be further ahead, as in a row of broadcasts.
                    for later in 0..LOOKAHEAD {
                        page.notice(call + 1 + later, step).prefetch();
                    }
                }
                if !(is_ahead || (0..looks).any(|_| notice.has_come(stamp)))
                    || (notice.label.load(Relaxed) ^ label) | notice.stage.load(Relaxed) != 0
                {
                    return false;
                }
            }
        }
        true
    }

    /// Whether this member has posted for others in this step.
    #[inline(always)]
    fn has_readers(&self, step: usize) -> bool {
        let (stamp, readers) = &self.posted[notice_for(self.call(), step)];
        stamp.load(Relaxed) == self.stamp(step)
            && readers.load(Relaxed) != Readers::one(self.roster.own_member).to_bits()
    }

    /// With `is_late`, it also looks whether a writer has gone on without posting, which slows that writer.
    pub fn await_posts(&self, step: usize, writers: &[Member], is_late: bool) -> Result<(), Hold> {
        let (roster, stamp) = (&*self.roster, self.stamp(step));
        for member in writers.iter().map(|&writer| usize::from(writer)).filter(|&it| it != roster.own_member) {
            let (page, slot) = (roster.page_of(member)?, roster.members[member].slot);
            let notice = page.notice(self.call(), step);
            let has_gone_on = is_late && (stamp..CLOSED).contains(&page.left().load(Acquire));
            if !notice.is_posted(stamp) {
                let wait = Wait { rival: Some(page.left()), ..Wait::new(roster.boards, slot, &notice.stamp, stamp) };
                let has_gone_on = has_gone_on || notice.stamp.load(Relaxed) > stamp;
                return Err(if has_gone_on { Hold::Mismatch { member, label: None } } else { Hold::Wait(wait) });
            }
            if notice.label.load(Relaxed) != self.label() {
                return Err(Hold::Mismatch { member, label: Some(notice.label.load(Relaxed)) });
            }
            let stage = Stage(notice.stage.load(Relaxed));
            if stage != Stage::NONE {
                let (start, len) =
                    (stage.memory(roster.boards).ok_or(Hold::NoMemory)?.base(), notice.len.load(Relaxed));
                prefetch::lines(start, if len <= PREFETCHED { len as usize } else { 1 }, prefetch::for_reading);
            }
            if stage.0 & Stage::CHANGES_HANDS != 0 {
                roster.exchange().receive(stage, stamp);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn notice_of(&self, step: usize, writer: usize) -> &Notice {
        self.roster.members[writer].page.get().unwrap_or(&self.roster.own).notice(self.call(), step)
    }

    #[inline(always)]
    pub fn len_of(&self, step: usize, writer: usize) -> usize {
        self.notice_of(step, writer).len.load(Relaxed) as usize
    }

    /// All the memory of a post of `len` bytes.
    #[inline(always)]
    pub fn read(&self, step: usize, writer: usize, len: usize) -> Source<'_> {
        let notice = self.notice_of(step, writer);
        let data = match len <= INLINE_BYTES {
            true => notice.inline(),
            false => Stage(notice.stage.load(Relaxed)).memory(self.roster.boards).expect("the post was awaited"),
        };
        data.into_source()
    }

    #[inline(always)]
    pub fn leave(&self, step: usize) {
        self.roster.own.leave(self.stamp(step));
        self.roster.wake_sleepers();
        if step as u64 >= STEPS - 1 {
            self.overflow.store((step as u64 + 1) >> STEP_BITS, Relaxed);
        }
    }

    #[inline(always)]
    pub fn note_all_reached(&self, step: usize) {
        self.roster.all_left.store(self.stamp(step) - 1, Release);
    }

    #[inline(always)]
    pub fn end(&self) {
        let next = self.call() + 1 + self.overflow.load(Relaxed);
        self.overflow.store(0, Relaxed);
        self.call.store(next, Relaxed);
        self.roster.own.leave((next << STEP_BITS) - 1);
        self.roster.wake_sleepers();
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let used = self.posted.iter().rev().fold(0, |used, (stamp, _)| used << 1 | u64::from(stamp.load(Relaxed) != 0));
        self.roster.boards.close(self.roster.clone(), used);
    }
}
