//! How a datatype was made, as decoding reports it.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Type;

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

/// Some arguments of a constructor.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// These are an `int` in both forms of the constructor.
    Integers(&'a [i64]),
    /// Numbers of items.
    Counts(&'a [usize]),
    /// Distances in items.
    Steps(&'a [isize]),
    /// Distances in bytes.
    Bytes(&'a [isize]),
}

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
    pub fn new(
        combiner: Combiner,
        is_large: bool,
        given: &[Given<'_>],
        parts: impl IntoIterator<Item = Arc<Type>>,
    ) -> Self {
        let (arguments, parts) = (SmallVec::new(), SmallVec::from_iter(parts));
        let mut recipe = Self { combiner, is_large, is_borrowed: false, arguments, wide: 0..0, parts };
        recipe.note(given);
        recipe
    }

    #[inline(always)]
    fn note(&mut self, given: &[Given<'_>]) {
        let total = given.iter().map(|given| given.len()).sum();
        self.arguments = SmallVec::from_elem(0, total);
        let (arguments, mut start) = (&mut self.arguments[..], 0);
        for &given in given {
            let end = start + given.len();
            let places = arguments[start..end].iter_mut();
            match given {
                Given::Integers(values) => places.zip(values).for_each(|(place, &value)| *place = value),
                Given::Counts(values) => places.zip(values).for_each(|(place, &value)| *place = value as i64),
                Given::Steps(values) | Given::Bytes(values) => {
                    places.zip(values).for_each(|(place, &value)| *place = value as i64)
                }
            }
            if matches!(given, Given::Bytes(_)) || (self.is_large && !matches!(given, Given::Integers(_))) {
                self.wide = if self.wide.is_empty() { start..end } else { self.wide.start..end };
            }
            start = end;
        }
    }

    /// The recipe of `datatype`, which may be long, without a copy.
    pub(super) fn borrowed(datatype: &Arc<Type>) -> Self {
        let owner = if datatype.recipe.is_borrowed { &datatype.recipe.parts[0] } else { datatype };
        let mut recipe = Self::new(owner.recipe.combiner, false, &[], [owner.clone()]);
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

impl Given<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Given::Integers(values) => values.len(),
            Given::Counts(values) => values.len(),
            Given::Steps(values) | Given::Bytes(values) => values.len(),
        }
    }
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
