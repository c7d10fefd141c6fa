//! The C entry points: check and convert the arguments, call the core, raise the error.
//!
//! This crate is compiled once. What differs between ABIs is a table of constants, which is linked in beside it.

mod abi;
mod argument;
mod attribute_callbacks;
mod codes;
mod entry;
mod exports;
mod handle;
mod raise;
mod routines;
mod shortcut;

#[global_allocator]
static ALLOCATOR: ferry_os::Recycler = ferry_os::Recycler::empty();
