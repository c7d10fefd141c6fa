//! Collective calls.

use ferry_core::error::Result;
use ferry_core::tools::check::{Flow, Meeting, Operation, Typed};
use ferry_datatype::Buffer;

use super::{Call, session_of};
use crate::abi::c;
use crate::argument::{Address, Array, Count, Items, typed_blocks};
use crate::handle::Ref;
use crate::handle::kinds::{Comm, Type};

/// The names of one side's address, count, counts, displacements, datatype and datatypes.
type Names = [&'static str; 6];
const SEND: Names = ["sendbuf", "sendcount", "sendcounts", "sdispls", "sendtype", "sendtypes"];
const RECEIVE: Names = ["recvbuf", "recvcount", "recvcounts", "rdispls", "recvtype", "recvtypes"];

impl Call<'_> {
    pub(super) fn collective(&mut self) -> Result<()> {
        let (comm, stem, mut operation) = (self.get::<Ref<Comm>>("comm")?, self.row.stem, Operation::default());
        let root = self.has("root").then(|| comm.root(self.get("root")?)).transpose()?;
        let (gives, takes) = match root {
            Some(root) if stem == "bcast" || stem.starts_with("scatter") => (root.is_here(), root.has_share()),
            Some(root) => (root.has_share(), root.is_here()),
            None => (true, stem != "exscan" || comm.rank() > 0),
        };
        let (sides, types) = match stem {
            "barrier" => Default::default(),
            "bcast" if gives || takes => {
                let data = self.buffer("buffer", self.get("count")?, "datatype")?;
                let types = vec![Typed::of(data.source().datatype(), data.len())];
                (if gives { [vec![data], Vec::new()] } else { [Vec::new(), vec![data]] }, types)
            }
            _ if !gives && !takes => Default::default(),
            _ if self.has("op") => self.operands(&comm, gives, takes)?,
            _ if stem.starts_with("neighbor") => (self.neighbors_blocks(&comm)?, Vec::new()),
            _ => self.blocks(&comm, gives, takes)?,
        };
        let has_data = types.iter().any(|typed| !typed.is_empty());
        let needs_all = !comm.is_inter()
            && (stem == "barrier" || stem.starts_with("all") && !stem.ends_with(['v', 'w']) && has_data);
        // The two groups of an intercommunicator may send different things.
        let types = if comm.is_inter() && root.is_none() { Vec::new() } else { types };
        operation.meeting = Some(Meeting::new(&comm, Flow { gives, takes, needs_all }, types));
        (operation.lifetime, operation.session) = (self.lifetime(), session_of(comm.group()));
        operation.sides.iter_mut().zip(sides).for_each(|(side, blocks)| side.blocks = blocks);
        self.perform(operation, self.either(&["recvbuf", "buffer"]))
    }

    fn is_in_place(&self, address: &str) -> bool {
        self.at::<Address>(address).is_ok_and(|address| address.is(c::IN_PLACE))
    }

    fn operands(&self, comm: &Comm, gives: bool, takes: bool) -> Result<([Vec<Buffer>; 2], Vec<Typed>)> {
        let (all, own) = if self.has("count") {
            (self.get("count")?, self.get("count")?)
        } else if self.has("recvcount") {
            (self.get::<Count>("recvcount")?.times(comm.size())?, self.get("recvcount")?)
        } else {
            let counts = self.at::<Array<Count>>("recvcounts")?.read(comm.size())?;
            (Count(counts.iter().fold(0, |sum, count| count.0.saturating_add(sum))), counts[comm.rank()])
        };
        let side =
            |is_used: bool, name, count| is_used.then(|| self.buffer(name, count, "datatype")).into_iter().collect();
        let is_in_place = self.is_in_place("sendbuf");
        let reads: Result<_> = side(gives && !is_in_place, "sendbuf", all);
        let writes: Result<_> = side(takes || is_in_place, "recvbuf", if is_in_place { all } else { own });
        let datatype = self.get::<Ref<Type>>("datatype")?;
        Ok(([reads?, writes?], vec![Typed::of(datatype.map(), all.0.saturating_mul(datatype.map().size()))]))
    }

    fn side(
        &self,
        [address, count, counts, displacements, datatype, datatypes]: Names,
        blocks: usize,
    ) -> Result<Vec<Buffer>> {
        let displacements = || self.at(if self.has("displs") { "displs" } else { displacements });
        if blocks == 0 || self.is_in_place(address) {
            Ok(Vec::new())
        } else if self.has(datatypes) {
            typed_blocks(self.at(address)?, self.at(counts)?, displacements()?, self.at(datatypes)?, blocks)
        } else if self.has(counts) {
            Items(self.at(address)?, self.get(datatype)?).listed(self.at(counts)?, displacements()?, blocks)
        } else if self.row.stem.starts_with("neighbor") {
            let count: Count = self.get(count)?;
            Items(self.at(address)?, self.get(datatype)?).strided(count, count.0, blocks)
        } else {
            Ok(vec![Items(self.at(address)?, self.get(datatype)?).even(self.get(count)?, blocks)?])
        }
    }

    fn blocks(&self, comm: &Comm, gives: bool, takes: bool) -> Result<([Vec<Buffer>; 2], Vec<Typed>)> {
        let (stem, ranks) = (self.row.stem, comm.addressed().size());
        let sent = usize::from(gives) * if stem.contains("gather") { 1 } else { ranks };
        let received = usize::from(takes) * if stem.starts_with("scatter") { 1 } else { ranks };
        let sides = [self.side(SEND, sent)?, self.side(RECEIVE, received)?];
        let typed = |blocks: &[Buffer], parts: usize| {
            let len: usize = blocks.iter().map(Buffer::len).sum();
            blocks.first().map(|block| Typed::of(block.source().datatype(), len / parts))
        };
        let types = match stem {
            "allgatherv" => [None, typed(&sides[1], 1)],
            // Their blocks differ, and go straight to where the engine compares them.
            _ if stem.ends_with(['v', 'w']) => [None, None],
            _ => [typed(&sides[0], sent), typed(&sides[1], received)],
        };
        Ok((sides, types.into_iter().flatten().collect()))
    }

    /// Leaves out those of `MPI_PROC_NULL`.
    fn neighbors_blocks(&self, comm: &Comm) -> Result<[Vec<Buffer>; 2]> {
        let neighbors = comm.neighbors()?;
        let sent = neighbors.destinations.len().min(if self.row.stem.contains("gather") { 1 } else { usize::MAX });
        let used = |blocks: Vec<Buffer>, ranks: &[Option<usize>]| {
            blocks.into_iter().zip(ranks).filter_map(|(block, rank)| rank.and(Some(block))).collect()
        };
        Ok([
            used(self.side(SEND, sent)?, &neighbors.destinations),
            used(self.side(RECEIVE, neighbors.sources.len())?, &neighbors.sources),
        ])
    }
}
