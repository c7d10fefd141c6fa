//! How a call uses the machine's tree. The choice depends on placement, packed bytes and the kind of operation alone, and so
//! does the order of a reduction. `tests/model.rs` holds each threshold to the cost model.

use ferry_datatype::Reduction;

use super::Placement;
use super::host::{Site, Tree};

const KIB: usize = 1024;

/// From here, traffic between NUMA nodes counts for more than a level of the tree.
const LONG_BCAST: usize = 16 * KIB;
/// A member combines whole vectors while it reads no more than this of the others'.
const WHOLE_BYTES: usize = 28 * KIB;
/// The same where each further step costs context switches, or there is just one other vector.
const CHEAP_WHOLE_BYTES: usize = 64 * KIB;
/// From here, slices that come down a tree over NUMA nodes save more bytes than recursive doubling saves steps.
const SLICED_BYTES: usize = 6 * KIB;
/// With this share for each rank, a reduce-scatter has no use for a tree.
const DIRECT_SHARE: usize = 16 * KIB;
/// Blocks up to this long are worth gathering through leaders.
const RELAYED_BLOCK: usize = 2 * KIB;
/// Across hosts, blocks from this length go round a ring, which needs no room for a copy.
const RING_BLOCK: usize = 32 * KIB;
/// Between two ranks, longer data goes faster in a message, which nobody but its receiver reads either.
const PAIR_BYTES: usize = 32 * KIB;
/// The most ranks of which one may read a short post from each, and the most where posts are longer or cores shared.
const FEW: usize = 32;
const MANY: usize = 256;
/// Shorter blocks of an all-to-all are worth relaying in messages, where there are many.
const EXCHANGED_BLOCK: usize = 128;
/// The last rank of a scan reads all the others' vectors, of so many bytes together.
const SCANNED_BYTES: usize = 16 * KIB;
/// From here, the members find out whether they all have the data on GPUs. That is one step among many.
pub(super) const DEVICE_BYTES: usize = 1024 * KIB;

/// What the selector looks at. Lengths are those of the whole vector, or of all blocks together.
#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    Barrier,
    Bcast(usize),
    /// The lengths of these two are not known everywhere.
    Gather,
    Scatter,
    Allgather(usize),
    Alltoall(usize),
    Reduce(usize, &'a Reduction),
    Allreduce(usize, &'a Reduction),
    ReduceScatter(usize, &'a Reduction),
    Scan(usize),
    /// Each pair of ranks has its own data, or none.
    Sparse,
}

impl Pattern<'_> {
    /// Whether one call saves more than a new board costs.
    #[inline(always)]
    pub fn is_long(self) -> bool {
        self.bytes() >= SLICED_BYTES
    }

    /// Whether the members may leave the board to go from GPU to GPU, for which they need their team.
    #[inline(always)]
    pub fn may_stay_on_devices(self) -> bool {
        self.bytes() >= DEVICE_BYTES
    }

    #[inline(always)]
    fn bytes(self) -> usize {
        use Pattern::*;
        match self {
            Bcast(len)
            | Allgather(len)
            | Alltoall(len)
            | Reduce(len, _)
            | Allreduce(len, _)
            | ReduceScatter(len, _) => len,
            Barrier | Gather | Scatter | Scan(_) | Sparse => 0,
        }
    }
}

/// What happens within a host. For a reduction, the first two trees combine whole vectors, and the deep one slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Flat,
    Wide,
    Deep,
    /// An algorithm that knows nothing of the host's inside.
    Messages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub way: Way,
    /// The call has a part within each host, and one among their leaders. Members on all hosts agree.
    pub by_hosts: bool,
}

impl Plan {
    pub const MESSAGES: Plan = Plan { way: Way::Messages, by_hosts: false };
}

impl Placement {
    /// Whether some part of the call gains by a board.
    #[inline(always)]
    pub fn wants_board(&self, plan: Plan) -> bool {
        plan.way != Way::Messages || plan.by_hosts && self.site.way(Pattern::Barrier) != Way::Messages
    }

