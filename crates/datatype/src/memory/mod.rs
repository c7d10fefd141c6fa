//! Items of a datatype in memory, and who may touch them.
//!
//! | Type | Is to items what |
//! |---|---|
//! | [`Source`] | `&[u8]` is to bytes |
//! | [`Target`] | `&mut [u8]` is |
//! | [`Buffer`] | `Box<[u8]>` is |
//!
//! A [`Loan`] is memory that an operation may use until it ends, and [`Shared`] is memory that other processes write.
//! Only `unsafe` code makes either. Memory is reached through raw pointers, never as a slice.
//!
//! Items lie in host memory or on a GPU, and their datatype says [which](Memory). Packing, copying and reducing work on
//! any mix. What hands out plain bytes (`dense_start`, `is_dense`, `bytes`) refuses a device's memory as if it had gaps.
//!
//! Two threads cannot write one buffer:
//!
//! ```compile_fail,E0499
//! let mut buffer = ferry_datatype::Buffer::from_bytes(&[0; 8]);
//! std::thread::scope(|scope| {
//!     scope.spawn(|| buffer.target().unpack(0, &[1]));
//!     scope.spawn(|| buffer.target().unpack(0, &[2]));
//! });
//! ```
//!
//! A target has no copies:
//!
//! ```compile_fail,E0382
//! let mut bytes = [0; 8];
//! let target = ferry_datatype::Target::of(&mut bytes);
//! let (first, second) = (target.items(0..4), target.items(2..6));
//! ```
//!
//! Nothing is written while it is read:
//!
//! ```compile_fail,E0502
//! let mut buffer = ferry_datatype::Buffer::from_bytes(&[0; 8]);
//! let source = buffer.source();
//! buffer.target().copy_from(source);
//! ```
//!
//! A view does not outlive its memory:
//!
//! ```compile_fail,E0505
//! let buffer = ferry_datatype::Buffer::from_bytes(&[0; 8]);
//! let source = buffer.source().items(0..4);
//! drop(buffer);
//! source.to_vec();
//! ```
//!
//! Safe code cannot name memory by its address, so all that it reads was initialised:
//!
//! ```compile_fail,E0133
//! let mut bytes = std::mem::MaybeUninit::<[u8; 8]>::uninit();
//! ferry_datatype::Loan::from_raw(bytes.as_mut_ptr().cast(), 8, ferry_datatype::BYTE);
//! ```
//!
//! And an access past the end is refused:
//!
//! ```should_panic
//! ferry_datatype::Target::of(&mut [0; 8]).unpack(4, &[0; 5]);
//! ```

mod buffer;
mod loan;
mod region;
mod shared;
mod source;
mod storage;
mod target;

pub use buffer::Buffer;
pub use loan::{Borrowing, Loan};
pub(crate) use region::{Region, STAGE_BYTES, fits};
pub use shared::Shared;
pub use source::Source;
pub use target::Target;

use crate::{Datatype, Predefined};

/// Where items lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Host,
    /// Only a GPU's driver may touch them.
    Device,
}

pub const BYTE: &Datatype = &Datatype::predefined(Predefined::Byte);
