//! MPICH's calls for GPU streams, which exist only so that programs that never use them can be loaded.

use super::prelude::*;

fn unsupported() -> Result<()> {
    Err(error!(UnsupportedOperation, "Ferry does not have MPICH's GPU streams"))
}

pub fn transfer(_: Pointer, _: i32, _: i64, _: i32, _: i32, _: i64, _: Pointer) -> Result<()> {
    unsupported()
}

pub fn wait(_: i32, _: Pointer, _: Pointer) -> Result<()> {
    unsupported()
}
