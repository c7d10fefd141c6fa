//! Sending and receiving.

use ferry_core::p2p::Mode;
use ferry_datatype::Buffer;

use super::prelude::*;

#[inline(always)]
fn send_in_mode(mode: Mode, data: Buffer, dest: Rank, tag: Tag, comm: Ref<Comm>, form: Form) -> Result<()> {
    let route = comm.route(dest, tag)?;
    match form {
        Form::Blocking => comm.send(mode, route, &data),
        Form::Nonblocking(request) => request.write(comm.request_send(mode, route, &data)?),
        Form::Persistent(request) => request.write(comm.persistent_send(mode, route, data)?),
    }
}

#[inline(always)]
pub fn send(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    dest: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    send_in_mode(Mode::Standard, buf.message(count, datatype)?, dest, tag, comm, form)
}

pub fn ssend(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    dest: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    send_in_mode(Mode::Synchronous, buf.message(count, datatype)?, dest, tag, comm, form)
}

pub fn bsend(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    dest: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    form: Form,
) -> Result<()> {
    send_in_mode(Mode::Buffered, buf.message(count, datatype)?, dest, tag, comm, form)
}

#[inline(always)]
pub fn recv(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    source: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    status: StatusOut,
) -> Result<()> {
    status.report(comm.receive(comm.selector(source, tag)?, &buf.message(count, datatype)?))
}

#[inline(always)]
pub fn irecv(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    source: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.write(comm.request_receive(comm.selector(source, tag)?, &buf.message(count, datatype)?)?)
}

pub fn recv_init(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    source: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.write(comm.persistent_receive(comm.selector(source, tag)?, buf.message(count, datatype)?)?)
}

pub fn sendrecv(
    sendbuf: Address,
    sendcount: Count,
    sendtype: Late<Ref<Type>>,
    dest: Rank,
    sendtag: Tag,
    recvbuf: Address,
    recvcount: Count,
    recvtype: Late<Ref<Type>>,
    source: Rank,
    recvtag: Tag,
    comm: Ref<Comm>,
    status: StatusOut,
) -> Result<()> {
    let (data, into) = (sendbuf.message(sendcount, sendtype)?, recvbuf.message(recvcount, recvtype)?);
    status.report(comm.sendrecv(comm.route(dest, sendtag)?, &data, comm.selector(source, recvtag)?, &into))
}

pub fn isendrecv(
    sendbuf: Address,
    sendcount: Count,
    sendtype: Late<Ref<Type>>,
    dest: Rank,
    sendtag: Tag,
    recvbuf: Address,
    recvcount: Count,
    recvtype: Late<Ref<Type>>,
    source: Rank,
    recvtag: Tag,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (data, into) = (sendbuf.message(sendcount, sendtype)?, recvbuf.message(recvcount, recvtype)?);
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    request.write(Request::new(comm.start_sendrecv(route, &data, selector, into))?)
}

pub fn sendrecv_replace(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    dest: Rank,
    sendtag: Tag,
    source: Rank,
    recvtag: Tag,
    comm: Ref<Comm>,
    status: StatusOut,
) -> Result<()> {
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    let buffer = buf.message(count, datatype)?;
    status.report(comm.sendrecv(route, &buffer.packed_copy()?, selector, &buffer))
}

pub fn isendrecv_replace(
    buf: Address,
    count: Count,
    datatype: Late<Ref<Type>>,
    dest: Rank,
    sendtag: Tag,
    source: Rank,
    recvtag: Tag,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    let buffer = buf.message(count, datatype)?;
    request.write(Request::new(comm.start_sendrecv(route, &buffer.packed_copy()?, selector, buffer))?)
}
