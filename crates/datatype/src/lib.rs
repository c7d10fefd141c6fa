//! Datatypes, the buffers they describe and the reductions on them.
//!
//! A [`Datatype`] is a type map. Its constructor notes its shape and works out its bounds. If it has gaps, its first
//! use compiles it to a layout of runs and strided loops, which one seekable cursor walks to pack, unpack and list runs.
//! Handles, names, attributes and envelopes are kept elsewhere.

mod array;
mod buffer;
mod bytes;
mod constructors;
mod copy;
mod cursor;
mod datatype;
mod error;
mod external32;
mod file;
mod kernels;
mod layout;
mod pack;
mod pattern;
mod predefined;
mod reduction;
mod shape;
mod signature;
mod storage;
mod strided;
mod strides;
mod summary;
mod type_map;

pub use array::{Distribution, Order};
pub use buffer::Buffer;
pub use bytes::{Bytes, Room};
pub use copy::{append, has_uncached_stores};
pub use datatype::{Datatype, MAX_DEPTH};
pub use error::{Result, TypeError};
pub use pattern::Run;
pub use predefined::{Group, Predefined};
pub use reduction::{BuiltinOp, Reduction, UserFunction};
pub use strides::{Runs, Stride};
pub use type_map::TypeMap;
