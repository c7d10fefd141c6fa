//! Everything that CI runs.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::install::{self, Profile};
use crate::{fortran, programs, root, shell, target};

/// On a machine with few cores, most jobs would only ever get the algorithms for ranks that share cores.
pub const LARGE_NODE: &str = "sockets=2,numa=8,l3=16,cores=128";

pub fn all() -> Result<()> {
    let sh = shell()?;
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo clippy --workspace --all-targets -- -D warnings").run()?;
    cmd!(sh, "cargo test --workspace --exclude ferry --exclude ferry-bindings --exclude ferry-fortran").run()?;
    fortran::binds_every_routine()?;
    loom(&sh)?;
    let prefix = install::in_target(Profile::Release)?;
    headers_are_clean(&sh, &prefix)?;
    examples(&sh, &prefix)?;
    benchmarks_compile(&prefix)?;
    crate::rust::test(Profile::Release)?;
    programs::run(&prefix, None, None, &[])?;
    programs::run(&prefix, Some("standard"), Some(LARGE_NODE), &[])?;
    suite("model", &prefix)?;
    crate::package::test(&prefix)?;
    suite("cluster", &prefix)?;
    suite("nfs", &prefix)
}

/// Tests that need servers or other tools, and say so where they lack one.
fn suite(name: &str, prefix: &Path) -> Result<()> {
    let status = std::process::Command::new(root().join(format!("tests/{name}/run"))).arg(prefix).status()?;
    anyhow::ensure!(status.success() || programs::is_allowed_skip(status), "the {name} tests did not pass");
    Ok(())
}

/// The flag would rebuild everything else too, so these tests have a folder of their own.
fn loom(sh: &Shell) -> Result<()> {
    let folder = target().join("loom");
    Ok(cmd!(sh, "cargo test -p ferry-os -p ferry-transport --lib --test handle_table --target-dir {folder}")
        .env("RUSTFLAGS", "--cfg loom")
        .run()?)
}

fn headers_are_clean(sh: &Shell, prefix: &Path) -> Result<()> {
    let c = ["c89", "c99", "c11", "c17"].map(|standard| ("mpicc", "c", standard));
    let cxx = ["c++98", "c++11", "c++20"].map(|standard| ("mpicxx", "c++", standard));
    for (wrapper, language, standard) in c.into_iter().chain(cxx) {
        cmd!(
            sh,
            "{prefix}/bin/{wrapper} -std={standard} -pedantic -Wall -Wextra -Werror -fsyntax-only -x {language} -"
        )
        .stdin("#include <mpi.h>\n#include <mpi-ext.h>\n")
        .run()?;
    }
    Ok(())
}

fn benchmarks_compile(prefix: &Path) -> Result<()> {
    let program = target().join("programs/benchmark");
    let sources = ["collectives", "idioms", "instructions", "machine", "scaling", "survey", "sweep"]
        .map(|name| root().join(format!("bench/{name}.c")));
    sources.iter().try_for_each(|source| programs::compile(prefix, source, &program, &["-Wall", "-Werror"]))?;
    if fortran::has_compiler(&shell()?) {
        let modules = format!("-J{}", target().display());
        programs::compile(prefix, &root().join("bench/survey.F90"), &program, &["-DF08", &modules])?;
    }
    Ok(())
}

/// Each example checks its own answer.
fn examples(sh: &Shell, prefix: &Path) -> Result<()> {
    for source in sh.read_dir(root().join("examples"))?.into_iter().filter(|it| it.extension() != Some("rs".as_ref())) {
        let (program, text) = (target().join("programs/example"), sh.read_file(&source)?);
        let options = programs::words(&text, "mpiexec");
        programs::compile(prefix, &source, &program, &["-Wall", "-Werror"])?;
        cmd!(sh, "timeout -k 5 60 {prefix}/bin/mpiexec {options...} -n 4 {program}").run()?;
    }
    Ok(())
}
