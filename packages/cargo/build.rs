//! Builds and installs Ferry, and archives the result for `main.rs` to embed.
//!
//! With `EMBED_PREFIX` set, as in the tests, it archives the installation there instead.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    // A file that never exists: the inner cargo knows best what has changed.
    println!("cargo::rerun-if-changed=always");
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo sets OUT_DIR")?);
    let prefix = env::var_os("EMBED_PREFIX").map_or_else(|| install(&out), |prefix| Ok(prefix.into()))?;
    let archive = archive(&prefix).with_context(|| format!("cannot archive {}", prefix.display()))?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&archive);
    println!("cargo::rustc-env=ARCHIVE_HASH={:016x}", hasher.finish());
    Ok(fs::write(out.join("prefix.tar"), archive)?)
}

fn install(out: &Path) -> Result<PathBuf> {
    let prefix = out.join("prefix");
    let _may_be_absent = fs::remove_dir_all(&prefix);
    let status = Command::new(env::var_os("CARGO").context("cargo sets CARGO")?)
        .args(["run", "--package", "xtask", "--", "install", "--prefix"])
        .arg(&prefix)
        .current_dir("../..")
        .env("CARGO_TARGET_DIR", out.join("target"))
        // A shared one is locked by the cargo that waits for this script.
        .env("CARGO_BUILD_BUILD_DIR", out.join("target"))
        .stdout(io::stderr())
        .status()?;
    ensure!(status.success(), "building Ferry failed");
    Ok(prefix)
}

fn archive(prefix: &Path) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    builder.follow_symlinks(false);
    builder.mode(tar::HeaderMode::Deterministic);
    builder.append_dir_all("", prefix)?;
    builder.into_inner()
}
