//! Groups.

use ferry_core::group::{Comparison, Selection};

use super::prelude::*;

enumeration!(Comparison, Arg, { Identical = IDENT, Congruent = CONGRUENT, Similar = SIMILAR, Unequal = UNEQUAL });

type NewGroup = Out<Arc<Group>>;

/// The first lookup of a predefined handle allocates, which a signal handler must not do.
pub fn prepare_empty_group() -> Result<()> {
    Ref::<Group>::decode(c::GROUP_EMPTY.value()).map(drop)
}

#[inline(always)]
pub fn group_size(group: Lent<Group>, size: Out<usize>) -> Result<()> {
    size.write(group.size())
}

#[inline(always)]
pub fn group_rank(group: Lent<Group>, rank: Out<Option<usize>>) -> Result<()> {
    rank.write(group.rank())
}

#[inline(always)]
pub fn group_translate_ranks(
    from: Lent<Group>,
    n: usize,
    ranks: Array<Rank>,
    to: Lent<Group>,
    found: Array<i64>,
) -> Result<()> {
    (0..n).try_for_each(|nth| {
        found.set(nth, from.translate(ranks.get(nth)?, &to)?.map_or(Ok(c::UNDEFINED.value()), Encode::encode)?)
    })
}

#[inline(always)]
pub fn group_compare(group1: Lent<Group>, group2: Lent<Group>, result: Out<Comparison>) -> Result<()> {
    result.write(group1.compare(&group2))
}

pub fn group_union(group1: Lent<Group>, group2: Lent<Group>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(group1.union(&group2))
}

pub fn group_intersection(group1: Lent<Group>, group2: Lent<Group>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(group1.intersection(&group2))
}

pub fn group_difference(group1: Lent<Group>, group2: Lent<Group>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(group1.difference(&group2))
}

/// Keeps a wild count from being used to read the program's array.
fn checked_count(group: &Group, n: usize) -> Result<usize> {
    ensure!(n <= group.size(), Arg, "n is {n}: the group's size is only {}", group.size());
    Ok(n)
}

fn listed(group: &Group, n: usize, ranks: Array<i64>) -> Result<Selection<'_>> {
    group.select(ranks.read(checked_count(group, n)?)?)
}

fn ranged(group: &Group, n: usize, ranges: Array<i64>) -> Result<Selection<'_>> {
    group.select_ranges(ranges.read(3 * checked_count(group, n)?)?.as_chunks().0)
}

pub fn group_incl(group: Lent<Group>, n: usize, ranks: Array<i64>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(listed(&group, n, ranks)?.included())
}

pub fn group_excl(group: Lent<Group>, n: usize, ranks: Array<i64>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(listed(&group, n, ranks)?.excluded())
}

pub fn group_range_incl(group: Lent<Group>, n: usize, ranges: Array<i64>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(ranged(&group, n, ranges)?.included())
}

pub fn group_range_excl(group: Lent<Group>, n: usize, ranges: Array<i64>, newgroup: NewGroup) -> Result<()> {
    newgroup.write(ranged(&group, n, ranges)?.excluded())
}

pub fn group_free(group: InOut<Ref<Group>>) -> Result<()> {
    group.free()
}
