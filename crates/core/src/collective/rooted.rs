//! The collectives that move data to or from a root. `None` for a buffer means in place, and an unused one is empty.

use ferry_datatype::Buffer;
use ferry_engine::Fault;
use ferry_engine::collective::{Board, Local, Pattern, Way, inlined, inter};

use super::movement::{copy_whole, given};
use super::{CallType, Collective, Root, Run, Signature, across};
use crate::comm::Comm;

type Result = std::result::Result<(), Fault>;

/// A block for each rank of the addressed group.
pub enum Blocks {
    /// One buffer, cut into equal parts.
    Even(Buffer),
    Listed(Vec<Buffer>),
}

impl Blocks {
    fn pick(&self, even: CallType, listed: CallType) -> CallType {
        if matches!(self, Blocks::Even(_)) { even } else { listed }
    }
}

pub struct Bcast {
    pub data: Buffer,
    pub root: Root,
}

impl Collective for Bcast {
    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        true
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Bcast).rooted(self.root)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Bcast(self.data.len())
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        match self.root {
            Root::Within { rank, .. } => run.placed(&run.team()).bcast(self.data.target(), rank).await,
            Root::Across(root) => across!(run, bcast(self.data.target(), root)),
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, _: &Comm) -> bool {
        true
    }

    #[inline(always)]
    fn run_on_board<'a>(
        &'a mut self,
        local: Local<'a, impl Board>,
        run: Run<'a>,
    ) -> impl Future<Output = Result> + Send {
        local.bcast(run.way(), self.data.target(), self.root.rank())
    }
}

pub struct Gather {
    pub send: Option<Buffer>,
    pub receive: Blocks,
    pub root: Root,
}

impl Collective for Gather {
    const SENDS_APART: bool = true;

    #[inline(always)]
    fn run_alone(&mut self) -> bool {
        if let Blocks::Even(all) = &mut self.receive { copy_whole(self.send.as_ref(), all) } else { false }
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(self.receive.pick(CallType::Gather, CallType::Gatherv)).rooted(self.root)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Gather
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (team, send) = (&run.comm.lenient_team(run.call), self.send.as_ref().map(Buffer::source));
        match (self.root, &mut self.receive) {
            (Root::Within { rank, .. }, Blocks::Even(all)) => run.placed(team).gather(send, all.target(), rank).await,
            (Root::Within { rank, .. }, Blocks::Listed(all)) => run.placed(team).gatherv(send, all, rank).await,
            (Root::Across(root), Blocks::Even(all)) => inter::gather(team, given(send), all.target(), root).await,
            (Root::Across(root), Blocks::Listed(all)) => inter::gatherv(team, given(send), all, root).await,
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, _: &Comm) -> bool {
        true
    }

    #[inline(always)]
    fn run_on_board<'a>(
        &'a mut self,
        local: Local<'a, impl Board>,
        run: Run<'a>,
    ) -> impl Future<Output = Result> + Send {
        inlined(
            #[inline(always)]
            async move {
                let (team, send) = (&run.comm.lenient_team(run.call), self.send.as_ref().map(Buffer::source));
                match &mut self.receive {
                    Blocks::Even(all) => local.gather(team, send, all.target(), self.root.rank()).await,
                    Blocks::Listed(all) => local.gatherv(team, send, all, self.root.rank()).await,
                }
            },
        )
    }
}

pub struct Scatter {
    pub send: Blocks,
    pub receive: Option<Buffer>,
    pub root: Root,
}

impl Collective for Scatter {
    const SENDS_APART: bool = true;

    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(self.send.pick(CallType::Scatter, CallType::Scatterv)).rooted(self.root)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Scatter
    }

    async fn run(&mut self, run: Run<'_>) -> Result {
        let (team, receive) = (&run.comm.lenient_team(run.call), self.receive.as_mut().map(Buffer::target));
        match (self.root, &self.send) {
            (Root::Within { rank, .. }, Blocks::Even(all)) => {
                run.placed(team).scatter(all.source(), receive, rank).await
            }
            (Root::Within { rank, .. }, Blocks::Listed(all)) => run.placed(team).scatterv(all, receive, rank).await,
            (Root::Across(root), Blocks::Even(all)) => inter::scatter(team, all.source(), given(receive), root).await,
            (Root::Across(root), Blocks::Listed(all)) => inter::scatterv(team, all, given(receive), root).await,
        }
    }

    #[inline(always)]
    fn needs_only_board(&self, _: Way, _: &Comm) -> bool {
        true
    }

    #[inline(always)]
    fn run_on_board<'a>(
        &'a mut self,
        local: Local<'a, impl Board>,
        run: Run<'a>,
    ) -> impl Future<Output = Result> + Send {
        inlined(
            #[inline(always)]
            async move {
                let (team, receive) = (&run.comm.lenient_team(run.call), self.receive.as_mut().map(Buffer::target));
                match &self.send {
                    Blocks::Even(all) => local.scatter(team, all.source(), receive, self.root.rank()).await,
                    Blocks::Listed(all) => local.scatterv(team, all, receive, self.root.rank()).await,
                }
            },
        )
    }
}
