//! The collectives that move data. `None` for a buffer means in place, and an unused one is empty.

use ferry_datatype::{Buffer, Source};
use ferry_engine::Fault;
use ferry_engine::collective::{self as within, inter};
use ferry_transport::NOTICE_BYTES;

use super::{Call, CallType, Collective, Root, Signature, across};
use crate::comm::Comm;

type Result = std::result::Result<(), Fault>;

/// Up to here, it is worth more that the root need not wait than that it copies only once.
const MOST_BROADCAST_BY_MESSAGES: usize = 16 << 10;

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

pub struct Barrier;

impl Collective for Barrier {
    fn signature(&self) -> Signature {
        Signature::of(CallType::Barrier)
    }

    #[inline(always)]
    fn by_flags(&mut self, comm: &Comm) -> crate::error::Result<Option<()>> {
        comm.next_round(self.signature(), 0)?.map(|round| round.barrier()).transpose()
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        if let Some(hosts) = comm.hosts() {
            return Box::pin(async { hosts.barrier(&comm.team(call)).await }).await;
        }
        if comm.is_inter() { across!(comm, call, barrier()) } else { within::barrier(&comm.team(call)).await }
    }
}

pub struct Bcast {
    pub data: Buffer,
    pub root: Root,
}

impl Collective for Bcast {
    fn signature(&self) -> Signature {
        Signature::of(CallType::Bcast).rooted(self.root)
    }

    fn by_flags(&mut self, comm: &Comm) -> crate::error::Result<Option<()>> {
        let is_shared = comm.size() > 2 && self.data.len() > MOST_BROADCAST_BY_MESSAGES;
        let (Root::Within { rank, .. }, true) = (self.root, is_shared) else { return Ok(None) };
        comm.staged(self.signature(), self.data.len())?.map(|staged| staged.bcast(self.data.target(), rank)).transpose()
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        if let (Some(hosts), Root::Within { rank, .. }) = (comm.hosts(), self.root) {
            return Box::pin(async { hosts.bcast(&comm.team(call), self.data.target(), rank).await }).await;
        }
        match self.root {
            Root::Within { rank, .. } => within::bcast(&comm.team(call), self.data.target(), rank).await,
            Root::Across(root) => across!(comm, call, bcast(self.data.target(), root)),
        }
    }
}

pub struct Gather {
    pub send: Option<Buffer>,
    pub receive: Blocks,
    pub root: Root,
}

impl Collective for Gather {
    fn signature(&self) -> Signature {
        Signature::of(self.receive.pick(CallType::Gather, CallType::Gatherv)).rooted(self.root)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        let (team, send) = (&comm.lenient_team(call), self.send.as_ref().map(Buffer::source));
        match (self.root, &mut self.receive) {
            (Root::Within { rank, .. }, Blocks::Even(all)) => within::gather(team, send, all.target(), rank).await,
            (Root::Within { rank, .. }, Blocks::Listed(all)) => within::gatherv(team, send, all, rank).await,
            (Root::Across(root), Blocks::Even(all)) => inter::gather(team, given(send), all.target(), root).await,
            (Root::Across(root), Blocks::Listed(all)) => inter::gatherv(team, given(send), all, root).await,
        }
    }
}

pub struct Scatter {
    pub send: Blocks,
    pub receive: Option<Buffer>,
    pub root: Root,
}

impl Collective for Scatter {
    fn signature(&self) -> Signature {
        Signature::of(self.send.pick(CallType::Scatter, CallType::Scatterv)).rooted(self.root)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        let (team, receive) = (&comm.lenient_team(call), self.receive.as_mut().map(Buffer::target));
        match (self.root, &self.send) {
            (Root::Within { rank, .. }, Blocks::Even(all)) => within::scatter(team, all.source(), receive, rank).await,
            (Root::Within { rank, .. }, Blocks::Listed(all)) => within::scatterv(team, all, receive, rank).await,
            (Root::Across(root), Blocks::Even(all)) => inter::scatter(team, all.source(), given(receive), root).await,
            (Root::Across(root), Blocks::Listed(all)) => inter::scatterv(team, all, given(receive), root).await,
        }
    }
}

pub struct Allgather {
    pub send: Option<Buffer>,
    pub receive: Blocks,
}

impl Collective for Allgather {
    fn signature(&self) -> Signature {
        Signature::of(self.receive.pick(CallType::Allgather, CallType::Allgatherv))
    }

    fn by_flags(&mut self, comm: &Comm) -> crate::error::Result<Option<()>> {
        let (signature, send) = (self.signature(), self.send.as_ref().map(Buffer::source));
        let (Blocks::Even(all), false) = (&mut self.receive, comm.is_inter()) else { return Ok(None) };
        let (block, all) = (all.len() / comm.size(), all.target());
        if send.is_some_and(|send| send.len() != block) {
            return Ok(None);
        }
        if block > NOTICE_BYTES {
            return comm.staged(signature, block)?.map(|staged| staged.allgather(send, all)).transpose();
        }
        comm.next_round(signature, block)?.map(|round| round.allgather(send, all)).transpose()
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        let send = self.send.as_ref().map(Buffer::source);
        match &mut self.receive {
            Blocks::Even(all) if comm.is_inter() => across!(comm, call, allgather(given(send), all.target())),
            Blocks::Listed(all) if comm.is_inter() => across!(comm, call, allgatherv(given(send), all)),
            Blocks::Even(all) => within::allgather(&comm.team(call), send, all.target()).await,
            Blocks::Listed(all) => within::allgatherv(&comm.team(call), send, all).await,
        }
    }
}

pub struct Alltoall {
    pub send: Option<Buffer>,
    pub receive: Buffer,
}

impl Collective for Alltoall {
    fn signature(&self) -> Signature {
        Signature::of(CallType::Alltoall)
    }

    fn by_flags(&mut self, comm: &Comm) -> crate::error::Result<Option<()>> {
        let (signature, send, receive) =
            (self.signature(), self.send.as_ref().map(Buffer::source), self.receive.target());
        if comm.is_inter() || send.is_some_and(|send| send.len() != receive.len()) {
            return Ok(None);
        }
        if receive.len() > NOTICE_BYTES {
            let staged = comm.staged(signature, receive.len() / comm.size())?;
            return staged.map(|staged| staged.alltoall(send, receive)).transpose();
        }
        comm.next_round(signature, receive.len())?.map(|round| round.alltoall(send, receive)).transpose()
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        if comm.is_inter() {
            return across!(comm, call, alltoall(given(self.send.as_ref().map(Buffer::source)), self.receive.target()));
        }
        within::alltoall(&comm.team(call), self.send.as_ref().map(Buffer::source), self.receive.target()).await
    }
}

/// Also the w form.
pub struct Alltoallv {
    pub send: Option<Vec<Buffer>>,
    pub receive: Vec<Buffer>,
}

impl Collective for Alltoallv {
    fn signature(&self) -> Signature {
        Signature::of(CallType::Alltoallv)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        if comm.is_inter() {
            return across!(comm, call, alltoallv(given(self.send.as_deref()), &mut self.receive));
        }
        within::alltoallv(&comm.lenient_team(call), self.send.as_deref(), &mut self.receive).await
    }
}

/// The items of this rank's part of a buffer that holds an equal block for each.
pub(super) fn own_block(comm: &Comm, all: Source<'_>) -> std::ops::Range<usize> {
    let count = all.count() / comm.size();
    comm.rank() * count..(comm.rank() + 1) * count
}

pub(super) fn given<T>(buffer: Option<T>) -> T {
    buffer.expect("nothing is in place on an intercommunicator")
}
