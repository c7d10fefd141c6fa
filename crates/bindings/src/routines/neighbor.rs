//! Neighbourhood collectives.

use ferry_core::collective::NeighborExchange;
use ferry_datatype::Buffer;

use super::prelude::*;

/// Makes the blocks for a number of neighbours. With none, it is not called.
trait Lay: FnOnce(usize) -> Result<Vec<Buffer>> {}
impl<F: FnOnce(usize) -> Result<Vec<Buffer>>> Lay for F {}

fn exchange(send: impl Lay, receive: impl Lay, comm: Ref<Comm>, form: Form) -> Result<()> {
    let neighbors = comm.neighbors()?;
    let send = if neighbors.destinations.is_empty() { Vec::new() } else { send(neighbors.destinations.len())? };
    let receive = if neighbors.sources.is_empty() { Vec::new() } else { receive(neighbors.sources.len())? };
    form.apply(NeighborExchange { send, receive }, comm)
}

fn same(items: Items, count: Late<Count>) -> impl Lay {
    move |blocks| items.strided(count.get()?, 0, blocks)
}

fn consecutive(items: Items, count: Late<Count>) -> impl Lay {
    move |blocks| count.get().and_then(|count| items.strided(count, count.0, blocks))
}

pub fn neighbor_allgather(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let send = same(Items(sendbuf, sendtype), sendcount);
    let receive = consecutive(Items(recvbuf, recvtype), recvcount);
    exchange(send, receive, comm, form)
}

pub fn neighbor_allgatherv(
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
    let send = same(Items(sendbuf, sendtype), sendcount);
    let receive = |blocks| Items(recvbuf, recvtype).listed(recvcounts, displs, blocks);
    exchange(send, receive, comm, form)
}

pub fn neighbor_alltoall(
    sendbuf: Address,
    sendcount: Late<Count>,
    sendtype: Late<Ref<Type>>,
    recvbuf: Address,
    recvcount: Late<Count>,
    recvtype: Late<Ref<Type>>,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    let send = consecutive(Items(sendbuf, sendtype), sendcount);
    let receive = consecutive(Items(recvbuf, recvtype), recvcount);
    exchange(send, receive, comm, form)
}

pub fn neighbor_alltoallv(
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
    let send = |blocks| Items(sendbuf, sendtype).listed(sendcounts, sdispls, blocks);
    let receive = |blocks| Items(recvbuf, recvtype).listed(recvcounts, rdispls, blocks);
    exchange(send, receive, comm, form)
}

pub fn neighbor_alltoallw(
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
    let send = |blocks| typed_blocks(sendbuf, sendcounts, sdispls, sendtypes, blocks);
    let receive = |blocks| typed_blocks(recvbuf, recvcounts, rdispls, recvtypes, blocks);
    exchange(send, receive, comm, form)
}
