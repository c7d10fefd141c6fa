//! The datatypes for Fortran's kinds, as gfortran selects them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferry_datatype::Predefined::{self, *};

use super::{Combiner, Recipe, Type};
use crate::error::Result;
use crate::sync::Mutex;
use crate::{ensure, error};

/// Each kind with its decimal range.
const INTEGERS: [(i64, Predefined); 5] = [(2, Integer1), (4, Integer2), (9, Integer4), (18, Integer8), (38, Integer16)];

/// Each kind with its decimal precision and range, as a real and as a complex number.
const REALS: &[(i64, i64, Predefined, Predefined)] = &[
    (6, 37, Real4, Complex8),
    (15, 307, Real8, Complex16),
    #[cfg(target_arch = "x86_64")]
    (18, 4931, LongDouble, CLongDoubleComplex),
    (33, 4931, Real16, Complex32),
];

#[derive(Clone, Copy, Debug)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
}

impl TypeClass {
    pub fn of_size(self, size: usize) -> Result<Arc<Type>> {
        let sized: &[Predefined] = match self {
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
        };
        let found = sized.iter().copied().find(|which| which.size() == size);
        found.map(Type::predefined).ok_or_else(|| error!(Arg, "size is {size}: no {self:?} type has that many bytes"))
    }
}

type Key = (Predefined, Vec<i64>);

/// Such a type is never freed, so the same arguments give the same one.
pub struct FortranKinds(Mutex<BTreeMap<Key, Arc<Type>>>);

impl FortranKinds {
    pub(crate) const fn none() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn integer(&self, r: i64) -> Result<Arc<Type>> {
        let kind = INTEGERS.iter().find(|(range, _)| r <= *range);
        let (_, which) = kind.ok_or_else(|| error!(Arg, "r is {r}: no kind of integer has that range"))?;
        Ok(self.parameterized(Combiner::F90Integer, *which, vec![r]))
    }

    /// `undefined` is the negative value by which the program leaves `p` or `r` out.
    pub fn real(&self, p: i64, r: i64, undefined: i64) -> Result<Arc<Type>> {
        Ok(self.parameterized(Combiner::F90Real, real_and_complex(p, r, undefined)?.0, vec![p, r]))
    }

    pub fn complex(&self, p: i64, r: i64, undefined: i64) -> Result<Arc<Type>> {
        Ok(self.parameterized(Combiner::F90Complex, real_and_complex(p, r, undefined)?.1, vec![p, r]))
    }

    fn parameterized(&self, combiner: Combiner, which: Predefined, arguments: Vec<i64>) -> Arc<Type> {
        let make = |(_, arguments): &Key| Type::named(which).twin(Recipe::of_integers(combiner, arguments));
        self.0.lock().entry((which, arguments)).or_insert_with_key(make).clone()
    }
}

fn real_and_complex(p: i64, r: i64, undefined: i64) -> Result<(Predefined, Predefined)> {
    ensure!((p, r) != (undefined, undefined), Arg, "p and r are both MPI_UNDEFINED");
    let kind = REALS.iter().find(|(precision, range, ..)| p <= *precision && r <= *range);
    let &(.., real, complex) = kind.ok_or_else(|| error!(Arg, "p is {p} and r is {r}: no kind of real has both"))?;
    Ok((real, complex))
}
