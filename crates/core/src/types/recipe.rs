//! How a datatype was made, as decoding reports it.

use std::ops::Range;
use std::sync::Arc;

use ferry_datatype::TypeError;
use smallvec::SmallVec;

use super::Type;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    Named,
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    Resized,
    F90Integer,
    F90Real,
    F90Complex,
}

/// What an argument measures, which decides its C type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// An `int` in both forms of the constructor.
    Plain,
    Items,
    Bytes,
}

/// An argument of a constructor: a value, or an array of this length.
#[derive(Clone, Copy)]
pub enum Given {
    One(Unit, i64),
    Many(Unit, usize),
}

/// Where each argument is kept.
pub type Places<'a, const N: usize> = [&'a mut [i64]; N];

/// A constructor and its arguments.
pub struct Recipe {
    pub combiner: Combiner,
    /// Whether the large-count form was called.
    is_large: bool,
    /// Whether this only refers to the recipe of its one part.
    is_borrowed: bool,
    /// In the order of the parameters. Those of a subarray of three dimensions allocate nothing.
    arguments: SmallVec<[i64; 11]>,
    /// The arguments that are wider than an `int`. In every constructor they stand together.
    wide: Range<usize>,
    parts: SmallVec<[Arc<Type>; 3]>,
}

impl Recipe {
    #[inline(always)]
    pub fn new(combiner: Combiner, is_large: bool) -> Self {
        Self { combiner, is_large, is_borrowed: false, arguments: SmallVec::new(), wide: 0..0, parts: SmallVec::new() }
    }

    #[inline(always)]
    pub fn add_part(&mut self, part: Arc<Type>) {
        self.parts.push(part);
    }

    /// Notes the arguments. Returns the place of each, for the caller to fill in the arrays, and the parts.
    #[inline(always)]
    pub fn note<const N: usize>(&mut self, given: [Given; N]) -> Result<(Places<'_, N>, &[Arc<Type>])> {
        let total = given.iter().fold(0, |total: usize, given| total.saturating_add(given.len()));
        let fits = total <= self.arguments.inline_size();
        self.arguments = if fits { SmallVec::from_buf_and_len([0; _], total) } else { zeros(total)?.into() };
        let (mut places, mut rest, mut start) = ([(); N].map(|()| &mut [][..]), &mut self.arguments[..], 0);
        for index in 0..N {
            let (Given::One(unit, _) | Given::Many(unit, _)) = given[index];
            (places[index], rest) = rest.split_at_mut(given[index].len());
            if let Given::One(_, value) = given[index] {
                places[index][0] = value;
            }
            let end = start + given[index].len();
            if unit == Unit::Bytes || (unit == Unit::Items && self.is_large) {
                self.wide = if self.wide.is_empty() { start..end } else { self.wide.start..end };
            }
            start = end;
        }
        Ok((places, &self.parts))
    }

    pub(super) fn of_part(combiner: Combiner, part: &Arc<Type>) -> Self {
        let mut recipe = Self::new(combiner, false);
        recipe.add_part(part.clone());
        recipe
    }

    pub(super) fn of_integers(combiner: Combiner, integers: &[i64]) -> Self {
        let mut recipe = Self::new(combiner, false);
        recipe.arguments.extend_from_slice(integers);
        recipe
    }

    /// The recipe of `datatype`, which may be long, without a copy.
    pub(super) fn borrowed(datatype: &Arc<Type>) -> Self {
        let owner = if datatype.recipe.is_borrowed { &datatype.recipe.parts[0] } else { datatype };
        let mut recipe = Self::of_part(owner.recipe.combiner, owner);
        recipe.is_borrowed = true;
        recipe
    }

    pub(super) fn resolved(&self) -> &Recipe {
        if self.is_borrowed { &self.parts[0].recipe } else { self }
    }

    /// All but the types, in the order of the parameters.
    pub fn arguments(&self) -> &[i64] {
        &self.arguments
    }

    pub fn integers(&self) -> impl ExactSizeIterator<Item = i64> {
        let place = |index| if index < self.wide.start { index } else { index + self.wide.len() };
        (0..self.arguments.len() - self.wide.len()).map(move |index| self.arguments[place(index)])
    }

    pub fn addresses(&self) -> &[i64] {
        if self.is_large { &[] } else { &self.arguments[self.wide.clone()] }
    }

    pub fn large_counts(&self) -> &[i64] {
        if self.is_large { &self.arguments[self.wide.clone()] } else { &[] }
    }

    /// The types that it was made of.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Arc<Type>> {
        self.parts.iter().map(Type::equivalent)
    }
}

impl Given {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Given::One(..) => 1,
            Given::Many(_, len) => len,
        }
    }
}

fn zeros(len: usize) -> Result<Vec<i64>> {
    let mut zeros = Vec::new();
    zeros.try_reserve_exact(len).map_err(|_| TypeError::OutOfMemory)?;
    zeros.resize(len, 0);
    Ok(zeros)
}

/// Without recursion, since nothing limits a chain of duplicates.
impl Drop for Recipe {
    fn drop(&mut self) {
        while let Some(part) = self.parts.pop() {
            if let Some(mut last) = Arc::into_inner(part) {
                self.parts.append(&mut last.recipe.parts);
            }
        }
    }
}
