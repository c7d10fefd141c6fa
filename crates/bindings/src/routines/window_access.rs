//! Moving data through windows.

use ferry_core::window::{Place, Started};
use ferry_datatype::{self as types, Buffer, BuiltinOp, Bytes};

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
fn operand(op: BuiltinOp, address: Address, count: Late<Count>, datatype: Late<Ref<Type>>) -> Result<Option<Buffer>> {
    (op != BuiltinOp::NoOp).then(|| address.holding(count.get()?, &*datatype.get()?)).transpose()
}

/// The origin's bytes, if both sides name the same items of a predefined type.
#[inline(always)]
fn plain_origin(
    address: Address,
    count: Count,
    datatype: &Type,
    target_count: Count,
    target: &Type,
) -> Option<Bytes<'static>> {
    let are_alike = count.0 == target_count.0 && std::ptr::eq(datatype, target);
    address.plain_bytes(datatype.map().plain_len(count.0).filter(|_| are_alike)?)
}

#[inline(always)]
fn try_fetch_and_op(
    origin: Address,
    result: Address,
    datatype: &Type,
    rank: Rank,
    disp: isize,
    op: &Op,
    win: &Window,
) -> Option<()> {
    let op = op.builtin()?;
    datatype.map().as_predefined().filter(|element| element.group() == types::Group::Integer)?;
    // A constant length makes each load and store one instruction.
    match datatype.map().size() {
        8 => win.try_fetch_and_op(op, origin.plain_bytes(8)?, result.plain_bytes(8)?, rank, disp),
        4 => win.try_fetch_and_op(op, origin.plain_bytes(4)?, result.plain_bytes(4)?, rank, disp),
        _ => None,
    }
}

/// Keeps the general path out of a shortcut's function, whose registers it would use up.
#[inline(never)]
fn apart(general: impl FnOnce() -> Started) -> Result<()> {
    general().map(drop)
}

fn hand_out(started: Started, win: &Arc<Window>, request: Out<Request>) -> Result<()> {
    request.write(Request::new(win.activity(started?))?)
}

#[inline(always)]
pub fn put(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    win: Ref<Window>,
) -> Result<()> {
    let plain = plain_origin(origin_addr, origin_count, &origin_datatype, count, &datatype);
    if plain
        .and_then(
            #[inline(always)]
            |origin| win.try_put(origin, rank, disp),
        )
        .is_some()
    {
        return Ok(());
    }
    apart(move || win.put(&origin_addr.holding(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?))
}

#[inline(always)]
pub fn get(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    win: Ref<Window>,
) -> Result<()> {
    let plain = plain_origin(origin_addr, origin_count, &origin_datatype, count, &datatype);
    if plain
        .and_then(
            #[inline(always)]
            |origin| win.try_get(origin, rank, disp),
        )
        .is_some()
    {
        return Ok(());
    }
    apart(move || win.get(&origin_addr.holding(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?))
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
    op: Ref<Op>,
    win: Ref<Window>,
) -> Result<()> {
    let origin = origin_addr.holding(origin_count, &origin_datatype)?;
    win.accumulate(updating(&op)?, Some(&origin), None, place(rank, disp, count, &datatype)?).map(drop)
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
    op: Ref<Op>,
    win: Ref<Window>,
) -> Result<()> {
    let (op, result) = (builtin(&op)?, result_addr.holding(result_count, &result_datatype)?);
    let origin = operand(op, origin_addr, origin_count, origin_datatype)?;
    win.accumulate(op, origin.as_ref(), Some(&result), place(rank, disp, count, &datatype)?).map(drop)
}

#[inline(always)]
pub fn fetch_and_op(
    origin_addr: Address,
    result_addr: Address,
    datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    op: Ref<Op>,
    win: Ref<Window>,
) -> Result<()> {
    if try_fetch_and_op(origin_addr, result_addr, &datatype, rank, disp, &op, &win).is_some() {
        return Ok(());
    }
    apart(move || {
        ensure!(datatype.map().as_predefined().is_some(), Type, "datatype is derived: it must be predefined");
        let (op, result, place) =
            (builtin(&op)?, result_addr.holding(Count(1), &datatype)?, place(rank, disp, Count(1), &datatype)?);
        let origin = if op == BuiltinOp::NoOp { None } else { Some(origin_addr.holding(Count(1), &datatype)?) };
        win.accumulate(op, origin.as_ref(), Some(&result), place)
    })
}

pub fn compare_and_swap(
    origin_addr: Address,
    compare_addr: Address,
    result_addr: Address,
    datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    win: Ref<Window>,
) -> Result<()> {
    let one = |address: Address| address.holding(Count(1), &datatype);
    let place = place(rank, disp, Count(1), &datatype)?;
    win.compare_and_swap(&one(origin_addr)?, &one(compare_addr)?, &one(result_addr)?, place).map(drop)
}

pub fn rput(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    win: Ref<Window>,
    request: Out<Request>,
) -> Result<()> {
    hand_out(
        win.put(&origin_addr.holding(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?),
        &win,
        request,
    )
}

pub fn rget(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: Ref<Type>,
    rank: Rank,
    disp: isize,
    count: Count,
    datatype: Ref<Type>,
    win: Ref<Window>,
    request: Out<Request>,
) -> Result<()> {
    hand_out(
        win.get(&origin_addr.holding(origin_count, &origin_datatype)?, place(rank, disp, count, &datatype)?),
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
    op: Ref<Op>,
    win: Ref<Window>,
    request: Out<Request>,
) -> Result<()> {
    let origin = origin_addr.holding(origin_count, &origin_datatype)?;
    hand_out(win.accumulate(updating(&op)?, Some(&origin), None, place(rank, disp, count, &datatype)?), &win, request)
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
    op: Ref<Op>,
    win: Ref<Window>,
    request: Out<Request>,
) -> Result<()> {
    let (op, result) = (builtin(&op)?, result_addr.holding(result_count, &result_datatype)?);
    let origin = operand(op, origin_addr, origin_count, origin_datatype)?;
    hand_out(win.accumulate(op, origin.as_ref(), Some(&result), place(rank, disp, count, &datatype)?), &win, request)
}
