//! A hash of the type signature: the sequence of basic types, read as a polynomial over a prime field.
//! It depends on the sequence alone, not on the constructors that built it.

use crate::Predefined;
use crate::shape::Shape;

const PRIME: u64 = (1 << 61) - 1;
const POINT: u64 = 0x0b50_4f33_3f9d_e648;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    pub hash: u64,
    /// `POINT` to the power of the sequence's length.
    shift: u64,
}

const fn multiply_add(a: u64, b: u64, c: u64) -> u64 {
    let wide = a as u128 * b as u128 + c as u128;
    let folded = (wide as u64 & PRIME) + (wide >> 61) as u64;
    if folded >= PRIME { folded - PRIME } else { folded }
}

impl Signature {
    pub const EMPTY: Signature = Signature { hash: 0, shift: 1 };

    pub const fn of(basic: Predefined) -> Signature {
        Signature { hash: multiply_add(basic as u64 + 1, POINT, 0), shift: POINT }
    }

    /// The shape must hold data.
    pub fn of_shape(shape: &Shape) -> Signature {
        let groups = shape.groups().filter(|(datatype, _)| datatype.size() > 0);
        let parts =
            groups.map(|(part, blocks)| part.signature().repeated(blocks.iter().map(|block| block.count).sum()));
        parts.fold(Signature::EMPTY, Signature::then).repeated(shape.copies())
    }

    const fn then(self, next: Signature) -> Signature {
        Signature {
            hash: multiply_add(self.hash, next.shift, next.hash),
            shift: multiply_add(self.shift, next.shift, 0),
        }
    }

    pub fn repeated(self, count: usize) -> Signature {
        let Some(top_bit) = count.checked_ilog2() else { return Signature::EMPTY };
        (0..top_bit).rev().fold(self, |half, bit| {
            let doubled = half.then(half);
            if (count >> bit) & 1 == 1 { doubled.then(self) } else { doubled }
        })
    }
}
