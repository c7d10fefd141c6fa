//! The collectives that combine data.

use ferry_datatype::{Buffer, Reduction, Source, Target};
use ferry_engine::Fault;
use ferry_engine::collective::{Board, Local, Pattern, Way, inter};

use super::movement::{copy_whole, given};
use super::{CallType, Collective, Root, Run, Signature, across};
use crate::comm::Comm;
use crate::progress::Runner;

type Result = std::result::Result<(), Fault>;

pub struct Operands {
    /// `None` where the input is in `receive`.
    pub send: Option<Buffer>,
    pub receive: Buffer,
    pub reduction: Reduction,
}

impl Operands {
    #[inline(always)]
    fn parts(&mut self) -> (Option<Source<'_>>, Target<'_>, &Reduction) {
        (self.send.as_ref().map(Buffer::source), self.receive.target(), &self.reduction)
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.send.as_ref().unwrap_or(&self.receive).len()
    }

    fn runner(&self) -> Runner {
        if self.reduction.is_builtin() { Runner::AnyThread } else { Runner::Program }
    }
}

pub struct Reduce(pub Operands, pub Root);

impl Collective for Reduce {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        copy_whole(self.0.send.as_ref(), &mut self.0.receive)
    }

    fn runner(&self) -> Runner {
        self.0.runner()
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Reduce).reducing(&self.0.reduction).rooted(self.1)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Reduce(self.0.len(), &self.0.reduction)
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, receive, reduction) = self.0.parts();
        match self.1 {
            Root::Within { rank, .. } => run.placed(&run.team()).reduce(send, receive, reduction, rank).await,
            Root::Across(root) => across!(run, reduce(given(send), receive, reduction, root)),
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, way: Way, _: &Comm) -> bool {
        way == Way::Wide
    }

    #[inline(always)]
    fn run_on_board<'a>(&'a mut self, local: Local<'a, impl Board>, _: Run<'a>) -> impl Future<Output = Result> + Send {
        let (send, receive, reduction) = self.0.parts();
        local.reduce(send, receive, reduction, Some(self.1.rank()))
    }
}

pub struct Allreduce(pub Operands);

impl Collective for Allreduce {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        copy_whole(self.0.send.as_ref(), &mut self.0.receive)
    }

    fn runner(&self) -> Runner {
        self.0.runner()
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Allreduce).reducing(&self.0.reduction)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Allreduce(self.0.receive.len(), &self.0.reduction)
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, receive, reduction) = self.0.parts();
        if run.comm.is_inter() {
            return across!(run, allreduce(given(send), receive, reduction));
        }
        run.placed(&run.team()).allreduce(send, receive, reduction).await
    }

    #[inline(always)]
    fn needs_only_board(&self, way: Way, _: &Comm) -> bool {
        way == Way::Wide
    }

    #[inline(always)]
    fn run_on_board<'a>(&'a mut self, local: Local<'a, impl Board>, _: Run<'a>) -> impl Future<Output = Result> + Send {
        let (send, receive, reduction) = self.0.parts();
        local.reduce(send, receive, reduction, None)
    }
}

/// With the number of items that each rank of the local group gets, unless all get the same.
pub struct ReduceScatter(pub Operands, pub Option<Vec<usize>>);

impl Collective for ReduceScatter {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        copy_whole(self.0.send.as_ref(), &mut self.0.receive)
    }

    fn runner(&self) -> Runner {
        self.0.runner()
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(if self.1.is_some() { CallType::ReduceScatter } else { CallType::ReduceScatterBlock })
            .reducing(&self.0.reduction)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::ReduceScatter(self.0.len(), &self.0.reduction)
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, receive, reduction) = self.0.parts();
        match (self.1.as_deref(), run.comm.is_inter()) {
            (Some(counts), true) => across!(run, reduce_scatter(given(send), receive, counts, reduction)),
            (None, true) => across!(run, reduce_scatter_block(given(send), receive, reduction)),
            (counts, false) => run.placed(&run.team()).reduce_scatter(send, receive, counts, reduction).await,
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, way: Way, _: &Comm) -> bool {
        way == Way::Wide && self.0.send.is_some() && !self.0.receive.is_empty()
    }

    #[inline(always)]
    fn run_on_board<'a>(
        &'a mut self,
        local: Local<'a, impl Board>,
        run: Run<'a>,
    ) -> impl Future<Output = Result> + Send {
        let (rank, (send, receive, reduction)) = (run.comm.rank(), self.0.parts());
        let first = self.1.as_ref().map_or(rank * receive.count(), |counts| counts[..rank].iter().sum());
        local.reduce_scatter(send.unwrap_or_default(), first, receive, reduction)
    }
}

/// Not for an intercommunicator.
pub struct Scan<const IS_INCLUSIVE: bool>(pub Operands);

impl<const IS_INCLUSIVE: bool> Collective for Scan<IS_INCLUSIVE> {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        !IS_INCLUSIVE || copy_whole(self.0.send.as_ref(), &mut self.0.receive)
    }

    fn runner(&self) -> Runner {
        self.0.runner()
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(if IS_INCLUSIVE { CallType::Scan } else { CallType::Exscan }).reducing(&self.0.reduction)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Scan(self.0.len())
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (send, receive, reduction) = self.0.parts();
        run.placed(&run.team()).scan(send, receive, reduction, IS_INCLUSIVE).await
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, _: &Comm) -> bool {
        true
    }

    #[inline(always)]
    fn run_on_board<'a>(&'a mut self, local: Local<'a, impl Board>, _: Run<'a>) -> impl Future<Output = Result> + Send {
        let (send, receive, reduction) = self.0.parts();
        local.scan(send, receive, reduction, IS_INCLUSIVE)
    }
}

/// The part of a process that passes `MPI_PROC_NULL` as the root, and has no operation to give.
pub struct Bystander;

impl Collective for Bystander {
    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Reduce)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Sparse
    }

    async fn run(&mut self, _: Run<'_>) -> Result {
        Ok(())
    }
}
