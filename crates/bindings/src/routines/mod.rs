//! The bodies of the routines: one public module for each file in `api/routines`.

pub mod abi;
pub mod attribute;
pub mod collective;
pub mod comm;
pub mod completion;
pub mod continuation;
pub mod conversion;
mod datarep;
pub mod datatype;
pub mod dynamic;
pub mod environment;
pub mod errhandler;
pub mod error_code;
pub mod failure;
pub mod file;
pub mod file_access;
pub mod fortran;
mod generalized;
pub mod group;
pub mod info;
pub mod memory;
pub mod name;
pub mod neighbor;
pub mod op;
pub mod p2p;
pub mod pack;
pub mod partitioned;
pub mod probe;
pub mod reduction;
pub mod request;
pub mod send_buffer;
pub mod session;
pub mod startup;
pub mod status;
pub mod tool;
pub mod tool_event;
pub mod tool_variable;
pub mod topology;
pub mod type_constructors;
pub mod vendor;
pub mod window;
pub mod window_access;
pub mod window_epoch;

/// What nearly every body needs.
mod prelude {
    pub use std::sync::Arc;

    pub use ferry_core::error::{Class, Code, Error, Result};
    pub use ferry_core::request::Request;
    pub use ferry_core::status::{Completion, Rank, Status, Tag};
    pub use ferry_core::{ensure, error};

    pub use crate::abi::c;
    pub use crate::argument::*;
    pub use crate::handle::kinds::*;
    pub use crate::handle::{Lent, Ref};
    pub(crate) use crate::{LIBRARY, runtime};
}
