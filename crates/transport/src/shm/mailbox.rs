//! How senders get the attention of a process that does not poll their ring, or sleeps. All zero is a valid start.

use crate::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release, SeqCst, fence};

/// The most sets of rings that a host's ranks can have.
pub const MAX_CHANNELS: usize = 64;
/// The most ranks on one host.
pub const MAX_RANKS: usize = 64 * 64;

/// A rank has one in each channel. Only the first channel's is slept on, and says anything of the others.
#[repr(C, align(128))]
pub struct Mailbox {
    /// Odd while a thread sleeps or is about to. Sleepers wait on this word.
    epoch: AtomicU32,
    claimed: AtomicU32,
    /// A bit for each word of `senders` that may be non-zero, so that polling reads one word at any job size.
    summary: AtomicU64,
    /// A bit for each channel, but the first, that this rank or a sender to it has used.
    channels_in_use: AtomicU64,
    senders: [AtomicU64; MAX_RANKS / 64],
    /// For the host's first rank: how many channels all may use, or zero until one has joined.
    channels: AtomicU32,
    /// Non-zero once another rank has asked for the progress thread, which naps on this word.
    summons: AtomicU32,
    /// Whether that thread stands in for a program that computes.
    is_away: AtomicU32,
    work: Work,
}

/// When a rank has had work to do rather than waited, in microseconds of the monotonic clock. Only a hint.
#[derive(Default)]
#[repr(C)]
pub struct Work {
    /// Zero while it yields or sleeps.
    pub since: AtomicU64,
    /// The end of its latest long spell.
    pub until: AtomicU64,
    /// Its processor time by then.
    pub used: AtomicU64,
    /// Whether it computed in that spell, rather than slept outside MPI.
    pub computes: AtomicU32,
}

// The launcher wakes ranks through their epochs.
#[cfg(not(loom))]
const _: () =
    assert!(size_of::<Mailbox>() == ferry_os::failure_log::MAILBOX_BYTES && std::mem::offset_of!(Mailbox, epoch) == 0);

impl Mailbox {
    /// True for the first process that asks.
    pub fn claim(&self) -> bool {
        self.claimed.swap(1, Relaxed) == 0
    }

    /// The first rank to ask decides for all.
    pub fn agree_on_channels(&self, wanted: usize) -> usize {
        self.channels
            .compare_exchange(0, wanted as u32, Relaxed, Relaxed)
            .map_or_else(|agreed| agreed as usize, |_| wanted)
    }

    /// Says that `sender`'s ring has frames. Call `rouse` next.
    pub fn announce(&self, sender: usize) {
        // Partners: the swaps in `take_announced`.
        self.senders[sender / 64].fetch_or(1 << (sender % 64), Release);
        self.summary.fetch_or(1 << (sender / 64), Release);
    }

    #[inline(always)]
    pub fn has_announcements(&self) -> bool {
        self.summary.load(Relaxed) != 0
    }

    pub fn take_announced(&self, mut each: impl FnMut(usize)) {
        for word in bits(self.summary.swap(0, Acquire)) {
            bits(self.senders[word].swap(0, Acquire)).for_each(|bit| each(word * 64 + bit));
        }
    }

    /// Declares the intent to sleep. Look for work once more, then sleep while the epoch is the one returned.
    pub fn arm(&self) -> u32 {
        let epoch = self.epoch.fetch_or(1, Relaxed) | 1;
        fence(SeqCst); // Partner: `rouse`. Either it sees the odd epoch, or we see what preceded it.
        epoch
    }

    #[inline(always)]
    fn is_armed(&self) -> bool {
        self.epoch.load(Relaxed) & 1 == 1
    }

    /// Ends the current sleep, if any. Returns whether the caller must wake the futex.
    pub fn rouse(&self) -> bool {
        fence(SeqCst); // Partner: `arm`.
        let epoch = self.epoch.load(Relaxed);
        epoch & 1 == 1 && self.epoch.compare_exchange(epoch, epoch.wrapping_add(1), Relaxed, Relaxed).is_ok()
    }
}

fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// Tells, with no lock, whether a channel has frames in rings that are not watched.
#[derive(Clone, Copy)]
pub struct Announcements(pub(super) &'static Mailbox);

impl Announcements {
    pub fn any(self) -> bool {
        self.0.has_announcements()
    }
}

/// Lets threads sleep until a process's mailbox is roused.
#[derive(Clone, Copy)]
pub struct Doorbell(pub(super) &'static Mailbox);

impl Doorbell {
    /// Wakes every thread that sleeps here.
    pub fn ring(self) {
        if self.0.rouse() {
            #[cfg(not(loom))]
            ferry_os::futex::wake_all(&self.0.epoch);
        }
    }

    #[inline(always)]
    pub fn has_sleepers(self) -> bool {
        self.0.is_armed()
    }

    /// See [`Mailbox::arm`].
    pub fn arm(self) -> u32 {
        self.0.arm()
    }

    /// Whether the sleep for which `arm` gave this epoch goes on.
    #[inline(always)]
    pub fn is_armed_for(self, epoch: u32) -> bool {
        self.0.epoch.load(Relaxed) == epoch
    }

    /// Call `ring` next, if the rank has to act on it.
    pub fn note_channel(self, channel: usize) {
        let bit = 1 << channel & !1;
        if self.channels_in_use() & bit != bit {
            self.0.channels_in_use.fetch_or(bit, Relaxed);
        }
    }

    /// A bit for each but the first.
    #[inline(always)]
    pub fn channels_in_use(self) -> u64 {
        self.0.channels_in_use.load(Relaxed)
    }

    /// Only a hint.
    #[inline(always)]
    pub fn is_away(self) -> bool {
        self.0.is_away.load(Relaxed) != 0
    }

    #[inline(always)]
    pub fn work(self) -> &'static Work {
        &self.0.work
    }

    /// Whether its rank has started MPI.
    pub fn is_claimed(self) -> bool {
        self.0.claimed.load(Relaxed) != 0
    }

    pub fn set_away(self, is_away: bool) {
        self.0.is_away.store(is_away.into(), Relaxed);
    }

    /// Ends the progress thread's nap, or its next.
    pub fn summon(self) {
        if self.0.summons.swap(1, Release) == 0 {
            #[cfg(not(loom))]
            ferry_os::futex::wake_all(&self.0.summons);
        }
    }

    /// Returns whether the thread was summoned.
    #[cfg(not(loom))]
    pub fn nap(self, limit: std::time::Duration) -> bool {
        ferry_os::futex::wait(&self.0.summons, 0, limit);
        self.0.summons.swap(0, Acquire) != 0 // Partner: `summon`.
    }

    /// `epoch` comes from `arm`.
    #[cfg(not(loom))]
    pub fn sleep(self, epoch: u32, limit: std::time::Duration) {
        ferry_os::futex::wait(&self.0.epoch, epoch, limit);
    }
}

#[cfg(all(test, loom))]
pub(super) mod tests {
    use ferry_os::{Job, RunQueue, RunState};

    use super::*;

    pub fn mailbox() -> Mailbox {
        let senders = std::array::from_fn(|_| AtomicU64::new(0));
        Mailbox {
            epoch: AtomicU32::new(0),
            claimed: AtomicU32::new(0),
            summary: AtomicU64::new(0),
            channels_in_use: AtomicU64::new(0),
            senders,
            channels: AtomicU32::new(0),
            summons: AtomicU32::new(0),
            is_away: AtomicU32::new(0),
            work: Work::default(),
        }
    }

    fn leaked() -> &'static Mailbox {
        Box::leak(Box::new(mailbox()))
    }

    #[test]
    fn a_sleeper_sees_the_frame_or_is_roused() {
        loom::model(|| {
            let (mailbox, (mut producer, consumer)) = (leaked(), crate::shm::ring::tests::ends(1));
            let sender = loom::thread::spawn(move || {
                assert!(producer.push(|frame| frame.len = 1));
                mailbox.announce(70);
                mailbox.rouse()
            });
            mailbox.arm();
            let mut seen = false;
            if mailbox.has_announcements() {
                mailbox.take_announced(|sender| seen = sender == 70 && consumer.has_frame());
                assert!(seen, "an announced frame is visible");
            }
            assert!(sender.join().unwrap() || seen);
        });
    }

    /// The sender does what the outbox does. The sleeper looks only into the channels that it knows to be in use.
    #[test]
    fn a_sleeper_hears_of_a_new_channel_or_is_roused() {
        loom::model(|| {
            let (doorbell, channel) = (Doorbell(leaked()), leaked());
            let sender = loom::thread::spawn(move || {
                channel.announce(70);
                doorbell.note_channel(5);
                doorbell.ring();
            });
            doorbell.note_channel(2);
            let epoch = doorbell.arm();
            let has_heard = doorbell.channels_in_use() & 1 << 5 != 0 && Announcements(channel).any();
            sender.join().unwrap();
            assert!(has_heard || !doorbell.is_armed_for(epoch), "nothing is left to wake the thread");
            assert_eq!(doorbell.channels_in_use(), 1 << 5 | 1 << 2);
        });
    }

    #[test]
    fn ranks_that_ask_at_once_agree_on_the_channels() {
        loom::model(|| {
            let mailbox = leaked();
            let ranks = [1, 8].map(|wanted| loom::thread::spawn(move || mailbox.agree_on_channels(wanted)));
            let agreed = ranks.map(|rank| rank.join().unwrap());
            assert!(matches!(agreed, [1, 1] | [8, 8]) && mailbox.agree_on_channels(3) == agreed[0]);
        });
    }

    /// Ends once two events have happened.
    #[derive(Default)]
    struct Task {
        state: RunState,
        events: AtomicU32,
        done: AtomicU32,
    }

    impl Job for &'static Task {
        fn state(&self) -> &RunState {
            &self.state
        }

        fn step(&self) {
            self.done.store((self.events.load(Relaxed) == 2).into(), Relaxed);
        }
    }

    /// One thread waits for a task, as the core's progress loop does. Another wakes it twice, polls once and leaves.
    #[test]
    fn a_sleeper_sees_its_task_end_or_is_roused() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let (mailbox, task) = (leaked(), &*Box::leak(Box::<Task>::default()));
            let queue = &*Box::leak(Box::new(RunQueue::empty()));
            let advance = move || queue.run_woken().then(|| Doorbell(mailbox).ring()).is_some();
            let wake = move || {
                task.events.fetch_add(1, Relaxed);
                queue.wake(&task);
                Doorbell(mailbox).ring();
            };
            let other = loom::thread::spawn(move || {
                wake();
                advance();
                wake();
            });
            let sleeps_on = loop {
                let epoch = mailbox.arm();
                if task.done.load(Relaxed) == 1 {
                    break None;
                } else if !advance() {
                    break Some(epoch);
                }
            };
            other.join().unwrap();
            assert_ne!(sleeps_on, Some(mailbox.epoch.load(Relaxed)), "nothing is left to wake the thread");
        });
    }

    #[test]
    fn no_announcement_is_lost() {
        loom::model(|| {
            let mailbox = leaked();
            let senders = [3, 5].map(|sender| loom::thread::spawn(move || mailbox.announce(sender)));
            let mut heard = Vec::new();
            mailbox.take_announced(|sender| heard.push(sender));
            senders.into_iter().for_each(|sender| sender.join().unwrap());
            mailbox.take_announced(|sender| heard.push(sender));
            heard.sort();
            assert_eq!(heard, [3, 5]);
        });
    }
}
