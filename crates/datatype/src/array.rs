//! The subarray and distributed array constructors.

use crate::datatype::Member;
use crate::summary::Bounds;
use crate::{Datatype, Result, TypeError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last dimension varies fastest.
    C,
    /// The first dimension varies fastest.
    Fortran,
}

/// How one dimension is dealt out to processes. A block length of `None` is `MPI_DISTRIBUTE_DFLT_DARG`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Block(Option<usize>),
    Cyclic(Option<usize>),
    None,
}

/// Out of `size` indices, a block of `block` in every `period`, from `start`. The last block may be cut short.
struct Selection {
    size: usize,
    start: usize,
    block: usize,
    period: usize,
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(TypeError::BadArgument(format!($($message)*)));
        }
    };
}

impl Datatype {
    /// A subsize of 0 is accepted and gives an empty type with the extent of the whole array.
    pub fn subarray(
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
        old: &Datatype,
    ) -> Result<Datatype> {
        require!(sizes.len() == subsizes.len() && sizes.len() == starts.len(), "the arrays differ in length");
        array(sizes.len(), order, old, |axis| {
            let (size, block, start) = (sizes[axis], subsizes[axis], starts[axis]);
            require!(size > 0, "the size of dimension {axis} is 0");
            require!(block <= size, "subsize {block} exceeds size {size} in dimension {axis}");
            require!(
                start <= size - block,
                "start {start} plus subsize {block} exceeds size {size} in dimension {axis}"
            );
            Ok(Selection { size, start, block, period: size })
        })
    }

    /// The share of process `rank`, out of `size` laid out in row-major order on a grid of `process_sizes`.
    pub fn darray(
        size: usize,
        rank: usize,
        global_sizes: &[usize],
        distributions: &[Distribution],
        process_sizes: &[usize],
        order: Order,
        old: &Datatype,
    ) -> Result<Datatype> {
        let dimensions = global_sizes.len();
        require!(dimensions == distributions.len() && dimensions == process_sizes.len(), "the arrays differ in length");
        require!(rank < size, "rank {rank} is not below size {size}");
        let grid = process_sizes.iter().try_fold(1usize, |product, &processes| product.checked_mul(processes));
        require!(grid == Some(size), "the process grid {process_sizes:?} does not hold {size} processes");
        let place = grid_coordinates(rank, process_sizes);
        array(dimensions, order, old, |axis| {
            share(axis, global_sizes[axis], distributions[axis], process_sizes[axis], place[axis])
        })
    }
}

fn grid_coordinates(mut rank: usize, process_sizes: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; process_sizes.len()];
    for (coordinate, processes) in coordinates.iter_mut().zip(process_sizes).rev() {
        (rank, *coordinate) = (rank / processes, rank % processes);
    }
    coordinates
}

fn share(axis: usize, size: usize, distribution: Distribution, processes: usize, place: usize) -> Result<Selection> {
    require!(size > 0, "the global size of dimension {axis} is 0");
    let block = match distribution {
        Distribution::Block(block) => block.unwrap_or(size.div_ceil(processes)),
        Distribution::Cyclic(block) => block.unwrap_or(1),
        Distribution::None => size,
    };
    let period = block.saturating_mul(processes);
    require!(block > 0, "the distribution argument of dimension {axis} is 0");
    require!(
        period >= size || matches!(distribution, Distribution::Cyclic(_)),
        "{processes} blocks of {block} do not cover the {size} elements of dimension {axis}"
    );
    Ok(Selection { size, start: block.saturating_mul(place).min(size), block, period: period.min(size) })
}

fn array(
    dimensions: usize,
    order: Order,
    old: &Datatype,
    select: impl Fn(usize) -> Result<Selection>,
) -> Result<Datatype> {
    require!(dimensions > 0, "the array has no dimensions");
    (0..dimensions).try_fold(old.clone(), |inner, step| {
        select(if order == Order::C { dimensions - 1 - step } else { step })?.of(&inner)
    })
}

impl Selection {
    fn of(&self, inner: &Datatype) -> Result<Datatype> {
        let bytes = |items: usize| {
            isize::try_from(items).ok().and_then(|items| items.checked_mul(inner.extent())).ok_or(TypeError::Overflow)
        };
        let available = self.size - self.start;
        let (periods, rest) = (available / self.period, available % self.period);
        let mut members = Vec::with_capacity(2);
        if periods > 0 {
            let blocks = Datatype::hvector(periods, self.block.min(self.period), bytes(self.period)?, inner)?;
            members.push(Member::block(bytes(self.start)?, 1, &blocks));
        }
        members.push(Member::block(bytes(self.size - rest)?, rest.min(self.block), inner));
        Datatype::derived(members, Bounds::Explicit { lower: 0, extent: bytes(self.size)? })
    }
}
