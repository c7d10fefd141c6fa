//! Datatype constructors. Each makes the type map, and notes its arguments in the order that decoding gives them back.

use ferry_core::types::Given::{Bytes, Counts, Integers, Steps};
use ferry_core::types::{self, Combiner, Recipe, TypeClass};
use ferry_datatype::{Datatype, Distribution, Order, TypeError};
use smallvec::SmallVec;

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

/// Reads an array of integers. A short one allocates nothing.
#[inline(always)]
fn read<T: Decode + Copy + Default>(array: Array<T>, len: usize) -> Result<SmallVec<[T; 8]>> {
    array.check_room(len)?;
    let mut values = SmallVec::from_buf_and_len([T::default(); _], len.min(8));
    if len > values.len() {
        let mut long = Vec::new();
        long.try_reserve_exact(len).map_err(|_| TypeError::OutOfMemory)?;
        long.resize(len, T::default());
        values = long.into();
    }
    for (index, value) in values.iter_mut().enumerate() {
        *value = array.get(index)?;
    }
    Ok(values)
}

pub fn type_contiguous(Count(count): Count, old: Ref<Type>, new: New, is_large: bool) -> Result<()> {
    let map = Datatype::contiguous(count, old.map())?;
    new.write(Type::derived(map, Recipe::new(Combiner::Contiguous, is_large, &[Counts(&[count])], [old.share()])))
}

pub fn type_vector(
    Count(count): Count,
    length: usize,
    stride: isize,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    // A lone block has no use for its stride, however large.
    let bytes = if count > 1 { old.map().bytes_across(stride)? } else { 0 };
    let map = Datatype::hvector(count, length, bytes, old.map())?;
    let given = [Counts(&[count, length]), Steps(&[stride])];
    new.write(Type::derived(map, Recipe::new(Combiner::Vector, is_large, &given, [old.share()])))
}

pub fn type_create_hvector(
    Count(count): Count,
    length: usize,
    stride: isize,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let map = Datatype::hvector(count, length, stride, old.map())?;
    let given = [Counts(&[count, length]), Bytes(&[stride])];
    new.write(Type::derived(map, Recipe::new(Combiner::Hvector, is_large, &given, [old.share()])))
}

pub fn type_indexed(
    Count(count): Count,
    lengths: Array<usize>,
    steps: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let (lengths, steps) = (read(lengths, count)?, read(steps, count)?);
    let map = Datatype::indexed(&lengths, &steps, old.map())?;
    let given = [Counts(&[count]), Counts(&lengths), Steps(&steps)];
    new.write(Type::derived(map, Recipe::new(Combiner::Indexed, is_large, &given, [old.share()])))
}

pub fn type_create_hindexed(
    Count(count): Count,
    lengths: Array<usize>,
    offsets: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let (lengths, offsets) = (read(lengths, count)?, read(offsets, count)?);
    let map = Datatype::hindexed(&lengths, &offsets, old.map())?;
    let given = [Counts(&[count]), Counts(&lengths), Bytes(&offsets)];
    new.write(Type::derived(map, Recipe::new(Combiner::Hindexed, is_large, &given, [old.share()])))
}

pub fn type_create_indexed_block(
    Count(count): Count,
    length: usize,
    steps: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let steps = read(steps, count)?;
    let map = Datatype::indexed_block(length, &steps, old.map())?;
    let given = [Counts(&[count, length]), Steps(&steps)];
    new.write(Type::derived(map, Recipe::new(Combiner::IndexedBlock, is_large, &given, [old.share()])))
}

pub fn type_create_hindexed_block(
    Count(count): Count,
    length: usize,
    offsets: Array<isize>,
    old: Ref<Type>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let offsets = read(offsets, count)?;
    let map = Datatype::hindexed_block(length, &offsets, old.map())?;
    let given = [Counts(&[count, length]), Bytes(&offsets)];
    new.write(Type::derived(map, Recipe::new(Combiner::HindexedBlock, is_large, &given, [old.share()])))
}

pub fn type_create_struct(
    Count(count): Count,
    lengths: Array<usize>,
    offsets: Array<isize>,
    types: Array<Ref<Type>>,
    new: New,
    is_large: bool,
) -> Result<()> {
    let (lengths, offsets, types) = (read(lengths, count)?, read(offsets, count)?, types.read(count)?);
    let map = Datatype::structure(&lengths, &offsets, types.iter().map(|part| part.map()))?;
    let given = [Counts(&[count]), Counts(&lengths), Bytes(&offsets)];
    new.write(Type::derived(map, Recipe::new(Combiner::Struct, is_large, &given, types.iter().map(Ref::share))))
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
    let (sizes, subsizes, starts) = (read(sizes, ndims)?, read(subsizes, ndims)?, read(starts, ndims)?);
    let map = Datatype::subarray(&sizes, &subsizes, &starts, order, old.map())?;
    let given =
        [Integers(&[ndims as i64]), Counts(&sizes), Counts(&subsizes), Counts(&starts), Integers(&[order.encode()?])];
    new.write(Type::derived(map, Recipe::new(Combiner::Subarray, is_large, &given, [old.share()])))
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
    let (gsizes, distribs) = (read(gsizes, ndims)?, distribs.read(ndims)?);
    let (dargs, psizes) = (read(dargs, ndims)?, read(psizes, ndims)?);
    let dealt = (0..ndims).map(|axis| distribution(axis, distribs[axis], dargs[axis])).collect::<Result<Vec<_>>>()?;
    let map = Datatype::darray(size, rank, &gsizes, &dealt, &psizes, order, old.map())?;
    let distribs = distribs.into_iter().map(Encode::encode).collect::<Result<Vec<_>>>()?;
    let psizes: Vec<_> = psizes.iter().map(|&processes| processes as i64).collect();
    let given = [
        Integers(&[size, rank, ndims].map(|value| value as i64)),
        Counts(&gsizes),
        Integers(&distribs),
        Integers(&dargs),
        Integers(&psizes),
        Integers(&[order.encode()?]),
    ];
    new.write(Type::derived(map, Recipe::new(Combiner::Darray, is_large, &given, [old.share()])))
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
    let map = Datatype::resized(old.map(), lb, extent)?;
    new.write(Type::derived(map, Recipe::new(Combiner::Resized, is_large, &[Bytes(&[lb, extent])], [old.share()])))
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
