//! `cargo install` installs only programs. So `ferry` carries a whole installation, and the other commands run it.

use std::convert::Infallible;
use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

/// Becomes the program that `find` gives, under the name and with the arguments that this one got.
pub fn become_program(find: fn() -> Result<PathBuf>) -> Result<Infallible> {
    let (program, mut args) = (find()?, env::args_os());
    let error = Command::new(&program).arg0(args.next().unwrap_or_default()).args(args).exec();
    Err(error).with_context(|| format!("cannot run {}", program.display()))
}

pub fn become_ferry() -> Result<Infallible> {
    become_program(|| Ok(env::current_exe()?.with_file_name("ferry")))
}
