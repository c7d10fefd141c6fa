//! Neighbourhood collectives, which all come down to one exchange.

use ferry_datatype::Buffer;
use ferry_engine::Fault;
use ferry_engine::collective::{Pattern, neighbor_exchange};

use super::{CallType, Collective, Run, Signature};

/// With a block for each of the communicator's destinations, and one for each source.
pub struct NeighborExchange {
    pub send: Vec<Buffer>,
    pub receive: Vec<Buffer>,
}

impl Collective for NeighborExchange {
    #[inline(always)]
    fn signature(&self) -> Signature {
        Signature::of(CallType::Neighbor)
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern<'_> {
        Pattern::Sparse
    }

    async fn run(&mut self, run: Run<'_>) -> Result<(), Fault> {
        let neighbors = run.comm.neighbors().expect("the blocks were made for them");
        neighbor_exchange(&run.comm.lenient_team(run.call), neighbors, &self.send, &mut self.receive).await
    }
}
