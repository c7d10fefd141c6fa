//! Starting and ending.

use ferry_core::session::ThreadLevel;

use super::prelude::*;
use crate::handle::HandleKind;

fn start(thread_level: ThreadLevel) -> Result<()> {
    LIBRARY.init(thread_level)?;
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
    let outcome = LIBRARY.finalize();
    if LIBRARY.is_finalized() {
        // A session may keep MPI running.
        Comm::table().retire_predefined();
        if !LIBRARY.is_running() {
            LIBRARY.tools.diagnosis.report_leaks(runtime(), census);
        }
    }
    outcome
}

pub fn initialized(flag: Out<bool>) -> Result<()> {
    flag.write(LIBRARY.is_initialized())
}

pub fn finalized(flag: Out<bool>) -> Result<()> {
    flag.write(LIBRARY.is_finalized())
}

pub fn query_thread(provided: Out<ThreadLevel>) -> Result<()> {
    provided.write(LIBRARY.world()?.thread_level)
}

pub fn is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.write(LIBRARY.world()?.is_main_thread())
}

/// Ends the whole job, whatever the communicator.
pub fn abort(_comm: Late<Ref<Comm>>, errorcode: i32) -> Result<()> {
    LIBRARY.launcher.die(errorcode, format_args!("the program called MPI_Abort with error code {errorcode}"))
}
