//! Measures which lines of the library the MPI programs in `tests/` and the model test reach.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::test::LARGE_NODE;
use crate::{root, shell, target};

const CRATES: [&str; 3] = ["core", "engine", "datatype"];

/// `words` are passed to `xtask programs`. With any, the counts are added to those of the last run.
pub fn measure(words: &[String]) -> Result<()> {
    let (sh, folder) = (shell()?, target().join("coverage"));
    check_llvm(&sh)?;
    let (counts, prefix) = (folder.join("counts"), folder.join("quick/prefix"));
    if words.is_empty() {
        sh.remove_path(&counts)?;
    }
    instrument(&sh, &folder, &counts)?;
    let (xtask, in_one_abi) = (std::env::current_exe()?, ["--abi", "standard"]);
    let programs = || cmd!(sh, "{xtask} programs --quick");
    let tests = match words {
        // The ABIs share all of the code that is measured.
        [] => vec![
            programs().args(in_one_abi),
            programs().args(in_one_abi).env("FERRY_PRETEND_MACHINE", LARGE_NODE),
            programs().arg(".sh"),
            cmd!(sh, "tests/model/run {prefix}"),
        ],
        words => vec![programs().args(words)],
    };
    let failures = tests.iter().filter(|test| test.run().is_err()).count();
    let (raw, merged) = (sh.read_dir(&counts)?, folder.join("merged.profdata"));
    cmd!(sh, "llvm-profdata merge --sparse --failure-mode=all {raw...} -o {merged}").quiet().run()?;
    let lcov =
        cmd!(sh, "llvm-cov export --format=lcov --instr-profile {merged} {prefix}/lib/libmpi_abi.so.1").read()?;
    report(&sh, &lcov, &folder.join("missed.txt"))?;
    if failures > 0 {
        println!("coverage: some tests failed, perhaps only because counting takes time, memory and a file");
    }
    Ok(())
}

fn check_llvm(sh: &Shell) -> Result<()> {
    let rustc = cmd!(sh, "rustc -vV").read()?;
    let major = rustc.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next()).context("no LLVM")?;
    let found = cmd!(sh, "llvm-cov --version").read().unwrap_or_default();
    ensure!(
        found.contains(&format!("version {major}.")),
        "PATH needs llvm-cov and llvm-profdata of LLVM {major}, which rustc uses; conda-forge has llvm-tools={major}"
    );
    Ok(())
}

/// The counters live in a mapped file (`%c`), so a rank that is killed counts too.
fn instrument(sh: &Shell, folder: &Path, counts: &Path) -> Result<()> {
    let script = |name, command: &str| crate::install::script(sh, folder.join(name), &format!("exec {command}"));
    let rustc = r#""$@" -C instrument-coverage -C llvm-args=-runtime-counter-relocation"#;
    sh.set_var("RUSTC_WORKSPACE_WRAPPER", script("rustc", rustc)?);
    sh.set_var("CC", script("cc", &format!(r#"{} -u __llvm_profile_runtime "$@""#, crate::c_compiler()))?);
    sh.set_var("CARGO_TARGET_DIR", folder);
    sh.set_var("LLVM_PROFILE_FILE", counts.join("%m%c.profraw"));
    Ok(())
}

/// By file: each line that has code, and whether it ran.
fn parse(lcov: &str) -> BTreeMap<&Path, Vec<(usize, bool)>> {
    let mut files = BTreeMap::new();
    for record in lcov.split("SF:").skip(1) {
        let (path, rest) = record.split_once('\n').unwrap_or_default();
        let counts = rest.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
        let lines = counts.filter_map(|(line, count)| Some((line.parse().ok()?, count != "0")));
        files.insert(Path::new(path), lines.collect());
    }
    files
}

fn report(sh: &Shell, lcov: &str, listing: &Path) -> Result<()> {
    let (files, mut missed) = (parse(lcov), String::new());
    for name in CRATES {
        let (mut reached, mut all) = (0, 0);
        for (path, lines) in files.iter().filter(|(path, _)| path.starts_with(root().join("crates").join(name))) {
            let (source, title) = (sh.read_file(path)?, path.strip_prefix(root())?.display());
            let source: Vec<_> = source.lines().collect();
            all += lines.len();
            reached += lines.iter().filter(|(_, ran)| *ran).count();
            for (line, _) in lines.iter().filter(|(_, ran)| !ran) {
                writeln!(missed, "{title}:{line}: {}", source[line - 1])?;
            }
        }
        ensure!(all > 0, "nothing was measured in {name}");
        println!("coverage: {name}: {reached} of {all} lines, {:.1}%", 100.0 * reached as f64 / all as f64);
    }
    println!("coverage: the other lines are in {}", listing.display());
    Ok(sh.write_file(listing, missed)?)
}
