//! The `PMPI_` functions, generated from `api/routines`. The linker adds the `MPI_` names.
//!
//! Each is unsafe for one reason: the caller must pass pointers that are valid as the standard demands.
#![allow(non_snake_case, unused_unsafe, clippy::all, clippy::undocumented_unsafe_blocks)]

use crate::abi::c;
use crate::argument::{Argument, Form, Pointer, Scalar, Width};
#[allow(unused_imports, reason = "for the type arguments of generic bodies")]
use crate::handle::kinds::*;
use crate::raise::{Owner, kind};
use crate::routines::file_access::choices::*;
use crate::{checked, entry};

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
