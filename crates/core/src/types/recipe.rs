//! How a datatype was made, as decoding reports it.

use std::sync::Arc;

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

/// A constructor and its arguments, each in the array that the standard gives to its C type.
pub struct Recipe {
    pub combiner: Combiner,
    pub integers: Vec<i64>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
    parts: Vec<Arc<Type>>,
    is_large: bool,
}

impl Recipe {
    pub fn new(combiner: Combiner, is_large: bool, parts: impl IntoIterator<Item = Arc<Type>>) -> Self {
        let parts = parts.into_iter().collect();
        Self { combiner, integers: Vec::new(), addresses: Vec::new(), large_counts: Vec::new(), parts, is_large }
    }

    /// Adds arguments that are an `int` in both forms of the constructor.
    pub fn integers(mut self, values: impl IntoIterator<Item = i64>) -> Self {
        self.integers.extend(values);
        self
    }

    /// Adds numbers of items.
    pub fn counts(mut self, values: &[usize]) -> Self {
        let array = if self.is_large { &mut self.large_counts } else { &mut self.integers };
        array.extend(values.iter().map(|&value| value as i64));
        self
    }

    /// Adds distances in items.
    pub fn steps(mut self, values: &[isize]) -> Self {
        let array = if self.is_large { &mut self.large_counts } else { &mut self.integers };
        array.extend(values.iter().map(|&value| value as i64));
        self
    }

    /// Adds distances in bytes.
    pub fn bytes(mut self, values: &[isize]) -> Self {
        let array = if self.is_large { &mut self.large_counts } else { &mut self.addresses };
        array.extend(values.iter().map(|&value| value as i64));
        self
    }

    /// The types that it was made of.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Arc<Type>> {
        self.parts.iter().map(Type::equivalent)
    }
}

/// Without recursion, since nothing limits a chain of duplicates.
impl Drop for Recipe {
    fn drop(&mut self) {
        while let Some(part) = self.parts.pop() {
            if let Some(mut inner) = Arc::into_inner(part).and_then(|part| Arc::into_inner(part.recipe)) {
                self.parts.append(&mut inner.parts);
            }
        }
    }
}
