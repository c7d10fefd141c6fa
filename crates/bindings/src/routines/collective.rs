//! The barrier, and the collectives that move data. An argument that does not matter on a rank is not checked there.

use ferry_core::collective::{
    Allgather, Allgatherv, Alltoall, Alltoallv, Barrier, Bcast, Blocks, Gather, Root, Scatter,
};
use ferry_datatype::Buffer;

use super::prelude::*;

#[cold]
#[inline(never)]
pub(super) fn aliased() -> Error {
    error!(Buffer, "sendbuf and recvbuf are the same buffer; to work in place, pass MPI_IN_PLACE as sendbuf")
}

/// What this rank gives to the root or gets from it.
#[inline(always)]
fn share(items: Items, count: Late<Count>, root: Root) -> Result<Option<Buffer>> {
    if root.allows_in_place() && items.is_in_place() {
        return Ok(None);
    }
    Ok(Some(if root.has_share() { items.one(count)? } else { Buffer::default() }))
}

/// What `make` gives for the number of blocks at the root, and nothing elsewhere.
#[inline(always)]
fn at_root<T: Default>(root: Root, comm: &Comm, make: impl FnOnce(usize) -> Result<T>) -> Result<T> {
    if root.is_here() { make(comm.addressed().size()) } else { Ok(T::default()) }
}

fn unless_in_place<T>(sendbuf: Address, comm: &Comm, make: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    (!sendbuf.is(c::IN_PLACE) || comm.is_inter()).then(make).transpose()
}

#[inline(always)]
pub fn barrier(comm: Ref<Comm>, form: Form) -> Result<()> {
    form.apply(Barrier, comm)
}

#[inline(always)]
pub fn bcast(
    buffer: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    root: Rank,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let root = comm.root(root)?;
    let data = if root.has_share() || root.is_here() { Items(buffer, datatype).one(count)? } else { Buffer::default() };
    form.apply(Bcast { data, root }, comm)
}

#[inline(always)]
pub fn gather(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    root: Rank,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let root = comm.root(root)?;
    let send = share(Items(sendbuf, sendtype), sendcount, root)?;
    let all = at_root(root, &comm, |ranks| Items(recvbuf, recvtype).even(recvcount, ranks))?;
    form.apply(Gather { send, receive: Blocks::Even(all), root }, comm)
}

pub fn gatherv(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    displs: Array<isize>,
    recvtype: Late<Ref<Type>>,
    root: Rank,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let root = comm.root(root)?;
    let send = share(Items(sendbuf, sendtype), sendcount, root)?;
    let all = at_root(root, &comm, |ranks| Items(recvbuf, recvtype).listed(recvcounts, displs, ranks))?;
    form.apply(Gather { send, receive: Blocks::Listed(all), root }, comm)
}

#[inline(always)]
pub fn scatter(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    root: Rank,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let root = comm.root(root)?;
    let all = at_root(root, &comm, |ranks| Items(sendbuf, sendtype).even(sendcount, ranks))?;
    let receive = share(Items(recvbuf, recvtype), recvcount, root)?;
    form.apply(Scatter { send: Blocks::Even(all), receive, root }, comm)
}

pub fn scatterv(
    sendbuf: Address,
    sendcounts: Array<Count>,
    displs: Array<isize>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    root: Rank,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let root = comm.root(root)?;
    let all = at_root(root, &comm, |ranks| Items(sendbuf, sendtype).listed(sendcounts, displs, ranks))?;
    let receive = share(Items(recvbuf, recvtype), recvcount, root)?;
    form.apply(Scatter { send: Blocks::Listed(all), receive, root }, comm)
}

#[inline(always)]
pub fn allgather(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let send = unless_in_place(sendbuf, &comm, || Items(sendbuf, sendtype).one(sendcount))?;
    let all = Items(recvbuf, recvtype).even(recvcount, comm.addressed().size())?;
    form.apply(Allgather { send, receive: all }, comm)
}

#[inline(always)]
pub fn allgatherv(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    displs: Array<isize>,
    recvtype: Late<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let send = unless_in_place(sendbuf, &comm, || Items(sendbuf, sendtype).one(sendcount))?;
    let all = Items(recvbuf, recvtype).listed(recvcounts, displs, comm.addressed().size())?;
    form.apply(Allgatherv { send, receive: all }, comm)
}

#[inline(always)]
pub fn alltoall(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let ranks = comm.addressed().size();
    let send = unless_in_place(sendbuf, &comm, || Items(sendbuf, sendtype).even(sendcount, ranks))?;
    let receive = Items(recvbuf, recvtype).even(recvcount, ranks)?;
    let start = |buffer: &Buffer| buffer.source().dense_start().filter(|_| !buffer.is_empty());
    if send.as_ref().and_then(start).is_some_and(|first| Some(first) == start(&receive)) {
        return Err(aliased());
    }
    form.apply(Alltoall { send, receive }, comm)
}

pub fn alltoallv(
    sendbuf: Address,
    sendcounts: Array<Count>,
    sdispls: Array<isize>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    rdispls: Array<isize>,
    recvtype: Late<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let ranks = comm.addressed().size();
    let send = unless_in_place(sendbuf, &comm, || Items(sendbuf, sendtype).listed(sendcounts, sdispls, ranks))?;
    let receive = Items(recvbuf, recvtype).listed(recvcounts, rdispls, ranks)?;
    form.apply(Alltoallv { send, receive }, comm)
}

pub fn alltoallw(
    sendbuf: Address,
    sendcounts: Array<Count>,
    sdispls: Array<isize>,
    sendtypes: Array<Ref<Type>>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    rdispls: Array<isize>,
    recvtypes: Array<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let ranks = comm.addressed().size();
    let send = unless_in_place(sendbuf, &comm, || typed_blocks(sendbuf, sendcounts, sdispls, sendtypes, ranks))?;
    let receive = typed_blocks(recvbuf, recvcounts, rdispls, recvtypes, ranks)?;
    form.apply(Alltoallv { send, receive }, comm)
}
