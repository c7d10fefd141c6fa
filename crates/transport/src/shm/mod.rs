//! Frames between the processes of one host. A new segment is all zero and ready, so joining needs no barrier.
//!
//! A *channel* is one set of rings and pools. A rank's channels share nothing but its doorbell.

mod block;
mod board;
mod cross_memory;
mod distance;
mod heap;
mod inbox;
mod keys;
mod mailbox;
mod outbox;
mod pool;
mod ring;
mod segment;
mod spares;

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

pub use board::{Board, Boards, Hold, Wait};
pub use cross_memory::{CrossMemory, Foreign};
use ferry_datatype::{Source, Target};
use ferry_engine::{Header, Peer, Sink, Waiting, Wire};
use ferry_os::failure_log::FailureLog;
pub use heap::{FILE_RANGE, Heap};
pub use keys::HostMemory;
pub use mailbox::{Announcements, Doorbell, MAX_CHANNELS, MAX_RANKS};

use self::board::Arena;
use self::inbox::Inbox;
use self::outbox::Outbox;
use self::segment::Segment;

/// A rank's place in its host's shared memory.
pub struct Host {
    first: Segment,
    /// The job's ranks on this host, in rising order. A rank's place among them is its *slot*, by which it is sent to.
    members: Arc<[usize]>,
    me: usize,
    job_size: usize,
}

/// One channel.
pub struct SharedMemory {
    outbox: Outbox,
    inbox: Inbox,
    members: Arc<[usize]>,
    failure_log: Option<FailureLog>,
    segment: Segment,
    me: usize,
    keys: keys::Keys,
}

impl Host {
    pub fn join(file: BorrowedFd<'_>, rank: usize, members: &[usize], job_size: usize) -> io::Result<Self> {
        let ranks = members.len();
        let me = members.binary_search(&rank).map_err(|_| io::Error::other("this rank is not on this host"))?;
        if ranks > MAX_RANKS {
            return Err(io::Error::other(format!("{ranks} ranks on one host exceed the limit of {MAX_RANKS}")));
        }
        let first = Segment::map(file, 0, ranks, job_size)?;
        Ok(Self { first, members: members.into(), me, job_size })
    }

    pub fn boards(&self, file: BorrowedFd<'static>) -> Boards {
        let arena = |slot| Arena::new(file, slot, self.first.directory(slot), self.doorbell_of(slot));
        Boards::new((0..self.members.len()).map(arena).collect(), self.me)
    }

    /// Whether the host's ranks use boards. The first of them to ask decides.
    pub fn agree_on_boards(&self, file: BorrowedFd<'_>, are_wanted: bool) -> bool {
        self.first.directory(0).agree_on_use(are_wanted && Segment::make_room_for_boards(file).is_ok())
    }

    /// How many channels the host's ranks use. The first of them to ask decides.
    pub fn agree_on_channels(&self, file: BorrowedFd<'_>, wanted: usize) -> usize {
        let wanted = if wanted > 1 && Segment::make_room(file, wanted).is_ok() { wanted } else { 1 };
        self.first.mailbox(0).agree_on_channels(wanted)
    }

    /// Only one process can ever open a rank's channel, and only once.
    pub fn open(&self, file: BorrowedFd<'_>, channel: usize) -> io::Result<SharedMemory> {
        let Self { first, members, me, job_size, .. } = self;
        let segment = if channel == 0 { *first } else { Segment::map(file, channel, members.len(), *job_size)? };
        if !segment.mailbox(*me).claim() {
            return Err(io::Error::other(format!(
                "another process has already been rank {} of this job",
                members[*me]
            )));
        }
        self.doorbell().note_channel(channel);
        // SAFETY: the claim makes this the only user of the rank's rings and pool.
        let (outbox, inbox) = unsafe {
            (Outbox::new(&segment, first, channel, *me, members.len()), Inbox::new(&segment, first, *me, members))
        };
        let (members, failure_log) = (members.clone(), self.failure_log());
        Ok(SharedMemory { outbox, inbox, members, failure_log, segment, me: *me, keys: keys::Keys::default() })
    }

    pub fn doorbell(&self) -> Doorbell {
        self.doorbell_of(self.me)
    }

