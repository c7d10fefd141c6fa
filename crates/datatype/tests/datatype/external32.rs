use ferry_datatype::{Buffer, Datatype, Predefined as P, Source, Target};

use crate::holding;

pub fn pack(items: Source<'_>) -> Vec<u8> {
    let mut external = vec![0; items.external32_len()];
    items.copy_to_external32(Target::of(&mut external));
    external
}

fn unpack(predefined: P, external: &[u8]) -> Buffer {
    let mut buffer = Buffer::scratch(external.len() / predefined.external32_size(), &predefined.into()).unwrap();
    buffer.target().copy_from_external32(Source::of(external));
    buffer
}

pub fn from_binary128(predefined: P, values: &[u128]) -> Buffer {
    unpack(predefined, &values.iter().flat_map(|value| value.to_be_bytes()).collect::<Vec<_>>())
}

#[test]
fn known_bytes() {
    let cases: [(P, &[u8], &[u8]); 5] = [
        (P::Long, &(-2i64).to_ne_bytes(), &[0xff, 0xff, 0xff, 0xfe]),
        (P::UnsignedLong, &0xffff_fffeu64.to_ne_bytes(), &[0xff, 0xff, 0xff, 0xfe]),
        (P::Wchar, &0x90afu32.to_ne_bytes(), &[0x90, 0xaf]),
        (P::Complex, &[1f32.to_ne_bytes(), (-2f32).to_ne_bytes()].concat(), &[0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0]),
        (P::LongInt, &[&3i64.to_ne_bytes()[..], &4i32.to_ne_bytes()].concat(), &[0, 0, 0, 3, 0, 0, 0, 4]),
    ];
    for (predefined, native, external) in cases {
        assert_eq!(pack(holding(predefined, native).source()), external);
        assert_eq!(unpack(predefined, external).to_vec(), native);
        let (mut there, mut back) = (vec![0; external.len()], vec![0; native.len()]);
        predefined.to_external32(native, &mut there);
        predefined.from_external32(external, &mut back);
        assert_eq!((&there[..], &back[..]), (external, native));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn long_double_becomes_binary128() {
    let (extended, quadruple) = (0xbfff_c000_0000_0000_0000u128.to_ne_bytes(), 0xbfff_8000u128 << 96);
    assert_eq!(pack(holding(P::LongDouble, &extended).source()), quadruple.to_be_bytes());
    assert_eq!(from_binary128(P::LongDouble, &[quadruple]).to_vec(), extended);
}

#[test]
fn short_data_converts_whole_elements_only() {
    let mixed = Datatype::structure(&[2, 1], &[0, 8], &[P::Int.into(), P::Byte.into()]).unwrap();
    let mut buffer = holding(mixed, &[0; 9]);
    buffer.target().copy_from_external32(Source::of(&[1, 2, 3, 4, 5, 6]));
    assert_eq!(buffer.to_vec(), [4, 3, 2, 1, 0, 0, 0, 0, 0]);
}
