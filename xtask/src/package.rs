//! The tarball, the wheel and the package for `cargo install`, whose code is in `packages/`.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::install::{self, Profile};
use crate::{shell, target};

/// From a fresh prefix, so that no file of an older layout gets in.
pub fn build(out: &Path, profile: Profile) -> Result<()> {
    let prefix = target().join("packaged-prefix");
    shell()?.remove_path(&prefix)?;
    install::install(&prefix, profile)?;
    archive(&prefix, out)
}

fn archive(prefix: &Path, out: &Path) -> Result<()> {
    let sh = shell()?;
    let out = sh.create_dir(out)?;
    Ok(cmd!(sh, "cargo run --quiet -p ferry-archives -- {prefix} {out}").quiet().run()?)
}

/// Makes all three from an installation that exists, and uses each.
pub fn test(prefix: &Path) -> Result<()> {
    let (sh, out, built) = (shell()?, target().join("packages-under-test"), target().join("cargo-package"));
    sh.remove_path(&out)?;
    archive(prefix, &out)?;
    sh.change_dir("packages/cargo");
    sh.set_var("EMBED_PREFIX", prefix);
    cmd!(sh, "cargo fmt --check").run()?;
    cmd!(sh, "cargo clippy --locked --target-dir {built} -- -D warnings").run()?;
    cmd!(sh, "cargo install --quiet --locked --debug --path . --target-dir {built} --root {out}").run()?;
    Ok(cmd!(sh, "timeout -k 5 300 ../../tests/packages/run {out}").run()?)
}