    pub fn doorbell_of(&self, slot: usize) -> Doorbell {
        Doorbell(self.first.mailbox(slot))
    }

    /// `None` if a rank's death ends the job.
    pub fn failure_log(&self) -> Option<FailureLog> {
        self.first.failure_log()
    }
}

impl SharedMemory {
    /// Says that ranks outnumber cores.
    pub fn share_caches(&mut self) {
        self.outbox.share_caches();
    }

    /// `None` if a rank's death ends the job.
    #[inline(always)]
    pub fn failure_log(&self) -> Option<FailureLog> {
        self.failure_log
    }

    /// Stops listening to a dead rank, and takes back the blocks that it held. Returns false, and does neither, while
    /// polls have yet to deliver frames that it finished.
    pub fn part_from(&mut self, dead: Peer) -> bool {
        let Some(slot) = self.slot_of(dead) else { return true };
        let is_drained = self.inbox.close_if_drained(slot.index());
        if is_drained {
            self.outbox.write_off(slot.index());
        }
        is_drained
    }

    #[inline(always)]
    pub fn slots(&self) -> usize {
        self.outbox.receivers()
    }

    pub fn slot_of(&self, peer: Peer) -> Option<Peer> {
        self.members.binary_search(&peer.index()).ok().map(|slot| Peer(slot as u32))
    }

    pub fn announcements(&self) -> Announcements {
        self.inbox.announcements()
    }

    /// Whether a thread sleeps that has to hear of what happens here.
    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.inbox.is_armed()
    }

    /// From now on a new frame is announced, and it or new room for ours rings the doorbell. Poll once more before
    /// sleeping on `epoch`. Either may slip past in this very instant, and then waits out the first nap.
    pub fn stop_watching(&mut self, epoch: Option<u32>) {
        self.outbox.ask_for_room();
        self.inbox.stop_watching(epoch)
    }
}

