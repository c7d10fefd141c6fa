//! Datatypes, the buffers they describe and the reductions on them.
//!
//! A [`Datatype`] is a type map. Its constructor notes its shape and works out its bounds. If it has gaps, its first
//! use compiles it to a layout of runs and strided loops, which one seekable cursor walks to pack, unpack and list runs.
//! Handles, names, attributes and envelopes are kept elsewhere.

mod array;
mod constructors;
mod copy;
mod cursor;
mod datatype;
mod device;
mod error;
mod external32;
mod kernels;
mod layout;
mod memory;
mod pack;
mod pattern;
mod predefined;
mod reduction;
mod representation;
mod shape;
mod signature;
mod strided;
mod strides;
mod summary;
mod type_map;

pub use array::{Distribution, Order};
pub use copy::{append, has_uncached_stores, rewrites_slowly};
pub use datatype::{Datatype, MAX_DEPTH};
pub use device::Export;
pub use error::{Result, TypeError};
pub use ferry_device::close_mappings;
pub use memory::{BYTE, Borrowing, Buffer, Loan, Memory, Shared, Source, Target};
pub use pattern::Run;
pub use predefined::{Group, Predefined};
pub use reduction::{BuiltinOp, Reduction, Side, UserFunction};
pub use strides::{Runs, Stride};
pub use type_map::TypeMap;
