//! The kernels, in no vendor's words. Each thread handles one aligned value.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// Moves words of `width` bytes between runs and packed bytes. It takes a table, its length, and the packed bytes.
    /// Each row has four words: where its runs start in the packed bytes, the first one's address, their length and their step.
    Move {
        direction: Direction,
        width: usize,
    },
    /// This and the next two take `left`, `right` and `out`, which may be one of those.
    Reduce(Operator, Number),
    ComplexProduct(Number),
    /// On pairs of a value and an index of the same size.
    Locate {
        greatest: bool,
        value: Number,
        index: Number,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Pack,
    Unpack,
}

/// With its size in bytes, which is 8 at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Max,
    Min,
    Sum,
    Product,
    And,
    Or,
    Xor,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
}

impl Number {
    pub fn size(self) -> usize {
        let (Number::Signed(size) | Number::Unsigned(size) | Number::Float(size)) = self;
        size
    }
}

impl Kernel {
    /// The bytes that a thread handles.
    pub fn width(self) -> usize {
        match self {
            Kernel::Move { width, .. } => width,
            Kernel::Reduce(_, number) => number.size(),
            Kernel::ComplexProduct(part) | Kernel::Locate { value: part, .. } => 2 * part.size(),
        }
    }
}
