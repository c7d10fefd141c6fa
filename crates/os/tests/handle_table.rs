//! Runs the loom models of the bindings' handle table. The bindings link only together with an ABI, and the core does
//! not build with loom, so the two files are compiled here.
#![cfg(loom)]
#![allow(dead_code)]

extern crate self as ferry_core;

#[path = "../../core/src/object.rs"]
mod object;
#[path = "../../bindings/src/handle/table.rs"]
mod table;

mod abi {
    /// As in an ABI whose handles are pointers.
    pub fn trim_handle(raw: i64) -> i64 {
        raw
    }
}
