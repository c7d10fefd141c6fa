//! Sending and receiving.

use ferry_core::p2p::{self, Mode};
use ferry_core::progress::{Route, Transfer};
use ferry_datatype::Loan;

use super::prelude::*;

#[inline(always)]
fn send_in_mode(
    mode: Mode,
    data: Loan<'_>,
    dest: Late<Rank>,
    tag: Late<Tag>,
    comm: &Arc<Comm>,
    form: Form,
) -> Result<()> {
    let route = comm.route(dest, tag)?;
    match form {
        Form::Blocking => comm.start_send(mode, route, data)?.map_or(Ok(()), Transfer::finish),
        Form::Nonblocking(request) => request.write(comm.request_send(mode, route, data)?),
        Form::Persistent(request) => request.write(comm.persistent_send(mode, route, data)?),
    }
}

#[inline(always)]
pub fn send(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    dest: Late<Rank>,
    tag: Late<Tag>,
    comm: Lent<Comm>,
    form: Form,
) -> Result<()> {
    send_in_mode(Mode::Standard, buf.lend(count, &*datatype.of_message(count)?)?, dest, tag, &comm, form)
}

pub fn ssend(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    dest: Late<Rank>,
    tag: Late<Tag>,
    comm: Lent<Comm>,
    form: Form,
) -> Result<()> {
    send_in_mode(Mode::Synchronous, buf.lend(count, &*datatype.of_message(count)?)?, dest, tag, &comm, form)
}

pub fn bsend(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    dest: Late<Rank>,
    tag: Late<Tag>,
    comm: Lent<Comm>,
    form: Form,
) -> Result<()> {
    // It may make progress before it copies.
    let datatype = datatype.of_message(count)?.counted();
    send_in_mode(Mode::Buffered, buf.lend(count, &datatype)?, dest, tag, &comm.counted(), form)
}

#[inline(always)]
pub fn recv(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    source: Late<Rank>,
    tag: Late<Tag>,
    comm: Lent<Comm>,
    status: StatusOut,
) -> Result<()> {
    let datatype = datatype.of_message(count)?;
    let into = buf.lend(count, &datatype)?;
    p2p::receive(
        comm.selector(source, tag)?,
        into,
        #[inline(always)]
        move |received| status.report(received),
    )
}

#[inline(always)]
pub fn irecv(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    source: Late<Rank>,
    tag: Late<Tag>,
    comm: Lent<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let datatype = datatype.of_message(count)?;
    let into = buf.lend(count, &datatype)?;
    request.write(comm.request_receive(comm.selector(source, tag)?, into)?)
}

pub fn recv_init(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    source: Late<Rank>,
    tag: Late<Tag>,
    comm: Lent<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request
        .write(comm.persistent_receive(comm.selector(source, tag)?, buf.lend(count, &*datatype.of_message(count)?)?)?)
}

#[inline(always)]
pub fn sendrecv(
    sendbuf: Address,
    sendcount: Count,
    sendtype: Late<Lent<Type>>,
    dest: Late<Rank>,
    sendtag: Late<Tag>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: Late<Lent<Type>>,
    source: Late<Rank>,
    recvtag: Late<Tag>,
    comm: Lent<Comm>,
    status: StatusOut,
) -> Result<()> {
    // Once the message is out, another thread can learn that this call has begun.
    let (sendtype, recvtype) = (sendtype.of_message(sendcount)?, recvtype.of_message(recvcount)?.counted());
    let (data, into) = (sendbuf.lend(sendcount, &sendtype)?, recvbuf.lend(recvcount, &recvtype)?);
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    if let Some((route, selector)) = route.zip(selector).filter(|(route, _)| route.gains_by_one_copy(&data)) {
        // Here the receive is the first to tell.
        let _sendtype = sendtype.share();
        return ferry_os::out_of_line(move || status.report(p2p::sendrecv_with_self(route, data, selector, into)));
    }
    p2p::sendrecv(
        comm.start_send(Mode::Standard, route, data)?,
        selector,
        into,
        #[inline(always)]
        move |both| status.report(both),
    )
}

pub fn isendrecv(
    sendbuf: Address,
    sendcount: Count,
    sendtype: Late<Lent<Type>>,
    dest: Late<Rank>,
    sendtag: Late<Tag>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: Late<Lent<Type>>,
    source: Late<Rank>,
    recvtag: Late<Tag>,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (sendtype, recvtype) = (sendtype.of_message(sendcount)?, recvtype.of_message(recvcount)?.counted());
    let (data, into) = (sendbuf.lend(sendcount, &sendtype)?, recvbuf.lend(recvcount, &recvtype)?);
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    request.write(comm.request_sendrecv(comm.start_send(Mode::Standard, route, data)?, selector, into)?)
}

fn send_copy(route: Option<Route>, data: &Loan<'_>) -> Result<Option<Transfer>> {
    route.map(|route| Ok(route.send_owned(data.source().packed_beside()?))).transpose()
}

pub fn sendrecv_replace(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    dest: Late<Rank>,
    sendtag: Late<Tag>,
    source: Late<Rank>,
    recvtag: Late<Tag>,
    comm: Lent<Comm>,
    status: StatusOut,
) -> Result<()> {
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    let datatype = datatype.of_message(count)?.counted();
    let buffer = buf.lend(count, &datatype)?;
    p2p::sendrecv(send_copy(route, &buffer)?, selector, buffer, |both| status.report(both))
}

pub fn isendrecv_replace(
    buf: Address,
    count: Count,
    datatype: Late<Lent<Type>>,
    dest: Late<Rank>,
    sendtag: Late<Tag>,
    source: Late<Rank>,
    recvtag: Late<Tag>,
    comm: Ref<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (route, selector) = (comm.route(dest, sendtag)?, comm.selector(source, recvtag)?);
    let datatype = datatype.of_message(count)?.counted();
    let buffer = buf.lend(count, &datatype)?;
    request.write(comm.request_sendrecv(send_copy(route, &buffer)?, selector, buffer)?)
}
