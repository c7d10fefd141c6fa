use std::ops::Range;

use fastrand::Rng;
use ferry_datatype::{Buffer, Datatype, Target};

use crate::model::{Map, merge, random_type};
use crate::random_bytes;

/// Some items of a random type.
struct Case {
    rng: Rng,
    seed: u64,
    datatype: Datatype,
    one: Map,
    count: usize,
    all: Map,
}

fn cases() -> impl Iterator<Item = Case> {
    (0..1200).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let (datatype, one) = random_type(&mut rng, seed as usize % 5);
        let count = if one.entries.len() < 12 && rng.bool() { rng.usize(..150) } else { rng.usize(..4) };
        let mut all = Map::default();
        all.place(0, count, &one);
        Case { rng, seed, datatype, one, count, all }
    })
}

fn hull(bytes: &[isize]) -> (isize, isize) {
    let lowest = bytes.iter().copied().min().unwrap_or(0);
    (lowest, bytes.iter().max().map_or(0, |highest| highest + 1 - lowest))
}

fn chunks(rng: &mut Rng, len: usize) -> Vec<Range<usize>> {
    let mut cuts: Vec<_> = (0..rng.usize(..12)).map(|_| rng.usize(..=len)).chain([0, len]).collect();
    cuts.sort();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

impl Case {
    /// Random memory that just holds the items, and the index of each of their bytes.
    fn in_memory(&mut self) -> (Vec<u8>, Vec<usize>) {
        let bytes = self.all.bytes();
        let (lowest, span) = hull(&bytes);
        (random_bytes(&mut self.rng, span as usize), bytes.iter().map(|at| (at - lowest) as usize).collect())
    }

    fn items<'a>(&'a self, memory: &'a mut [u8]) -> Target<'a> {
        Target::of(memory).cast(-hull(&self.all.bytes()).0, self.count, &self.datatype).unwrap()
    }
}

#[test]
fn size_and_bounds() {
    for Case { seed, datatype, one, count, all, .. } in cases() {
        assert_eq!(datatype.size(), one.bytes().len(), "seed {seed}");
        assert_eq!((datatype.lower_bound(), datatype.extent()), one.lower_and_extent(), "seed {seed}");
        assert_eq!((datatype.true_lower_bound(), datatype.true_extent()), hull(&one.bytes()), "seed {seed}");
        let (lowest, span) = hull(&all.bytes());
        assert_eq!(datatype.span(count), Some((lowest, span as usize)), "seed {seed}");
    }
}

#[test]
fn runs_from_any_byte() {
    for Case { mut rng, seed, datatype, count, all, .. } in cases() {
        let bytes = all.bytes();
        assert_eq!(datatype.is_dense(count), merge(&bytes).len() <= 1, "seed {seed}");
        for from in [0, rng.usize(..=bytes.len()), bytes.len()] {
            assert_eq!(datatype.runs(count, from).collect::<Vec<_>>(), merge(&bytes[from..]), "seed {seed}");
        }
    }
}

#[test]
fn strides_from_any_byte_and_back() {
    for Case { mut rng, seed, datatype, count, all, .. } in cases() {
        let bytes = all.bytes();
        for from in [0, rng.usize(..=bytes.len()), bytes.len()] {
            let strides: Vec<_> = datatype.strides(count, from).collect();
            let rebuilt = Datatype::of_strides(&strides).unwrap();
            assert_eq!(rebuilt.runs(1, 0).collect::<Vec<_>>(), merge(&bytes[from..]), "seed {seed}");
        }
    }
}

#[test]
fn type_map_and_signature() {
    for Case { seed, datatype, count, all, .. } in cases() {
        let written_out = datatype.type_map(count).flat_map(|(offset, basic, repeat)| {
            (0..repeat).map(move |index| (offset + (index * basic.size()) as isize, basic))
        });
        assert_eq!(written_out.collect::<Vec<_>>(), all.entries, "seed {seed}");
        let mut types: Vec<Datatype> = all.entries.iter().map(|entry| entry.1.into()).collect();
        let flat = |types: &[Datatype]| {
            Datatype::structure(&vec![1; types.len()], &vec![0; types.len()], types).unwrap().signature_hash(1)
        };
        assert_eq!(datatype.signature_hash(count), flat(&types), "seed {seed}");
        if let Some(change) = types.windows(2).position(|pair| !pair[0].is_same(&pair[1])) {
            types.swap(change, change + 1);
            assert_ne!(datatype.signature_hash(count), flat(&types), "seed {seed}");
        }
    }
}

#[test]
fn elements() {
    for Case { seed, datatype, all, .. } in cases() {
        let mut bytes = 0;
        for (index, (_, basic)) in all.entries.iter().enumerate().take(300) {
            if basic.size() > 1 {
                assert_eq!(datatype.elements_in(bytes + 1), None, "seed {seed}");
            }
            bytes += basic.size();
            assert_eq!(datatype.elements_in(bytes), Some(index + 1), "seed {seed}");
            assert_eq!(datatype.bytes_of_elements(index + 1), Some(bytes), "seed {seed}");
        }
    }
}

#[test]
fn pack_in_chunks() {
    for mut case in cases() {
        let (mut memory, places) = case.in_memory();
        let mut packed = vec![0; places.len()];
        for chunk in chunks(&mut case.rng, places.len()) {
            case.items(&mut memory).source().pack(chunk.start, &mut packed[chunk]);
        }
        assert!(packed.iter().eq(places.iter().map(|&at| &memory[at])), "seed {}", case.seed);
    }
}

#[test]
fn unpack_in_chunks_leaves_the_gaps() {
    for mut case in cases() {
        let (mut memory, places) = case.in_memory();
        // Drawn by address, so that overlapping items agree.
        let fresh = random_bytes(&mut case.rng, memory.len());
        let packed: Vec<_> = places.iter().map(|&at| fresh[at]).collect();
        let mut expected = memory.clone();
        for chunk in chunks(&mut case.rng, places.len()) {
            places[chunk.clone()].iter().for_each(|&at| expected[at] = fresh[at]);
            case.items(&mut memory).unpack(chunk.start, &packed[chunk]);
            assert!(memory == expected, "seed {}", case.seed);
        }
    }
}

#[test]
fn copy_through_scratch() {
    for mut case in cases() {
        let (mut memory, _) = case.in_memory();
        let items = case.items(&mut memory).into_source();
        let mut scratch = Buffer::scratch(case.count, &case.datatype).unwrap();
        assert_eq!(scratch.source().base().addr() % 16, 0);
        scratch.target().copy_from(items);
        assert!(scratch.to_vec() == items.to_vec(), "seed {}", case.seed);
    }
}

#[test]
fn external32_is_each_element_converted() {
    for mut case in cases() {
        let (mut memory, _) = case.in_memory();
        let items = case.items(&mut memory).into_source();
        let (packed, mut expected) = (items.to_vec(), Vec::new());
        let mut rest = &packed[..];
        for (_, basic) in &case.all.entries {
            let parts = rest.split_off(..basic.size()).unwrap().chunks(basic.alignment());
            expected.extend(parts.flat_map(|part| part.iter().take(basic.external32_size()).rev()));
        }
        assert!(crate::external32::pack(items) == expected, "seed {}", case.seed);
    }
}
