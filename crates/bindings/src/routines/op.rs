//! Reduction operations.

use std::sync::atomic::AtomicUsize;

use ferry_datatype::{Source, Target};

use super::prelude::*;
use crate::handle;

/// The count and the handle are little-endian, so the 32-bit ones are the starts of these. The last argument,
/// which only `api/cxx/openmpi.c` takes, is a word that the function may keep something in for this operation.
pub type UserFunction = unsafe extern "C-unwind" fn(*mut u8, *mut u8, *mut i64, *mut i64, *mut usize);

pub fn op_create(user_fn: UserFunction, commute: bool, op: Out<Arc<Op>>, is_large: bool) -> Result<()> {
    op.write(user(user_fn, commute, is_large, |datatype| datatype))
}

/// `in_language` turns a datatype's C handle into the one that the function takes.
pub fn user(function: UserFunction, commute: bool, is_large: bool, in_language: fn(i64) -> i64) -> Arc<Op> {
    let most = if is_large { i64::MAX as usize } else { i32::MAX as usize };
    let kept = AtomicUsize::new(0);
    Op::user(commute, move |left, right, datatype| {
        let called =
            handle::lend(datatype, |handle| call_in_pieces(function, &kept, most, left, right, in_language(handle)));
        called
            .unwrap_or_else(|error| LIBRARY.launcher.die(1, format_args!("cannot call a reduction function: {error}")));
    })
}

fn call_in_pieces(
    function: UserFunction,
    kept: &AtomicUsize,
    most: usize,
    left: Source<'_>,
    mut right: Target<'_>,
    datatype: i64,
) {
    let count = left.count().min(right.source().count());
    for first in (0..count).step_by(most) {
        let piece = most.min(count - first);
        let (left, right) = (left.items(first..first + piece), right.reborrow().items(first..first + piece));
        // SAFETY: both buffers hold that many items of the datatype.
        unsafe {
            function(left.base().cast_mut(), right.base(), &mut (piece as i64), &mut { datatype }, kept.as_ptr())
        };
    }
}

pub fn op_free(op: InOut<Ref<Op>>) -> Result<()> {
    op.free()
}

pub fn op_commutative(op: Ref<Op>, commute: Out<bool>) -> Result<()> {
    commute.write(op.is_commutative())
}

/// A reduction that calls the program keeps the datatype and the function alive itself.
#[inline(always)]
pub fn reduce_local(inbuf: Address, inoutbuf: Address, count: Count, datatype: Lent<Type>, op: Lent<Op>) -> Result<()> {
    let (left, right) = (inbuf.lend(count, &datatype)?.into_source(), inoutbuf.lend(count, &datatype)?.into_target());
    ensure!(left.base() != right.source().base() || left.is_empty(), Buffer, "inbuf and inoutbuf are the same buffer");
    op.reduction(&datatype)?.apply(left, right);
    Ok(())
}
