//! Predefined reductions with an operand on a device.

use ferry_device::{Kernel, Number, Operator, STAGE_BYTES};

use super::copy::{ahead, host_bytes};
use super::{Operand, Place, address_of, copy, must};
use crate::memory::Region;
use crate::predefined::{Form, Scalar};
use crate::{BYTE, BuiltinOp as Op, Memory, Predefined, kernels};

/// Less is reduced on the host if an operand has to be copied anyway. The calls are then as few, and need no kernel.
const SHORTEST_STAGED: usize = 16 << 10;

/// `out = left op right`, over `len` bytes of whole values.
///
/// # Safety
/// All three must hold them, and `out` be writable.
#[cold]
pub(crate) unsafe fn reduce(op: Op, element: Option<Predefined>, [left, right, out]: [Operand<'_>; 3], len: usize) {
    // SAFETY: the caller's promise. Each kernel gets packed values that it can reach, and has finished on return.
    unsafe {
        let element = match op {
            Op::Replace => return copy(out, left, len),
            Op::NoOp => return copy(out, right, len),
            _ if len == 0 => return,
            _ => element.expect("the reduction is defined"),
        };
        let (operands, place) = ([left, right, out], Place::of(out, len));
        if let Some((context, kernel)) = place.context().zip(kernel_for(op, element)) {
            let is_aligned = |address: &usize| address.is_multiple_of(element.alignment());
            let ready = operands.map(|it| address_of(it).filter(is_aligned).filter(|_| Place::of(it, len) == place));
            let is_ready = ready.iter().all(Option::is_some);
            if (is_ready || len >= SHORTEST_STAGED)
                && let Some(function) = context.function(kernel)
            {
                let run = |addresses, len| must(context.with_lane(|lane| lane.launch(function, len, addresses)));
                if is_ready {
                    return run(ready.map(Option::unwrap_or_default), len);
                }
                let step = len.min(4 * STAGE_BYTES);
                if let Some(stages) = context.scratch(2 * step) {
                    let bytes = BYTE.in_memory(Memory::Device);
                    return in_steps(operands, ready, len, Region::new(stages.start(), 2 * step, bytes), run);
                }
            }
        }
        let kernel = kernels::select(op, element).expect("the reduction is defined");
        let ready = operands.map(|(region, offset)| Some(region.dense_start()?.addr() + offset));
        let mut stages = host_bytes(2 * len.min(STAGE_BYTES - STAGE_BYTES % element.size()));
        let run =
            |[left, right, out]: [usize; 3], len| kernel(left as *const u8, right as *const u8, out as *mut u8, len);
        in_steps(operands, ready, len, stages.target().0, run);
    }
}

/// Copies what is not `ready` for the kernel through the two halves of `stages`.
///
/// # Safety
/// As for [`reduce`]. The stages must be writable, and each half hold whole values.
unsafe fn in_steps(
    [left, right, out]: [Operand<'_>; 3],
    ready: [Option<usize>; 3],
    len: usize,
    stages: Region<'_>,
    run: impl Fn([usize; 3], usize),
) {
    let step = stages.len / 2;
    for done in (0..len).step_by(step) {
        let (part, halves) = (step.min(len - done), [0, step, step]);
        let addresses = std::array::from_fn(|nth| ready[nth].map_or(stages.base.addr() + halves[nth], |at| at + done));
        // SAFETY: the caller's promise.
        unsafe {
            for (nth, operand) in [left, right].into_iter().enumerate().filter(|&(nth, _)| ready[nth].is_none()) {
                copy((stages, halves[nth]), ahead(operand, done), part);
            }
            run(addresses, part);
            if ready[2].is_none() {
                copy(ahead(out, done), (stages, step), part);
            }
        }
    }
}

/// For a defined reduction. `None` for what a GPU does not compute as the host does, or would find misaligned.
fn kernel_for(op: Op, element: Predefined) -> Option<Kernel> {
    let operator = match op {
        Op::Max => Operator::Max,
        Op::Min => Operator::Min,
        Op::Sum => Operator::Sum,
        Op::Prod => Operator::Product,
        Op::Band => Operator::And,
        Op::Bor => Operator::Or,
        Op::Bxor => Operator::Xor,
        Op::Land => Operator::LogicalAnd,
        Op::Lor => Operator::LogicalOr,
        Op::Lxor => Operator::LogicalXor,
        Op::Maxloc | Op::Minloc | Op::Replace | Op::NoOp => {
            let (value, index, _) = element.pair().filter(|(value, index, _)| value.size() == index.size())?;
            return Some(Kernel::Locate {
                greatest: op == Op::Maxloc,
                value: number_of(value)?,
                index: number_of(index)?,
            });
        }
    };
    match (operator, element.form(), number_of(element)?) {
        (Operator::Product, Form::Complex(_), part) => (part.size() > 2).then_some(Kernel::ComplexProduct(part)),
        (_, _, number) => Some(Kernel::Reduce(operator, number)),
    }
}

fn number_of(element: Predefined) -> Option<Number> {
    match element.scalar() {
        scalar @ (Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64) => Some(Number::Signed(scalar.size())),
        scalar @ (Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64) => Some(Number::Unsigned(scalar.size())),
        scalar @ (Scalar::F16 | Scalar::F32 | Scalar::F64) => Some(Number::Float(scalar.size())),
        Scalar::Bf16 | Scalar::I128 | Scalar::F128 | Scalar::CLongDouble => None,
    }
}
