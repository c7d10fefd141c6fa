//! Hands out this rank's pages and stages, and takes them back once no other rank can be reading them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferry_engine::collective::{Place, Readers, STAGE_BYTES};

use super::arena::{Arena, PAGES_PER_BLOCK};
use super::roster::Roster;
use super::{Hold, Wait};
use crate::sync::{Acquire, Release};

/// What one board may have posted on stages and unread. No algorithm needs more than three posts.
const MOST_LEASES: usize = 16;
const MOST_LEASED_BYTES: usize = 4 * STAGE_BYTES;
/// The first free one of so many stages is taken, so few are ever touched.
const FAVOURITES: usize = MOST_LEASES;
/// Boards that were given up, and the other stages, are looked at this many at a time: more than are made.
const SWEEP: usize = 2;
const PLACE_BITS: usize = 21;
const HAS_STARTED: u64 = 1 << 63;

/// A rank's view of the boards of its host.
pub struct Boards {
    pub(super) arenas: Box<[Arena]>,
    pub(super) me: usize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    blocks: u32,
    /// Each with the notices that its last board wrote.
    spare_pages: Vec<(u32, u64)>,
    spare_stages: Vec<u32>,
    closed: VecDeque<(Arc<Roster>, u64)>,
    stages: Vec<Lease>,
    /// The stage that was last looked at in turn.
    swept: usize,
}

struct Lease {
    block: u32,
    roster: Arc<Roster>,
    stamp: u64,
    readers: Readers,
    len: usize,
}

impl Boards {
    pub(in crate::shm) fn new(arenas: Box<[Arena]>, me: usize) -> Self {
        Self { arenas, me, stock: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    pub(super) fn own(&self) -> &Arena {
        &self.arenas[self.me]
    }

    /// Tells the others where in the machine this rank runs.
    pub fn publish_place(&self, place: Place) {
        let word = place.iter().fold(0, |word, &part| word << PLACE_BITS | (u64::from(part) % (1 << PLACE_BITS)));
        self.own().directory.place.store(HAS_STARTED | word, Release);
        self.wake_sleepers();
    }

    pub fn place_of(&'static self, slot: usize) -> Result<Place, Wait> {
        let flag = &self.arenas[slot].directory.place;
        let word =
            Some(flag.load(Acquire)).filter(|&word| word != 0).ok_or(Wait::new(self, slot, flag, HAS_STARTED))?;
        Ok([2, 1, 0].map(|nth| ((word >> (nth * PLACE_BITS)) % (1 << PLACE_BITS)) as u32))
    }

    /// Call it after each change that another rank may wait for. One that announces itself in this very instant may be
    /// missed, and then waits out its first nap.
    #[cold]
    #[inline(never)]
    pub(super) fn wake_sleepers(&self) {
        self.own().directory.sleepers.take_announced(|slot| self.arenas[slot].doorbell.ring());
    }

    /// Gives the number of a page that the others can now find by `id`. `None` if no memory can be mapped.
    pub(super) fn take_page(&self, id: u64) -> Option<u32> {
        let (mut stock, arena) = (self.lock(), self.own());
        for _ in 0..SWEEP.min(stock.closed.len()) {
            let (roster, used) = stock.closed.pop_front()?;
            if roster.is_deserted() {
                arena.directory.remove(roster.id, |number| arena.page(number));
                stock.spare_pages.push((roster.number, used));
                stock.spare_stages.extend(&roster.exchange().brought);
            } else {
                stock.closed.push_back((roster, used));
            }
        }
        if stock.spare_pages.is_empty() {
            let first = stock.new_block(arena)? * PAGES_PER_BLOCK;
            stock.spare_pages.extend((first..first + PAGES_PER_BLOCK).rev().map(|number| (number, 0)));
        }
        let (number, used) = stock.spare_pages.pop()?;
        let page = arena.page(number)?;
        page.reset(id, used);
        arena.directory.insert(number, page);
        self.wake_sleepers();
        Some(number)
    }

    pub(super) fn close(&self, roster: Arc<Roster>, used: u64) {
        roster.close();
        self.lock().closed.push_back((roster, used));
    }

    /// For a board to keep as a stage until it is deserted.
    pub(super) fn take_block(&self) -> Option<u32> {
        let mut stock = self.lock();
        stock.spare_stages.pop().or_else(|| stock.new_block(self.own()))
    }

    /// Gives the block for a post.
    pub(super) fn lease(&self, roster: &Arc<Roster>, stamp: u64, readers: Readers, len: usize) -> Result<u32, Hold> {
        let stock = &mut *self.lock();
        // Asking a reader takes a cache miss, so a stage that is known to be free comes first.
        let known = stock.stages.iter().take(FAVOURITES).position(|it| it.roster.all_have_left(it.stamp));
        let favourite = known.or_else(|| stock.stages.iter().take(FAVOURITES).position(Lease::is_free));
        // Else a root would run ahead through any number of new boards, and a reader that never comes would keep a stage.
        if stock.stages.len() >= FAVOURITES {
            roster.await_arrival(readers)?;
        }
        let nth = match favourite {
            Some(nth) => nth,
            None => stock.other_stage(roster, self.own())?,
        };
        let lease = &mut stock.stages[nth];
        if !Arc::ptr_eq(&lease.roster, roster) {
            lease.roster.leases().retain(|it| *it != nth);
            roster.leases().push(nth);
            lease.roster = roster.clone();
        }
        (lease.stamp, lease.readers, lease.len) = (stamp, readers, len);
        Ok(lease.block)
    }
}

impl Lease {
    fn is_free(&self) -> bool {
        self.roster.await_leaving(self.readers, self.stamp).is_ok()
    }
}

impl Stock {
    /// For when no favourite is free. Its cost does not grow with the number of stages.
    fn other_stage(&mut self, roster: &Arc<Roster>, arena: &Arena) -> Result<usize, Hold> {
        let (mut own, stages) = (roster.leases(), &self.stages);
        if let Some(&oldest) = own.iter().min_by_key(|&&nth| stages[nth].stamp) {
            let bytes: usize = own.iter().map(|&nth| stages[nth].len).sum();
            match roster.await_leaving(stages[oldest].readers, stages[oldest].stamp) {
                Ok(()) => return Ok(oldest),
                Err(hold) if own.len() >= MOST_LEASES || bytes >= MOST_LEASED_BYTES => return Err(hold),
                Err(_) => {}
            }
        }
        for _ in 0..SWEEP.min(stages.len()) {
            self.swept = (self.swept + 1) % stages.len();
            if stages[self.swept].is_free() {
                return Ok(self.swept);
            }
        }
        let (block, nth) = (self.new_block(arena).ok_or(Hold::NoMemory)?, self.stages.len());
        self.stages.push(Lease { block, roster: roster.clone(), stamp: 0, readers: Readers::run(0..0), len: 0 });
        own.push(nth);
        Ok(nth)
    }

    fn new_block(&mut self, arena: &Arena) -> Option<u32> {
        arena.stage(self.blocks)?;
        self.blocks += 1;
        Some(self.blocks - 1)
    }
}
