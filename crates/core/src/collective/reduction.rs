//! The collectives that combine data.

use ferry_datatype::{Buffer, Reduction};
use ferry_engine::Fault;
use ferry_engine::collective::{self as within, inter};
use ferry_transport::NOTICE_BYTES;

use super::movement::given;
use super::{Call, Collective, Kind, Root, Signature, across};
use crate::comm::Comm;

type Result = std::result::Result<(), Fault>;

pub struct Operands {
    /// `None` where the input is in `receive`.
    pub send: Option<Buffer>,
    pub receive: Buffer,
    pub reduction: Reduction,
}

impl Operands {
    #[inline(always)]
    fn parts(&self) -> (Option<&Buffer>, &Buffer, &Reduction) {
        (self.send.as_ref(), &self.receive, &self.reduction)
    }
}

pub struct Reduce(pub Operands, pub Root);

impl Collective for Reduce {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Reduce).reducing(&self.0.reduction).rooted(self.1)
    }

    async fn run(&self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        if let (Some(hosts), Root::Within { rank, .. }) = (comm.hosts(), self.1) {
            return Box::pin(async { hosts.reduce(&comm.team(call), send, receive, reduction, rank).await }).await;
        }
        match self.1 {
            Root::Within { rank, .. } => within::reduce(&comm.team(call), send, receive, reduction, rank).await,
            Root::Across(root) => across!(comm, call, reduce(given(send), receive, reduction, root)),
        }
    }
}

pub struct Allreduce(pub Operands);

impl Collective for Allreduce {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Allreduce).reducing(&self.0.reduction)
    }

    #[inline(always)]
    fn by_flags(&self, comm: &Comm) -> crate::error::Result<Option<()>> {
        if !self.0.reduction.is_builtin() {
            return Ok(None);
        }
        let len = self.0.receive.len();
        if len > NOTICE_BYTES {
            return comm.staged(self.signature(), len)?.map(|staged| staged.allreduce(&self.0)).transpose();
        }
        comm.next_round(self.signature(), len)?.map(|round| round.allreduce(&self.0)).transpose()
    }

    async fn run(&self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        if comm.is_inter() {
            return across!(comm, call, allreduce(given(send), receive, reduction));
        }
        if let Some(hosts) = comm.hosts() {
            return Box::pin(async { hosts.allreduce(&comm.team(call), send, receive, reduction).await }).await;
        }
        within::allreduce(&comm.team(call), send, receive, reduction).await
    }
}

/// With the number of items that each rank of the local group gets, unless all get the same.
pub struct ReduceScatter(pub Operands, pub Option<Vec<usize>>);

impl Collective for ReduceScatter {
    fn signature(&self) -> Signature {
        Signature::of(if self.1.is_some() { Kind::ReduceScatter } else { Kind::ReduceScatterBlock })
            .reducing(&self.0.reduction)
    }

    async fn run(&self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        match (&self.1, comm.is_inter()) {
            (Some(counts), true) => across!(comm, call, reduce_scatter(given(send), receive, counts, reduction)),
            (None, true) => across!(comm, call, reduce_scatter_block(given(send), receive, reduction)),
            (Some(counts), false) => within::reduce_scatter(&comm.team(call), send, receive, counts, reduction).await,
            (None, false) => within::reduce_scatter_block(&comm.team(call), send, receive, reduction).await,
        }
    }
}

/// Not for an intercommunicator.
pub struct Scan(pub Operands);

impl Collective for Scan {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Scan).reducing(&self.0.reduction)
    }

    async fn run(&self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        within::scan(&comm.team(call), send, receive, reduction).await
    }
}

/// Not for an intercommunicator.
pub struct Exscan(pub Operands);

impl Collective for Exscan {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Exscan).reducing(&self.0.reduction)
    }

    async fn run(&self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        within::exscan(&comm.team(call), send, receive, reduction).await
    }
}

/// The part of a process that passes `MPI_PROC_NULL` as the root, and has no operation to give.
pub struct Bystander;

impl Collective for Bystander {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Reduce)
    }

    async fn run(&self, _: &Comm, _: Call) -> Result {
        Ok(())
    }
}
