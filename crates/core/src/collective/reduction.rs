//! The collectives that combine data.

use ferry_datatype::{Buffer, Reduction, Source, Target};
use ferry_engine::Fault;
use ferry_engine::collective::{self as within, inter};
use ferry_transport::NOTICE_BYTES;

use super::movement::given;
use super::{Call, CallType, Collective, Root, Signature, across};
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

    fn runner(&self) -> Runner {
        if self.reduction.is_builtin() { Runner::AnyThread } else { Runner::Program }
    }
}

pub struct Reduce(pub Operands, pub Root);

impl Collective for Reduce {
    fn runner(&self) -> Runner {
        self.0.runner()
    }

    fn signature(&self) -> Signature {
        Signature::of(CallType::Reduce).reducing(&self.0.reduction).rooted(self.1)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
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
    fn runner(&self) -> Runner {
        self.0.runner()
    }

    fn signature(&self) -> Signature {
        Signature::of(CallType::Allreduce).reducing(&self.0.reduction)
    }

    #[inline(always)]
    fn by_flags(&mut self, comm: &Comm) -> crate::error::Result<Option<()>> {
        let (signature, (send, receive, reduction)) = (self.signature(), self.0.parts());
        if !reduction.is_builtin() {
            return Ok(None);
        }
        if receive.len() > NOTICE_BYTES {
            return ferry_os::out_of_line(move || {
                comm.staged(signature, receive.len())?
                    .map(|staged| staged.allreduce(send, receive, reduction))
                    .transpose()
            });
        }
        comm.next_round(signature, receive.len())?
            .map(
                #[inline(always)]
                |round| round.allreduce(send, receive, reduction),
            )
            .transpose()
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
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
    fn runner(&self) -> Runner {
        self.0.runner()
    }

    fn signature(&self) -> Signature {
        Signature::of(if self.1.is_some() { CallType::ReduceScatter } else { CallType::ReduceScatterBlock })
            .reducing(&self.0.reduction)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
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
    fn runner(&self) -> Runner {
        self.0.runner()
    }

    fn signature(&self) -> Signature {
        Signature::of(CallType::Scan).reducing(&self.0.reduction)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        within::scan(&comm.team(call), send, receive, reduction).await
    }
}

/// Not for an intercommunicator.
pub struct Exscan(pub Operands);

impl Collective for Exscan {
    fn runner(&self) -> Runner {
        self.0.runner()
    }

    fn signature(&self) -> Signature {
        Signature::of(CallType::Exscan).reducing(&self.0.reduction)
    }

    async fn run(&mut self, comm: &Comm, call: Call) -> Result {
        let (send, receive, reduction) = self.0.parts();
        within::exscan(&comm.team(call), send, receive, reduction).await
    }
}

/// The part of a process that passes `MPI_PROC_NULL` as the root, and has no operation to give.
pub struct Bystander;

impl Collective for Bystander {
    fn signature(&self) -> Signature {
        Signature::of(CallType::Reduce)
    }

    async fn run(&mut self, _: &Comm, _: Call) -> Result {
        Ok(())
    }
}
