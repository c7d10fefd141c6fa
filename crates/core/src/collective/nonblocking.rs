//! The nonblocking form, and what a persistent one shares with it: a collective that runs in a task.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use ferry_engine::Fault;
use ferry_transport::Board;

use super::choice::Choice;
use super::forms::is_done_alone;
use super::posts::Posts;
use super::{Call, Collective, Run};
use crate::comm::Comm;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Activity, Pending, Runner, Task};
use crate::request::Request;
use crate::status::Completion;

pub(super) fn start(mut collective: impl Collective, comm: &Arc<Comm>) -> Result<Request> {
    let number = comm.nonblocking_calls.load(Relaxed);
    let (call, runner) = (comm.next_nonblocking_call(collective.signature()), collective.runner());
    comm.advance_now_and_then(number);
    let started = match comm.choose(collective.pattern(), number) {
        Ok(_) if is_done_alone(&mut collective, comm) => Activity::Done,
        Ok((choice, placement)) => {
            let turn = placement.map(|placement| comm.take_turn(placement, number)).transpose()?;
            let is_on_board = choice.is_on_board(&collective, comm);
            let has_turn = turn.zip(comm.track(number)).is_some_and(|(turn, track)| track.is_at(turn));
            let task = Nonblocking { collective, comm: comm.clone(), choice, call, number, turn };
            match is_on_board {
                true => comm.start_on_board(runner, has_turn, Box::pin(task.run(OnBoard))),
                false => comm.start_collective(runner, task.run(General)),
            }
        }
        Err(error) => comm.start_collective(runner, async { Err(error) }),
    };
    comm.request(started)
}

/// Which of a collective's two futures a task holds.
pub(super) trait Entry: Copy + Send + Sync + 'static {
    fn enter<'a>(self, it: &'a mut impl Collective, run: Run<'a>) -> impl Future<Output = Result<(), Fault>> + Send;
}

#[derive(Clone, Copy)]
pub(super) struct OnBoard;

#[derive(Clone, Copy)]
pub(super) struct General;

impl Entry for OnBoard {
    #[inline(always)]
    fn enter<'a>(self, it: &'a mut impl Collective, run: Run<'a>) -> impl Future<Output = Result<(), Fault>> + Send {
        it.run_on_board(run.local(), run)
    }
}

impl Entry for General {
    #[inline(always)]
    fn enter<'a>(self, it: &'a mut impl Collective, run: Run<'a>) -> impl Future<Output = Result<(), Fault>> + Send {
        it.run(run)
    }
}

struct Nonblocking<C> {
    collective: C,
    comm: Arc<Comm>,
    choice: Choice,
    call: Call,
    number: u32,
    /// On its track, if it uses a board.
    turn: Option<u32>,
}

impl<C: Collective> Nonblocking<C> {
    #[allow(clippy::manual_async_fn, reason = "the future would hold the arguments twice")]
    fn run(mut self, entry: impl Entry) -> impl Future<Output = Result<()>> {
        async move {
            let Self { collective, comm, choice, call, number, turn } = &mut self;
            let track = turn.and_then(|turn| Some((comm.track(*number)?, turn)));
            if let Some((track, turn)) = track {
                track.await_turn(turn).await;
            }
            let outcome =
                run_in_task(entry, collective, comm, *choice, *call, track.map(|(track, _)| &track.board)).await;
            track.inspect(|(track, turn)| track.end_turn(*turn));
            outcome
        }
    }
}

pub(super) async fn run_in_task(
    entry: impl Entry,
    collective: &mut impl Collective,
    comm: &Comm,
    choice: Choice,
    call: Call,
    board: Option<&Board>,
) -> Result<()> {
    let posts = board.map(|board| Posts::in_task(comm, board, call, collective.signature()));
    let run = choice.run(comm, call, posts.as_ref());
    if posts.is_some() {
        comm.check_intact()?;
    }
    entry.enter(collective, run).await.map_err(|fault| run.explain(fault))
}

impl Comm {
    /// Runs the work of a nonblocking collective call, whose request can be neither cancelled nor freed before its end.
    pub fn start_collective(
        self: &Arc<Self>,
        runner: Runner,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Activity {
        Activity::Other(Arc::new(Running { task: self.endpoint().spawn(runner, work), comm: self.clone() }))
    }

    /// A root, and whoever comes last or soon enough, finishes at once and needs no task.
    #[inline(always)]
    fn start_on_board(
        self: &Arc<Self>,
        runner: Runner,
        has_turn: bool,
        mut work: Pin<Box<dyn Future<Output = Result<()>> + Send>>,
    ) -> Activity {
        match has_turn.then(|| work.as_mut().poll(&mut Context::from_waker(Waker::noop()))) {
            Some(Poll::Ready(Ok(()))) => Activity::Done,
            Some(Poll::Ready(failed)) => self.start_collective(runner, async { failed }),
            Some(Poll::Pending) | None => self.start_collective(runner, work),
        }
    }
}

struct Running {
    task: Arc<Task>,
    comm: Arc<Comm>,
}

pub(super) fn cannot_be(what: &str, comm: &Arc<Comm>) -> Error {
    error!(Request, "request is an active collective operation, which cannot be {what}; wait for it")
        .raised_on(comm.clone())
}

pub(super) fn check_freeable(is_complete: bool, comm: &Arc<Comm>) -> Result<()> {
    // The standard forbids even this, and programs count on it.
    if is_complete && !ferry_settings::CHECK.get() { Ok(()) } else { Err(cannot_be("freed", comm)) }
}

impl Pending for Running {
    fn is_complete(&self) -> bool {
        self.task.is_complete()
    }

    fn wake_at_end(&self, waker: &std::task::Waker) {
        self.task.wake_at_end(waker);
    }

    fn is_interrupted(&self) -> bool {
        self.task.is_interrupted()
    }

    fn completion(&self) -> Completion {
        let Completion { status, error } = self.task.completion();
        Completion { status, error: error.map(|error| error.raised_on(self.comm.clone())) }
    }

    fn cancel(&self) -> Result<()> {
        Err(cannot_be("cancelled", &self.comm))
    }

    fn check_freeable(&self) -> Result<()> {
        check_freeable(self.is_complete(), &self.comm)
    }
}
