//! Neighbourhood collectives, which all come down to one exchange.

use ferry_datatype::Buffer;
use ferry_engine::Fault;
use ferry_engine::collective::{Pattern, neighbor_exchange, order_cartesian_receives};

use super::{CallType, Collective, Run, Signature};
use crate::topology::Neighbors;

pub struct NeighborExchange {
    sends: Vec<(Option<usize>, Buffer)>,
    receives: Vec<(Option<usize>, Buffer)>,
}

impl NeighborExchange {
    /// With a block for each destination, and one for each source.
    pub fn new(neighbors: Neighbors, send: Vec<Buffer>, receive: Vec<Buffer>) -> Self {
        let mut receives: Vec<_> = neighbors.sources.into_iter().zip(receive).collect();
        if neighbors.is_cartesian {
            order_cartesian_receives(&mut receives);
        }
        Self { sends: neighbors.destinations.into_iter().zip(send).collect(), receives }
    }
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
        neighbor_exchange(&run.comm.lenient_team(run.call), &self.sends, &mut self.receives).await
    }
}
