//! The line to the launcher, and the way out of a job.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_pmi::diagnosis::Probe;
use ferry_pmi::{Client, PmiError};

use crate::error;
use crate::error::Result;
use crate::sync::Mutex;

pub struct Launcher {
    /// `None` until MPI starts, and in a job of one. It stays open after that, or a leak checker would report it.
    client: Mutex<Option<Client>>,
    rank: std::sync::OnceLock<usize>,
    is_dying: AtomicBool,
}

impl Launcher {
    pub const fn unknown() -> Self {
        Self { client: Mutex::new(None), rank: std::sync::OnceLock::new(), is_dying: AtomicBool::new(false) }
    }

    pub(crate) fn meet(&self, client: Option<Client>, rank: usize) {
        *self.client.lock() = client;
        self.rank.get_or_init(|| rank);
    }

    /// `None` if there is no launcher. It is asked under a lock, so it must answer at once.
    pub(crate) fn ask<T>(&self, ask: impl FnOnce(&mut Client) -> Result<T, PmiError>) -> Result<Option<T>> {
        self.client.lock().as_mut().map(ask).transpose().map_err(|cause| error!(Other, "{cause}"))
    }

    pub(crate) fn take_probe(&self) -> Option<Probe> {
        self.client.try_lock()?.as_mut()?.take_probe()
    }

    /// Says it in one write, so that ranks do not interleave.
    pub fn warn(&self, reason: impl Display) {
        ferry_os::flush_c_output();
        let rank = self.rank.get().copied().or(ferry_pmi::launch_facts().map(|(rank, _)| rank));
        let report = format!("ferry: rank {} on {}: {reason}\n", rank.unwrap_or(0), ferry_os::host_name());
        let _ = std::io::stderr().write_all(report.as_bytes());
    }

    /// Says why, and ends the job.
    pub fn die(&self, code: i32, reason: impl Display) -> ! {
        self.warn(reason);
        if self.is_dying.swap(true, Relaxed) {
            // To exit now would stop the first thread before it has told the launcher.
            std::thread::sleep(2 * Client::LAST_WORDS_TRAVEL);
        }
        if let Some(mut client) = self.client.try_lock()
            && let Some(client) = client.as_mut()
        {
            client.abort(code);
        }
        // Only the low byte reaches the shell, and a failure must not look like success.
        ferry_os::exit_at_once(if code != 0 && code % 256 == 0 { 1 } else { code })
    }

    /// Ends a process in which calls could go to either of two libraries.
    pub fn refuse_second_abi(&self) {
        if let Some([first, second]) = ferry_os::clashing_mpi_libraries() {
            let (first, second) = (first.display(), second.display());
            let clash = format!("this process has loaded two MPI libraries with different ABIs, {first} and {second}");
            let advice = "build the program and all its libraries for one of them; ldd shows which needs which";
            self.die(1, format_args!("{clash}; {advice}"));
        }
    }
}
