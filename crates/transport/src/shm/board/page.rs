//! What ranks share of a board. Each flag has one writer, the rank whose memory it is. All zero is a valid start.
//!
//! A *stamp* names a step of a call, and only ever grows.

use std::cell::UnsafeCell;

use ferry_datatype::Target;
use ferry_engine::collective::INLINE_BYTES;
use ferry_os::prefetch;

use crate::shm::mailbox::Mailbox;
use crate::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release};

pub const STEP_BITS: u32 = 16;
/// So many calls' first posts fit, which is how far a root gets ahead of its slowest reader.
#[cfg(not(loom))]
const CALLS: usize = 16;
#[cfg(loom)]
const CALLS: usize = 1;
const STEPS: usize = 4;
pub const NOTICES: usize = CALLS * STEPS;
#[cfg(not(loom))]
const BUCKETS: usize = 1024;
#[cfg(loom)]
const BUCKETS: usize = 1;

/// Values of [`Page::left`] beyond any stamp. The rank has given the board up, and then it has also found all its members.
pub const CLOSED: u64 = u64::MAX - 1;
pub const DETACHED: u64 = u64::MAX;

/// One post.
#[repr(C, align(128))]
pub struct Notice {
    pub stamp: AtomicU64,
    /// What all members' calls must have in common.
    pub label: AtomicU64,
    /// The block with the data, counted from one, or else zero.
    pub stage: AtomicU64,
    pub len: AtomicU64,
    inline: UnsafeCell<[u128; INLINE_BYTES / size_of::<u128>()]>,
}

// SAFETY: the stamp hands the data to its readers, and their pages hand it back.
unsafe impl Sync for Notice {}

/// One rank's part of one board.
#[repr(C, align(128))]
pub struct Page {
    pub id: AtomicU64,
    /// In its bucket of the directory, counted from one.
    pub next: AtomicU32,
    left: Line,
    notices: [Notice; NOTICES],
}

#[repr(C, align(128))]
struct Line(AtomicU64);

/// Where the others find one rank's pages.
#[repr(C, align(128))]
pub struct Directory {
    /// Those who are about to sleep until this rank posts or leaves announce themselves here.
    pub sleepers: Mailbox,
    /// Grows with each change to the buckets.
    pub version: AtomicU64,
    /// Its place in the machine, with the top bit set, once it has started.
    pub place: AtomicU64,
    /// For the host's first rank: whether all use boards, plus one, or zero until one has joined.
    are_used: AtomicU32,
    buckets: [AtomicU32; BUCKETS],
}

/// The first steps of successive calls lie side by side, so that short calls touch few pages of memory.
#[inline(always)]
pub fn notice_for(call: u64, step: usize) -> usize {
    step % STEPS * CALLS + (call as usize + step / STEPS) % CALLS
}

impl Notice {
    #[inline(always)]
    pub fn inline(&self) -> Target<'_> {
        // SAFETY: the bytes stay mapped, and the stamps say whose turn it is.
        unsafe { Target::from_raw(self.inline.get().cast(), INLINE_BYTES) }
    }

    #[inline(always)]
    pub fn post(&self, stamp: u64, label: u64, stage: u64, len: u64) {
        self.label.store(label, Relaxed);
        self.stage.store(stage, Relaxed);
        self.len.store(len, Relaxed);
        self.stamp.store(stamp, Release); // Partner: `is_posted`.
    }

    #[inline(always)]
    pub fn is_posted(&self, stamp: u64) -> bool {
        self.stamp.load(Acquire) == stamp
    }

    /// Waiting for two lines brings them together, rather than one after the other.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch::lines(self, 128, prefetch::for_reading);
    }

    /// For a writer whose post will be `len` bytes long.
    #[inline(always)]
    pub fn claim_lines(&self, len: usize) {
        let end = std::mem::offset_of!(Self, inline) + if len <= INLINE_BYTES { len } else { 0 };
        prefetch::lines(self, end, prefetch::for_writing);
    }

    /// `is_posted` for a reader that spins.
    #[inline(always)]
    pub fn has_come(&self, stamp: u64) -> bool {
        self.prefetch();
        self.is_posted(stamp)
    }
}

impl Page {
    #[inline(always)]
    pub fn notice(&self, call: u64, step: usize) -> &Notice {
        &self.notices[notice_for(call, step)]
    }

    /// The rank has done with all posts up to this stamp.
    #[inline(always)]
    pub fn left(&self) -> &AtomicU64 {
        &self.left.0
    }

    #[inline(always)]
    pub fn leave(&self, stamp: u64) {
        self.left.0.store(stamp, Release); // Partner: `left_of`.
    }

    /// For a page that was once the board `id`'s, and may have been reused since.
    pub fn left_of(&self, id: u64) -> u64 {
        let left = self.left.0.load(Acquire);
        if self.id.load(Relaxed) == id { left } else { DETACHED }
    }

