//! The barrier, and the collectives that move data among all ranks. `None` for a buffer means in place.

use ferry_datatype::Buffer;
use ferry_engine::Fault;
use ferry_engine::collective::{self as algorithms, Board, Local, Pattern, Way, inter};

use super::{CallType, Collective, Run, Signature, across};
use crate::comm::Comm;

type Result = std::result::Result<(), Fault>;

pub struct Barrier;

impl Collective for Barrier {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        true
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Barrier)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Barrier
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        if run.comm.is_inter() { across!(run, barrier()) } else { run.placed(&run.team()).barrier().await }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, _: &Comm) -> bool {
        true
    }

    #[inline(always)]
    fn run_on_board<'a>(&'a mut self, local: Local<'a, impl Board>, _: Run<'a>) -> impl Future<Output = Result> + Send {
        local.barrier()
    }
}

pub struct Allgather {
    pub send: Option<Buffer>,
    pub receive: Buffer,
}

impl Collective for Allgather {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        copy_whole(self.send.as_ref(), &mut self.receive)
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Allgather)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Allgather(self.receive.len())
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, all) = (self.send.as_ref().map(Buffer::source), self.receive.target());
        if run.comm.is_inter() {
            across!(run, allgather(given(send), all))
        } else {
            run.placed(&run.team()).allgather(send, all).await
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, comm: &Comm) -> bool {
        self.send.as_ref().is_none_or(|send| send.len().checked_mul(comm.size()) == Some(self.receive.len()))
    }

    #[inline(always)]
    fn run_on_board<'a>(
        &'a mut self,
        local: Local<'a, impl Board>,
        run: Run<'a>,
    ) -> impl Future<Output = Result> + Send {
        local.allgather(run.way(), self.send.as_ref().map(Buffer::source), self.receive.target())
    }
}

pub struct Allgatherv {
    pub send: Option<Buffer>,
    pub receive: Vec<Buffer>,
}

impl Collective for Allgatherv {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        copy_whole(self.send.as_ref(), &mut self.receive[0])
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Allgatherv)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Allgather(self.receive.iter().map(Buffer::len).sum())
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, all) = (self.send.as_ref().map(Buffer::source), &mut self.receive);
        if run.comm.is_inter() {
            across!(run, allgatherv(given(send), all))
        } else {
            run.placed(&run.team()).allgatherv(send, all).await
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, comm: &Comm) -> bool {
        self.send.as_ref().is_none_or(|send| send.len() == self.receive[comm.rank()].len())
    }

    #[inline(always)]
    fn run_on_board<'a>(
        &'a mut self,
        local: Local<'a, impl Board>,
        run: Run<'a>,
    ) -> impl Future<Output = Result> + Send {
        local.allgatherv(run.way(), self.send.as_ref().map(Buffer::source), &mut self.receive)
    }
}

pub struct Alltoall {
    pub send: Option<Buffer>,
    pub receive: Buffer,
}

impl Collective for Alltoall {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        copy_whole(self.send.as_ref(), &mut self.receive)
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Alltoall)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Alltoall(self.receive.len())
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, receive) = (self.send.as_ref().map(Buffer::source), self.receive.target());
        if run.comm.is_inter() {
            across!(run, alltoall(given(send), receive))
        } else {
            run.placed(&run.team()).alltoall(send, receive).await
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, _: &Comm) -> bool {
        self.send.as_ref().is_none_or(|send| send.len() == self.receive.len())
    }

    #[inline(always)]
    fn run_on_board<'a>(&'a mut self, local: Local<'a, impl Board>, _: Run<'a>) -> impl Future<Output = Result> + Send {
        local.alltoall(self.send.as_ref().map(Buffer::source), self.receive.target())
    }
}

/// Also the w form.
pub struct Alltoallv {
    pub send: Option<Vec<Buffer>>,
    pub receive: Vec<Buffer>,
}

impl Collective for Alltoallv {
    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Alltoallv)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Sparse
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        if run.comm.is_inter() {
            return across!(run, alltoallv(given(self.send.as_deref()), &mut self.receive));
        }
        algorithms::alltoallv(&run.comm.lenient_team(run.call), self.send.as_deref(), &mut self.receive).await
    }
}

pub(super) fn given<T>(buffer: Option<T>) -> T {
    buffer.expect("nothing is in place on an intercommunicator")
}

/// Returns whether the lengths agree, and otherwise copies nothing.
#[inline(always)]
pub(super) fn copy_whole(send: Option<&Buffer>, receive: &mut Buffer) -> bool {
    send.is_none_or(|send| (send.len() == receive.len()).then(|| receive.target().copy_from(send.source())).is_some())
}
