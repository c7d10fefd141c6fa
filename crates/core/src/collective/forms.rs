//! What any collective has to tell, and its blocking form.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use ferry_engine::Fault;
use ferry_engine::collective::{Board as Posting, Local, Pattern, Way};
use ferry_transport::Board;

use super::choice::Choice;
use super::posts::Posts;
use super::{Call, Run, Signature};
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::Runner;
use crate::request::Request;

const CALLS_PER_POLL: u32 = 16;

/// The checked arguments of a collective call. It reads its buffers each time that it runs.
pub trait Collective: Send + Sized + 'static {
    /// Whether some blocks may go in messages even when it runs on a board.
    const SENDS_APART: bool = false;

    fn signature(&self) -> Signature;

    fn pattern(&self) -> Pattern<'_>;

    fn run(&mut self, run: Run<'_>) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Whether `run` would come straight to an algorithm of the board, on a communicator within a host.
    fn needs_only_board(&self, _way: Way, _comm: &Comm) -> bool {
        false
    }

    /// That algorithm, in a future that has room for no other.
    fn run_on_board<'a>(
        &'a mut self,
        _local: Local<'a, impl Posting>,
        _run: Run<'a>,
    ) -> impl Future<Output = Result<(), Fault>> + Send {
        std::future::poll_fn(|_| unreachable!("it has no such algorithm"))
    }

    /// Does the call of an intracommunicator's only rank, unless it has to fail. Returns whether it did.
    fn run_alone(&mut self) -> bool {
        false
    }

    fn runner(&self) -> Runner {
        Runner::AnyThread
    }

    #[inline(always)]
    fn complete(mut self, comm: &Comm) -> Result<()> {
        let number = comm.calls.load(Relaxed);
        comm.advance_now_and_then(number);
        if is_done_alone(&mut self, comm) {
            comm.next_call();
            return Ok(());
        }
        let call = comm.next_call_as(|number| Call::blocking(number, self.signature()));
        complete_as(&mut self, comm, call, number)
    }

    fn start(self, comm: &Arc<Comm>) -> Result<Request> {
        super::nonblocking::start(self, comm)
    }

    fn persist(self, comm: &Arc<Comm>) -> Result<Request> {
        super::persistent::persist(self, comm)
    }
}

/// For the blocking call with this number.
#[inline(always)]
pub(super) fn complete_as<C: Collective>(collective: &mut C, comm: &Comm, call: Call, number: u32) -> Result<()> {
    let (choice, placement) = comm.choose(collective.pattern(), number)?;
    let Some(placement) = placement else { return complete_in_general(collective, comm, choice, call, None) };
    comm.check_intact()?;
    let board = comm.blocking_board(placement)?;
    if !choice.is_on_board(collective, comm) {
        return complete_in_general(collective, comm, choice, call, Some(board));
    }
    let posts = Posts::<true>::blocking(comm, board, call, call.signature());
    let mut running = pin!(collective.run_on_board(posts.local(), choice.run(comm, call, None)));
    let outcome = match running.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending if C::SENDS_APART => comm.block_on(running),
        Poll::Pending => unreachable!("the board waits by itself"),
    };
    outcome.map_err(|fault| posts.explain(fault))
}

#[inline(always)]
pub(super) fn is_done_alone(collective: &mut impl Collective, comm: &Comm) -> bool {
    comm.size() == 1 && !comm.is_inter() && !comm.runtime.failures.have_occurred() && collective.run_alone()
}

#[inline(never)]
fn complete_in_general(
    collective: &mut impl Collective,
    comm: &Comm,
    choice: Choice,
    call: Call,
    board: Option<&Board>,
) -> Result<()> {
    if comm.size() == 1 {
        comm.check_unrevoked()?;
    }
    let posts = board.map(|board| Posts::blocking(comm, board, call, call.signature()));
    let run = choice.run(comm, call, posts.as_ref());
    comm.block_on(collective.run(run)).map_err(|fault| run.explain(fault))
}

impl Comm {
    /// A program whose collective calls all end at once never waits, and must still see its other operations advance.
    #[inline(always)]
    pub(super) fn advance_now_and_then(&self, call_number: u32) {
        if call_number.is_multiple_of(CALLS_PER_POLL) {
            self.endpoint().advance();
        }
    }
}
