//! Ferry's commands in one program, which acts by the name it is called under, or by its first argument.

mod failure;
mod info;
mod mpiexec;
mod wrapper;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use failure::{Context, Failure, Result};
use wrapper::Language;

// With the unwinder linked in, mpiexec starts without loading libgcc_s.
#[cfg(target_env = "gnu")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

const VERSION: &str = env!("CARGO_PKG_VERSION");
const HELP: &str = include_str!("help.txt");

/// Takes the arguments and gives the exit code.
type Command = fn(&[OsString]) -> Result<u8>;

fn command_named(path: &OsStr) -> Option<(&str, Command)> {
    // A suffix is allowed, as in `mpiexec.ferry`, for systems that keep several MPIs.
    let name = Path::new(path).file_stem()?.to_str()?;
    let command: Command = match name {
        "mpiexec" | "mpirun" => mpiexec::run,
        "mpicc" => |args| wrapper::run(Language::C, args),
        "mpicxx" | "mpic++" => |args| wrapper::run(Language::Cxx, args),
        mpiexec::remote::agent::COMMAND => mpiexec::remote::agent::run,
        mpiexec::remote::step::COMMAND => mpiexec::remote::step::run,
        ferry_pmi::spawn::COMMAND => mpiexec::spawned::run,
        "mpifort" | "mpif77" | "mpif90" => |args| wrapper::run(Language::Fortran, args),
        _ => return None,
    };
    Some((name, command))
}

fn without_command(args: &[OsString]) -> Result<u8> {
    match args.first().map(|arg| arg.to_string_lossy()).as_deref() {
        Some("-h" | "--help" | "help") => print(HELP),
        Some("info") => info::run(&args[1..]),
        Some("status") => mpiexec::diagnosis::status::run(&args[1..]),
        Some("-V" | "--version") => print(format!("Ferry {VERSION}\n")),
        Some(other) => Err(Failure::usage(format!("unknown command {other:?}; see ferry --help"))),
        None => Err(Failure::usage("no command given; see ferry --help")),
    }
}

/// The folder that holds `bin`, `lib` and `include`.
fn prefix() -> Result<PathBuf> {
    let executable = std::env::current_exe().context("cannot find where Ferry is installed")?;
    Ok(executable.ancestors().nth(2).unwrap_or(Path::new("/")).into())
}

/// Prints the whole answer of a command that then ends.
fn print(text: impl AsRef<[u8]>) -> Result<u8> {
    std::io::stdout().write_all(text.as_ref()).context("cannot write to standard output").map(|()| 0)
}

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let found = args.iter().take(2).enumerate().find_map(|(index, arg)| Some((command_named(arg)?, index + 1)));
    let ((name, command), skipped) = found.unwrap_or((("ferry", without_command), 1));
    ExitCode::from(command(args.get(skipped..).unwrap_or_default()).unwrap_or_else(|failure| {
        let _ = writeln!(std::io::stderr(), "{name}: {}", failure.message);
        failure.code
    }))
}