    /// `used` has a bit for each notice that the page's last board wrote.
    pub fn reset(&self, id: u64, used: u64) {
        (0..NOTICES).filter(|nth| used >> nth & 1 == 1).for_each(|nth| self.notices[nth].stamp.store(0, Relaxed));
        // Whoever sees the new progress must see that the old id is gone, and whoever sees the new id, the new progress.
        self.id.store(0, Relaxed);
        self.leave(0);
        self.id.store(id, Release); // Partner: `Directory::find`.
    }
}

impl Directory {
    pub fn agree_on_use(&self, wanted: bool) -> bool {
        self.are_used.compare_exchange(0, 1 + u32::from(wanted), Relaxed, Relaxed).map_or_else(|it| it == 2, |_| wanted)
    }

    fn bucket(&self, id: u64) -> &AtomicU32 {
        &self.buckets[(id >> 32) as usize % BUCKETS]
    }

    /// The links of a bucket, each with the page that it leads to.
    fn chain<'a>(
        &'a self,
        id: u64,
        page: impl Fn(u32) -> Option<&'a Page>,
    ) -> impl Iterator<Item = (&'a AtomicU32, &'a Page)> {
        let follow = move |link: &'a AtomicU32| Some((link, page(link.load(Acquire).checked_sub(1)?)?));
        std::iter::successors(follow(self.bucket(id)), move |(_, page)| follow(&page.next))
    }

    /// It may miss the page while the directory changes, so read the version first.
    pub fn find<'a>(&'a self, id: u64, page: impl Fn(u32) -> Option<&'a Page>) -> Option<&'a Page> {
        let is_ready = |page: &&Page| page.id.load(Acquire) == id;
        self.chain(id, page).map(|(_, page)| page).find(is_ready)
    }

    /// Only the owner changes it, one thread at a time.
    pub fn insert(&self, number: u32, page: &Page) {
        let bucket = self.bucket(page.id.load(Relaxed));
        page.next.store(bucket.load(Relaxed), Release);
        bucket.store(number + 1, Release);
        self.version.fetch_add(1, Release);
    }

    pub fn remove<'a>(&'a self, id: u64, page: impl Fn(u32) -> Option<&'a Page>) {
        if let Some((link, page)) = self.chain(id, page).find(|(_, page)| page.id.load(Relaxed) == id) {
            link.store(page.next.load(Relaxed), Release);
            self.version.fetch_add(1, Release);
        }
    }
}

#[cfg(all(test, loom))]
mod tests {
    use super::*;
    use crate::shm::mailbox::tests::mailbox;

    fn page() -> &'static Page {
        let word = || AtomicU64::new(0);
        let notice =
            |_| Notice { stamp: word(), label: word(), stage: word(), len: word(), inline: UnsafeCell::new([0; _]) };
        let notices = std::array::from_fn(notice);
        Box::leak(Box::new(Page { id: word(), next: AtomicU32::new(0), left: Line(word()), notices }))
    }

    /// The label stands for the data. Both calls use the same notice.
    #[test]
    fn a_reader_sees_each_post_whole_and_unchanged_until_it_leaves() {
        loom::model(|| {
            let (writer, reader, stamps) = (page(), page(), [1 << STEP_BITS, 2 << STEP_BITS]);
            let root = loom::thread::spawn(move || {
                writer.notice(1, 0).post(stamps[0], 10, 0, 0);
                if reader.left_of(0) >= stamps[0] {
                    writer.notice(1, 0).post(stamps[1], 20, 0, 0);
                }
            });
            for (stamp, label) in stamps.into_iter().zip([10, 20]) {
                if !writer.notice(1, 0).is_posted(stamp) {
                    break;
                }
                assert_eq!(writer.notice(1, 0).label.load(Relaxed), label);
                reader.leave(stamp);
            }
            root.join().unwrap();
        });
    }

    #[test]
    fn a_reused_page_never_seems_to_lag_on_its_old_board() {
        loom::model(|| {
            let page = page();
            page.reset(7, 0);
            page.leave(DETACHED);
            let owner = loom::thread::spawn(move || page.reset(8, 0));
            assert_eq!(page.left_of(7), DETACHED);
            owner.join().unwrap();
        });
    }

    #[test]
    fn a_page_that_is_found_shows_nothing_of_its_old_board() {
        loom::model(|| {
            let (page, stamp) = (page(), 1 << STEP_BITS);
            let directory = &*Box::leak(Box::new(Directory {
                sleepers: mailbox(),
                version: AtomicU64::new(0),
                place: AtomicU64::new(0),
                are_used: AtomicU32::new(0),
                buckets: [AtomicU32::new(0)],
            }));
            page.reset(7, 0);
            directory.insert(0, page);
            page.notice(1, 0).post(stamp, 1, 0, 0);
            page.leave(DETACHED);
            let owner = loom::thread::spawn(move || {
                directory.remove(7, |_| Some(page));
                page.reset(8, 1 << notice_for(1, 0));
                directory.insert(0, page);
            });
            if let Some(found) = directory.find(8, |_| Some(page)) {
                assert!(!found.notice(1, 0).is_posted(stamp) && found.left_of(8) == 0);
            }
            owner.join().unwrap();
        });
    }
}
