//! Datatypes as programs hold them: a type map, with its recipe, name and attributes.

mod fortran;
mod recipe;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use ferry_datatype::{Datatype, Predefined};
pub use fortran::{FortranKinds, TypeClass};
pub use recipe::{Combiner, Given, Places, Recipe, Unit};

use crate::attribute::{self, Attributes, Cached};
use crate::ensure;
use crate::error::Result;
use crate::name::{Name, Named};
use crate::object::Identity;

pub struct Type {
    identity: Identity,
    map: Datatype,
    /// Zero until it is committed. Then fewer items than this surely fit in a message.
    plain_counts: AtomicUsize,
    recipe: Recipe,
    name: Name,
    attributes: Attributes<Type>,
}

crate::object!(Type);

impl Named for Type {
    fn name_slot(&self) -> &Name {
        &self.name
    }
}

impl Cached for Type {
    fn attributes(&self) -> &Attributes<Type> {
        &self.attributes
    }
}

#[inline(always)]
fn plain_counts(map: &Datatype) -> usize {
    (ferry_engine::MAX_SIZE >> (map.size() | 1).ilog2() >> 1) + 1
}

impl Type {
    #[inline(always)]
    fn new(identity: Identity, map: Datatype, committed: bool, recipe: Recipe) -> Arc<Type> {
        let (name, attributes) = Default::default();
        let plain_counts = AtomicUsize::new(if committed { plain_counts(&map) } else { 0 });
        Arc::new(Type { identity, map, plain_counts, recipe, name, attributes })
    }

    pub fn named(which: Predefined) -> &'static Arc<Type> {
        static MADE: [OnceLock<Arc<Type>>; Predefined::ALL.len()] = [const { OnceLock::new() }; _];
        MADE[which as usize].get_or_init(|| {
            let recipe = Recipe::new(Combiner::Named, false);
            Type::new(Identity::predefined(which.name()), which.into(), true, recipe)
        })
    }

    pub fn predefined(which: Predefined) -> Arc<Type> {
        Type::named(which).clone()
    }

    #[inline(always)]
    pub fn derived(map: Datatype, recipe: Recipe) -> Arc<Type> {
        Type::new(Identity::default(), map, false, recipe)
    }

    /// The pair type for `MPI_MINLOC` and `MPI_MAXLOC`, if there is one.
    pub fn pair_of(value: &Type, index: &Type) -> Option<Arc<Type>> {
        let parts = (value.map.as_predefined()?, index.map.as_predefined()?);
        let fits = |which: &Predefined| which.pair().is_some_and(|(value, index, _)| (value, index) == parts);
        let is_standard = |which: &Predefined| !matches!(which, Predefined::TwoComplex | Predefined::TwoDoubleComplex);
        Predefined::ALL.iter().copied().find(fits).filter(is_standard).map(Type::predefined)
    }

    #[inline(always)]
    pub fn map(&self) -> &Datatype {
        &self.map
    }

    #[inline(always)]
    pub fn is_committed(&self) -> bool {
        self.takes(0)
    }

    /// Whether it is committed, and so many items are far from too long for a message.
    #[inline(always)]
    pub fn takes(&self, count: usize) -> bool {
        count < self.plain_counts.load(Relaxed)
    }

    pub fn recipe(&self) -> &Recipe {
        self.recipe.resolved()
    }

    /// Whether it is named, or stands for a Fortran kind.
    pub fn is_predefined(&self) -> bool {
        use Combiner::*;
        matches!(self.recipe.combiner, Named | F90Integer | F90Real | F90Complex)
    }

    /// The type map is compiled on its first use.
    #[inline]
    pub fn commit(&self) {
        self.plain_counts.store(plain_counts(&self.map), Relaxed);
    }

    /// The same type map, with no name or attributes.
    fn twin(&self, recipe: Recipe) -> Arc<Type> {
        Type::new(Identity::default(), self.map.clone(), self.is_committed(), recipe)
    }

    /// What a query gives to the program. A derived type comes as a new object, whose freeing leaves this one alone.
    pub fn equivalent(self: &Arc<Self>) -> Arc<Type> {
        if self.is_predefined() { self.clone() } else { self.twin(Recipe::borrowed(self)) }
    }

    pub fn duplicate(self: &Arc<Self>) -> Result<Arc<Type>> {
        let copy = self.twin(Recipe::of_part(Combiner::Dup, self));
        attribute::copy_all(self, &copy)?;
        Ok(copy)
    }

    /// What freeing does before the handle goes.
    #[inline]
    pub fn retire(self: &Arc<Self>) -> Result<()> {
        ensure!(
            !self.is_predefined(),
            Type,
            "datatype stands for a Fortran kind: it is predefined and cannot be freed"
        );
        attribute::delete_all(self)
    }
}
