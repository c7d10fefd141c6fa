//! The subarray and distributed array constructors.

use crate::shape::Shape;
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
        array(dimensions, order, old, |axis| {
            let place = rank / process_sizes[axis + 1..].iter().product::<usize>() % process_sizes[axis];
            share(axis, global_sizes[axis], distributions[axis], process_sizes[axis], place)
        })
    }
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

#[inline(always)]
fn array(
    dimensions: usize,
    order: Order,
    old: &Datatype,
    select: impl Fn(usize) -> Result<Selection>,
) -> Result<Datatype> {
    require!(dimensions > 0, "the array has no dimensions");
    Datatype::derived(|shape| {
        shape.push(0, 1, old.clone());
        let mut pitch = old.extent();
        for step in 0..dimensions {
            let selection = select(if order == Order::C { dimensions - 1 - step } else { step })?;
            let extent = isize::try_from(selection.size).ok().and_then(|size| size.checked_mul(pitch));
            let extent = extent.ok_or(TypeError::Overflow)?;
            selection.repeat(shape, pitch)?;
            pitch = extent;
        }
        Ok(Bounds::Explicit { lower: 0, extent: pitch })
    })
}

impl Selection {
    /// Puts a copy of `shape` at each selected index. Indices are `pitch` bytes apart, and the size's bytes fit.
    #[inline(always)]
    fn repeat(&self, shape: &mut Shape, pitch: isize) -> Result<()> {
        let (available, bytes) = (self.size - self.start, |indices: usize| indices as isize * pitch);
        let place = |shape: &mut Shape, start: usize, block: usize, periods: usize| {
            shape.repeat(block, pitch);
            shape.repeat(periods, bytes(self.period));
            shape.shift(bytes(start))
        };
        if available <= self.period {
            return place(shape, self.start, self.block.min(available), 1);
        }
        let (periods, rest) = (available / self.period, available % self.period);
        if rest == 0 || rest >= self.block {
            return place(shape, self.start, self.block, available.div_ceil(self.period));
        }
        let mut parts = [shape.clone(), std::mem::take(shape)];
        place(&mut parts[0], self.start, self.block, periods)?;
        place(&mut parts[1], self.size - rest, rest, 1)?;
        for part in parts {
            shape.push(0, 1, Datatype::of_shape(part)?);
        }
        Ok(())
    }
}
