//! File views: which bytes of a file a rank sees.

use std::sync::Arc;

use ferry_datatype::{Datatype, Predefined};

use super::region::{Region, partition_point};
use super::{Datarep, Mode};
use crate::error::Result;
use crate::types::Type;
use crate::{ensure, error};

pub struct View {
    pub displacement: usize,
    pub etype: Arc<Type>,
    pub filetype: Arc<Type>,
    pub datarep: Datarep,
    /// The bytes of an etype in the file.
    unit: usize,
    /// The filetype as it lies in the file.
    tile: Datatype,
    shape: Shape,
}

/// What a walk over one tile finds.
#[derive(Clone, Copy, Default)]
struct Shape {
    overlaps: bool,
    runs: usize,
}

impl Shape {
    fn of(name: &str, layout: &Datatype) -> Result<Shape> {
        let (mut shape, mut last_start, mut reach) = (Shape::default(), 0, 0);
        for stride in layout.strides(1, 0) {
            ensure!(stride.offset >= 0, Io, "{name} has a negative displacement");
            ensure!(stride.offset >= last_start && stride.step >= 0, Io, "the displacements of {name} decrease");
            shape.overlaps |= stride.offset < reach || (stride.count > 1 && (stride.step as usize) < stride.len);
            shape.runs += stride.count;
            (last_start, reach) = (stride.run(stride.count - 1).offset, reach.max(stride.end()));
        }
        Ok(shape)
    }
}

impl View {
    pub(super) fn of_bytes() -> Arc<View> {
        let byte = Type::predefined(Predefined::Byte);
        Arc::new(View::new(0, byte.clone(), byte, Datarep::Native).expect("bytes make a view"))
    }

    pub fn new(displacement: usize, etype: Arc<Type>, filetype: Arc<Type>, datarep: Datarep) -> Result<View> {
        ensure!(etype.is_committed(), Type, "etype is not committed; call MPI_Type_commit");
        ensure!(filetype.is_committed(), Type, "filetype is not committed; call MPI_Type_commit");
        let (element, tile) = (datarep.layout_of(&etype)?, datarep.layout_of(&filetype)?);
        let (unit, size) = (element.size(), tile.size());
        ensure!(size.is_multiple_of(unit), Type, "filetype holds {size} bytes: no whole number of etypes of {unit}");
        ensure!(size == 0 || tile.extent() >= 0, Type, "filetype has a negative extent");
        let shape = Shape::of("etype", &element).and(Shape::of("filetype", &tile))?;
        Ok(View { displacement, etype, filetype, datarep, unit: unit.max(1), tile, shape })
    }

    pub(super) fn check(self, mode: Mode, at_shared_pointer: bool) -> Result<View> {
        ensure!(mode.read_only || !self.shape.overlaps, Io, "filetype overlaps itself, and the file can be written");
        let rule = "MPI_DISPLACEMENT_CURRENT is for a file opened with MPI_MODE_SEQUENTIAL, which takes no other disp";
        ensure!(mode.sequential == at_shared_pointer, Arg, "{rule}");
        Ok(self)
    }

    pub fn byte_offset(&self, position: usize) -> Result<usize> {
        Ok(if self.is_empty() { self.displacement } else { self.region(position, 1)?.start() as usize })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tile.size() == 0
    }

    pub(super) fn etypes_in(&self, len: usize) -> Result<usize> {
        let unit = self.unit;
        ensure!(len.is_multiple_of(unit), Type, "the data is {len} bytes: no whole number of etypes of {unit}");
        Ok(len / unit)
    }

    /// The position of the first etype that starts at or after this byte.
    pub(super) fn etypes_before(&self, byte: usize) -> usize {
        let most = if self.is_empty() { 0 } else { isize::MAX as usize / self.unit };
        partition_point(most, |position| self.byte_offset(position).is_ok_and(|offset| offset < byte))
    }

    pub(super) fn has_gaps(&self) -> bool {
        !self.is_empty() && !self.tile.is_dense(2)
    }

    pub(super) fn mean_run(&self) -> usize {
        if self.tile.is_dense(2) { usize::MAX } else { self.tile.size() / self.shape.runs }
    }

    /// The `len` bytes of data from a position.
    pub(super) fn region(&self, position: usize, len: usize) -> Result<Region> {
        let region = Region::new(self.displacement as isize, self.tile.clone(), len);
        if len == 0 || self.is_empty() {
            return Ok(Region { len: 0, ..region });
        }
        let from = position.checked_mul(self.unit).filter(|&from| self.can_reach(from as i128 + len as i128));
        let from = from.ok_or_else(|| error!(Arg, "the data at position {position} lies beyond the largest offset"))?;
        let in_one_tile = || from / self.tile.size() == (from + len - 1) / self.tile.size();
        let is_ordered = !self.shape.overlaps && (self.tile.extent() >= self.tile.true_extent() || in_one_tile());
        Ok(Region { from, is_ordered, ..region })
    }

    /// Whether the tiles that hold this much data end at an offset that a file can have.
    fn can_reach(&self, bytes: i128) -> bool {
        let (tile, limit) = (&self.tile, isize::MAX as i128);
        let first_end = self.displacement as i128 + tile.true_lower_bound() as i128 + tile.true_extent() as i128;
        bytes <= limit && first_end + ((bytes - 1) as usize / tile.size()) as i128 * tile.extent() as i128 <= limit
    }
}
