//! Datatype constructors. Each makes the type map, and notes its arguments in the order that decoding gives them back.

use bytemuck::Pod;
use ferry_core::types::Given::{self, One};
use ferry_core::types::Unit::{self, Bytes, Items, Plain};
use ferry_core::types::{Combiner, Places, Recipe, TypeClass};
use ferry_datatype::{Datatype, Distribution, Order};

use super::prelude::*;

type New = Out<Arc<Type>>;

#[derive(Clone, Copy)]
pub enum Distrib {
    Block,
    Cyclic,
    Whole,
}

enumeration!(Distrib, Arg, { Block = DISTRIBUTE_BLOCK, Cyclic = DISTRIBUTE_CYCLIC, Whole = DISTRIBUTE_NONE });
enumeration!(Order, Arg, { C = ORDER_C, Fortran = ORDER_FORTRAN });
enumeration!(TypeClass, Arg, { Integer = TYPECLASS_INTEGER, Real = TYPECLASS_REAL, Complex = TYPECLASS_COMPLEX });

/// Makes a type of items of `old`. `build` gets the place of each argument in the recipe, to read the arrays into.
#[inline(always)]
fn derive<const N: usize>(
    combiner: Combiner,
    is_large: bool,
    old: &Ref<Type>,
    given: [Given; N],
    new: New,
    build: impl FnOnce(Places<'_, N>) -> Result<Datatype>,
) -> Result<()> {
    let mut recipe = Recipe::new(combiner, is_large);
    recipe.add_part(old.share());
    let map = build(recipe.note(given)?.0)?;
    new.write(Type::derived(map, recipe))
}

fn plain(value: usize) -> Given {
    One(Plain, value as i64)
}

fn items(count: usize) -> Given {
    One(Items, count as i64)
}

#[inline(always)]
fn many<T>(unit: Unit, array: &Array<T>, len: usize) -> Result<Given> {
    array.check_room(len).map(|()| Given::Many(unit, len))
}

#[inline(always)]
fn read<'a, T: Decode + Pod>(array: &Array<T>, place: &'a mut [i64]) -> Result<&'a [T]> {
    let values = bytemuck::cast_slice_mut(place);
    for (index, value) in values.iter_mut().enumerate() {
        *value = array.get(index)?;
    }
    Ok(values)
}

pub fn type_contiguous(Count(count): Count, old: Ref<Type>, new: New, is_large: bool) -> Result<()> {
    derive(Combiner::Contiguous, is_large, &old, [items(count)], new, |_| Ok(Datatype::contiguous(count, old.map())?))
}

pub fn type_vector(
    Count(count): Count,
    length: usize,
    stride: isize,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    derive(Combiner::Vector, is_large, &old, [items(count), items(length), One(Items, stride as i64)], new, |_| {
        // A lone block has no use for its stride, however large.
        let stride = if count > 1 { old.map().bytes_across(stride)? } else { 0 };
        Ok(Datatype::hvector(count, length, stride, old.map())?)
    })
}

pub fn type_create_hvector(
    Count(count): Count,
    length: usize,
    stride: isize,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    derive(Combiner::Hvector, is_large, &old, [items(count), items(length), One(Bytes, stride as i64)], new, |_| {
        Ok(Datatype::hvector(count, length, stride, old.map())?)
    })
}

pub fn type_indexed(
    Count(count): Count,
    lengths: Array<usize>,
    steps: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [items(count), many(Items, &lengths, count)?, many(Items, &steps, count)?];
    derive(Combiner::Indexed, is_large, &old, given, new, |[_, first, second]| {
        Ok(Datatype::indexed(read(&lengths, first)?, read(&steps, second)?, old.map())?)
    })
}

pub fn type_create_hindexed(
    Count(count): Count,
    lengths: Array<usize>,
    offsets: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [items(count), many(Items, &lengths, count)?, many(Bytes, &offsets, count)?];
    derive(Combiner::Hindexed, is_large, &old, given, new, |[_, first, second]| {
        Ok(Datatype::hindexed(read(&lengths, first)?, read(&offsets, second)?, old.map())?)
    })
}

pub fn type_create_indexed_block(
    Count(count): Count,
    length: usize,
    steps: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [items(count), items(length), many(Items, &steps, count)?];
    derive(Combiner::IndexedBlock, is_large, &old, given, new, |[.., place]| {
        Ok(Datatype::indexed_block(length, read(&steps, place)?, old.map())?)
    })
}

