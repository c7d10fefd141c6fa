//! Datatypes: their lives, sizes and bounds, and decoding.

use ferry_core::types::{Combiner, Recipe};

use super::prelude::*;

enumeration!(Combiner, Arg, {
    Named = COMBINER_NAMED, Dup = COMBINER_DUP, Contiguous = COMBINER_CONTIGUOUS, Vector = COMBINER_VECTOR,
    Hvector = COMBINER_HVECTOR, Indexed = COMBINER_INDEXED, Hindexed = COMBINER_HINDEXED,
    IndexedBlock = COMBINER_INDEXED_BLOCK, HindexedBlock = COMBINER_HINDEXED_BLOCK, Struct = COMBINER_STRUCT,
    Subarray = COMBINER_SUBARRAY, Darray = COMBINER_DARRAY, Resized = COMBINER_RESIZED,
    F90Integer = COMBINER_F90_INTEGER, F90Real = COMBINER_F90_REAL, F90Complex = COMBINER_F90_COMPLEX,
});

pub fn type_commit(datatype: InOut<Ref<Type>>) -> Result<()> {
    datatype.read()?.commit();
    Ok(())
}

pub fn type_dup(old: Ref<Type>, new: Out<Arc<Type>>) -> Result<()> {
    new.write(old.share().duplicate()?)
}

pub fn type_free(datatype: InOut<Ref<Type>>) -> Result<()> {
    datatype.freeable()?.retire()?;
    datatype.free()
}

#[inline(always)]
pub fn type_size(datatype: Lent<Type>, size: Out<Option<usize>>) -> Result<()> {
    size.write_if_it_fits(Some(datatype.map().size()))
}

#[inline(always)]
pub fn type_get_extent(datatype: Lent<Type>, lb: Out<isize>, extent: Out<isize>) -> Result<()> {
    lb.write(datatype.map().lower_bound())?;
    extent.write(datatype.map().extent())
}

#[inline(always)]
pub fn type_get_true_extent(datatype: Lent<Type>, lb: Out<isize>, extent: Out<isize>) -> Result<()> {
    lb.write(datatype.map().true_lower_bound())?;
    extent.write(datatype.map().true_extent())
}

#[inline(always)]
pub fn type_extent(datatype: Lent<Type>, extent: Out<isize>) -> Result<()> {
    extent.write(datatype.map().extent())
}

#[inline(always)]
pub fn type_lb(datatype: Lent<Type>, displacement: Out<isize>) -> Result<()> {
    displacement.write(datatype.map().lower_bound())
}

#[inline(always)]
pub fn type_ub(datatype: Lent<Type>, displacement: Out<isize>) -> Result<()> {
    displacement.write(datatype.map().lower_bound() + datatype.map().extent())
}

pub fn get_address(location: Address, address: Out<usize>) -> Result<()> {
    address.write(location.get())
}

pub fn aint_add(base: i64, disp: i64) -> Result<i64> {
    Ok(base.wrapping_add(disp))
}

pub fn aint_diff(addr1: i64, addr2: i64) -> Result<i64> {
    Ok(addr1.wrapping_sub(addr2))
}

fn without_large_counts(recipe: &Recipe) -> Result<&Recipe> {
    ensure!(
        recipe.large_counts().is_empty(),
        Type,
        "datatype was made by a _c constructor; use this routine's _c form"
    );
    Ok(recipe)
}

pub fn type_get_envelope(
    datatype: Ref<Type>,
    integers: Out<usize>,
    addresses: Out<usize>,
    datatypes: Out<usize>,
    combiner: Out<Combiner>,
) -> Result<()> {
    write_envelope(without_large_counts(datatype.recipe())?, [integers, addresses, datatypes], combiner)
}

pub fn type_get_envelope_c(
    datatype: Ref<Type>,
    integers: Out<usize>,
    addresses: Out<usize>,
    large_counts: Out<usize>,
    datatypes: Out<usize>,
    combiner: Out<Combiner>,
) -> Result<()> {
    large_counts.write(datatype.recipe().large_counts().len())?;
    write_envelope(datatype.recipe(), [integers, addresses, datatypes], combiner)
}

fn write_envelope(
    recipe: &Recipe,
    [integers, addresses, datatypes]: [Out<usize>; 3],
    combiner: Out<Combiner>,
) -> Result<()> {
    integers.write(recipe.integers().len())?;
    addresses.write(recipe.addresses().len())?;
    datatypes.write(recipe.parts().len())?;
    combiner.write(recipe.combiner)
}

pub fn type_get_contents(
    datatype: Ref<Type>,
    max_integers: usize,
    max_addresses: usize,
    max_datatypes: usize,
    integers: Array<i64>,
    addresses: Array<i64>,
    datatypes: Array<Arc<Type>>,
) -> Result<()> {
    let recipe = without_large_counts(datatype.recipe())?;
    write_contents(recipe, (integers, max_integers), (addresses, max_addresses), (datatypes, max_datatypes))
}

pub fn type_get_contents_c(
    datatype: Ref<Type>,
    max_integers: usize,
    max_addresses: usize,
    max_large_counts: usize,
    max_datatypes: usize,
    integers: Array<i64>,
    addresses: Array<i64>,
    large_counts: Array<i64>,
    datatypes: Array<Arc<Type>>,
) -> Result<()> {
    let recipe = datatype.recipe();
    fill("max_large_counts", (large_counts, max_large_counts), recipe.large_counts().iter().copied())?;
    write_contents(recipe, (integers, max_integers), (addresses, max_addresses), (datatypes, max_datatypes))
}

/// An array and how many items it holds.
type Room<T> = (Array<T>, usize);

fn write_contents(recipe: &Recipe, integers: Room<i64>, addresses: Room<i64>, types: Room<Arc<Type>>) -> Result<()> {
    ensure!(recipe.combiner != Combiner::Named, Type, "datatype is a named predefined type, which has no contents");
    fill("max_integers", integers, recipe.integers())?;
    fill("max_addresses", addresses, recipe.addresses().iter().copied())?;
    fill("max_datatypes", types, recipe.parts())
}

fn fill<T: Encode>(name: &str, (array, room): Room<T>, values: impl ExactSizeIterator<Item = T>) -> Result<()> {
    ensure!(values.len() <= room, Arg, "{name} is {room}, but the datatype's envelope asks for {}", values.len());
    array.write(values)
}
