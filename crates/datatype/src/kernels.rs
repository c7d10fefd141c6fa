//! The loops behind the predefined reductions. They work on packed values, so they never see a pair's padding, and
//! types with one representation share them.

use std::hint::select_unpredictable as pick;
use std::mem::MaybeUninit;

use half::{bf16, f16};

use crate::predefined::{Form, Scalar};
use crate::{BuiltinOp as Op, Predefined};

/// Computes `out = left op right` over `bytes` of whole values. The pointers need no alignment, and `out` may equal
/// either operand.
pub(crate) type Kernel = unsafe extern "C" fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);

const BLOCK_BYTES: usize = 64;

/// # Safety
/// `bytes` of valid `T` must be readable at `left` and `right`, and writable at `out`.
#[inline(always)]
unsafe fn by_value<T>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize, op: impl Fn(T, T) -> T) {
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    for index in 0..bytes / size_of::<T>() {
        // SAFETY: the value lies within `bytes`.
        unsafe {
            out.add(index).write_unaligned(op(left.add(index).read_unaligned(), right.add(index).read_unaligned()))
        }
    }
}

/// Finishes each block before storing it, so that the compiler vectorises although `out` may be an operand.
///
/// # Safety
/// As for [`by_value`].
#[inline(always)]
unsafe fn by_block<T>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize, op: impl Fn(T, T) -> T) {
    let mut at = 0;
    // SAFETY: the blocks and the rest lie within `bytes`, and the size of `T` divides that of a block.
    unsafe {
        while bytes - at >= BLOCK_BYTES {
            let mut block = MaybeUninit::<[u8; BLOCK_BYTES]>::uninit();
            by_value(left.add(at), right.add(at), block.as_mut_ptr().cast(), BLOCK_BYTES, &op);
            out.add(at).cast::<MaybeUninit<[u8; BLOCK_BYTES]>>().write(block);
            at += BLOCK_BYTES;
        }
        by_value(left.add(at), right.add(at), out.add(at), bytes % BLOCK_BYTES, &op);
    }
}

