//! The collectives that combine data.

use ferry_core::collective::{Allreduce, Bystander, Operands, Reduce, ReduceScatter, Scan};
use ferry_datatype::{Buffer, Loan};

use super::collective::aliased;
use super::prelude::*;

#[inline(always)]
fn operands(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: Lent<Type>,
    op: &Op,
    comm: &Comm,
) -> Result<Operands> {
    let in_place = is_in_place(sendbuf, recvbuf, count, &datatype, comm)?;
    let send = if in_place { None } else { Some(sendbuf.lend(count, &datatype)?) };
    let receive = recvbuf.lend(count, &datatype)?;
    Ok(Operands { reduction: op.reduction(&datatype)?, send: send.map(Loan::keep), receive: receive.keep() })
}

/// The standard forbids one array as both buffers, and programs count on its meaning `MPI_IN_PLACE`.
#[inline(always)]
fn is_in_place(sendbuf: Address, recvbuf: Address, count: Count, datatype: &Type, comm: &Comm) -> Result<bool> {
    let is_aliased = sendbuf.get() == recvbuf.get() && count.0 > 0 && datatype.map().size() > 0;
    if is_aliased && comm.is_inter() {
        return Err(aliased());
    }
    Ok(is_aliased || sendbuf.is(c::IN_PLACE) && !comm.is_inter())
}

#[inline(always)]
pub fn reduce(
    sendbuf: Address,
    recvbuf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    op: Late<Ref<Op>>,
    root: Rank,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let root = comm.root(root)?;
    if !root.is_here() && !root.has_share() {
        return form.apply(Bystander, comm);
    }
    let (count, datatype) = (count.get()?, datatype.get()?);
    let used_if = |used, address: Address| if used { address.holding(count, &datatype) } else { Ok(Buffer::default()) };
    let in_place = root.allows_in_place() && is_in_place(sendbuf, recvbuf, count, &datatype, &comm)?;
    let send = if in_place { None } else { Some(used_if(root.has_share(), sendbuf)?) };
    let (receive, reduction) = (used_if(root.is_here(), recvbuf)?, op.get()?.reduction(&datatype)?);
    form.apply(Reduce(Operands { send, receive, reduction }, root), comm)
}

#[inline(always)]
pub fn allreduce(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: Lent<Type>,
    op: Lent<Op>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    form.apply(Allreduce(operands(sendbuf, recvbuf, count, datatype, &op, &comm)?), comm)
}

/// `total` items go in, and `own` come out.
fn scattered(
    (sendbuf, total): (Address, Count),
    (recvbuf, own): (Address, Count),
    datatype: Ref<Type>,
    op: &Op,
    comm: &Comm,
) -> Result<Operands> {
    let reduction = op.reduction(&datatype)?;
    if is_in_place(sendbuf, recvbuf, own, &datatype, comm)? {
        return Ok(Operands { send: None, receive: recvbuf.holding(total, &datatype)?, reduction });
    }
    Ok(Operands {
        send: Some(sendbuf.holding(total, &datatype)?),
        receive: recvbuf.holding(own, &datatype)?,
        reduction,
    })
}

pub fn reduce_scatter_block(
    sendbuf: Address,
    recvbuf: Address,
    recvcount: Count,
    datatype: Ref<Type>,
    op: Ref<Op>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let operands = scattered((sendbuf, recvcount.times(comm.size())?), (recvbuf, recvcount), datatype, &op, &comm)?;
    form.apply(ReduceScatter(operands, None), comm)
}

pub fn reduce_scatter(
    sendbuf: Address,
    recvbuf: Address,
    recvcounts: Array<Count>,
    datatype: Ref<Type>,
    op: Ref<Op>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let counts: Vec<_> = recvcounts.read(comm.size())?.into_iter().map(|Count(count)| count).collect();
    let total = counts.iter().copied().try_fold(0, usize::checked_add);
    let total = total.ok_or_else(|| error!(Count, "recvcounts add up to more than fits in any memory"))?;
    let operands = scattered((sendbuf, Count(total)), (recvbuf, Count(counts[comm.rank()])), datatype, &op, &comm)?;
    form.apply(ReduceScatter(operands, Some(counts)), comm)
}

fn check_scannable(comm: &Comm) -> Result<()> {
    ensure!(!comm.is_inter(), Comm, "comm is an intercommunicator, on which scans are not defined");
    Ok(())
}

#[inline(always)]
pub fn scan(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: Lent<Type>,
    op: Lent<Op>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    check_scannable(&comm)?;
    form.apply(Scan::<true>(operands(sendbuf, recvbuf, count, datatype, &op, &comm)?), comm)
}

#[inline(always)]
pub fn exscan(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: Ref<Type>,
    op: Ref<Op>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    check_scannable(&comm)?;
    // Rank 0's receive buffer does not matter, so it may be any.
    let in_place = is_in_place(sendbuf, recvbuf, if comm.rank() == 0 { Count(0) } else { count }, &datatype, &comm)?;
    let send = if in_place { None } else { Some(sendbuf.holding(count, &datatype)?) };
    let receive =
        if comm.rank() == 0 && send.is_some() { Buffer::default() } else { recvbuf.holding(count, &datatype)? };
    form.apply(Scan::<false>(Operands { send, receive, reduction: op.reduction(&datatype)? }), comm)
}
