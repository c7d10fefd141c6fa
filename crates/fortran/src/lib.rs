//! The Fortran bindings: convert the arguments, call the C interface, convert the results.
//!
//! A routine is a list of conversions, generated from `api/fortran`, which `call` works through. The crate is compiled
//! once; the installer links it with each ABI's constants and gives its functions that ABI's names.

mod abi;
mod ambiguous;
mod c;
mod call;
mod conversion;
mod given;
mod handle;
mod length;
mod predefined;
mod section;
mod shims;
mod shortcut;
mod text;