macro_rules! kernel {
    ($(#[$feature:meta])? $walk:ident, $type:ty, $op:expr) => {{
        $(#[$feature])?
        unsafe extern "C" fn kernel(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            // SAFETY: the contract of `Kernel`; every bit pattern is a valid number.
            unsafe { $walk::<$type>(left, right, out, bytes, $op) }
        }
        kernel as Kernel
    }};
}

macro_rules! plain {
    ($type:ty, $op:expr) => {
        kernel!(by_value, $type, $op)
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! vectorised {
    ($type:ty, $op:expr) => {
        if is_x86_feature_detected!("avx2") {
            kernel!(
                #[target_feature(enable = "avx2")]
                by_block,
                $type,
                $op
            )
        } else {
            kernel!(by_block, $type, $op)
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorised {
    ($type:ty, $op:expr) => {
        kernel!(by_block, $type, $op)
    };
}

/// A kernel in `wide.c`.
macro_rules! wide {
    ($name:ident) => {{
        unsafe extern "C" {
            fn $name(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);
        }
        $name as Kernel
    }};
}

/// The kernel for `op` on `predefined`, if the standard defines one.
pub(crate) fn select(op: Op, predefined: Predefined) -> Option<Kernel> {
    match (op, predefined.form()) {
        (Op::Max | Op::Min, Form::Integer(scalar) | Form::Real(scalar)) => Some(extremum(op == Op::Max, scalar)),
        (Op::Sum, Form::Integer(scalar) | Form::Real(scalar) | Form::Complex(scalar)) => Some(sum(scalar)),
        (Op::Prod, Form::Integer(scalar) | Form::Real(scalar)) => Some(product(scalar)),
        (Op::Prod, Form::Complex(scalar)) => complex_product(scalar),
        (Op::Land | Op::Lor | Op::Lxor, Form::Integer(scalar) | Form::Logical(scalar)) => Some(logical(op, scalar)),
        (Op::Band, Form::Integer(_) | Form::Byte) => Some(vectorised!(u8, |a, b| a & b)),
        (Op::Bor, Form::Integer(_) | Form::Byte) => Some(vectorised!(u8, |a, b| a | b)),
        (Op::Bxor, Form::Integer(_) | Form::Byte) => Some(vectorised!(u8, |a, b| a ^ b)),
        (Op::Maxloc | Op::Minloc, _) => location(op == Op::Maxloc, predefined),
        _ => None,
    }
}

pub(crate) unsafe extern "C" fn take_left(left: *const u8, _: *const u8, out: *mut u8, bytes: usize) {
    if left != out {
        // SAFETY: the contract of `Kernel`.
        unsafe { crate::copy::dense(left, out, bytes) }
    }
}

pub(crate) unsafe extern "C" fn take_right(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the contract of `Kernel`.
    unsafe { take_left(right, left, out, bytes) }
}

fn extremum(greatest: bool, scalar: Scalar) -> Kernel {
    macro_rules! of {
        ($kind:ident, $type:ty) => {
            if greatest {
                $kind!($type, |a, b| if a > b { a } else { b })
            } else {
                $kind!($type, |a, b| if a < b { a } else { b })
            }
        };
    }
    match scalar {
        Scalar::I8 => of!(vectorised, i8),
        Scalar::I16 => of!(vectorised, i16),
        Scalar::I32 => of!(vectorised, i32),
        Scalar::I64 => of!(vectorised, i64),
        Scalar::I128 => of!(plain, i128),
        Scalar::U8 => of!(vectorised, u8),
        Scalar::U16 => of!(vectorised, u16),
        Scalar::U32 => of!(vectorised, u32),
        Scalar::U64 => of!(vectorised, u64),
        Scalar::F16 => of!(plain, f16),
        Scalar::Bf16 => of!(plain, bf16),
        Scalar::F32 => of!(vectorised, f32),
        Scalar::F64 => of!(vectorised, f64),
        Scalar::F128 if greatest => wide!(ferry_max_binary128),
        Scalar::F128 => wide!(ferry_min_binary128),
        Scalar::CLongDouble if greatest => wide!(ferry_max_long_double),
        Scalar::CLongDouble => wide!(ferry_min_long_double),
    }
}

macro_rules! arithmetic {
    ($name:ident, $wrapping:ident, $operator:tt, $binary128:ident, $long_double:ident) => {
        fn $name(scalar: Scalar) -> Kernel {
            match scalar {
                Scalar::I8 | Scalar::U8 => vectorised!(u8, u8::$wrapping),
                Scalar::I16 | Scalar::U16 => vectorised!(u16, u16::$wrapping),
                Scalar::I32 | Scalar::U32 => vectorised!(u32, u32::$wrapping),
                Scalar::I64 | Scalar::U64 => vectorised!(u64, u64::$wrapping),
                Scalar::I128 => plain!(u128, u128::$wrapping),
                Scalar::F16 => plain!(f16, |a, b| a $operator b),
                Scalar::Bf16 => plain!(bf16, |a, b| a $operator b),
                Scalar::F32 => vectorised!(f32, |a, b| a $operator b),
                Scalar::F64 => vectorised!(f64, |a, b| a $operator b),
                Scalar::F128 => wide!($binary128),
                Scalar::CLongDouble => wide!($long_double),
            }
        }
    };
}

arithmetic!(sum, wrapping_add, +, ferry_sum_binary128, ferry_sum_long_double);
arithmetic!(product, wrapping_mul, *, ferry_prod_binary128, ferry_prod_long_double);

fn complex_product(scalar: Scalar) -> Option<Kernel> {
    macro_rules! of {
        ($kind:ident, $type:ty) => {
            $kind!([$type; 2], |[a, b], [c, d]| [a * c - b * d, a * d + b * c])
        };
    }
    Some(match scalar {
        Scalar::F16 => of!(plain, f16),
        Scalar::F32 => of!(vectorised, f32),
        Scalar::F64 => of!(vectorised, f64),
        Scalar::F128 => wide!(ferry_prod_complex_binary128),
        Scalar::CLongDouble => wide!(ferry_prod_complex_long_double),
        _ => return None,
    })
}

/// Any nonzero value is true, and true comes out as 1, as in both C and gfortran.
fn logical(op: Op, scalar: Scalar) -> Kernel {
    macro_rules! of {
        ($kind:ident, $type:ty) => {
            match op {
                Op::Land => $kind!($type, |a, b| ((a != 0) & (b != 0)).into()),
                Op::Lor => $kind!($type, |a, b| (a | b != 0).into()),
                _ => $kind!($type, |a, b| ((a != 0) ^ (b != 0)).into()),
            }
        };
    }
    match scalar.size() {
        1 => of!(vectorised, u8),
        2 => of!(vectorised, u16),
        4 => of!(vectorised, u32),
        8 => of!(vectorised, u64),
        _ => of!(plain, u128),
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Located<Value, Index>(Value, Index);

impl<Value: Copy + PartialOrd, Index: Copy + PartialOrd> Located<Value, Index> {
    /// Whether its value `beats` the other's, or is equal and has the lower index.
    #[inline(always)]
    fn wins(self, other: Self, beats: impl Fn(&Value, &Value) -> bool) -> bool {
        let (Located(value, index), Located(other_value, other_index)) = (self, other);
        beats(&value, &other_value) | ((value == other_value) & (index < other_index))
    }

    #[inline(always)]
    fn best(self, other: Self, beats: impl Fn(&Value, &Value) -> bool) -> Self {
        let (Located(value, index), Located(other_value, other_index)) = (self, other);
        let wins = self.wins(other, beats);
        // Equal halves vectorise when picked one by one. Unequal ones avoid a branch only when picked together.
        if size_of::<Value>() == size_of::<Index>() {
            Located(pick(wins, value, other_value), pick(wins, index, other_index))
        } else {
            pick(wins, self, other)
        }
    }
}

fn location(greatest: bool, pair: Predefined) -> Option<Kernel> {
    macro_rules! of {
        ($kind:ident, $value:ty, $index:ty) => {
            if greatest {
                $kind!(Located<$value, $index>, |a, b| a.best(b, PartialOrd::gt))
            } else {
                $kind!(Located<$value, $index>, |a, b| a.best(b, PartialOrd::lt))
            }
        };
    }
    Some(match pair {
        Predefined::ShortInt => of!(plain, i16, i32),
        Predefined::TwoInt | Predefined::TwoInteger => of!(vectorised, i32, i32),
        Predefined::LongInt => of!(plain, i64, i32),
        Predefined::FloatInt => of!(vectorised, f32, i32),
        Predefined::DoubleInt => of!(plain, f64, i32),
        Predefined::TwoReal => of!(vectorised, f32, f32),
        Predefined::TwoDoublePrecision => of!(vectorised, f64, f64),
        Predefined::LongDoubleInt if greatest => wide!(ferry_maxloc_long_double),
        Predefined::LongDoubleInt => wide!(ferry_minloc_long_double),
        _ => return None,
    })
}

/// The packed size of the pairs that have a [`SpacedKernel`].
pub(crate) const PAIR_BYTES: usize = size_of::<Located<f64, i32>>();

/// Like a [`Kernel`] over `count` values, with the left, the right and the result each so many bytes apart.
pub(crate) type SpacedKernel = unsafe fn(operands: [(*mut u8, usize); 3], count: usize);

/// For the pairs that end in padding, which then need no packing.
pub(crate) fn spaced(op: Op, pair: Predefined) -> Option<SpacedKernel> {
    unsafe fn walk<Value: Copy + PartialOrd, const GREATEST: bool>(operands: [(*mut u8, usize); 3], count: usize) {
        for nth in 0..count {
            let [left, right, out] =
                operands.map(|(start, step)| start.wrapping_add(nth * step).cast::<Located<Value, i32>>());
            // SAFETY: the contract of `SpacedKernel`. The type needs no alignment.
            unsafe {
                let wins = (*left).wins(*right, |one, other| if GREATEST { one > other } else { one < other });
                std::ptr::copy(pick(wins, left, right), out, 1);
            }
        }
    }
    match (op, pair) {
        (Op::Maxloc, Predefined::DoubleInt) => Some(walk::<f64, true>),
        (Op::Minloc, Predefined::DoubleInt) => Some(walk::<f64, false>),
        (Op::Maxloc, Predefined::LongInt) => Some(walk::<i64, true>),
        (Op::Minloc, Predefined::LongInt) => Some(walk::<i64, false>),
        _ => None,
    }
}
