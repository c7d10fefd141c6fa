//! Reducing a message as it arrives.

use ferry_datatype::{Buffer, Reduction};
use smallvec::SmallVec;

/// Makes a receive reduce what arrives with `own`, and store the result.
pub struct Combine {
    reduction: Reduction,
    incoming_is_left: bool,
    own: Buffer,
    /// The start of the value in which the last piece ended. Transports cut messages anywhere.
    split_value: SmallVec<[u8; 32]>,
}

impl Combine {
    /// The reduction must be predefined.
    pub fn new(reduction: Reduction, incoming_is_left: bool, own: Buffer) -> Box<Self> {
        Box::new(Self { reduction, incoming_is_left, own, split_value: SmallVec::new() })
    }

    /// Takes the piece of the message that starts at packed byte `offset`.
    pub(super) fn take(&mut self, mut piece: &[u8], mut offset: usize, out: &Buffer) {
        let Self { reduction, incoming_is_left, own, split_value } = self;
        let value = reduction.item_size().expect("the reduction is predefined");
        if !split_value.is_empty() {
            let (end, rest) = piece.split_at(piece.len().min(value - split_value.len()));
            split_value.extend_from_slice(end);
            (piece, offset) = (rest, offset + end.len());
            if split_value.len() < value {
                return;
            }
            reduction.combine_bytes(split_value, *incoming_is_left, own, out, offset - value);
            split_value.clear();
        }
        let (whole, start) = piece.split_at(piece.len() - piece.len() % value);
        reduction.combine_bytes(whole, *incoming_is_left, own, out, offset);
        split_value.extend_from_slice(start);
    }
}

#[cfg(test)]
mod tests {
    use ferry_datatype::{BuiltinOp, Predefined};

    use super::*;

    #[test]
    fn a_message_may_be_cut_within_any_value() {
        let pairs = |value: fn(i32) -> f64, index: i32| -> Vec<u8> {
            (0..50).flat_map(|nth| [&value(nth).to_le_bytes()[..], &index.to_le_bytes()].concat()).collect()
        };
        let (low, high) = (pairs(|_| 0.1, 0), pairs(|nth| f64::from(nth) + 0.3, 1));
        for cut in 1..40 {
            let maxloc = Reduction::builtin(BuiltinOp::Maxloc, &Predefined::DoubleInt.into()).unwrap();
            let (mut combine, out) = (Combine::new(maxloc, true, Buffer::from_bytes(&low)), Buffer::from_bytes(&low));
            high.chunks(cut).enumerate().for_each(|(nth, piece)| combine.take(piece, nth * cut, &out));
            assert_eq!(out.to_vec(), high, "in pieces of {cut}");
        }
    }
}
