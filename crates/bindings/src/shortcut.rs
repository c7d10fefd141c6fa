//! The commonest calls in few instructions: ordinary arguments, and a few items of a predefined type.
//!
//! Each gives `None`, with nothing done, for anything else, mistakes included. The routine's body then takes the call.

use ferry_core::comm::Comm;
use ferry_core::error::Result;
use ferry_core::group::Group;
use ferry_core::info::Info;
use ferry_core::op::Op;
use ferry_core::request::Request;
use ferry_core::types::Type;
use ferry_datatype::Bytes;

use crate::abi::c;
use crate::argument::{Address, Out, StatusOut};
use crate::handle::Ref;

type Taken = Option<Result<()>>;

/// Beyond this many items, what a shortcut saves is lost in the copy.
const MOST_ITEMS: usize = 256;

#[inline(always)]
fn few(address: Address, count: usize, datatype: &Type) -> Option<Bytes<'static>> {
    address.plain_bytes(datatype.map().plain_len((count <= MOST_ITEMS).then_some(count)?)?)
}

#[inline(always)]
pub fn comm_size(comm: Ref<Comm>, size: Out<i32>) -> Taken {
    Some(size.write(comm.size() as i32))
}

#[inline(always)]
pub fn comm_rank(comm: Ref<Comm>, rank: Out<i32>) -> Taken {
    Some(rank.write(comm.rank() as i32))
}

#[inline(always)]
pub fn group_size(group: Ref<Group>, size: Out<i32>) -> Taken {
    Some(size.write(group.size() as i32))
}

#[inline(always)]
pub fn info_get_nkeys(info: Ref<Info>, nkeys: Out<i32>) -> Taken {
    Some(nkeys.write(info.key_count().try_into().ok()?))
}

#[inline(always)]
pub fn send(buf: Address, count: usize, datatype: Ref<Type>, dest: usize, tag: usize, comm: Ref<Comm>) -> Taken {
    comm.try_send(dest, tag, few(buf, count, &datatype)?).map(Ok)
}

#[inline(always)]
pub fn isend(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    dest: usize,
    tag: usize,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Taken {
    comm.try_request_send(dest, tag, few(buf, count, &datatype)?).map(|done| request.write(done))
}

#[inline(always)]
pub fn recv(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    source: usize,
    tag: usize,
    comm: Ref<Comm>,
    status: StatusOut,
) -> Taken {
    comm.try_receive(source, tag, few(buf, count, &datatype)?).map(|received| status.write(received))
}

#[inline(always)]
pub fn irecv(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    source: usize,
    tag: usize,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Taken {
    let into = few(buf, count, &datatype)?;
    comm.try_request_receive(source, tag, into, count, datatype.map()).map(|started| request.write(started))
}

#[inline(always)]
pub fn allreduce(
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: Ref<Type>,
    op: Ref<Op>,
    comm: Ref<Comm>,
) -> Taken {
    let result = few(recvbuf, count, &datatype).filter(|_| sendbuf.get() != recvbuf.get())?;
    let own = if sendbuf.is(c::IN_PLACE) { result } else { sendbuf.plain_bytes(result.size())? };
    comm.try_allreduce(own, result, op.builtin()?, datatype.map())
}
