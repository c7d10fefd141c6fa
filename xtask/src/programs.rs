//! Builds and runs the MPI programs in `tests/`, in every ABI.
//!
//! A program passes if it exits 0. Its comments say how to run it:
//! `ranks: 1 4` (once for each number), `mpiexec: OPTIONS`, `env: NAME=VALUE` and `abis: standard`;
//! with `fails: TEXT` lines, it must instead exit non-zero and print each text.
//! A shell script gets the prefix as its argument, and passes if it exits 0. With 77, it is skipped.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use ferry_table::Api;
use xshell::cmd;

use crate::{fortran, header, root, shell};

const SECONDS: &str = "60";
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"];

pub fn wrapper_for(source: &Path) -> Option<&'static str> {
    match source.extension()?.to_str()? {
        "c" => Some("mpicc"),
        "cc" | "cpp" | "cxx" => Some("mpicxx"),
        "f" | "f90" | "F90" => Some("mpifort"),
        _ => None,
    }
}

/// Compiles as a user would, with the wrapper.
pub fn compile(prefix: &Path, source: &Path, program: &Path, flags: &[&str]) -> Result<()> {
    let (sh, wrapper) = (xshell::Shell::new()?, prefix.join("bin").join(wrapper_for(source).context("no compiler")?));
    sh.create_dir(program.parent().context("no folder")?)?;
    Ok(cmd!(sh, "{wrapper} -O2 -g {flags...} {source} -o {program} -pthread -lm").quiet().run()?)
}

/// One ABI to build the programs for.
struct Flavour<'a> {
    prefix: &'a Path,
    name: &'a str,
    soname: &'a str,
    folder: PathBuf,
    machine: Option<&'a str>,
}

/// The programs see the host as `machine`, a value of `FERRY_PRETEND_MACHINE`.
pub fn run(prefix: &Path, only_abi: Option<&str>, machine: Option<&str>, names: &[String]) -> Result<()> {
    let (sh, api) = (shell()?, Api::read(&root().join("api"))?);
    let mut sources: Vec<_> =
        sh.read_dir("tests")?.iter().filter_map(|folder| sh.read_dir(folder).ok()).flatten().collect();
    let is_named = |path: &Path| names.is_empty() || names.iter().any(|name| title(path).contains(name));
    let is_script = |path: &mut PathBuf| path.extension().is_some_and(|extension| extension == "sh") && is_named(path);
    let scripts: Vec<_> = sources.extract_if(.., is_script).collect();
    sources.retain(|path| wrapper_for(path).is_some() && is_named(path));
    if !fortran::has_compiler(&sh) {
        let skipped = sources.extract_if(.., |path| fortran::is_source(path)).count();
        println!("programs: skipped {skipped} in Fortran, for want of a compiler");
    }
    let (mut passed, mut failed) = (0, 0);
    for (column, abi) in api.abis.iter().enumerate().filter(|(_, abi)| only_abi.is_none_or(|only| only == abi.name)) {
        let folder = prefix.with_file_name("programs").join(&abi.name);
        header::write_all(&sh, &api, column, &folder)?;
        let flavour = Flavour { prefix, name: &abi.name, soname: &abi.soname, folder, machine };
        for source in &sources {
            let text = sh.read_file(source)?;
            if directives(&text, "abis").all(|abis| abis.contains(flavour.name)) {
                match flavour.check(source, &text) {
                    Ok(()) => passed += 1,
                    Err(problem) => {
                        println!("FAILED {} ({} ABI): {problem:#}", title(source), abi.name);
                        failed += 1;
                    }
                }
            }
        }
    }
    for script in scripts.iter().filter(|_| only_abi.is_none()) {
        let scratch = sh.create_temp_dir()?;
        let status = Command::new("sh").arg(script).arg(prefix).current_dir(scratch.path()).status()?;
        if status.success() {
            passed += 1;
        } else if !is_allowed_skip(status) {
            println!("FAILED {}: {status}", title(script));
            failed += 1;
        }
    }
    let pretence = machine.map(|machine| format!(", as on {machine}")).unwrap_or_default();
    println!("programs: {passed} passed, {failed} failed{pretence}");
    ensure!(failed == 0 && passed > 0, "not all programs passed");
    Ok(())
}

/// Whether a script said that it lacks a tool, and may. CI sets `FORBID_SKIPS`.
pub fn is_allowed_skip(status: ExitStatus) -> bool {
    status.code() == Some(77) && std::env::var_os("FORBID_SKIPS").is_none()
}

fn title(source: &Path) -> String {
    source.strip_prefix(root()).unwrap_or(source).display().to_string()
}

/// The values of the comment lines `// key: value`, in Fortran `! key: value`.
fn directives<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| {
        line.strip_prefix("// ").or(line.strip_prefix("! "))?.strip_prefix(key)?.strip_prefix(": ")
    })
}

pub fn words<'a>(text: &'a str, key: &'a str) -> Vec<&'a str> {
    directives(text, key).flat_map(str::split_whitespace).collect()
}

impl Flavour<'_> {
    fn build(&self, source: &Path, program: &Path) -> Result<()> {
        if fortran::is_source(source) {
            return fortran::build_test(self.prefix, self.name, source, program);
        }
        let include = format!("-I{}", root().join("tests").display());
        if self.name == "standard" {
            return compile(self.prefix, source, program, &[&STRICT[..], &[&include]].concat());
        }
        let compiler = if wrapper_for(source) == Some("mpicc") { crate::c_compiler() } else { "c++".into() };
        let (sh, Flavour { soname, folder, .. }, lib) = (shell()?, self, self.prefix.join("lib"));
        // Not position-independent, so that the ABI's objects are copy-relocated.
        let command = cmd!(sh, "{compiler} -fno-pie -no-pie {STRICT...} {include} -I{folder} {source} -o {program}");
        Ok(command
            .arg(lib.join(soname))
            .arg(format!("-Wl,-rpath,{}", lib.display()))
            .args(["-pthread", "-lm"])
            .quiet()
            .run()?)
    }

    fn check(&self, source: &Path, text: &str) -> Result<()> {
        let (sh, program) = (shell()?, self.folder.join(title(source).replace(['/', '.'], "_")));
        self.build(source, &program)?;
        let (mpiexec, options, env) = (self.prefix.join("bin/mpiexec"), &words(text, "mpiexec"), &words(text, "env"));
        ensure!(!words(text, "ranks").is_empty(), "it has no `// ranks:` line");
        for ranks in words(text, "ranks") {
            let scratch = sh.create_temp_dir()?;
            let _in_scratch = sh.push_dir(scratch.path());
            let command = cmd!(sh, "env {env...} timeout -k 5 {SECONDS} {mpiexec} {options...} -n {ranks} {program}");
            let command = command.envs(self.machine.map(|machine| ("FERRY_PRETEND_MACHINE", machine)));
            let output = command.stdin("").ignore_status().output()?;
            let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let must_fail = directives(text, "fails").next().is_some();
            ensure!(output.status.code() != Some(124), "on {ranks} ranks: no end after {SECONDS} s\n{printed}");
            ensure!(output.status.success() != must_fail, "on {ranks} ranks: {}\n{printed}", output.status);
            for wanted in directives(text, "fails") {
                ensure!(printed.contains(wanted), "on {ranks} ranks: it did not say {wanted:?}\n{printed}");
            }
        }
        Ok(())
    }
}
