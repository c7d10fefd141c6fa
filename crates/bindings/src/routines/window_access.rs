//! Moving data through windows. A window cannot be freed during an epoch, so the calls need not keep it alive.

use ferry_core::window::{Place, Started};
use ferry_datatype::BuiltinOp;

use super::prelude::*;

#[inline(always)]
fn place(rank: Rank, displacement: isize, Count(count): Count, datatype: &Type) -> Result<Place<'_>> {
    ensure!(datatype.is_committed(), Type, "target_datatype is not committed; call MPI_Type_commit");
    Ok(Place { rank, displacement, count, datatype: datatype.map() })
}

#[inline(always)]
fn builtin(op: &Op) -> Result<BuiltinOp> {
    op.builtin().ok_or_else(|| error!(Op, "op is the program's own: one-sided calls take only predefined operations"))
}

#[inline(always)]
fn updating(op: &Op) -> Result<BuiltinOp> {
    ensure!(op.builtin() != Some(BuiltinOp::NoOp), Op, "op is MPI_NO_OP, which only calls that fetch can use");
    builtin(op)
}

/// `MPI_NO_OP` ignores the origin's arguments.
#[inline(always)]
fn operand(op: BuiltinOp, count: Late<Count>, datatype: Late<Ref<Type>>) -> Result<Option<(Count, Ref<Type>)>> {
    (op != BuiltinOp::NoOp).then(|| Ok((count.get()?, datatype.get()?))).transpose()
}

#[inline(always)]
fn hand_out(started: Started, win: &Arc<Window>, request: Out<Request>) -> Result<()> {
    request.write(win.request(started?)?)
}

#[inline(always)]
pub fn put(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Lent<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Lent<Type>,
    win: Lent<Window>,
) -> Result<()> {
    win.put(origin_addr.lend(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?).map(drop)
}

#[inline(always)]
pub fn get(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Lent<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Lent<Type>,
    win: Lent<Window>,
) -> Result<()> {
    win.get(origin_addr.lend(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?).map(drop)
}

#[inline(always)]
pub fn accumulate(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    op: Lent<Op>,
    win: Lent<Window>,
) -> Result<()> {
    let origin = origin_addr.lend(origin_count, &origin_datatype)?;
    win.accumulate(updating(&op)?, Some(origin), None, place(rank, disp, count, &datatype)?).map(drop)
}

#[inline(always)]
pub fn get_accumulate(
    origin_addr: Address,
    origin_count: Late<Count>,
    origin_datatype: Late<Ref<Type>>,
    result_addr: Address,
    result_count: Count,
    result_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    op: Lent<Op>,
    win: Lent<Window>,
) -> Result<()> {
    let (op, result) = (builtin(&op)?, result_addr.lend(result_count, &result_datatype)?);
    let operand = operand(op, origin_count, origin_datatype)?;
    let origin = operand.as_ref().map(|(count, datatype)| origin_addr.lend(*count, datatype)).transpose()?;
    win.accumulate(op, origin, Some(result), place(rank, disp, count, &datatype)?).map(drop)
}

#[inline(always)]
pub fn fetch_and_op(
    origin_addr: Address,
    result_addr: Address,
    datatype: Lent<Type>,
    rank: Rank,
    disp: isize,
    op: Lent<Op>,
    win: Lent<Window>,
) -> Result<()> {
    ensure!(datatype.map().as_predefined().is_some(), Type, "datatype is derived: it must be predefined");
    let (op, result, place) =
        (builtin(&op)?, result_addr.lend(Count(1), &datatype)?, place(rank, disp, Count(1), &datatype)?);
    let origin = if op == BuiltinOp::NoOp { None } else { Some(origin_addr.lend(Count(1), &datatype)?) };
    win.fetch_and_op(op, origin, result, place)
}

pub fn compare_and_swap(
    origin_addr: Address,
    compare_addr: Address,
    result_addr: Address,
    datatype: Lent<Type>,
    rank: Rank,
    disp: isize,
    win: Lent<Window>,
) -> Result<()> {
    let one = |address: Address| address.lend(Count(1), &datatype);
    let place = place(rank, disp, Count(1), &datatype)?;
    win.compare_and_swap(one(origin_addr)?.source(), one(compare_addr)?.source(), one(result_addr)?, place).map(drop)
}

#[inline(always)]
pub fn rput(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Lent<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Lent<Type>,
    win: Lent<Window>,
    request: Out<Request>,
) -> Result<()> {
    hand_out(
        win.put(origin_addr.lend(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?),
        &win,
        request,
    )
}

#[inline(always)]
pub fn rget(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Lent<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Lent<Type>,
    win: Lent<Window>,
    request: Out<Request>,
) -> Result<()> {
    hand_out(
        win.get(origin_addr.lend(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?),
        &win,
        request,
    )
}

pub fn raccumulate(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    op: Lent<Op>,
    win: Ref<Window>,
    request: Out<Request>,
) -> Result<()> {
    let origin = origin_addr.lend(origin_count, &origin_datatype)?;
    hand_out(win.accumulate(updating(&op)?, Some(origin), None, place(rank, disp, count, &datatype)?), &win, request)
}

pub fn rget_accumulate(
    origin_addr: Address,
    origin_count: Late<Count>,
    origin_datatype: Late<Ref<Type>>,
    result_addr: Address,
    result_count: Count,
    result_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    op: Lent<Op>,
    win: Ref<Window>,
    request: Out<Request>,
) -> Result<()> {
    let (op, result) = (builtin(&op)?, result_addr.lend(result_count, &result_datatype)?);
    let operand = operand(op, origin_count, origin_datatype)?;
    let origin = operand.as_ref().map(|(count, datatype)| origin_addr.lend(*count, datatype)).transpose()?;
    hand_out(win.accumulate(op, origin, Some(result), place(rank, disp, count, &datatype)?), &win, request)
}
