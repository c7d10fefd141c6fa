//! Generates the raw declarations, builds Ferry unless there is a library to use, and links it.

mod declarations;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use ferry_table::Api;

/// Names an installation to use.
const PREFIX: &str = "RUST_FERRY_PREFIX";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../../api\ncargo::rerun-if-env-changed={PREFIX}");
    let (api, out) = (Api::read(Path::new("../../api"))?, PathBuf::from(env::var("OUT_DIR")?));
    fs::write(out.join("raw.rs"), declarations::all(&api)?)?;
    let mut prefix = env::var_os(PREFIX).filter(|prefix| !prefix.is_empty()).map(PathBuf::from);
    ensure!(prefix.as_ref().is_none_or(|prefix| prefix.is_absolute()), "{PREFIX} must be an absolute path");
    if env::var_os("CARGO_FEATURE_SYSTEM").is_some() {
        prefix.iter().for_each(|prefix| println!("cargo::rustc-link-search=native={}/lib", prefix.display()));
        println!("cargo::rustc-link-lib=mpi_abi");
    } else {
        prefix = Some(prefix.map_or_else(|| install(&out), Ok)?);
        prefix.iter().try_for_each(|prefix| link_by_path(&api, &prefix.join("lib").join(&api.abis[0].soname), &out))?;
    }
    prefix.iter().for_each(|prefix| println!("cargo::metadata=prefix={}", prefix.display()));
    let launcher = prefix.map_or("mpiexec".into(), |prefix| prefix.join("bin/mpiexec"));
    println!("cargo::rustc-env=MPIEXEC={}", launcher.display());
    Ok(())
}

fn install(out: &Path) -> Result<PathBuf> {
    println!("cargo::rerun-if-changed=..");
    let (prefix, target) = (out.join("prefix"), out.join("target"));
    let status = Command::new(env::var("CARGO")?)
        .args(["run", "--locked", "--package", "xtask", "--", "install", "--runtime-only", "--prefix"])
        .arg(&prefix)
        .args((env::var("PROFILE")? == "debug").then_some("--quick"))
        .current_dir("../..")
        // Shared ones are locked by the cargo that waits for this script.
        .envs([("CARGO_TARGET_DIR", &target), ("CARGO_BUILD_BUILD_DIR", &target)])
        // These are meant for the program.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(io::stderr())
        .status()?;
    ensure!(status.success(), "building Ferry failed");
    Ok(prefix)
}

/// Cargo passes no RUNPATH on to dependents. So they link a stub whose SONAME is the library's whole path, which is what
/// the loader then opens. Other libraries in the process find that same one by its own SONAME.
fn link_by_path(api: &Api, library: &Path, out: &Path) -> Result<()> {
    let symbols = declarations::routines(api).flat_map(|routine| [routine.name.clone(), routine.symbol()]);
    fs::write(out.join("stub.c"), symbols.map(|name| format!("void {name}(void) {{}}\n")).collect::<String>())?;
    let mut compiler = cc::Build::new().opt_level(0).debug(false).try_get_compiler()?.to_command();
    compiler.args(["-shared", "stub.c", "-o", "libferry_stub.so", "-Xlinker", "-soname", "-Xlinker"]).arg(library);
    ensure!(compiler.current_dir(out).status().context("cannot run the C compiler")?.success(), "cannot link a stub");
    println!("cargo::rustc-link-search=native={}\ncargo::rustc-link-lib=ferry_stub", out.display());
    Ok(())
}