impl Wire for SharedMemory {
    #[inline(always)]
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        self.outbox.send(
            to.index(),
            header,
            len,
            len,
            #[inline(always)]
            |out, _| fill(out),
        )
    }

    #[inline(always)]
    fn send_from(&mut self, to: Peer, header: Header, data: Source<'_>, offset: usize, len: usize) -> Option<usize> {
        self.outbox.send(
            to.index(),
            header,
            len,
            data.len(),
            #[inline(always)]
            move |out, uncached| {
                if uncached { data.pack_uncached_into(offset, Target::of(out)) } else { data.pack(offset, out) }
            },
        )
    }

    fn poll(&mut self, mut deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        self.poll_into(&mut deliver)
    }

    #[inline(always)]
    fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        self.inbox.poll(sink, self.outbox.pool())
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        self.inbox.peek(from.index(), take, self.outbox.pool())
    }

    fn waiting_frame(&mut self) -> Waiting {
        self.inbox.waiting_frame()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    fn job(ranks: usize) -> Vec<SharedMemory> {
        let file = ferry_os::memory_file("test").unwrap();
        let all = Vec::from_iter(0..ranks);
        let join = |me| Host::join(file.as_fd(), me, &all, ranks).unwrap().open(file.as_fd(), 0);
        let job = (0..ranks).map(|me| join(me).unwrap()).collect();
        assert!(join(0).is_err(), "a rank joins once");
        job
    }

    #[test]
    fn channels_share_only_the_doorbell() {
        let file = ferry_os::memory_file("test").unwrap();
        let [sender, receiver] = [0, 1].map(|me| Host::join(file.as_fd(), me, &[0, 1], 2).unwrap());
        assert_eq!([sender.agree_on_channels(file.as_fd(), 8), receiver.agree_on_channels(file.as_fd(), 1)], [8, 8]);
        let epoch = receiver.doorbell().arm();
        sender.open(file.as_fd(), 5).unwrap().send(Peer(1), [7, 0, 0], 0, |_| {}).unwrap();
        assert!(!receiver.doorbell().is_armed_for(epoch) && receiver.doorbell().channels_in_use() == 1 << 5);
        let heard = [0, 5].map(|channel| receiver.open(file.as_fd(), channel).unwrap().poll(|_, _, _| {}));
        assert_eq!(heard, [false, true]);
    }

    #[test]
    fn receivers_that_never_poll_do_not_stall_another() {
        let mut job = job(20);
        for idle in 2..20 {
            while job[0].send(Peer(idle), [0; 3], 1 << 20, |out| out.fill(9)).is_some() {}
        }
        let message: Vec<u8> = (0..100_000_u32).map(|at| (at % 251) as u8).collect();
        let (mut sent, mut received) = (0, Vec::new());
        while sent < message.len() {
            let rest = &message[sent..];
            sent += job[0].send(Peer(1), [0; 3], rest.len(), |out| out.copy_from_slice(&rest[..out.len()])).unwrap();
            assert!(job[1].poll(|_, _, payload| received.extend_from_slice(payload)));
        }
        assert_eq!(received, message);
    }

    /// Returns where the piece lies in the sender's mapping, and its length.
    fn send_bytes(rank: &mut SharedMemory, to: usize, len: usize, byte: u8) -> Option<(usize, usize)> {
        let mut address = 0;
        let fill = |out: &mut [u8]| {
            out.fill(byte);
            address = out.as_ptr().addr();
        };
        rank.send(Peer(to as u32), [byte.into(), 0, 0], len, fill).map(|len| (address, len))
    }

    #[test]
    fn data_that_covers_a_stamp_never_passes_for_one() {
        for word in 256..272_u32 {
            let (mut job, payload) = (job(1), word.to_ne_bytes().repeat(100));
            for sent in 0..300 {
                let len = if sent < 20 { payload.len() } else { 0 };
                assert_eq!(
                    job[0].send(Peer(0), [sent, 0, 0], len, |out| out.copy_from_slice(&payload[..len])),
                    Some(len)
                );
                let mut arrived = Vec::new();
                job[0].poll(|_, header, bytes| arrived.push((header[0], bytes == &payload[..len])));
                assert_eq!(arrived, [(sent, true)], "word {word}");
            }
        }
    }

    #[test]
    fn a_reply_goes_in_the_block_that_was_just_read() {
        let (mut job, mut read) = (job(2), None);
        for turn in 0..100 {
            let (written, _) = send_bytes(&mut job[turn % 2], 1 - turn % 2, 20_000, 1).unwrap();
            assert!(read.is_none_or(|read| read == written));
            assert!(job[1 - turn % 2].poll(|_, _, payload| read = Some(payload.as_ptr().addr())));
        }
    }

    #[test]
    fn no_block_is_lost_or_used_twice_in_any_traffic() {
        let (mut job, mut random) = (job(4), fastrand::Rng::with_seed(1));
        job[3].share_caches();
        let check = |_, header: &Header, payload: &[u8]| assert!(*payload == vec![header[0] as u8; payload.len()]);
        for _ in 0..20_000 {
            let (rank, len) = (&mut job[random.usize(..4)], 100 << random.u8(..14));
            match random.u8(..30) {
                0 => drop(rank.poll(check)),
                _ => drop(send_bytes(rank, random.usize(..4), len, random.u8(..))),
            }
        }
        for sender in 0..4 {
            job.iter_mut().for_each(|rank| while rank.poll(check) {});
            let mut blocks = std::collections::BTreeMap::new();
            for to in 0..4 {
                while let Some((address, len)) = send_bytes(&mut job[sender], to, 1 << 20, 0) {
                    assert!(len <= ring::INLINE || blocks.insert(address, len).is_none());
                }
            }
            assert_eq!(blocks.values().sum::<usize>(), block::POOL_BYTES);
        }
    }

    #[test]
    fn every_sender_is_heard_in_order_watched_or_not() {
        let mut job = job(70);
        let mut heard = [0; 70];
        for round in 0..50 {
            for sender in &mut job {
                sender.send(Peer(0), [round, 0, 0], 0, |_| {}).unwrap();
            }
            if round % 7 == 0 {
                job[0].stop_watching(None);
            }
            job[0].poll(|from, header, _| {
                assert_eq!(header[0], heard[from.index()]);
                heard[from.index()] += 1;
            });
            assert_eq!(heard, [round + 1; 70]);
        }
    }
}
