//! Builds, installs, runs and tests Ferry.

mod coverage;
mod cxx;
mod fortran;
mod header;
mod install;
mod library;
mod manual;
mod package;
mod pkg_config;
mod programs;
mod redirect;
mod rust;
mod test;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use install::Profile;

const USAGE: &str = "usage:
  cargo xtask install --prefix DIR [--quick]         build Ferry and install it under DIR
  cargo xtask install --prefix DIR --runtime-only    only the commands, and the standard ABI for C
  cargo xtask package [--out DIR] [--quick]          build a tarball and a wheel, in DIR or target/dist
  cargo xtask run [MPIEXEC OPTIONS] FILE [ARGS]      build Ferry, compile FILE (C, C++ or Fortran) and run it
  cargo xtask test                                   run the linters and every test
  cargo xtask test packages [--quick]                install and use the tarball, the wheel and the cargo package
  cargo xtask test rust [--quick]                    test the Rust crate
  cargo xtask programs [--quick] [--abi ABI] [NAME]  run only the MPI programs in tests/ whose paths contain a NAME
  cargo xtask coverage [--abi ABI] [NAME]            measure which lines the tests reach; with arguments, add only those

--quick optimises less, and rebuilds sooner after an edit.";

fn main() -> Result<()> {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    let task = if words.is_empty() { String::new() } else { words.remove(0) };
    match task.as_str() {
        "install" => {
            let (profile, prefix) = (profile(&mut words), option(&mut words, "--prefix").context(USAGE)?);
            match &words[..] {
                [] => install::install(&std::path::absolute(prefix)?, profile),
                [word] if word == "--runtime-only" => {
                    install::runtime(&std::path::absolute(prefix)?, profile, 1).map(drop)
                }
                _ => bail!(USAGE),
            }
        }
        "package" => {
            let (profile, out) = (profile(&mut words), option(&mut words, "--out"));
            anyhow::ensure!(words.is_empty(), USAGE);
            package::build(&out.map_or(Ok(target().join("dist")), std::path::absolute)?, profile)
        }
        "test" if !words.is_empty() => match (profile(&mut words), words.join(" ").as_str()) {
            (profile, "packages") => package::test(&install::in_target(profile)?),
            (profile, "rust") => rust::test(profile),
            _ => bail!(USAGE),
        },
        "coverage" => coverage::measure(&words),
        "run" => run(&words),
        "test" => test::all(),
        "programs" => {
            let (profile, abi) = (profile(&mut words), option(&mut words, "--abi"));
            programs::run(&install::in_target(profile)?, abi.as_deref(), None, &words)
        }
        _ => bail!(USAGE),
    }
}

fn profile(words: &mut Vec<String>) -> Profile {
    if words.extract_if(.., |word| word == "--quick").count() > 0 { Profile::Quick } else { Profile::Release }
}

/// Removes `name` and the word after it, and returns that word.
fn option(words: &mut Vec<String>, name: &str) -> Option<String> {
    let at = words.iter().position(|word| word == name).filter(|at| at + 1 < words.len())?;
    words.drain(at..at + 2).next_back()
}

fn run(words: &[String]) -> Result<()> {
    let at = words.iter().position(|word| programs::wrapper_for(Path::new(word)).is_some()).context(USAGE)?;
    let (source, prefix) = (Path::new(&words[at]), install::in_target(Profile::Release)?);
    let program = target().join("programs").join(source.file_stem().context(USAGE)?);
    programs::compile(&prefix, source, &program, &[])?;
    let status =
        Command::new(prefix.join("bin/mpiexec")).args(&words[..at]).arg(program).args(&words[at + 1..]).status()?;
    std::process::exit(status.code().unwrap_or(1))
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where Cargo puts what it builds with a profile. Conda's Rust always names a target.
fn built(profile: &str) -> PathBuf {
    target().join(std::env::var_os("CARGO_BUILD_TARGET").unwrap_or_default()).join(profile)
}

/// A shell in the workspace's root.
fn shell() -> Result<xshell::Shell> {
    let shell = xshell::Shell::new()?;
    shell.change_dir(root());
    Ok(shell)
}

fn c_compiler() -> String {
    std::env::var("CC").unwrap_or("cc".into())
}
