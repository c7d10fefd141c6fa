//! Probes, and receives of probed messages.

use ferry_core::progress::{look_politely, wait_until};
use ferry_datatype::Buffer;

use super::prelude::*;

pub fn probe(source: Rank, tag: Tag, comm: Ref<Comm>, status: StatusOut) -> Result<()> {
    let (selector, comm) = (comm.selector(source, tag)?, comm.share());
    status.write(wait_until(|| comm.probe(selector).transpose())?)
}

pub fn iprobe(source: Rank, tag: Tag, comm: Ref<Comm>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    let selector = comm.selector(source, tag)?;
    let found = look_politely(|| comm.probe(selector))?;
    flag.write(found.is_some())?;
    found.map_or(Ok(()), |found| status.write(found))
}

pub fn mprobe(source: Rank, tag: Tag, comm: Ref<Comm>, message: Out<Arc<Message>>, status: StatusOut) -> Result<()> {
    let (selector, comm) = (comm.selector(source, tag)?, comm.share());
    let (found, claimed) = wait_until(|| comm.claim(selector).transpose())?;
    message.write(claimed)?;
    status.write(found)
}

pub fn improbe(
    source: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    flag: Out<bool>,
    message: Out<Option<Arc<Message>>>,
    status: StatusOut,
) -> Result<()> {
    let selector = comm.selector(source, tag)?;
    let (found, claimed) = look_politely(|| comm.claim(selector))?.unzip();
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
    let (claimed, into) = take(buf, count, datatype, message)?;
    status.report(claimed.receive(into)?)
}

pub fn imrecv(
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    message: InOut<Ref<Message>>,
    request: Out<Request>,
) -> Result<()> {
    let (claimed, into) = take(buf, count, datatype, message)?;
    request.write(claimed.request_receive(into)?)
}

/// The program keeps its handle unless the buffer is good.
fn take(
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    message: InOut<Ref<Message>>,
) -> Result<(Arc<Message>, Buffer)> {
    let claimed = message.freeable()?;
    let into = count.get().and_then(|count| buf.holding(count, datatype.get()?.as_ref()));
    let into = into.map_err(|error| claimed.comm().into_iter().fold(error, |error, comm| error.raised_on(comm)))?;
    message.free()?;
    Ok((claimed, into))
}
