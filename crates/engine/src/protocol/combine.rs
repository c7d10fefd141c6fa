//! Reducing a message as it arrives.

use ferry_datatype::{Buffer, Reduction, Side, Source, Target};
use smallvec::SmallVec;

/// Makes a receive give what arrives to [`Reduction::combine`].
pub struct Combine {
    reduction: Reduction,
    side: Side,
    own: Option<Buffer>,
    /// The start of the value in which the last piece ended. Transports cut messages anywhere.
    split_value: SmallVec<[u8; 32]>,
}

impl Combine {
    /// The reduction must be predefined.
    pub fn new(reduction: Reduction, side: Side, own: Option<Buffer>) -> Box<Self> {
        Box::new(Self { reduction, side, own, split_value: SmallVec::new() })
    }

    /// Takes the piece of the message that starts at packed byte `offset`.
    pub(super) fn take(&mut self, mut piece: &[u8], mut offset: usize, mut out: Target<'_>) {
        let Self { reduction, side, own, split_value } = self;
        let own = own.as_ref().map(Buffer::source);
        let value = reduction.item_size().expect("the reduction is predefined");
        if !split_value.is_empty() {
            let (end, rest) = piece.split_at(piece.len().min(value - split_value.len()));
            split_value.extend_from_slice(end);
            (piece, offset) = (rest, offset + end.len());
            if split_value.len() < value {
                return;
            }
            reduction.combine(Source::of(split_value), *side, own, out.reborrow(), offset - value);
            split_value.clear();
        }
        let (whole, start) = piece.split_at(piece.len() - piece.len() % value);
        reduction.combine(Source::of(whole), *side, own, out, offset);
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
            let (mut combine, mut out) = (Combine::new(maxloc, Side::Left, None), Buffer::from_bytes(&low));
            high.chunks(cut).enumerate().for_each(|(nth, piece)| combine.take(piece, nth * cut, out.target()));
            assert_eq!(out.to_vec(), high, "in pieces of {cut}");
        }
    }
}
