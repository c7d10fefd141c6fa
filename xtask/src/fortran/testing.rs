//! What the tests need of Fortran.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ferry_table::Api;
use ferry_table::fortran::Fortran;
use xshell::{Shell, cmd};

use crate::programs::{words, wrapper_for};
use crate::{root, shell};

const STRICT: [&str; 4] = ["-Wall", "-Werror", "-Wno-unused-dummy-argument", "-Wno-unused-function"];

pub fn binds_every_routine() -> Result<()> {
    let api = Api::read(&root().join("api"))?;
    let left_out = Fortran::read(&root().join("api"), &api)?.left_out;
    ensure!(left_out.is_empty(), "left out of the Fortran bindings:\n{}", left_out.join("\n"));
    Ok(())
}

pub fn is_source(path: &Path) -> bool {
    wrapper_for(path) == Some("mpifort")
}

fn compiler() -> Vec<String> {
    let chosen = std::env::var("FERRY_FC").ok().filter(|command| !command.trim().is_empty());
    chosen.as_deref().unwrap_or("gfortran").split_whitespace().map(String::from).collect()
}

pub fn has_compiler(sh: &Shell) -> bool {
    let compiler = compiler();
    cmd!(sh, "env {compiler...} --version").quiet().output().is_ok()
}

/// A program with a `! libraries:` line stands in for a prebuilt one: it is linked to these, and has no way to find them.
pub fn build_test(prefix: &Path, abi: &str, source: &Path, program: &Path) -> Result<()> {
    let (sh, compiler) = (shell()?, compiler());
    let (text, check) = (sh.read_file(source)?, root().join("tests"));
    let libraries: Vec<_> = words(&text, "libraries").iter().map(|soname| prefix.join("lib").join(soname)).collect();
    // For the program's own modules.
    sh.change_dir(program.parent().context("no folder")?);
    let command = if libraries.is_empty() {
        cmd!(sh, "{prefix}/bin/mpifort --abi={abi} -O2 {source}")
    } else {
        cmd!(sh, "env {compiler...} -fno-pie -no-pie {source} -Wl,--no-as-needed {libraries...}")
    };
    Ok(command.args(STRICT).arg("-I").arg(check).arg("-o").arg(program).quiet().run()?)
}
