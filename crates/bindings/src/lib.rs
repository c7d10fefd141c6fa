//! The C entry points: check and convert the arguments, call the core, raise the error.
//!
//! This crate is compiled once. What differs between ABIs is a table of constants, which is linked in beside it.

mod abi;
mod argument;
mod attribute_callbacks;
mod checked;
mod codes;
mod entry;
mod exports;
mod handle;
mod raise;
mod routines;

use ferry_core::library::Library;
use ferry_core::runtime::Runtime;

/// This process's MPI. C has no other way to name it.
static LIBRARY: Library = Library::new(handle::kinds::all_comms);

/// For routines that may be called only while MPI is running.
#[inline(always)]
fn runtime() -> &'static Runtime {
    LIBRARY.runtime()
}

#[global_allocator]
static ALLOCATOR: ferry_os::Recycler = ferry_os::Recycler::empty();
