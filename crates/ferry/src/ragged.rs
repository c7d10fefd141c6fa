//! Parts of different lengths, one for each rank.

use std::ops::Index;

use crate::buffer::count_of;
use crate::error::ensure;
use crate::plain::zeroed;
use crate::raw::*;
use crate::{Plain, Result};

/// A list of parts that lie end to end, from which the counts and displacements of a collective follow.
///
/// ```
/// let parts: ferry::Ragged<i32> = [&[1, 2][..], &[], &[3]].into_iter().collect();
/// assert_eq!((parts.len(), &parts[2], parts.values()), (3, &[3][..], &[1, 2, 3][..]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ragged<T> {
    pub(crate) values: Vec<T>,
    /// Where each part starts, and where the last ends.
    bounds: Vec<usize>,
}

impl<T> Ragged<T> {
    /// The number of parts.
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Whether it has no part.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The parts, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.len()).map(|nth| &self[nth])
    }

    /// All parts, end to end.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All parts, end to end, with no copy.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    pub(crate) fn lens(&self) -> Vec<usize> {
        self.iter().map(<[T]>::len).collect()
    }
}

impl<T: Plain> Ragged<T> {
    /// Room for parts whose lengths other ranks have told.
    pub(crate) fn zeroed(lens: &[usize]) -> Result<Self> {
        let mut bounds = vec![0_usize];
        lens.iter().for_each(|&len| bounds.push(len.saturating_add(bounds[bounds.len() - 1])));
        Ok(Self { values: room(bounds[lens.len()])?, bounds })
    }

    /// The counts and displacements.
    pub(crate) fn layout(&self) -> (Vec<MPI_Count>, Vec<MPI_Aint>) {
        self.iter().zip(&self.bounds).map(|(part, &at)| (count_of::<T>(part.len()), count_of::<T>(at) as isize)).unzip()
    }
}

/// For a length that another rank has told.
pub(crate) fn room<T: Plain>(len: usize) -> Result<Vec<T>> {
    let fits = len <= isize::MAX as usize / size_of::<T>().max(1);
    ensure!(fits, MPI_ERR_COUNT, "{len} items fit in no memory; do the ranks make the same calls?");
    Ok(zeroed(len))
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self { values: Vec::new(), bounds: vec![0] }
    }
}

impl<T> Index<usize> for Ragged<T> {
    type Output = [T];

    fn index(&self, nth: usize) -> &[T] {
        &self.values[self.bounds[nth]..self.bounds[nth + 1]]
    }
}

impl<T: Copy, P: AsRef<[T]>> FromIterator<P> for Ragged<T> {
    fn from_iter<I: IntoIterator<Item = P>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.values.extend(part.as_ref());
            all.bounds.push(all.values.len());
            all
        })
    }
}
