//! Cartesian topologies. Ranks run through the last dimension fastest.

use crate::error::Result;
use crate::{ensure, error};

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub len: usize,
    pub is_periodic: bool,
    /// Between the ranks of neighbours.
    stride: usize,
}

pub struct Grid {
    axes: Vec<Axis>,
    nodes: usize,
}

impl Axis {
    pub fn coordinate(&self, rank: usize) -> usize {
        rank / self.stride % self.len
    }

    fn wrap(&self, coordinate: i64) -> Option<usize> {
        match (0..self.len as i64).contains(&coordinate) {
            true => Some(coordinate as usize),
            false => self.is_periodic.then(|| coordinate.rem_euclid(self.len as i64) as usize),
        }
    }

    /// The rank that lies `distance` from `rank`.
    pub fn shift(&self, rank: usize, distance: i64) -> Option<usize> {
        let from = self.coordinate(rank);
        Some(rank - from * self.stride + self.wrap(from as i64 + distance)? * self.stride)
    }
}

impl Grid {
    pub fn new(dims: &[i32], periods: &[bool]) -> Result<Grid> {
        let (mut axes, mut nodes) = (Vec::new(), 1_usize);
        for (nth, (&len, &is_periodic)) in dims.iter().zip(periods).enumerate().rev() {
            ensure!(len > 0, Dims, "dims[{nth}] is {len}: it must be positive");
            axes.push(Axis { len: len as usize, is_periodic, stride: nodes });
            nodes = nodes.saturating_mul(len as usize);
        }
        axes.reverse();
        Ok(Grid { axes, nodes })
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    #[inline]
    pub fn rank_at(&self, coordinate_on: impl Fn(usize) -> Result<i64>) -> Result<usize> {
        let offset = |(nth, axis): (usize, &Axis)| {
            let coordinate = coordinate_on(nth)?;
            let outside = || error!(Arg, "coords[{nth}] is {coordinate}: that dimension has 0 to {}", axis.len - 1);
            Ok(axis.wrap(coordinate).ok_or_else(outside)? * axis.stride)
        };
        self.axes.iter().enumerate().map(offset).sum()
    }

    pub(crate) fn neighbors(&self, rank: usize) -> Vec<Option<usize>> {
        self.axes.iter().flat_map(|axis| [axis.shift(rank, -1), axis.shift(rank, 1)]).collect()
    }

    /// The grid of the axes that remain, through `rank`, and the ranks of its nodes.
    pub(crate) fn part_around(&self, rank: usize, remain: &[bool]) -> Result<(Grid, Vec<usize>)> {
        let kept: Vec<Axis> =
            self.axes.iter().zip(remain).filter(|&(_, &stays)| stays).map(|(axis, _)| *axis).collect();
        let (dims, periods): (Vec<_>, Vec<_>) = kept.iter().map(|axis| (axis.len as i32, axis.is_periodic)).unzip();
        let part = Grid::new(&dims, &periods)?;
        let corner = rank - kept.iter().map(|axis| axis.coordinate(rank) * axis.stride).sum::<usize>();
        let offset =
            |node| part.axes.iter().zip(&kept).map(|(new, old)| new.coordinate(node) * old.stride).sum::<usize>();
        let ranks = (0..part.nodes).map(|node| corner + offset(node)).collect();
        Ok((part, ranks))
    }
}
