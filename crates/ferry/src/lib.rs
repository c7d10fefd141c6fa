//! Safe and asynchronous MPI. It is a thin layer over the standard ABI, and brings Ferry's runtime and launcher.
//!
//! ```
//! # fn main() -> ferry::Result<()> {
//! ferry::launch(4)?; // Becomes `mpiexec -n 4` of this program, unless a launcher started it.
//! let world = ferry::init()?;
//! let mut sum = world.rank();
//! world.all_reduce(&mut sum, ferry::Sum)?;
//! assert_eq!(sum, 6);
//! # Ok(()) }
//! ```
//!
//! | For | See |
//! |---|---|
//! | Starting | [`init`], [`init_multiple`], [`Session`], [`launch`], [`macro@test`] |
//! | Messages, collectives and failures | [`Comm`] |
//! | What can be sent | [`trait@Plain`], [`Items`], [`Strided`], [`Ragged`], [`Comm::send_value`] |
//! | Nonblocking calls | [`Request`], which is a future; [`Comm::scope`] for borrowed memory |
//! | Reductions | [`Op`] |
//! | Topologies, windows and files | [`Cartesian`], [`Graph`], [`Window`], [`File`] |
//! | All the rest of MPI | [`raw`] |
//!
//! Every rank of a communicator must make its *collective* calls, in the same order.
#![deny(missing_docs)]

mod buffer;
mod collective;
mod comm;
mod ending;
mod error;
mod failure;
mod file;
mod group;
mod launcher;
mod message;
#[cfg(doctest)]
mod misuse;
mod op;
mod plain;
mod ragged;
pub mod raw;
mod reduction;
mod request;
mod scope;
mod session;
mod start;
mod strided;
mod topology;
#[cfg(feature = "serde")]
mod value;
mod window;

pub use buffer::{Buffer, BufferMut, Items, ItemsMut};
pub use comm::Comm;
pub use error::{Error, ErrorKind, Result};
/// Implements [`trait@Plain`] for a struct whose fields all are.
pub use ferry_macros::Plain;
/// Runs a test on several ranks under `cargo test`. It passes if all of them do.
///
/// The function takes the world, at either thread level, and returns what a test may. There are two ranks unless
/// `ranks` says otherwise, and `options` go to `mpiexec`. The job ends after `MPIEXEC_TIMEOUT` seconds, or 120.
///
/// ```
/// #[ferry::test(ranks = 3, options = "--check")]
/// fn everyone_hears(world: ferry::Comm) -> ferry::Result<()> {
///     assert_eq!(world.all_gather(&world.rank())?, [0, 1, 2]);
///     Ok(())
/// }
/// ```
pub use ferry_macros::test;
pub use file::{Access, File};
pub use launcher::{launch, mpiexec};
pub use message::{ANY_TAG, AnySource, Peer, Status};
pub use op::{AsyncOp, BitAnd, BitOr, BitXor, Max, Min, Op, Operation, PredefinedOp, Product, Sum};
pub use plain::{Integer, Number, Plain};
pub use ragged::Ragged;
pub use request::{Outcome, Request};
pub use scope::Scope;
pub use session::Session;
pub use start::{Funneled, Level, Multiple, init, init_multiple};
pub use strided::{Strided, View, ViewMut};
pub use topology::{Cartesian, Graph};
pub use window::{Epoch, Lock, Window};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
mod guide {}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::launcher::run_test;
    pub use crate::plain::{Field, Known};
}

mod sealed {
    pub trait Sealed {}
}

/// No panic leaves what this crate locks half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
