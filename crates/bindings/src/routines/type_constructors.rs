//! Datatype constructors. Each makes the type map, and notes its arguments in the order that decoding gives them back.

use ferry_core::types::{self, Combiner, Recipe, TypeClass};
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

pub fn type_contiguous(Count(count): Count, old: Ref<Type>, new: New, is_large: bool) -> Result<()> {
    let recipe = Recipe::new(Combiner::Contiguous, is_large, [old.share()]).counts(&[count]);
    new.write(Type::derived(Datatype::contiguous(count, old.map())?, recipe))
}

pub fn type_vector(
    Count(count): Count,
    length: usize,
    stride: isize,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let recipe = Recipe::new(Combiner::Vector, is_large, [old.share()]).counts(&[count, length]).steps(&[stride]);
    // A lone block has no use for its stride, however large.
    let stride = if count > 1 { old.map().bytes_across(stride)? } else { 0 };
    new.write(Type::derived(Datatype::hvector(count, length, stride, old.map())?, recipe))
}

pub fn type_create_hvector(
    Count(count): Count,
    length: usize,
    stride: isize,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let recipe = Recipe::new(Combiner::Hvector, is_large, [old.share()]).counts(&[count, length]).bytes(&[stride]);
    new.write(Type::derived(Datatype::hvector(count, length, stride, old.map())?, recipe))
}

fn in_bytes(steps: &[isize], old: &Type) -> Result<Vec<isize>> {
    Ok(steps.iter().map(|&step| old.map().bytes_across(step)).collect::<Result<_, _>>()?)
}

pub fn type_indexed(
    Count(count): Count,
    lengths: Array<usize>,
    steps: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let (lengths, steps) = (lengths.read(count)?, steps.read(count)?);
    let recipe =
        Recipe::new(Combiner::Indexed, is_large, [old.share()]).counts(&[count]).counts(&lengths).steps(&steps);
    new.write(Type::derived(Datatype::hindexed(&lengths, &in_bytes(&steps, &old)?, old.map())?, recipe))
}

pub fn type_create_hindexed(
    Count(count): Count,
    lengths: Array<usize>,
    offsets: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let (lengths, offsets) = (lengths.read(count)?, offsets.read(count)?);
    let recipe = Recipe::new(Combiner::Hindexed, is_large, [old.share()]).counts(&[count]).counts(&lengths);
    new.write(Type::derived(Datatype::hindexed(&lengths, &offsets, old.map())?, recipe.bytes(&offsets)))
}

pub fn type_create_indexed_block(
    Count(count): Count,
    length: usize,
    steps: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let steps = steps.read(count)?;
    let recipe = Recipe::new(Combiner::IndexedBlock, is_large, [old.share()]).counts(&[count, length]).steps(&steps);
    new.write(Type::derived(Datatype::hindexed_block(length, &in_bytes(&steps, &old)?, old.map())?, recipe))
}

pub fn type_create_hindexed_block(
    Count(count): Count,
    length: usize,
    offsets: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let offsets = offsets.read(count)?;
    let recipe = Recipe::new(Combiner::HindexedBlock, is_large, [old.share()]).counts(&[count, length]).bytes(&offsets);
    new.write(Type::derived(Datatype::hindexed_block(length, &offsets, old.map())?, recipe))
}

pub fn type_create_struct(
    Count(count): Count,
    lengths: Array<usize>,
    offsets: Array<isize>,
    types: Array<Ref<Type>>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let (lengths, offsets, types) = (lengths.read(count)?, offsets.read(count)?, types.read(count)?);
    let maps: Vec<_> = types.iter().map(|part| part.map().clone()).collect();
    let recipe =
        Recipe::new(Combiner::Struct, is_large, types.iter().map(Ref::share)).counts(&[count]).counts(&lengths);
    new.write(Type::derived(Datatype::structure(&lengths, &offsets, &maps)?, recipe.bytes(&offsets)))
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
    let (sizes, subsizes, starts) = (sizes.read(ndims)?, subsizes.read(ndims)?, starts.read(ndims)?);
    let recipe = Recipe::new(Combiner::Subarray, is_large, [old.share()]).integers([ndims as i64]);
    let recipe = recipe.counts(&sizes).counts(&subsizes).counts(&starts).integers([order.encode()?]);
    new.write(Type::derived(Datatype::subarray(&sizes, &subsizes, &starts, order, old.map())?, recipe))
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
    let (gsizes, distribs) = (gsizes.read(ndims)?, distribs.read(ndims)?);
    let (dargs, psizes) = (dargs.read(ndims)?, psizes.read(ndims)?);
    let dealt = (0..ndims).map(|axis| distribution(axis, distribs[axis], dargs[axis])).collect::<Result<Vec<_>>>()?;
    let map = Datatype::darray(size, rank, &gsizes, &dealt, &psizes, order, old.map())?;
    let recipe = Recipe::new(Combiner::Darray, is_large, [old.share()])
        .integers([size, rank, ndims].map(|value| value as i64))
        .counts(&gsizes)
        .integers(distribs.into_iter().map(Encode::encode).collect::<Result<Vec<_>>>()?)
        .integers(dargs)
        .integers(psizes.into_iter().map(|value| value as i64))
        .integers([order.encode()?]);
    new.write(Type::derived(map, recipe))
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
    let recipe = Recipe::new(Combiner::Resized, is_large, [old.share()]).bytes(&[lb, extent]);
    new.write(Type::derived(Datatype::resized(old.map(), lb, extent)?, recipe))
}

pub fn type_create_f90_integer(r: i64, new: New) -> Result<()> {
    new.write(types::fortran_integer(r)?)
}

pub fn type_create_f90_real(p: i64, r: i64, new: New) -> Result<()> {
    new.write(types::fortran_real(p, r, c::UNDEFINED.value())?)
}

pub fn type_create_f90_complex(p: i64, r: i64, new: New) -> Result<()> {
    new.write(types::fortran_complex(p, r, c::UNDEFINED.value())?)
}

pub fn type_match_size(class: TypeClass, size: usize, datatype: New) -> Result<()> {
    datatype.write(class.of_size(size)?)
}

pub fn type_get_value_index(value: Ref<Type>, index: Ref<Type>, pair: Out<Option<Arc<Type>>>) -> Result<()> {
    pair.write(Type::pair_of(&value, &index))
}
