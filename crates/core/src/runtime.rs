//! All that one rank is, once MPI has started. It is a plain value, so a test can hold several.

use std::collections::BTreeMap;

use ferry_pmi::Job;

use crate::error::Result;
use crate::failure::Failures;
use crate::launcher::Launcher;
use crate::process::Process;
use crate::progress::{Observer, Progress};
use crate::request::Requests;
use crate::send_buffer::SendBuffer;
use crate::sync::Mutex;

/// It lasts as long as the process, since peers may look at its shared memory at any time.
pub struct Runtime {
    pub process: &'static Process,
    pub progress: &'static Progress,
    pub requests: Requests,
    pub failures: &'static Failures,
    pub send_buffer: SendBuffer,
    /// The start and the end of each range of the job's file that this rank has given to a window.
    pub(crate) window_ranges: Mutex<BTreeMap<u64, u64>>,
}

impl Runtime {
    /// With `has_threads`, several threads may call at once.
    pub(crate) fn start(
        job: Job,
        has_threads: bool,
        launcher: &'static Launcher,
        observer: &'static dyn Observer,
    ) -> Result<&'static Self> {
        let process = Process::start(job, has_threads, launcher, observer)?;
        let (progress, (send_buffer, window_ranges)) = (process.progress, Default::default());
        let (requests, failures) = (Requests::new(progress), Failures::watch(process));
        Ok(Box::leak(Box::new(Self { process, progress, requests, failures, send_buffer, window_ranges })))
    }
}
