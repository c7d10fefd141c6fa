//! Collective calls.

use ferry_core::collective::Root;
use ferry_core::error::Result;
use ferry_core::tools::check::{Flow, Meeting, Operation, Signatures, Typed};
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

fn typed(block: &Buffer) -> Typed {
    Typed::of(block.source().datatype(), block.len())
}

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
            _ if stem == "barrier" || !gives && !takes => (Default::default(), Signatures::common(Vec::new())),
            "bcast" => {
                let data = self.buffer("buffer", self.get("count")?, "datatype")?;
                let types = Signatures::common(vec![typed(&data)]);
                (if gives { [vec![data], Vec::new()] } else { [Vec::new(), vec![data]] }, types)
            }
            _ if self.has("op") => self.operands(&comm, gives, takes)?,
            _ if stem.starts_with("neighbor") => (self.neighbors_blocks(&comm)?, Signatures::unknown()),
            _ => self.blocks(&comm, root, gives, takes)?,
        };
        let has_data = types.common.iter().any(|typed| !typed.is_empty());
        let needs_all = !comm.is_inter()
            && (stem == "barrier" || stem.starts_with("all") && !stem.ends_with(['v', 'w']) && has_data);
        // The two groups of an intercommunicator may send different things.
        let types =
            if comm.is_inter() && (root.is_none() || stem.ends_with('v')) { Signatures::unknown() } else { types };
        operation.meeting = Some(Meeting::new(&comm, Flow { gives, takes, needs_all }, types));
        (operation.lifetime, operation.session) = (self.lifetime(), session_of(comm.group()));
        operation.sides.iter_mut().zip(sides).for_each(|(side, blocks)| side.blocks = blocks);
        self.perform(operation, self.either(&["recvbuf", "buffer"]))
    }

    fn is_in_place(&self, address: &str) -> bool {
        self.at::<Address>(address).is_ok_and(|address| address.is(c::IN_PLACE))
    }

    fn operands(&self, comm: &Comm, gives: bool, takes: bool) -> Result<([Vec<Buffer>; 2], Signatures)> {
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
        let typed = Typed::of(datatype.map(), all.0.saturating_mul(datatype.map().size()));
        Ok(([reads?, writes?], Signatures::common(vec![typed])))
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

    fn blocks(
        &self,
        comm: &Comm,
        root: Option<Root>,
        gives: bool,
        takes: bool,
    ) -> Result<([Vec<Buffer>; 2], Signatures)> {
        let (stem, ranks) = (self.row.stem, comm.addressed().size());
        let sent = usize::from(gives) * if stem.contains("gather") { 1 } else { ranks };
        let received = usize::from(takes) * if stem.starts_with("scatter") { 1 } else { ranks };
        let sides = [self.side(SEND, sent)?, self.side(RECEIVE, received)?];
        let share = |blocks: &[Buffer], parts: usize| {
            let len: usize = blocks.iter().map(Buffer::len).sum();
            blocks.first().map(|block| Typed::of(block.source().datatype(), len / parts))
        };
        if !stem.ends_with(['v', 'w']) {
            let common = share(&sides[0], sent).into_iter().chain(share(&sides[1], received)).collect();
            return Ok((sides, Signatures::common(common)));
        }
        let (own, is_in_place) = (comm.rank(), self.is_in_place("sendbuf") || self.is_in_place("recvbuf"));
        let lone_end = if let Some(Root::Within { rank, .. }) = root { rank } else { own };
        let by_rank = |blocks: &[Buffer], each: usize| -> Vec<_> {
            let ends = blocks.iter().zip(if each == 1 { lone_end } else { 0 }..);
            let used = ends.filter(|&(block, rank)| !block.is_empty() && (rank != own || !is_in_place));
            used.map(|(block, rank)| (rank, typed(block))).collect()
        };
        let mut types = Signatures::common(Vec::new());
        (types.sent, types.received) = (by_rank(&sides[0], sent), by_rank(&sides[1], received));
        if stem == "allgatherv" {
            types.received.retain(|&(rank, _)| rank == own);
            types.common.extend(share(&sides[1], 1));
        } else if is_in_place && root.is_none() {
            types.sent = types.received.clone();
        }
        Ok((sides, types))
    }

    /// Leaves out those of `MPI_PROC_NULL`.
    fn neighbors_blocks(&self, comm: &Comm) -> Result<[Vec<Buffer>; 2]> {
        let neighbors = comm.neighbors()?;
        let used = |blocks: Vec<Buffer>, ranks: &[Option<usize>]| {
            blocks.into_iter().zip(ranks).filter_map(|(block, rank)| rank.and(Some(block))).collect()
        };
        let (sources, destinations) = (&neighbors.sources, &neighbors.destinations);
        let sent = match self.row.stem.contains("gather") {
            true => self.side(SEND, destinations.iter().any(Option::is_some).into())?,
            false => used(self.side(SEND, destinations.len())?, destinations),
        };
        Ok([sent, used(self.side(RECEIVE, sources.len())?, sources)])
    }
}
