//! Running a program or a test on several ranks.

use std::env;
use std::os::unix::process::CommandExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::{self, Command, ExitCode, Termination};

use crate::raw::*;
use crate::{Comm, Error, Level, Result, ending, start};

/// Without it, a launcher whose variables are not known here would be started again by each rank, without end.
const IS_LAUNCHED: &str = "RUST_FERRY_LAUNCHED";

/// The launcher of the library that this program is linked to.
///
/// ```
/// let output = ferry::mpiexec().args(["-n", "2", "echo", "hello"]).output().unwrap();
/// assert_eq!(output.stdout, b"hello\nhello\n");
/// ```
pub fn mpiexec() -> Command {
    Command::new(env!("MPIEXEC"))
}

/// Replaces this process by a job of so many ranks of the same program, so that `cargo run` runs it in parallel.
///
/// It returns in each rank, and does nothing where a launcher started the program. So call it first in `main`. The
/// words of the variable `MPIEXEC_OPTIONS` go to the launcher, as in `MPIEXEC_OPTIONS='-n 8 --check' cargo run`.
pub fn launch(ranks: usize) -> Result<()> {
    if [IS_LAUNCHED, "PMI_RANK", "PMI_FD", "PMI_PORT", "PMIX_RANK"].iter().any(|name| env::var_os(name).is_some()) {
        return Ok(());
    }
    Err(cannot_launch(job(ranks, "")?.env(IS_LAUNCHED, "1").args(env::args_os().skip(1)).exec()))
}

fn job(ranks: usize, options: &str) -> Result<Command> {
    let (mut command, options) = (mpiexec(), format!("{options} {}", env::var("MPIEXEC_OPTIONS").unwrap_or_default()));
    command.args(["-n", &ranks.to_string()]).args(options.split_whitespace());
    command.arg(env::current_exe().map_err(cannot_launch)?);
    Ok(command)
}

fn cannot_launch(cause: std::io::Error) -> Error {
    Error::new(MPI_ERR_SPAWN, format_args!("cannot run {}: {cause}", env!("MPIEXEC")))
}

const IS_TEST_RANK: &str = "RUST_FERRY_TEST_RANK";
const PASSED: &str = "this rank has passed";

/// Starts the test's program again as a job that runs only this test.
pub fn run_test<L: Level, R: Termination>(path: &str, ranks: usize, options: &str, test: fn(Comm<L>) -> R) {
    if env::var_os(IS_TEST_RANK).is_some() {
        run_as_rank(test);
    }
    let (name, limit) = (path.split_once("::").map_or(path, |(_crate, name)| name), "MPIEXEC_TIMEOUT");
    let output = job(ranks, options).and_then(|mut job| {
        job.args(["--exact", name, "--include-ignored", "--nocapture", "--quiet"]).env(IS_TEST_RANK, "1");
        job.env(limit, env::var_os(limit).unwrap_or("120".into())).output().map_err(cannot_launch)
    });
    let process::Output { status, stdout, stderr } = output.unwrap_or_else(|error| panic!("{error}"));
    let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let is_noise = |line: &str| ["", PASSED, "running 1 test"].contains(&line);
    stdout.lines().filter(|line| !is_noise(line)).for_each(|line| println!("{line}"));
    assert!(status.success() && stdout.contains(PASSED), "the job of {ranks} ranks failed ({status}):\n{stderr}");
    eprint!("{stderr}");
}

fn run_as_rank<L: Level, R: Termination>(test: fn(Comm<L>) -> R) -> ! {
    let run = AssertUnwindSafe(|| start::init_at().map(test).report());
    if !panic::catch_unwind(run).is_ok_and(|code| code == ExitCode::SUCCESS) {
        // SAFETY: the process ends here. A job that tolerates failures would go on after a plain exit.
        unsafe { MPI_Abort(MPI_COMM_WORLD, 101) };
        process::exit(101);
    }
    ending::end();
    println!("{PASSED}");
    process::exit(0)
}
