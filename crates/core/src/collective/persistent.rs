//! The persistent form. Its choice, its board and its task are made once, and each start runs the task for one spell.
//!
//! Every start is the same call, so ranks may start their requests in different orders. Successive starts stay apart
//! because messages arrive in order, and the board is the request's own.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::task::{Poll, Waker};

use ferry_transport::Board;

use super::choice::Choice;
use super::nonblocking::{Entry, General, OnBoard, cannot_be, check_freeable, run_in_task};
use super::{Call, Collective};
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::progress::{Activity, Alarm, Pending, Persistent, Task};
use crate::request::Request;
use crate::status::{Completion, Status};
use crate::sync::Mutex;

const SUCCEEDED: u8 = 0;
const FAILED: u8 = 1;
const STARTED: u8 = 2;
const FREED: u8 = 3;

/// What the request and its task share.
#[derive(Default)]
struct Spell {
    state: AtomicU8,
    error: Mutex<Option<Error>>,
    alarm: Alarm,
}

struct Repeated {
    task: Arc<Task>,
    spell: Arc<Spell>,
    comm: Arc<Comm>,
    starts: AtomicU32,
}

pub(super) fn persist<C: Collective>(collective: C, comm: &Arc<Comm>) -> Result<Request> {
    let (call, runner, spell) = (comm.next_call_as(Call::lasting), collective.runner(), Arc::<Spell>::default());
    let (choice, placement) = comm.choose(collective.pattern(), u32::MAX)?;
    let board = placement.map(|placement| comm.open_board(placement, call.tag())).transpose()?;
    let is_on_board = choice.is_on_board(&collective, comm);
    let work = Work { collective, comm: comm.clone(), choice, call, board, spell: spell.clone() };
    let task = match is_on_board {
        true => comm.endpoint().spawn_paused(runner, work.repeat(OnBoard)),
        false => comm.endpoint().spawn_paused(runner, work.repeat(General)),
    };
    comm.persistent_request(Arc::new(Repeated { task, spell, comm: comm.clone(), starts: AtomicU32::new(0) }))
}

struct Work<C> {
    collective: C,
    comm: Arc<Comm>,
    choice: Choice,
    call: Call,
    board: Option<Board>,
    spell: Arc<Spell>,
}

impl<C: Collective> Work<C> {
    async fn repeat(mut self, entry: impl Entry) -> Result<()> {
        let Self { collective, comm, choice, call, board, spell } = &mut self;
        let order =
            || Some(spell.state.load(Acquire)).filter(|&state| state >= STARTED).map_or(Poll::Pending, Poll::Ready);
        while poll_fn(|_| order()).await == STARTED {
            let outcome = run_in_task(entry, collective, comm, *choice, *call, board.as_ref()).await;
            let state = outcome.map_err(|error| *spell.error.lock() = Some(error)).map_or(FAILED, |()| SUCCEEDED);
            // The request may have been dropped meanwhile.
            let _ = spell.state.compare_exchange(STARTED, state, SeqCst, Relaxed);
            spell.alarm.ring(0);
            comm.endpoint().pause();
        }
        Ok(())
    }
}

impl Repeated {
    fn error(&self) -> Option<Error> {
        (self.spell.state.load(Acquire) == FAILED).then(|| self.spell.error.lock().clone())?
    }
}

impl Persistent for Repeated {
    fn start(self: Arc<Self>) -> Result<Activity> {
        self.spell.state.store(STARTED, Release);
        self.task.resume();
        let number = self.starts.load(Relaxed);
        self.starts.store(number.wrapping_add(1), Relaxed);
        self.comm.advance_now_and_then(number);
        match self.spell.state.load(Acquire) {
            STARTED => self.comm.runtime.progress.want_background(),
            // Under `--check` it must refuse to be freed.
            SUCCEEDED if !ferry_settings::CHECK.get() => return Ok(Activity::Done),
            _ => {}
        }
        Ok(Activity::Other(self))
    }
}

impl Pending for Repeated {
    fn is_complete(&self) -> bool {
        self.spell.state.load(Acquire) != STARTED
    }

    fn wake_at_end(&self, waker: &Waker) {
        self.spell.alarm.set(0, waker);
    }

    fn is_interrupted(&self) -> bool {
        self.error().is_some_and(|error| error.comes_from_failure())
    }

    fn completion(&self) -> Completion {
        Completion { status: Status::EMPTY, error: self.error().map(|error| error.raised_on(self.comm.clone())) }
    }

    fn cancel(&self) -> Result<()> {
        Err(cannot_be("cancelled", &self.comm))
    }

    fn check_freeable(&self) -> Result<()> {
        check_freeable(self.is_complete(), &self.comm)
    }
}

impl Drop for Repeated {
    fn drop(&mut self) {
        self.spell.state.store(FREED, Release);
        self.task.resume();
    }
}
