//! Sends, receives and probes.

use ferry_core::error::Result;
use ferry_core::status::{Rank, Tag};
use ferry_core::tools::check::{Incoming, Lifetime, Operation, Outgoing, SendMode, Typed};
use ferry_datatype::Buffer;

use super::{Call, session_of};
use crate::abi::{c, trim_handle};
use crate::argument::Count;
use crate::handle::Ref;
use crate::handle::kinds::Comm;

impl Call<'_> {
    pub(super) fn message(&mut self) -> Result<()> {
        let stem = self.row.stem;
        match stem {
            "probe" | "iprobe" => self.probe(),
            "mrecv" | "imrecv" => self.matched_receive(),
            "pready" | "pready_range" | "pready_list" => self.partitions(),
            "parrived" if self.run() && self.load("flag") != 0 => self.partitions(),
            "parrived" => Ok(()),
            _ => self.transfer(),
        }
    }

    fn partitions(&self) -> Result<()> {
        self.get("request").map(|request| self.checker.visit(self.row.routine.name).partitions(request))
    }

    fn probe(&mut self) -> Result<()> {
        let selector = self.get::<Ref<Comm>>("comm")?.selector(self.get::<Rank>("source")?, self.get::<Tag>("tag")?)?;
        let found = self.run_with_statuses(1, |call, status| call.has_acted().then(|| status(0)).flatten());
        found.zip(selector).inspect(|&(found, it)| self.checker.visit(self.row.routine.name).probed(it, found));
        Ok(())
    }

    /// `side` names its address, count and datatype in a routine that has two buffers.
    fn data(&self, side: [&'static str; 3]) -> Result<Buffer> {
        let [address, count, datatype] = if self.has("buf") { ["buf", "count", "datatype"] } else { side };
        let partitions = if self.has("partitions") { self.get("partitions")? } else { 1 };
        self.buffer(address, self.get::<Count>(count)?.times(partitions)?, datatype)
    }

    fn transfer(&mut self) -> Result<()> {
        let (comm, mut operation) = (self.get::<Ref<Comm>>("comm")?, Operation::default());
        operation.lifetime = if self.has("partitions") { Lifetime::Partitioned } else { self.lifetime() };
        operation.session = session_of(comm.group());
        let tag = |own| self.get::<Tag>(if self.has("tag") { "tag" } else { own });
        if self.has("source")
            && let Some(selector) = comm.selector(self.get::<Rank>("source")?, tag("recvtag")?)?
        {
            let into = (!self.has("message")).then(|| self.data(["recvbuf", "recvcount", "recvtype"])).transpose()?;
            let room = into.as_ref().map(|into| (into.source().datatype().clone(), into.len()));
            operation.receives = Some(Incoming::new(&comm, selector, room));
            operation.sides[1].blocks.extend(into);
        }
        if self.has("dest")
            && let Some(route) = comm.route(self.get::<Rank>("dest")?, tag("sendtag")?)?
        {
            let data = self.data(["sendbuf", "sendcount", "sendtype"])?;
            let mode = match self.row.stem {
                "ssend" => SendMode::Synchronous,
                "rsend" => SendMode::Ready,
                _ => SendMode::Other,
            };
            operation.sends = Some(Outgoing::new(&comm, route, mode, Typed::of(data.source().datatype(), data.len())));
            operation.sides[0].blocks.extend((!self.has("buf") || operation.receives.is_none()).then_some(data));
        }
        self.perform(operation, self.either(&["recvbuf", "buf"]))
    }

    fn matched_receive(&mut self) -> Result<()> {
        let (message, into, mut operation) = (self.load("message"), self.data(["", "", ""])?, Operation::default());
        if trim_handle(message) == c::MESSAGE_NO_PROC.value() {
            return Ok(());
        }
        operation.lifetime = self.lifetime();
        operation.receives = Some(Incoming::claimed(message, (into.source().datatype().clone(), into.len())));
        operation.sides[1].blocks.push(into);
        self.perform(operation, Some("buf"))
    }
}
