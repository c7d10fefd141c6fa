//! The boards of a communicator. The calls on one board must come in the same order on all members, so blocking calls have
//! one, nonblocking calls are dealt over a few, and each persistent request has its own.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use ferry_engine::Fault;
use ferry_engine::collective::Placement;
use ferry_transport::Board;

use super::Comm;
use crate::error::Result;
use crate::sync::Mutex;

/// So many nonblocking calls of one communicator use shared memory at once. The later ones wait their turns. A prime
/// number, so that roots which take turns do so on each board, and its stages come back.
const TRACKS: usize = 5;

#[derive(Default)]
pub(crate) struct Boards {
    blocking: OnceLock<Box<Board>>,
    tracks: OnceLock<Box<[OnceLock<Box<Track>>; TRACKS]>>,
}

/// A board for nonblocking calls.
pub(crate) struct Track {
    pub board: Board,
    started: AtomicU32,
    ended: AtomicU32,
    /// The calls that were started before their turns.
    queue: Mutex<VecDeque<(u32, Waker)>>,
}

impl Comm {
    /// `which` tells it from the communicator's other boards.
    #[inline(never)]
    pub(crate) fn open_board(&self, placement: &Arc<Placement>, which: i32) -> Result<Board> {
        let mut hasher = DefaultHasher::new();
        (self.context, which).hash(&mut hasher);
        let rank_of = |member| placement.rank_of(self.rank, member);
        let slots = (0..placement.site.size()).filter_map(|it| self.process().slot_of(self.group.peer(rank_of(it))));
        Ok(Board::open(self.runtime.progress.boards(), hasher.finish() | 1, placement.clone(), slots)
            .ok_or(Fault::OutOfMemory)?)
    }

    #[inline(always)]
    pub(crate) fn blocking_board(&self, placement: &Arc<Placement>) -> Result<&Board> {
        match self.boards.blocking.get() {
            Some(board) => Ok(board),
            None => ferry_os::out_of_line(|| {
                let board = Box::new(self.open_board(placement, 0)?);
                Ok(&**self.boards.blocking.get_or_init(|| board))
            }),
        }
    }

    /// Gives the nonblocking call with this number its turn on [`Comm::track`]. Starts are never concurrent.
    #[inline]
    pub(crate) fn take_turn(&self, placement: &Arc<Placement>, number: u32) -> Result<u32> {
        let nth = number as usize % TRACKS;
        let track = &self.boards.tracks.get_or_init(Box::default)[nth];
        let track = match track.get() {
            Some(track) => track,
            None => {
                let (board, (started, ended, queue)) =
                    (self.open_board(placement, 1 + nth as i32)?, Default::default());
                track.get_or_init(|| Box::new(Track { board, started, ended, queue }))
            }
        };
        let turn = track.started.load(Relaxed);
        track.started.store(turn.wrapping_add(1), Relaxed);
        Ok(turn)
    }

    #[inline]
    pub(crate) fn track(&self, number: u32) -> Option<&Track> {
        Some(self.boards.tracks.get()?[number as usize % TRACKS].get()?)
    }
}

impl Track {
    #[inline]
    pub fn is_at(&self, turn: u32) -> bool {
        self.ended.load(Acquire) == turn
    }

    /// The first poll comes when the call starts, so the queue is in the order of the turns.
    #[inline]
    pub async fn await_turn(&self, turn: u32) {
        let mut is_queued = false;
        std::future::poll_fn(|context| {
            if !self.is_at(turn) && !std::mem::replace(&mut is_queued, true) {
                let mut queue = self.queue.lock();
                queue.extend((!self.is_at(turn)).then(|| (turn, context.waker().clone())));
            }
            if self.is_at(turn) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }

    #[inline]
    pub fn end_turn(&self, turn: u32) {
        let mut queue = self.queue.lock();
        self.ended.store(turn.wrapping_add(1), Release);
        if let Some((_, waker)) = queue.pop_front() {
            waker.wake();
        }
    }
}
