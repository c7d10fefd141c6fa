use ferry_datatype::{Buffer, Datatype, Loan, Shared, Source, Target, TypeError};

use crate::{BYTE, INT, holding, random_bytes};

#[test]
fn runs_of_every_length_move_exactly() {
    let memory = random_bytes(&mut fastrand::Rng::with_seed(1), 3000);
    for len in 1..140 {
        let column = Datatype::hvector(20, len, 150, &BYTE).unwrap();
        let packed = Source::of(&memory).cast(0, 1, &column).unwrap().to_vec();
        assert!(packed.iter().eq(memory.chunks(150).flat_map(|row| &row[..len])));
        let mut target = Buffer::zeroed(len + 2).unwrap();
        target.target().unpack(1, &memory[..len]);
        assert_eq!(target.to_vec(), [&[0], &memory[..len], &[0]].concat());
    }
}

#[test]
fn long_columns_move_exactly_cached_or_not() {
    let memory = random_bytes(&mut fastrand::Rng::with_seed(2), 40 * 3003);
    for (rows, len) in [(255, 8), (256, 4), (1001, 16), (3003, 8), (3003, 40)] {
        let column = Datatype::hvector(rows, len, 40, &BYTE).unwrap();
        let expected: Vec<u8> = memory.chunks(40).take(rows).flat_map(|row| &row[..len]).copied().collect();
        let (source, mut packed) = (Source::of(&memory).cast(0, 1, &column).unwrap(), vec![0; rows * len]);
        source.pack(0, &mut packed[..3]);
        source.pack_uncached_into(3, Target::of(&mut packed[3..]));
        assert_eq!(packed, expected);

        let mut target = Buffer::zeroed(40 * rows).unwrap();
        target.target().cast(0, 1, &column).unwrap().unpack(0, &packed);
        assert!(target.to_vec().into_iter().eq((0..40 * rows).map(|at| if at % 40 < len { memory[at] } else { 0 })));
    }
}

#[test]
fn arrays_of_structs_move_exactly() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let shortest = 1 << rng.usize(..5);
        let lengths: Vec<_> = (0..rng.usize(2..6)).map(|_| rng.usize(shortest..3 * shortest)).collect();
        let offsets: Vec<_> = (0..lengths.len() as isize).map(|field| 50 * field).collect();
        let fields = Datatype::hindexed(&lengths, &offsets, &BYTE).unwrap();
        let item = Datatype::resized(&fields, 0, fields.extent() + rng.isize(0..2)).unwrap();
        let (extent, cut) = (item.extent() as usize, rng.usize(..40 * item.size()));
        let is_data = |at: usize| at % extent % 50 < lengths[at % extent / 50];
        let memory = random_bytes(&mut rng, 40 * extent);
        let packed = Source::of(&memory).cast(0, 40, &item).unwrap().to_vec();
        assert!(packed.iter().eq((0..memory.len()).filter(|&at| is_data(at)).map(|at| &memory[at])));

        let mut target = Buffer::zeroed(memory.len()).unwrap();
        let mut items = target.target().cast(0, 40, &item).unwrap();
        items.unpack(cut, &packed[cut..]);
        items.unpack(0, &packed[..cut]);
        assert!(target.to_vec().into_iter().eq((0..memory.len()).map(|at| if is_data(at) { memory[at] } else { 0 })));
    }
}

#[test]
fn parts_share_the_memory_and_keep_it_alive() {
    // SAFETY: one thread uses the bytes.
    let whole = unsafe { Shared::of_buffer(Buffer::from_bytes(&[0, 1, 2, 3, 4, 5, 6, 7])) }.unwrap();
    let rest = whole.part(0, 8).unwrap();
    whole.target().bytes(5, 2).unwrap().unpack(0, &[9, 9]);
    assert!(whole.part(2, 7).is_none());
    drop(whole);
    assert_eq!(rest.source().cast(0, 2, &INT).unwrap().items(1..2).to_vec(), [4, 9, 9, 7]);
}

#[test]
fn views_stay_in_bounds() {
    let (bytes, spaced) = (Source::of(&[0; 12]), Datatype::hvector(2, 1, 8, &INT).unwrap());
    let gappy = bytes.cast(0, 1, &spaced).unwrap();
    assert!(bytes.bytes(9, 4).is_none() && bytes.bytes(usize::MAX, 2).is_none());
    assert!(bytes.cast(0, 4, &INT).is_none() && bytes.cast(0, usize::MAX, &INT).is_none());
    assert!(bytes.cast(0, 1, &Datatype::hvector(2, 1, -8, &INT).unwrap()).is_none());
    assert!(gappy.bytes(0, 1).is_none() && gappy.cast(0, 1, &BYTE).is_none());
    assert_eq!(Buffer::zeroed(usize::MAX).err(), Some(TypeError::OutOfMemory));
    assert_eq!(Buffer::scratch(usize::MAX, &INT).err(), Some(TypeError::Overflow));
}

#[test]
#[should_panic(expected = "items beyond the end")]
fn items_stay_in_bounds() {
    Source::of(&[0; 4]).items(2..5);
}

#[test]
#[should_panic(expected = "unpacking beyond the end")]
fn unpacking_stays_in_bounds() {
    Target::of(&mut [0; 4]).unpack(1, &[0; 4]);
}

#[test]
fn bottom_takes_absolute_addresses() {
    let values = [1u8, 2, 3];
    let start = values.as_ptr().expose_provenance() as isize;
    let absolute = Datatype::hindexed_block(1, &[start + 2, start], &BYTE).unwrap();
    // SAFETY: the type names two bytes of `values`, which are only read.
    assert_eq!(unsafe { Loan::from_raw(std::ptr::null_mut(), 1, &absolute) }.source().to_vec(), [3, 1]);
}

#[test]
fn copying_between_layouts_stops_at_the_shorter() {
    let data = random_bytes(&mut fastrand::Rng::with_seed(2), 20_000);
    let spaced = |extent| Datatype::resized(&INT, 0, extent).unwrap();
    for (from, to) in [(4, 4), (4, 12), (-8, 4), (8, -12)] {
        let mut target = holding(spaced(to), &[7; 20_008]);
        target.target().copy_from(holding(spaced(from), &data).source());
        assert!(target.to_vec() == [&data[..], &[7; 8]].concat());
    }
}