    #[inline(always)]
    pub fn plan(&self, pattern: Pattern<'_>) -> Plan {
        let Some(hosts) = &self.hosts else { return Plan { way: self.site.way(pattern), by_hosts: false } };
        let by_hosts = match pattern {
            _ if hosts.count() == hosts.size() => false,
            Pattern::Barrier | Pattern::Bcast(_) => true,
            Pattern::Allgather(total) => total / hosts.size() < RING_BLOCK,
            Pattern::Reduce(_, reduction) | Pattern::Allreduce(_, reduction) => {
                reduction.is_commutative() || hosts.keep_rank_order()
            }
            Pattern::ReduceScatter(len, reduction) => len <= CHEAP_WHOLE_BYTES && reduction.is_commutative(),
            Pattern::Gather | Pattern::Scatter | Pattern::Alltoall(_) | Pattern::Scan(_) | Pattern::Sparse => false,
        };
        let within = match pattern {
            Pattern::Allreduce(len, reduction) | Pattern::ReduceScatter(len, reduction) => {
                Pattern::Reduce(len, reduction)
            }
            Pattern::Allgather(total) => Pattern::Allgather(total / hosts.size() * self.site.size()),
            _ => pattern,
        };
        Plan {
            way: if by_hosts { ferry_os::out_of_line(move || self.site.way(within)) } else { Way::Messages },
            by_hosts,
        }
    }
}

impl Site {
    #[inline(always)]
    pub(super) fn way(&self, pattern: Pattern<'_>) -> Way {
        let (size, is_pair) = (self.size(), self.size() == 2);
        let flat_up_to =
            |most: usize| if size <= if self.is_crowded { MANY } else { most } { Way::Flat } else { Way::Messages };
        match pattern {
            _ if size == 1 || !self.shares_memory => Way::Messages,
            Pattern::Barrier => Way::Wide,
            Pattern::Bcast(len) | Pattern::Reduce(len, _) | Pattern::ReduceScatter(len, _)
                if is_pair && len > PAIR_BYTES =>
            {
                Way::Messages
            }
            Pattern::Bcast(len) if len >= LONG_BCAST && self.spans_numa_nodes => Way::Deep,
            Pattern::Bcast(_) if size <= FEW && self.wide.rungs.len() > 1 => Way::Flat,
            Pattern::Bcast(_) => Way::Wide,
            Pattern::Gather => flat_up_to(FEW),
            Pattern::Allgather(total) if total <= size * RELAYED_BLOCK => Way::Wide,
            Pattern::Alltoall(total) if total < size * EXCHANGED_BLOCK => flat_up_to(MANY / 2),
            Pattern::Scatter | Pattern::Allgather(_) | Pattern::Alltoall(_) => flat_up_to(MANY),
            Pattern::Reduce(len, reduction) => self.way_to_reduce(len, reduction, 0),
            Pattern::Allreduce(len, reduction) => self.way_to_reduce(len, reduction, SLICED_BYTES),
            // Only leaders read whole vectors.
            Pattern::ReduceScatter(len, reduction) if len < SLICED_BYTES && self.can_combine_whole(reduction) => {
                Way::Wide
            }
            Pattern::ReduceScatter(len, reduction) if len < size * DIRECT_SHARE => {
                self.way_to_reduce(len, reduction, SLICED_BYTES)
            }
            Pattern::Scan(len)
                if self.keeps_rank_order && len.saturating_mul(size - 1) <= self.cheap_or(SCANNED_BYTES) =>
            {
                flat_up_to(FEW)
            }
            _ => Way::Messages,
        }
    }

    #[inline(always)]
    fn cheap_or(&self, bytes: usize) -> usize {
        if self.is_crowded || self.size() == 2 { CHEAP_WHOLE_BYTES } else { bytes }
    }

    #[inline(always)]
    fn can_combine_whole(&self, reduction: &Reduction) -> bool {
        self.keeps_rank_order || reduction.is_commutative()
    }

    /// With a user's operation, ranks may disagree on where an item ends, so its vectors stay whole.
    #[inline(always)]
    fn way_to_reduce(&self, len: usize, reduction: &Reduction, least_sliced: usize) -> Way {
        let is_short = len.saturating_mul(self.wide.most_read) <= self.cheap_or(WHOLE_BYTES);
        if is_short && self.can_combine_whole(reduction) {
            Way::Wide
        } else if reduction.is_builtin()
            && reduction.is_commutative()
            && (len >= least_sliced || !self.spans_numa_nodes)
        {
            Way::Deep
        } else {
            Way::Messages
        }
    }

    #[inline(always)]
    pub(in crate::collective) fn tree(&self, way: Way) -> &Tree {
        match way {
            Way::Flat | Way::Messages => &self.flat,
            Way::Wide => &self.wide,
            Way::Deep => &self.deep,
        }
    }
}
