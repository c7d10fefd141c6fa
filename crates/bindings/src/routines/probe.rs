//! Probes, and receives of probed messages.

use ferry_core::p2p::Selector;
use ferry_datatype::Loan;

use super::prelude::*;

pub fn probe(source: Rank, tag: Tag, comm: Ref<Comm>, status: StatusOut) -> Result<()> {
    Selector::probe(comm.selector(source, tag)?, true)?.map_or(Ok(()), |found| status.write(found))
}

#[inline(always)]
pub fn iprobe(source: Late<Rank>, tag: Late<Tag>, comm: Lent<Comm>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    let found = Selector::probe(comm.selector(source, tag)?, false)?;
    flag.write(found.is_some())?;
    found.map_or(Ok(()), |found| status.write(found))
}

pub fn mprobe(source: Rank, tag: Tag, comm: Ref<Comm>, message: Out<Arc<Message>>, status: StatusOut) -> Result<()> {
    let found = comm.claim(comm.selector(source, tag)?, true)?;
    found.map_or(Ok(()), |(found, claimed)| message.write(claimed).and_then(|()| status.write(found)))
}

pub fn improbe(
    source: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    flag: Out<bool>,
    message: Out<Option<Arc<Message>>>,
    status: StatusOut,
) -> Result<()> {
    let (found, claimed) = comm.claim(comm.selector(source, tag)?, false)?.unzip();
    flag.write(found.is_some())?;
    message.write(claimed)?;
    found.map_or(Ok(()), |found| status.write(found))
}

pub fn mrecv(
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    message: InOut<Ref<Message>>,
    status: StatusOut,
) -> Result<()> {
    take(buf, count, datatype, message, |claimed, into| status.report(claimed.receive(into)?))
}

pub fn imrecv(
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    message: InOut<Ref<Message>>,
    request: Out<Request>,
) -> Result<()> {
    take(buf, count, datatype, message, |claimed, into| {
        request.write(claimed.request_receive(&runtime().requests, into)?)
    })
}

/// The program keeps its handle unless the buffer is good.
fn take(
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    message: InOut<Ref<Message>>,
    receive: impl FnOnce(&Message, Loan<'_>) -> Result<()>,
) -> Result<()> {
    let claimed = message.freeable()?;
    let on_its_comm = |error: Error| claimed.comm().into_iter().fold(error, |error, comm| error.raised_on(comm));
    let (count, datatype) = (count.get().map_err(on_its_comm)?, datatype.get().map_err(on_its_comm)?);
    let into = buf.lend(count, &datatype).map_err(on_its_comm)?;
    message.free()?;
    receive(&claimed, into)
}
