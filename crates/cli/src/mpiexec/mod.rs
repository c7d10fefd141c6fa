//! The launcher.
//!
//! `options` reads the command line, and `plan` settles what runs where. `guard` then forks the `supervisor`, whose one
//! event loop takes in the ranks' `output`, their requests (`pmi_server`) and their exits. `verdict` decides when the
//! job has failed. `local` starts, signals and ends the ranks on a host, and `remote` has agents do that on several.
//! `spawned`, `launchers` and `slots` serve `MPI_Comm_spawn`, `mpir` serves debuggers, and `recording` writes the
//! profile and the trace. `diagnosis` explains hangs and crashes.

mod config_file;
pub mod diagnosis;
mod exec;
mod guard;
pub mod hosts;
mod input;
mod launchers;
mod local;
mod mpir;
mod news;
mod options;
mod output;
mod placement;
mod plan;
mod pmi_server;
mod processes;
mod program;
mod rank_files;
mod reaper;
mod recording;
mod redirect;
pub mod remote;
mod routing;
mod segments;
mod signals;
mod sink;
mod slots;
mod sockets;
mod spawn;
pub mod spawned;
mod supervisor;
mod verdict;
mod watch;

use std::ffi::OsString;
use std::io::Write;

use crate::failure::Result;
use crate::{VERSION, print};
use options::Request;
use plan::Plan;

pub fn run(args: &[OsString]) -> Result<u8> {
    let mut options = match options::parse(args)? {
        Request::Help => return print(include_str!("help.txt")),
        Request::Version => return print(format!("mpiexec (Ferry) {VERSION}\n")),
        Request::Info => return crate::info::run(&[]),
        Request::Run(options) => options,
    };
    if !options.quiet && !options.ignored.is_empty() {
        say(&format!("ignoring what Ferry does not support: {}", options.ignored.join(", ")));
    }
    let wishes = std::mem::take(&mut options.recording);
    let mut plan = Plan::new(*options)?;
    let recording = recording::Recording::prepare(wishes, &mut plan)?;
    let outcome = supervisor::launch(&plan, None);
    match recording {
        Some(recording) => recording.report(&plan, outcome),
        None => outcome,
    }
}

/// A line of mpiexec's own, in one write. While ranks run, `Output::say` keeps it apart from theirs.
fn say(message: &str) {
    let _ = std::io::stderr().write_all(format!("mpiexec: {message}\n").as_bytes());
}
