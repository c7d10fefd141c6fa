//! The calls that the tests make, and the memory they make them on.

use std::sync::{Arc, LazyLock};

use ferry_datatype::{Buffer, BuiltinOp, Datatype, Loan, Predefined, Reduction, Shared, Source, Target};

use super::simulator::{Job, Member, Report, simulate};
use crate::collective::transfers::Result;

/// Fills gaps, and buffers that nothing was written to.
pub const BLANK: u32 = 0xEEEE_EEEE;

static WORD: Datatype = Datatype::predefined(Predefined::Unsigned);
static GAPPED: LazyLock<Datatype> = LazyLock::new(|| Datatype::resized(&WORD, 0, 8).unwrap());
static PAIR: LazyLock<Datatype> = LazyLock::new(|| Datatype::hvector(2, 1, 4, &WORD).unwrap());
static EMPTY: LazyLock<Datatype> = LazyLock::new(|| Datatype::hvector(0, 1, 4, &WORD).unwrap());

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Operation {
    #[default]
    Sum,
    UserSum,
    /// Composes affine maps, which is associative and not commutative.
    Compose,
}

impl Operation {
    pub fn apply(self, left: u32, right: u32) -> u32 {
        if self != Self::Compose {
            return left.wrapping_add(right);
        }
        // The low halves are factors, and odd, so that no operand is ever wiped out.
        let factor = (left as u16).wrapping_mul(right as u16);
        let term = ((left >> 16) as u16).wrapping_mul(right as u16).wrapping_add((right >> 16) as u16);
        u32::from(term) << 16 | u32::from(factor)
    }

    pub fn reduction(self) -> Reduction {
        let function = move |left: Source, mut right: Target| {
            let values: Vec<_> =
                words(left).into_iter().zip(words(right.source())).map(|(l, r)| self.apply(l, r)).collect();
            right.unpack(0, &bytes(&values));
        };
        match self {
            Self::Sum => Reduction::builtin(BuiltinOp::Sum, &WORD).unwrap(),
            _ => Reduction::user(self == Self::UserSum, Arc::new(function)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Case {
    pub job: Job,
    /// Words in a block.
    pub length: usize,
    pub root: usize,
    pub in_place: bool,
    /// Ranks describe their words by different datatypes.
    pub mixed: bool,
    pub operation: Operation,
}

impl Case {
    pub fn plain(size: usize, length: usize) -> Self {
        Self { job: Job { size, seed: size as u64, ..Job::default() }, length, root: size / 3, ..Self::default() }
    }

    pub fn crowded(self) -> Self {
        Self { job: Job { crowded: true, ..self.job }, ..self }
    }

    /// Runs `body` on every rank, and requires it to succeed.
    pub fn run<F: Future<Output = Result> + Send>(self, body: impl Fn(Member, Self) -> F) -> Report {
        let report = simulate(self.job, |member| body(member, self));
        assert!(report.results.iter().all(Result::is_ok), "{self:?}: {report:?}");
        report
    }

    /// The words of the block that `from` has for `to`.
    pub fn block(&self, from: usize, to: usize) -> Vec<u32> {
        values(from, to, self.length)
    }

    /// The same in a v form, where lengths vary and some are zero.
    pub fn uneven(&self, from: usize, to: usize) -> Vec<u32> {
        values(from, to, self.length * ((from * 7 + to * 2 + self.job.seed as usize) % 3))
    }

    /// Memory on `rank` that holds `values`, as `blocks` equal blocks.
    pub fn array(&self, rank: usize, blocks: usize, values: &[u32]) -> Array {
        match (self.mixed, (rank + self.job.seed as usize / 3) % 3) {
            (true, 1) => Array::new(values, values.len(), &GAPPED, 2),
            (true, 2) if self.length == 0 => Array::new(values, 3 * blocks, &EMPTY, 1),
            (true, 2) if self.length.is_multiple_of(2) => Array::new(values, values.len() / 2, &PAIR, 1),
            _ => Array::new(values, values.len(), &WORD, 1),
        }
    }

    pub fn blank(&self, rank: usize, blocks: usize, length: usize) -> Array {
        self.array(rank, blocks, &vec![BLANK; length])
    }
}

/// Seeded cases at each of many rank counts, with block lengths from `lengths`.
pub fn cases(lengths: &'static [usize]) -> impl Iterator<Item = Case> {
    let sizes = (1..=20).chain([31, 32, 33, 47, 64, 67]);
    sizes.flat_map(move |size| (0..if size <= 20 { 18 } else { 6 }).map(move |turn| seeded(size, turn, lengths)))
}

pub fn seeded(size: usize, turn: usize, lengths: &[usize]) -> Case {
    let seed = (size * 999 + turn) as u64;
    let mut random = fastrand::Rng::with_seed(seed);
    Case {
        job: Job { size, crowded: random.u8(..3) == 0, seed, ..Job::default() },
        length: lengths[random.usize(..lengths.len())],
        root: random.usize(..size),
        in_place: turn % 2 == 1,
        mixed: random.bool(),
        operation: [Operation::Sum, Operation::UserSum, Operation::Compose][random.usize(..3)],
    }
}

pub const SHORT: &[usize] = &[0, 1, 2, 3, 10, 70];

fn values(from: usize, to: usize, length: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed((from as u64) << 32 | to as u64);
    (0..length).map(|_| random.u32(..) | 1).collect()
}

pub struct Array {
    memory: Shared,
    count: usize,
    datatype: &'static Datatype,
    stride: usize,
}

impl Array {
    fn new(values: &[u32], count: usize, datatype: &'static Datatype, stride: usize) -> Self {
        // One more word guards the end.
        let mut spread = vec![BLANK; values.len() * stride + 1];
        spread.iter_mut().step_by(stride).zip(values).for_each(|(word, value)| *word = *value);
        // SAFETY: the simulator runs on one thread.
        let memory = unsafe { Shared::of_buffer(Buffer::from_bytes(&bytes(&spread))) }.unwrap();
        Self { memory, count, datatype, stride }
    }

    pub fn source(&self) -> Source<'_> {
        self.target().into_source()
    }

    pub fn target(&self) -> Target<'_> {
        self.memory.target().cast(0, self.count, self.datatype).unwrap()
    }

    /// Also checks that the gaps are untouched.
    pub fn values(&self) -> Vec<u32> {
        let mut spread = words(self.memory.source());
        assert_eq!(spread.pop(), Some(BLANK), "written past the end");
        assert!(self.stride == 1 || spread.iter().skip(1).step_by(2).all(|&gap| gap == BLANK), "a gap was written");
        spread.into_iter().step_by(self.stride).collect()
    }

    #[track_caller]
    pub fn expect(&self, values: &[u32], case: Case) {
        assert!(self.values() == values, "wrong data in {case:?}");
    }
}

/// The arrays must outlive the buffers.
pub fn buffers(arrays: &[Array]) -> Vec<Buffer> {
    // SAFETY: the items are within the array's memory, and the simulator runs on one thread.
    let lend = |array: &Array| unsafe { Loan::from_raw(array.target().base(), array.count, array.datatype) }.keep();
    arrays.iter().map(lend).collect()
}

pub fn bytes(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_ne_bytes()).collect()
}

pub fn words(items: Source<'_>) -> Vec<u32> {
    items.to_vec().as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect()
}
