//! The whole standard ABI and Ferry's extensions, as in C. The manual pages describe them, as in `man MPI_Send`.
//!
//! ```
//! # fn main() -> ferry::Result<()> {
//! let (world, mut size) = (ferry::init()?, 0);
//! unsafe { ferry::raw::MPI_Comm_size(world.as_raw(), &mut size) };
//! assert_eq!(size as usize, world.size());
//! # Ok(()) }
//! ```
#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::c_int;

/// How an operation ended.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MPI_Status {
    /// The sender's rank.
    pub MPI_SOURCE: c_int,
    /// The message's tag.
    pub MPI_TAG: c_int,
    /// Set by routines that complete several requests.
    pub MPI_ERROR: c_int,
    internal: [c_int; 5],
}

impl Default for MPI_Status {
    /// Field by field, it would take twice the stores.
    #[inline(always)]
    fn default() -> Self {
        // SAFETY: it holds only integers.
        unsafe { std::mem::zeroed() }
    }
}

include!(concat!(env!("OUT_DIR"), "/raw.rs"));