pub fn type_create_hindexed_block(
    Count(count): Count,
    length: usize,
    offsets: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [items(count), items(length), many(Bytes, &offsets, count)?];
    derive(Combiner::HindexedBlock, is_large, &old, given, new, |[.., place]| {
        Ok(Datatype::hindexed_block(length, read(&offsets, place)?, old.map())?)
    })
}

pub fn type_create_struct(
    Count(count): Count,
    lengths: Array<usize>,
    offsets: Array<isize>,
    types: Array<Ref<Type>>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [items(count), many(Items, &lengths, count)?, many(Bytes, &offsets, count)?];
    let mut recipe = Recipe::new(Combiner::Struct, is_large);
    for index in 0..count {
        recipe.add_part(types.get(index)?.share());
    }
    let ([_, first, second], parts) = recipe.note(given)?;
    let map =
        Datatype::structure(read(&lengths, first)?, read(&offsets, second)?, parts.iter().map(|part| part.map()))?;
    new.write(Type::derived(map, recipe))
}

pub fn type_create_subarray(
    ndims: usize,
    sizes: Array<usize>,
    subsizes: Array<usize>,
    starts: Array<usize>,
    order: Order,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [
        plain(ndims),
        many(Items, &sizes, ndims)?,
        many(Items, &subsizes, ndims)?,
        many(Items, &starts, ndims)?,
        One(Plain, order.encode()?),
    ];
    derive(Combiner::Subarray, is_large, &old, given, new, |[_, first, second, third, _]| {
        Ok(Datatype::subarray(read(&sizes, first)?, read(&subsizes, second)?, read(&starts, third)?, order, old.map())?)
    })
}

pub fn type_create_darray(
    size: usize,
    rank: usize,
    ndims: usize,
    gsizes: Array<usize>,
    distribs: Array<Distrib>,
    dargs: Array<i64>,
    psizes: Array<usize>,
    order: Order,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let given = [
        plain(size),
        plain(rank),
        plain(ndims),
        many(Items, &gsizes, ndims)?,
        many(Plain, &distribs, ndims)?,
        many(Plain, &dargs, ndims)?,
        many(Plain, &psizes, ndims)?,
        One(Plain, order.encode()?),
    ];
    derive(Combiner::Darray, is_large, &old, given, new, |[.., first, second, third, fourth, _]| {
        let (gsizes, dargs, psizes) = (read(&gsizes, first)?, read(&dargs, third)?, read(&psizes, fourth)?);
        let mut dealt = Vec::with_capacity(ndims);
        for (axis, noted) in second.iter_mut().enumerate() {
            let distrib = distribs.get(axis)?;
            *noted = distrib.encode()?;
            dealt.push(distribution(axis, distrib, dargs[axis])?);
        }
        Ok(Datatype::darray(size, rank, gsizes, &dealt, psizes, order, old.map())?)
    })
}

fn distribution(axis: usize, distrib: Distrib, darg: i64) -> Result<Distribution> {
    let given = (darg != c::DISTRIBUTE_DFLT_DARG.value()).then(|| usize::decode(darg));
    let block = given.transpose().map_err(|error| error.argument(format_args!("array_of_dargs[{axis}]"), darg));
    Ok(match distrib {
        Distrib::Block => Distribution::Block(block?),
        Distrib::Cyclic => Distribution::Cyclic(block?),
        Distrib::Whole => Distribution::None,
    })
}

pub fn type_create_resized(old: Ref<Type>, lb: isize, extent: isize, new: New, is_large: bool) -> Result<()> {
    derive(Combiner::Resized, is_large, &old, [One(Bytes, lb as i64), One(Bytes, extent as i64)], new, |_| {
        Ok(Datatype::resized(old.map(), lb, extent)?)
    })
}

pub fn type_create_f90_integer(r: i64, new: New) -> Result<()> {
    new.write(LIBRARY.fortran_kinds.integer(r)?)
}

pub fn type_create_f90_real(p: i64, r: i64, new: New) -> Result<()> {
    new.write(LIBRARY.fortran_kinds.real(p, r, c::UNDEFINED.value())?)
}

pub fn type_create_f90_complex(p: i64, r: i64, new: New) -> Result<()> {
    new.write(LIBRARY.fortran_kinds.complex(p, r, c::UNDEFINED.value())?)
}

pub fn type_match_size(class: TypeClass, size: usize, datatype: New) -> Result<()> {
    datatype.write(class.of_size(size)?)
}

pub fn type_get_value_index(value: Ref<Type>, index: Ref<Type>, pair: Out<Option<Arc<Type>>>) -> Result<()> {
    pair.write(Type::pair_of(&value, &index))
}
