//! Buffers that `mpi_f08` passes as array descriptors. MPI sees a section as if its elements had no gaps between them.

mod datatype;
pub mod staging;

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

/// gfortran's, since version 8. A stride, a lower and an upper bound follow for each dimension.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor {
    base: Given,
    _offset: isize,
    pub element_bytes: isize,
    _version: i32,
    rank: u8,
    /// The bytes that a stride of 1 stands for, which for `a(:)%x` are more than an element's.
    span: isize,
}

#[derive(Clone, Copy)]
struct Dimension {
    extent: isize,
    /// In bytes.
    stride: isize,
}

struct Section {
    base: Given,
    element_bytes: isize,
    /// The one that varies fastest is first.
    dimensions: Vec<Dimension>,
}

#[inline]
fn dimensions(descriptor: Given) -> impl Iterator<Item = Dimension> {
    let Descriptor { element_bytes, rank, span, .. } = descriptor.read();
    (0..usize::from(rank)).map(move |nth| {
        let at = size_of::<Descriptor>() + nth * size_of::<[isize; 3]>();
        let [stride, lower, upper]: [isize; 3] = descriptor.offset(at as isize).read();
        Dimension { extent: upper - lower + 1, stride: stride * span.max(element_bytes) }
    })
}

#[inline]
pub fn address_without_gaps(descriptor: Given) -> Option<i64> {
    let Descriptor { base, element_bytes, .. } = descriptor.read();
    let (mut bytes, mut has_gaps) = (element_bytes, false);
    for Dimension { extent, stride } in dimensions(descriptor) {
        has_gaps |= extent > 1 && stride != bytes;
        bytes *= extent.max(0);
    }
    // An empty array has no bytes, and neither has one of assumed size, whose last upper bound is -1.
    (!has_gaps || bytes == 0).then(|| abi::translate(BUFFERS, base.address()))
}

/// For a section that has gaps.
pub fn convert(call: &mut Call, at: usize, gaps: Gaps) -> Result<i64> {
    let descriptor = call.given[at];
    let Descriptor { base, element_bytes, .. } = descriptor.read();
    let section = Section { base, element_bytes, dimensions: dimensions(descriptor).collect() };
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
