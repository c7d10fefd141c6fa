//! Random datatypes, each with its type map written out.

use fastrand::Rng;
use ferry_datatype::{Datatype, Predefined as P, Run};

#[derive(Clone, Default)]
pub struct Map {
    pub entries: Vec<(isize, P)>,
    /// The bounds of each item placed, and whether they came from a resize.
    bounds: Vec<(isize, isize, bool)>,
}

impl Map {
    fn of(predefined: P) -> Map {
        let (entries, extent) = match predefined {
            P::ShortInt => (vec![(0, P::Short), (4, P::Int)], 8),
            P::DoubleInt => (vec![(0, P::Double), (8, P::Int)], 16),
            basic => (vec![(0, basic)], basic.size() as isize),
        };
        Map { entries, bounds: vec![(0, extent, false)] }
    }

    fn is_resized(&self) -> bool {
        self.bounds.iter().any(|bound| bound.2)
    }

    pub fn lower_and_extent(&self) -> (isize, isize) {
        let resized = self.is_resized();
        let deciding = || self.bounds.iter().filter(|bound| bound.2 == resized);
        let lower = deciding().map(|bound| bound.0).min().unwrap_or(0);
        (lower, deciding().map(|bound| bound.1).max().unwrap_or(0) - lower)
    }

    pub fn place(&mut self, offset: isize, count: usize, old: &Map) {
        let extent = old.lower_and_extent().1;
        for origin in (0..count as isize).map(|item| offset + item * extent) {
            self.entries.extend(old.entries.iter().map(|&(at, basic)| (origin + at, basic)));
            self.bounds.extend(old.bounds.iter().map(|&(low, high, resized)| (origin + low, origin + high, resized)));
        }
    }

    fn pad(&mut self) {
        if let Some(alignment) = self.entries.iter().map(|entry| entry.1.alignment()).max() {
            let (lower, extent) = self.lower_and_extent();
            self.bounds.push((lower, lower + (extent.max(0) as usize).next_multiple_of(alignment) as isize, false));
        }
    }

    /// The offset of every byte, in packed order.
    pub fn bytes(&self) -> Vec<isize> {
        self.entries.iter().flat_map(|&(at, basic)| at..at + basic.size() as isize).collect()
    }
}

pub fn merge(bytes: &[isize]) -> Vec<Run> {
    bytes.chunk_by(|a, b| a + 1 == *b).map(|run| Run { offset: run[0], len: run.len() }).collect()
}

fn small(rng: &mut Rng) -> usize {
    match rng.u8(..20) {
        0 => 0,
        1..7 => 1,
        7..18 => rng.usize(2..5),
        _ => rng.usize(5..20),
    }
}

/// Often right at `end` or a little after it, so that runs merge and items seldom overlap.
fn displacement(rng: &mut Rng, end: isize) -> isize {
    match rng.u8(..8) {
        0..3 => end,
        3..6 => end + rng.isize(0..12),
        6 => -end,
        _ => rng.isize(-300..300),
    }
}

pub fn random_type(rng: &mut Rng, depth: usize) -> (Datatype, Map) {
    if depth == 0 {
        let choices = [P::Byte, P::Short, P::Int, P::Long, P::Double, P::CDoubleComplex, P::ShortInt, P::DoubleInt];
        let predefined = rng.choice(choices).unwrap();
        return (predefined.into(), Map::of(predefined));
    }
    let (old, old_map) = random_type(rng, depth - 1);
    if old_map.entries.len() + old_map.bounds.len() > 150 {
        return (old, old_map);
    }
    let (count, block, mut map) = (small(rng), small(rng), Map::default());
    let datatype = match rng.u8(..6) {
        0 => {
            map.place(0, count, &old_map);
            Datatype::contiguous(count, &old)
        }
        1 => {
            let stride = displacement(rng, block as isize * old.extent());
            (0..count as isize).for_each(|step| map.place(step * stride, block, &old_map));
            Datatype::hvector(count, block, stride, &old)
        }
        2 => {
            let (lower, extent) = (rng.isize(-9..9), displacement(rng, old.true_extent()));
            map = Map { entries: old_map.entries, bounds: vec![(lower, lower + extent, true)] };
            Datatype::resized(&old, lower, extent)
        }
        3 => {
            let offsets = place_blocks(rng, &mut map, &vec![block; count], &vec![old_map; count]);
            Datatype::hindexed_block(block, &offsets, &old)
        }
        4 => {
            let lengths: Vec<_> = (0..count).map(|_| small(rng)).collect();
            Datatype::hindexed(&lengths, &place_blocks(rng, &mut map, &lengths, &vec![old_map; count]), &old)
        }
        _ => {
            let others = (0..count.min(3)).map(|index| random_type(rng, index % depth));
            let (types, maps): (Vec<_>, Vec<_>) = others.chain([(old, old_map)]).unzip();
            let lengths: Vec<_> = types.iter().map(|_| small(rng)).collect();
            let offsets = place_blocks(rng, &mut map, &lengths, &maps);
            Datatype::structure(&lengths, &offsets, &types)
        }
    };
    map.pad();
    (datatype.unwrap(), map)
}

fn place_blocks(rng: &mut Rng, map: &mut Map, lengths: &[usize], olds: &[Map]) -> Vec<isize> {
    let mut end = 0;
    let place = |(&length, old): (&usize, &Map)| {
        let offset = displacement(rng, end);
        map.place(offset, length, old);
        end = offset + length as isize * old.lower_and_extent().1;
        offset
    };
    lengths.iter().zip(olds).map(place).collect()
}
