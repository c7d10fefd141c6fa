use std::sync::Arc;

use fastrand::Rng;
use ferry_datatype::{BuiltinOp as Op, Datatype, Predefined as P, Reduction, Side, Source, Target};
use half::{bf16, f16};

use crate::external32::from_binary128;
use crate::{BYTE, INT};

/// Checks `op` on packed values: into a third buffer, in place on both sides and from a message, with the buffers
/// misaligned and with gaps.
fn check(op: Op, predefined: P, left: &[u8], right: &[u8], expected: &[u8]) {
    let plain = Datatype::predefined(predefined);
    for datatype in [Datatype::resized(&plain, 0, plain.extent() + 3).unwrap(), plain] {
        let reduction = Reduction::builtin(op, &datatype).unwrap();
        let count = left.len() / datatype.size();
        let memory = |data: &[u8]| {
            let mut memory = vec![0; 1 + count * datatype.extent() as usize];
            Target::of(&mut memory).cast(1, count, &datatype).unwrap().unpack(0, data);
            memory
        };
        let (lefts, rights) = (memory(left), memory(right));
        let [lefts, rights] = [&lefts, &rights].map(|memory| Source::of(memory).cast(1, count, &datatype).unwrap());
        let mut outs = [&[], left, right, right, &[]].map(memory);
        let mut outs = outs.each_mut().map(|memory| Target::of(memory).cast(1, count, &datatype).unwrap());
        reduction.combine(lefts, Side::Left, Some(rights), outs[0].reborrow(), 0);
        reduction.combine(rights, Side::Right, None, outs[1].reborrow(), 0);
        reduction.apply(lefts, outs[2].reborrow());
        let cut = count / 3 * reduction.item_size().unwrap();
        for part in [0..cut, cut..left.len()] {
            let [left, right] = [left, right].map(|bytes| Source::of(&bytes[part.clone()]));
            reduction.combine(left, Side::Left, None, outs[3].reborrow(), part.start);
            reduction.combine(right, Side::Right, Some(lefts), outs[4].reborrow(), part.start);
        }
        assert!(outs.iter().all(|out| out.source().to_vec() == expected), "{op:?} on {predefined:?}");
    }
}

fn against_model<T: Copy>(
    op: Op,
    predefined: P,
    draw: impl Fn(&mut Rng) -> T,
    encode: impl Fn(T) -> Vec<u8>,
    model: impl Fn(T, T) -> T,
) {
    let mut rng = Rng::with_seed(predefined as u64);
    let pairs: Vec<_> = (0..333).map(|_| (draw(&mut rng), draw(&mut rng))).collect();
    let column = |pick: &dyn Fn(T, T) -> T| pairs.iter().flat_map(|&(a, b)| encode(pick(a, b))).collect::<Vec<_>>();
    check(op, predefined, &column(&|a, _| a), &column(&|_, b| b), &column(&model));
}

fn integer_model(op: Op, a: i128, b: i128) -> i128 {
    match op {
        Op::Max => a.max(b),
        Op::Min => a.min(b),
        Op::Sum => a.wrapping_add(b),
        Op::Prod => a.wrapping_mul(b),
        Op::Land => (a != 0 && b != 0).into(),
        Op::Lor => (a != 0 || b != 0).into(),
        Op::Lxor => ((a != 0) != (b != 0)).into(),
        Op::Band => a & b,
        Op::Bor => a | b,
        Op::Bxor => a ^ b,
        Op::Replace => a,
        Op::NoOp | Op::Minloc | Op::Maxloc => b,
    }
}

#[test]
fn integers() {
    let signed = [P::SignedChar, P::Short, P::Int, P::Long, P::Integer16].map(|predefined| (predefined, true));
    let unsigned =
        [P::UnsignedChar, P::UnsignedShort, P::Unsigned, P::UnsignedLong].map(|predefined| (predefined, false));
    for (predefined, is_signed) in signed.into_iter().chain(unsigned) {
        let spare = 128 - 8 * predefined.size();
        let draw = |rng: &mut Rng| match rng.u8(..4) {
            0 => 0,
            _ if is_signed => rng.i128(..) >> spare,
            _ => (rng.u128(..) >> spare) as i128,
        };
        let encode = |value: i128| value.to_le_bytes()[..predefined.size()].to_vec();
        for &op in Op::ALL.iter().filter(|op| !matches!(op, Op::Minloc | Op::Maxloc)) {
            against_model(op, predefined, draw, encode, |a, b| integer_model(op, a, b));
        }
    }
}

fn binary128(value: i32) -> u128 {
    let bits = u128::from(f64::from(value).to_bits());
    if value == 0 { 0 } else { ((bits >> 63) << 127) | (((bits & (u128::from(u64::MAX) >> 1)) << 60) + (15360 << 112)) }
}

