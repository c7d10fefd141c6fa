//! Starting and ending.

use ferry_core::runtime::{self, ThreadLevel};

use super::prelude::*;
use crate::handle::Kind;

fn start(thread_level: ThreadLevel) -> Result<()> {
    runtime::init(thread_level)?;
    super::group::prepare_empty_group()
}

pub fn init(_argc: Pointer, _argv: Pointer) -> Result<()> {
    start(ThreadLevel::Single)
}

pub fn init_thread(_argc: Pointer, _argv: Pointer, required: ThreadLevel, provided: Out<ThreadLevel>) -> Result<()> {
    start(required)?;
    provided.write(required)
}

pub fn finalize() -> Result<()> {
    let outcome = runtime::finalize();
    if runtime::is_finalized() {
        // A session may keep MPI running.
        Comm::table().retire_predefined();
        ferry_core::diagnosis::report_leaks(crate::handle::kinds::census);
    }
    outcome
}

pub fn initialized(flag: Out<bool>) -> Result<()> {
    flag.write(runtime::is_initialized())
}

pub fn finalized(flag: Out<bool>) -> Result<()> {
    flag.write(runtime::is_finalized())
}

pub fn query_thread(provided: Out<ThreadLevel>) -> Result<()> {
    provided.write(runtime::world()?.thread_level)
}

pub fn is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.write(runtime::world()?.is_main_thread())
}

/// Ends the whole job, whatever the communicator.
pub fn abort(_comm: Late<Ref<Comm>>, errorcode: i32) -> Result<()> {
    runtime::abort(errorcode)
}
