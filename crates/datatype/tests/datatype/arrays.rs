use fastrand::Rng;
use ferry_datatype::{Datatype, Distribution, Order, TypeError};

use crate::INT;
use crate::model::merge;

/// Checks that `datatype` holds just the ints of the array whose every coordinate is `chosen`.
fn check(datatype: &Datatype, sizes: &[usize], order: Order, chosen: impl Fn(usize, usize) -> bool) {
    let total: usize = sizes.iter().product();
    let pitch =
        |axis: usize| if order == Order::C { &sizes[axis + 1..] } else { &sizes[..axis] }.iter().product::<usize>();
    let held = |&index: &usize| (0..sizes.len()).all(|axis| chosen(axis, index / pitch(axis) % sizes[axis]));
    let bytes: Vec<_> = (0..total).filter(held).flat_map(|index| 4 * index as isize..4 * index as isize + 4).collect();
    assert_eq!(datatype.runs(1, 0).collect::<Vec<_>>(), merge(&bytes), "{sizes:?}");
    let ints = datatype.type_map(1).flat_map(|(offset, _, repeat)| offset..offset + 4 * repeat as isize);
    assert!(ints.eq(bytes.iter().copied()), "{sizes:?}");
    assert_eq!(datatype.is_dense(1), merge(&bytes).len() <= 1, "{sizes:?}");
    assert_eq!(datatype.signature_hash(1), INT.signature_hash(bytes.len() / 4), "{sizes:?}");
    assert!((0..bytes.len() / 4).all(|ints| datatype.elements_in(4 * ints) == Some(ints)), "{sizes:?}");
    assert_eq!((datatype.lower_bound(), datatype.extent()), (0, 4 * total as isize));
}

fn shape(rng: &mut Rng) -> (Vec<usize>, Order) {
    ((0..rng.usize(1..5)).map(|_| rng.usize(1..10)).collect(), if rng.bool() { Order::C } else { Order::Fortran })
}

#[test]
fn subarrays() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let (sizes, order) = shape(&mut rng);
        let subsizes: Vec<_> = sizes.iter().map(|&size| rng.usize(..=size)).collect();
        let starts: Vec<_> = sizes.iter().zip(&subsizes).map(|(size, subsize)| rng.usize(..=size - subsize)).collect();
        let datatype = Datatype::subarray(&sizes, &subsizes, &starts, order, &INT).unwrap();
        check(&datatype, &sizes, order, |axis, at| (starts[axis]..starts[axis] + subsizes[axis]).contains(&at));
    }
}

/// A distribution, its processes and its block length.
fn distribution(rng: &mut Rng, size: usize) -> (Distribution, usize, usize) {
    let (processes, extra) = (rng.usize(1..5), rng.usize(1..5));
    let even = size.div_ceil(processes);
    match rng.u8(..5) {
        0 => (Distribution::None, 1, size),
        1 => (Distribution::Block(None), processes, even),
        2 => (Distribution::Block(Some(even + extra)), processes, even + extra),
        3 => (Distribution::Cyclic(None), processes, 1),
        _ => (Distribution::Cyclic(Some(extra)), processes, extra),
    }
}

#[test]
fn distributed_arrays() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..1000 {
        let (sizes, order) = shape(&mut rng);
        let (kinds, grid, blocks): (Vec<_>, Vec<_>, Vec<_>) =
            sizes.iter().map(|&size| distribution(&mut rng, size)).collect();
        let place: Vec<_> = grid.iter().map(|&processes| rng.usize(..processes)).collect();
        let rank = grid.iter().zip(&place).fold(0, |rank, (processes, at)| rank * processes + at);
        let datatype = Datatype::darray(grid.iter().product(), rank, &sizes, &kinds, &grid, order, &INT).unwrap();
        check(&datatype, &sizes, order, |axis, at| at / blocks[axis] % grid[axis] == place[axis]);
    }
}

#[test]
fn bad_arguments_are_named() {
    let subarray =
        |size, subsize, start| Datatype::subarray(&[size], &[subsize], &[start], Order::C, &INT).unwrap_err();
    assert_eq!(subarray(4, 5, 0).to_string(), "subsize 5 exceeds size 4 in dimension 0");
    assert_eq!(subarray(4, 2, 3).to_string(), "start 3 plus subsize 2 exceeds size 4 in dimension 0");
    assert_eq!(subarray(usize::MAX / 2, 1, 0), TypeError::Overflow);
    let darray = |size, kind| Datatype::darray(size, 0, &[10], &[kind], &[2], Order::C, &INT).unwrap_err().to_string();
    assert_eq!(darray(3, Distribution::Block(None)), "the process grid [2] does not hold 3 processes");
    assert_eq!(darray(2, Distribution::Block(Some(4))), "2 blocks of 4 do not cover the 10 elements of dimension 0");
    assert_eq!(darray(2, Distribution::Cyclic(Some(0))), "the distribution argument of dimension 0 is 0");
}
