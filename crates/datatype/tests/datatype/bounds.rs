use ferry_datatype::{Datatype, MAX_DEPTH, Predefined as P, Run, Source, TypeError};

use crate::{BYTE, DOUBLE, INT};

fn bounds(datatype: ferry_datatype::Result<Datatype>) -> (isize, isize) {
    datatype.map(|datatype| (datatype.lower_bound(), datatype.extent())).unwrap()
}

#[test]
fn names_lead_back_to_their_types() {
    for &predefined in P::ALL {
        assert_eq!(P::from_name(predefined.name()), Some(predefined));
        assert_eq!(Datatype::predefined(predefined).as_predefined(), Some(predefined));
    }
    assert_eq!(P::from_name("MPI_LONG_LONG"), Some(P::LongLong));
    assert_eq!(P::from_name("MPI_DATATYPE_NULL"), None);
}

#[test]
fn pairs_are_laid_out_as_c_structs() {
    for (pair, facts) in [(P::ShortInt, (6, 8, 8)), (P::DoubleInt, (12, 12, 16)), (P::LongDoubleInt, (20, 20, 32))] {
        let pair = Datatype::predefined(pair);
        assert_eq!((pair.size(), pair.true_extent(), pair.extent()), facts);
    }
    assert_eq!(Datatype::predefined(P::TwoInt).signature_hash(3), INT.signature_hash(6));
}

#[test]
fn explicit_bounds_stick_and_override() {
    let odd = Datatype::resized(&INT, 0, 7).unwrap();
    assert_eq!(bounds(Datatype::contiguous(3, &odd)), (0, 21));
    assert_eq!(bounds(Datatype::structure(&[1, 1], &[0, 16], &[DOUBLE, odd.clone()])), (16, 7));
    assert_eq!(bounds(Datatype::structure(&[1, 0], &[0, 16], &[DOUBLE, odd])), (0, 8));
    assert_eq!(bounds(Datatype::contiguous(3, &Datatype::resized(&INT, 6, -9).unwrap())), (-12, 9));
}

#[test]
fn markers_set_one_bound_each() {
    let marked = Datatype::structure(&[1; 3], &[-3, 0, 6], &[P::Lb.into(), INT, P::Ub.into()]).unwrap();
    assert_eq!(bounds(Datatype::contiguous(2, &marked)), (-3, 18));
    assert_eq!((marked.size(), marked.uniform()), (4, Some(P::Int)));
    assert_eq!(bounds(Datatype::structure(&[1; 2], &[4, 13], &[INT, P::Ub.into()])), (4, 9));
    assert_eq!(bounds(Datatype::structure(&[1; 2], &[-2, 0], &[P::Lb.into(), INT])), (-2, 8));
}

#[test]
fn uniform_looks_only_at_data() {
    let uniform = |lengths: &[usize]| Datatype::structure(lengths, &[0, 8, 16], &[INT, DOUBLE, INT]).unwrap().uniform();
    assert_eq!([uniform(&[1, 0, 1]), uniform(&[0, 1, 0]), uniform(&[1, 1, 1])], [Some(P::Int), Some(P::Double), None]);
}

#[test]
fn overflow_is_an_error() {
    let attempts = [
        Datatype::contiguous(usize::MAX, &DOUBLE),
        Datatype::contiguous(usize::MAX, &BYTE),
        Datatype::hvector(usize::MAX, 1, isize::MIN, &BYTE),
        Datatype::hvector(3, 1, isize::MAX, &BYTE),
        Datatype::hindexed_block(1, &[isize::MIN, isize::MAX - 8], &BYTE),
        Datatype::indexed_block(1, &[isize::MAX / 2], &INT),
        Datatype::hindexed(&[usize::MAX, 2], &[0, 0], &Datatype::resized(&BYTE, 0, 0).unwrap()),
        Datatype::hvector(1 << 32, 1 << 32, 0, &BYTE),
        Datatype::resized(&INT, isize::MAX, 1),
    ];
    attempts.into_iter().for_each(|attempt| assert_eq!(attempt.unwrap_err(), TypeError::Overflow));
}

#[test]
fn huge_types_are_built_and_sought_without_walking_them() {
    let row = Datatype::hvector(1 << 25, 1, 8, &INT).unwrap();
    let plane = Datatype::hvector(1 << 25, 1, 1 << 30, &row).unwrap();
    let last = Run { offset: plane.true_extent() - 1, len: 1 };
    assert_eq!(plane.runs(1, plane.size() - 1).collect::<Vec<_>>(), [last]);
    assert_eq!(plane.runs(usize::MAX, plane.size() * 2).next(), Some(Run { offset: 2 * plane.extent(), len: 4 }));
    assert_eq!(plane.elements_in(plane.size() - 4), Some((1 << 50) - 1));
    assert_eq!(plane.signature_hash(2), INT.signature_hash(1 << 51));
}

#[test]
fn nesting_works_up_to_the_limit() {
    let wrap = |inner: &Datatype| Datatype::structure(&[1, 1], &[0, 2], &[BYTE, inner.clone()]);
    let deepest = (0..MAX_DEPTH).fold(BYTE, |inner, _| wrap(&inner).unwrap());
    assert_eq!(wrap(&deepest).unwrap_err(), TypeError::TooDeep);
    let memory: Vec<u8> = (0..deepest.extent()).map(|at| at as u8).collect();
    let packed = Source::of(&memory).cast(0, 1, &deepest).unwrap().to_vec();
    assert!(packed.iter().eq(memory.iter().step_by(2)));
}
