//! Tests the `ferry` crate, on the kind of installation that its build script makes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::install::{self, Profile};
use crate::{programs, root, shell, target};

pub fn test(profile: Profile) -> Result<()> {
    let (sh, folder) = (shell()?, target().join(profile.name()).join("rust"));
    let prefix = folder.join("prefix");
    install::runtime(&prefix, profile, 1)?;
    sh.set_var("RUST_FERRY_PREFIX", &prefix);
    sh.set_var("MPIEXEC_TIMEOUT", "120");
    cmd!(sh, "cargo clippy --quiet -p ferry --test ranks -- -D warnings").run()?;
    cmd!(sh, "cargo test --quiet -p ferry --test ranks").run()?;
    examples_in_the_docs(&sh, &folder)?;
    new_project(&sh, &folder, &prefix)?;
    // Taken for a site's library, the installation serves futures without continuations.
    sh.set_var("LD_LIBRARY_PATH", prefix.join("lib"));
    cmd!(sh, "cargo clippy --quiet -p ferry --no-default-features --features system -- -D warnings").run()?;
    Ok(cmd!(sh, "cargo test --quiet -p ferry --features system --test ranks").run()?)
}

/// Only with this variable does rustdoc check why an example fails to compile. Given to Cargo, it would rebuild much.
fn examples_in_the_docs(sh: &Shell, folder: &Path) -> Result<()> {
    let rustdoc = install::script(sh, folder.join("rustdoc"), r#"RUSTC_BOOTSTRAP=1 exec rustdoc "$@""#)?;
    Ok(cmd!(sh, "cargo test --quiet -p ferry --doc").env("RUSTDOC", rustdoc).run()?)
}

/// The heat solver, in a project that only depends on the crate, has the C version's answer.
fn new_project(sh: &Shell, folder: &Path, prefix: &Path) -> Result<()> {
    let (project, root, in_c) = (sh.create_dir(folder.join("project"))?, root(), folder.join("heat"));
    let manifest =
        "[package]\nname = 'solver'\nedition = '2024'\n[workspace]\n[profile.dev]\ndebug = 'line-tables-only'\n";
    sh.write_file(project.join("Cargo.toml"), manifest)?;
    sh.write_file(project.join("src/main.rs"), sh.read_file("examples/heat.rs")?)?;
    sh.copy_file("Cargo.lock", &project)?;
    programs::compile(prefix, &root.join("examples/heat.c"), &in_c, &[])?;
    let _in_project = (sh.push_dir(&project), sh.push_env("CARGO_TARGET_DIR", target()));
    cmd!(sh, "cargo add --quiet --offline --path {root}/crates/ferry").run()?;
    let lines = [cmd!(sh, "cargo run --quiet --offline").read()?, cmd!(sh, "{prefix}/bin/mpiexec -n 4 {in_c}").read()?];
    let [rust, c] = lines.each_ref().map(|line| line.split_once(" s: ").map(|(_time, answer)| answer));
    ensure!(rust == Some(c.context("heat.c gives no answer")?), "the solvers differ: {lines:?}");
    Ok(())
}
