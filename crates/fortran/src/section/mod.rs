//! Buffers that `mpi_f08` passes as array descriptors. MPI sees a section as if its elements had no gaps between them.

mod datatype;
mod descriptor;
pub mod staging;

pub use descriptor::Descriptor;
use descriptor::Dimension;

use crate::abi::{self, BUFFERS, MPI_ERR_BUFFER, MPI_ERR_TYPE};
use crate::c::Result;
use crate::call::Call;
use crate::conversion::Direction;
use crate::given::Given;

/// What becomes of a section with gaps.
#[derive(Clone, Copy)]
pub enum Gaps {
    /// MPI works on a copy.
    Copy(Direction),
    /// A datatype that skips the gaps replaces the count and the datatype which follow the buffer.
    Describe,
    DescribeOrCopy(Direction),
    Refuse,
    /// Only the first element's address matters.
    Ignore,
}

struct Section {
    base: Given,
    element_bytes: isize,
    /// The one that varies fastest is first.
    dimensions: Vec<Dimension>,
}

#[inline]
pub fn address_without_gaps(given: Given) -> Option<i64> {
    let descriptor @ Descriptor { base, element_bytes, .. } = Descriptor::at(given);
    let (mut bytes, mut has_gaps) = (element_bytes, false);
    for Dimension { extent, stride } in descriptor.dimensions() {
        has_gaps |= extent > 1 && stride != bytes;
        bytes *= extent.max(0);
    }
    // An empty array has no bytes, and neither has one of assumed size, whose last upper bound is -1.
    ((!has_gaps || bytes == 0) && !descriptor.is_polymorphic).then(|| abi::translate(BUFFERS, base.address()))
}

/// For a section that has gaps, or a variable that is polymorphic.
pub fn convert(call: &mut Call, at: usize, gaps: Gaps) -> Result<i64> {
    let descriptor @ Descriptor { base, element_bytes, .. } = Descriptor::at(call.given[at]);
    if descriptor.is_polymorphic {
        let reason = "the buffer is polymorphic, and gfortran does not pass its true size: use it inside `select type`";
        return Err(call.refuse(MPI_ERR_BUFFER, reason));
    }
    let section = Section { base, element_bytes, dimensions: descriptor.dimensions().collect() };
    match gaps {
        Gaps::Ignore => Ok(base.address()),
        Gaps::Describe | Gaps::DescribeOrCopy(_) if datatype::describe(call, at, &section)? => Ok(base.address()),
        Gaps::Copy(direction) | Gaps::DescribeOrCopy(direction) => staging::stage(call, section, direction),
        Gaps::Describe => Err(call.refuse(MPI_ERR_TYPE, "the datatype spans elements of an array section with gaps")),
        Gaps::Refuse => Err(call.refuse(MPI_ERR_BUFFER, "the buffer is an array section with gaps")),
    }
}

impl Section {
    fn elements(&self) -> isize {
        self.dimensions.iter().map(|dimension| dimension.extent).product()
    }
}
