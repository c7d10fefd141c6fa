//! Each loop that packs, at each length that it serves, in pieces that start and end anywhere.

use fastrand::Rng;
use ferry_datatype::{Datatype, Order, Source, Target};

use crate::model::merge;
use crate::{BYTE, random_bytes};

/// Checks `count` items, where `one` lists the offset of each byte of an item. No two bytes overlap.
fn check(rng: &mut Rng, datatype: &Datatype, count: usize, one: &[usize]) {
    let items = (0..count).map(|item| item * datatype.extent() as usize);
    let places: Vec<_> = items.flat_map(|origin| one.iter().map(move |at| origin + at)).collect();
    let what = format!("{count} x {:?}", datatype.strides(1, 0).take(4).collect::<Vec<_>>());
    let offsets: Vec<_> = places.iter().map(|&at| at as isize).collect();
    assert!(datatype.runs(count, 0).eq(merge(&offsets)), "{what}");

    let memory = random_bytes(rng, places.iter().max().unwrap() + 9);
    let (from, mut target) = (Source::of(&memory).cast(0, count, datatype).unwrap(), vec![0; memory.len()]);
    assert!(from.to_vec().iter().eq(places.iter().map(|&at| &memory[at])), "{what}");

    let (mut expected, mut start) = (vec![0; memory.len()], 0);
    while start < places.len() {
        let end = places.len().min(start + 1 + rng.usize(..places.len()) / rng.choice([1, 2, 30]).unwrap());
        let mut piece = vec![0; end - start + 1];
        from.pack(start, &mut piece[..end - start]);
        assert!(piece.pop() == Some(0) && piece.iter().eq(places[start..end].iter().map(|&at| &memory[at])), "{what}");
        Target::of(&mut target).cast(0, count, datatype).unwrap().unpack(start, &piece);
        places[start..end].iter().for_each(|&at| expected[at] = memory[at]);
        assert!(target == expected, "{what}");
        start = end;
    }
}

/// Runs of these lengths, of which some touch, in a shuffled order or not.
fn check_list(rng: &mut Rng, lengths: &[usize], count: usize) {
    let (mut end, mut runs) = (0, Vec::new());
    for &len in lengths {
        let start = end + rng.usize(..3) * rng.usize(1..9);
        end = start + len;
        runs.push(start..end);
    }
    if rng.u8(..4) == 0 {
        rng.shuffle(&mut runs);
    }
    let (lengths, offsets): (Vec<_>, Vec<_>) = runs.iter().map(|run| (run.len(), run.start as isize)).unzip();
    let datatype = Datatype::indexed(&lengths, &offsets, &BYTE).unwrap();
    check(rng, &datatype, count, &runs.into_iter().flatten().collect::<Vec<_>>());
}

#[test]
fn lists_of_equal_runs() {
    let mut rng = Rng::with_seed(1);
    for len in 1..140 {
        check_list(&mut rng, &[len; 40], 1 + len % 3);
    }
}

#[test]
fn lists_of_unequal_runs() {
    let mut rng = Rng::with_seed(2);
    for shortest in 1..20 {
        check_list(&mut rng, &(shortest..shortest + 80).collect::<Vec<_>>(), 1 + shortest % 2);
    }
}

#[test]
fn short_lists_many_times() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..400 {
        let shortest = 1 << rng.usize(..5);
        let lengths: Vec<_> = (0..rng.usize(2..10)).map(|_| shortest + rng.usize(..3) * shortest / 2).collect();
        let count = rng.usize(1..100);
        check_list(&mut rng, &lengths, count);
    }
}

#[test]
fn faces_of_arrays() {
    let mut rng = Rng::with_seed(4);
    for len in 1..140 {
        let (rows, planes) = (rng.usize(2..12), rng.usize(1..40));
        let sizes = [planes + 1, rows + 1, len + rng.usize(1..4)];
        let face = Datatype::subarray(&sizes, &[planes, rows, len], &[1, 0, 1], Order::C, &BYTE).unwrap();
        let starts = (1..=planes).flat_map(|plane| (0..rows).map(move |row| (plane * sizes[1] + row) * sizes[2] + 1));
        check(&mut rng, &face, 1 + len % 2, &starts.flat_map(|start| start..start + len).collect::<Vec<_>>());
    }
}

#[test]
fn columns_of_arrays_whose_edge_is_a_power_of_two() {
    let mut rng = Rng::with_seed(5);
    for len in 1..140 {
        let column = Datatype::hvector(12, len, 512, &BYTE).unwrap();
        check(&mut rng, &column, 1, &(0..12).flat_map(|row| 512 * row..512 * row + len).collect::<Vec<_>>());
    }
}

#[test]
fn touching_runs_make_one_stride() {
    let offsets: Vec<_> = (0..60).map(|index| index + index / 2 + index / 6).collect();
    assert_eq!(Datatype::indexed_block(1, &offsets, &BYTE).unwrap().strides(1, 0).count(), 30);
}
