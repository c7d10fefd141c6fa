//! Checks the crate against naive models: a written-out type map and scalar arithmetic.

mod arrays;
mod bounds;
mod buffers;
mod external32;
mod kernels;
mod model;
mod random_types;
mod reductions;

use ferry_datatype::{Buffer, Datatype, Predefined};

/// An owned buffer whose packed data is `bytes`.
fn holding(datatype: impl Into<Datatype>, bytes: &[u8]) -> Buffer {
    let datatype = datatype.into();
    let mut buffer = Buffer::scratch(bytes.len() / datatype.size(), &datatype).unwrap();
    buffer.target().unpack(0, bytes);
    buffer
}

fn random_bytes(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

const INT: Datatype = Datatype::predefined(Predefined::Int);
const DOUBLE: Datatype = Datatype::predefined(Predefined::Double);
const BYTE: Datatype = Datatype::predefined(Predefined::Byte);
