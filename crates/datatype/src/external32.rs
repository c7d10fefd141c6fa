//! The portable data representation: big-endian, with fixed sizes and IEEE floating point.

use crate::memory::STAGE_BYTES;
use crate::predefined::{Form, Scalar};
use crate::{Datatype, Predefined, Source, Target};

const _: () = assert!(cfg!(target_endian = "little") && size_of::<std::ffi::c_long>() == 8);

unsafe extern "C" {
    safe fn ferry_long_double_to_binary128(value: &mut [u8; 16]);
    safe fn ferry_binary128_to_long_double(value: &mut [u8; 16]);
}

impl Predefined {
    pub const fn external32_size(self) -> usize {
        match (self, self.pair()) {
            (_, Some((value, index, _))) => value.external32_size() + index.external32_size(),
            (Predefined::Long | Predefined::UnsignedLong, _) => 4,
            (Predefined::Wchar, _) => 2,
            _ => self.size(),
        }
    }

    /// Converts packed native values, into room for as many. A value too wide for external32 keeps its low bytes.
    pub fn to_external32(self, native: &[u8], external: &mut [u8]) {
        debug_assert_eq!(native.len() * self.external32_size(), external.len() * self.size());
        if let Some((value, index, _)) = self.pair() {
            for (from, to) in native.chunks(self.size()).zip(external.chunks_mut(self.external32_size())) {
                value.to_external32(&from[..value.size()], &mut to[..value.external32_size()]);
                index.to_external32(&from[value.size()..], &mut to[value.external32_size()..]);
            }
            return;
        }
        match (self, self.scalar()) {
            (Predefined::Long | Predefined::UnsignedLong, _) => {
                map(native, external, |value| (u64::from_ne_bytes(value) as u32).to_be_bytes())
            }
            (Predefined::Wchar, _) => map(native, external, |value| (u32::from_ne_bytes(value) as u16).to_be_bytes()),
            (_, Scalar::CLongDouble) => map(native, external, |mut value| {
                ferry_long_double_to_binary128(&mut value);
                reversed(value)
            }),
            (_, scalar) => swap_bytes(scalar, native, external),
        }
    }

    /// The inverse of [`Predefined::to_external32`].
    pub fn from_external32(self, external: &[u8], native: &mut [u8]) {
        debug_assert_eq!(native.len() * self.external32_size(), external.len() * self.size());
        if let Some((value, index, _)) = self.pair() {
            for (from, to) in external.chunks(self.external32_size()).zip(native.chunks_mut(self.size())) {
                value.from_external32(&from[..value.external32_size()], &mut to[..value.size()]);
                index.from_external32(&from[value.external32_size()..], &mut to[value.size()..]);
            }
            return;
        }
        match (self, self.scalar()) {
            (Predefined::Long, _) => map(external, native, |value| i64::from(i32::from_be_bytes(value)).to_ne_bytes()),
            (Predefined::UnsignedLong, _) => {
                map(external, native, |value| u64::from(u32::from_be_bytes(value)).to_ne_bytes())
            }
            (Predefined::Wchar, _) => map(external, native, |value| u32::from(u16::from_be_bytes(value)).to_ne_bytes()),
            (_, Scalar::CLongDouble) => map(external, native, |value| {
                let mut value = reversed(value);
                ferry_binary128_to_long_double(&mut value);
                value
            }),
            (_, scalar) => swap_bytes(scalar, external, native),
        }
    }

    pub(crate) fn scalar(self) -> Scalar {
        match self.form() {
            Form::Integer(scalar) | Form::Real(scalar) | Form::Complex(scalar) => scalar,
            Form::Logical(scalar) | Form::Opaque(scalar) => scalar,
            Form::Byte | Form::Pair(..) | Form::Marker => Scalar::U8,
        }
    }
}

#[inline(always)]
fn map<const FROM: usize, const TO: usize>(from: &[u8], to: &mut [u8], convert: impl Fn([u8; FROM]) -> [u8; TO]) {
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = convert(*from);
    }
}

fn reversed<const N: usize>(mut bytes: [u8; N]) -> [u8; N] {
    bytes.reverse();
    bytes
}

fn swap_bytes(scalar: Scalar, from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn vectorised(scalar: Scalar, from: &[u8], to: &mut [u8]) {
            swap_each(scalar, from, to);
        }
        // SAFETY: the processor has the feature.
        return unsafe { vectorised(scalar, from, to) };
    }
    swap_each(scalar, from, to);
}

#[inline(always)]
fn swap_each(scalar: Scalar, from: &[u8], to: &mut [u8]) {
    match scalar.size() {
        2 => map(from, to, reversed::<2>),
        4 => map(from, to, reversed::<4>),
        8 => map(from, to, reversed::<8>),
        16 => map(from, to, reversed::<16>),
        _ => to.copy_from_slice(from),
    }
}

impl Datatype {
    /// The bytes of one item in external32, which are never more than its size.
    #[inline]
    pub fn external32_size(&self) -> usize {
        self.summary().external32_size
    }
}

impl Target<'_> {
    /// Converts as many whole elements as `data` holds and the buffer takes.
    pub fn copy_from_external32(&mut self, data: Source<'_>) {
        let mut stages = Stages::new();
        Source(self.0).each_batch(data.len(), |basic, native, external| {
            let (stage, converted) = room(&mut stages, external.len(), native.len());
            data.pack(external.start, stage);
            basic.from_external32(stage, converted);
            self.unpack(native.start, converted);
        });
    }
}

impl Source<'_> {
    /// The bytes of the whole buffer in external32.
    pub fn external32_len(&self) -> usize {
        self.count() * self.datatype().external32_size()
    }

    /// Converts as many whole elements as fit in `out`.
    pub fn copy_to_external32(&self, mut out: Target<'_>) {
        let mut stages = Stages::new();
        self.each_batch(out.len(), |basic, native, external| {
            let (stage, converted) = room(&mut stages, native.len(), external.len());
            self.pack(native.start, stage);
            basic.to_external32(stage, converted);
            out.unpack(external.start, converted);
        });
    }

    /// Visits elements of one type, a stage at a time, with their ranges in the native and the external32 stream.
    fn each_batch(&self, external_len: usize, mut visit: impl FnMut(Predefined, Range, Range)) {
        let (mut native, mut external) = (0, 0);
        let mut series = |basic: Predefined, wanted: usize| {
            let (size, external_size) = (basic.size(), basic.external32_size());
            let (fitting, batch) = (wanted.min((external_len - external) / external_size), STAGE_BYTES / size);
            for first in (0..fitting).step_by(batch) {
                let values = batch.min(fitting - first);
                let ends = (native + values * size, external + values * external_size);
                visit(basic, native..ends.0, external..ends.1);
                (native, external) = ends;
            }
            fitting == wanted
        };
        match self.datatype().uniform().filter(|basic| basic.pair().is_none() && !self.is_empty()) {
            Some(basic) => series(basic, self.len() / basic.size()),
            None => self.datatype().type_map(self.count()).all(|(_, basic, repeat)| series(basic, repeat)),
        };
    }
}

/// Only as much of it is cleared as some batch needs.
type Stages = smallvec::SmallVec<[u8; 2 * STAGE_BYTES]>;

fn room(stages: &mut Stages, first: usize, second: usize) -> (&mut [u8], &mut [u8]) {
    stages.extend_from_slice(&[0; 2 * STAGE_BYTES][..(first + second).saturating_sub(stages.len())]);
    stages[..first + second].split_at_mut(first)
}

type Range = std::ops::Range<usize>;