/// A small whole number, which every type holds exactly.
fn encode(predefined: P, value: i32) -> Vec<u8> {
    match predefined {
        P::Real2 => f16::from_f32(value as f32).to_ne_bytes().into(),
        P::Bfloat16 => bf16::from_f32(value as f32).to_ne_bytes().into(),
        P::Float | P::Real => (value as f32).to_ne_bytes().into(),
        P::Double | P::DoublePrecision => f64::from(value).to_ne_bytes().into(),
        P::Real16 | P::LongDouble => from_binary128(predefined, &[binary128(value)]).to_vec(),
        _ => i64::from(value).to_le_bytes()[..predefined.size()].into(),
    }
}

fn nonzero(rng: &mut Rng) -> i32 {
    rng.i32(1..8) * if rng.bool() { 1 } else { -1 }
}

#[test]
fn reals() {
    for predefined in [P::Real2, P::Bfloat16, P::Float, P::Double, P::Real16, P::LongDouble] {
        for op in [Op::Max, Op::Min, Op::Sum, Op::Prod] {
            let model = |a: i32, b: i32| integer_model(op, a.into(), b.into()) as i32;
            against_model(op, predefined, nonzero, |value| encode(predefined, value), model);
        }
    }
}

#[test]
fn complex_numbers() {
    let types = [(P::Complex4, P::Real2), (P::Complex, P::Float), (P::Complex16, P::Double), (P::Complex32, P::Real16)];
    for (predefined, part) in types.into_iter().chain([(P::CLongDoubleComplex, P::LongDouble)]) {
        let draw = |rng: &mut Rng| (nonzero(rng), nonzero(rng));
        let encode = |(re, im)| [encode(part, re), encode(part, im)].concat();
        against_model(Op::Sum, predefined, draw, encode, |(a, b), (c, d)| (a + c, b + d));
        against_model(Op::Prod, predefined, draw, encode, |(a, b), (c, d)| (a * c - b * d, a * d + b * c));
    }
}

#[test]
fn locations_break_ties_by_the_lower_index() {
    let pairs = [P::ShortInt, P::TwoInt, P::LongInt, P::FloatInt, P::DoubleInt, P::LongDoubleInt, P::TwoReal];
    for pair in pairs.into_iter().chain([P::TwoInteger, P::TwoDoublePrecision]) {
        let (value_type, index_type, _) = pair.pair().unwrap();
        let draw = |rng: &mut Rng| (nonzero(rng), nonzero(rng));
        let encode = |(value, index)| [encode(value_type, value), encode(index_type, index)].concat();
        against_model(Op::Minloc, pair, draw, encode, Ord::min);
        against_model(Op::Maxloc, pair, draw, encode, |a, b| std::cmp::min_by_key(a, b, |pair| (-pair.0, pair.1)));
    }
}

#[test]
fn the_padding_of_pairs_is_left_alone() {
    let pair = Datatype::predefined(P::ShortInt);
    let (left, mut right) = ([2; 8], [1; 8]);
    let reduction = Reduction::builtin(Op::Maxloc, &pair).unwrap();
    reduction.apply(Source::of(&left).cast(0, 1, &pair).unwrap(), Target::of(&mut right).cast(0, 1, &pair).unwrap());
    assert_eq!(right, [2, 2, 1, 1, 2, 2, 2, 2]);
}

#[test]
fn operations_are_defined_only_on_their_groups() {
    let allowed = |datatype: Datatype| {
        let defined = Op::ALL.iter().filter(|&&op| Reduction::builtin(op, &datatype).is_some());
        defined.map(|op| &op.name()[4..]).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(allowed(BYTE), "BAND BOR BXOR REPLACE NO_OP");
    assert_eq!(allowed(P::Double.into()), "MAX MIN SUM PROD REPLACE NO_OP");
    assert_eq!(allowed(P::Complex.into()), "SUM PROD REPLACE NO_OP");
    assert_eq!(allowed(P::Logical.into()), "LAND LOR LXOR REPLACE NO_OP");
    assert_eq!(allowed(P::TwoInt.into()), "MINLOC MAXLOC REPLACE NO_OP");
    assert_eq!(allowed(P::Character.into()), "MAX MIN SUM PROD LAND BAND LOR BOR LXOR BXOR REPLACE NO_OP");
    assert_eq!(allowed(Datatype::structure(&[1, 1], &[0, 4], &[INT, BYTE]).unwrap()), "REPLACE NO_OP");
}

#[test]
fn a_user_function_keeps_the_order_of_its_operands() {
    let subtract = |left: Source, mut right: Target| right.unpack(0, &[left.to_vec()[0] - right.source().to_vec()[0]]);
    let mut right = [2];
    Reduction::user(false, Arc::new(subtract)).apply(Source::of(&[9]), Target::of(&mut right));
    assert_eq!(right, [7]);
}
