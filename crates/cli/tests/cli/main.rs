//! Drives the `ferry` binary from shell scripts, with shell commands as ranks.

mod agents;
mod client;
mod endings;
mod info;
mod launch;
mod output;
mod placement;
mod schedulers;
mod wrappers;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

/// Other MPIs' and schedulers' variables, which the commands obey and a developer's shell may hold.
const FOREIGN: [&str; 10] =
    ["OMPI_", "PRTE_", "MPICH_", "I_MPI_", "HYDRA_", "MPIEXEC_", "SLURM_", "PBS_", "LSB_", "PE_"];
const TIME_LIMIT_SECONDS: &str = "60";

/// `pmi WORDS` sends one request and prints the reply. `await COMMAND` repeats the command until it succeeds.
const PRELUDE: &str = r#"
pmi() { echo "$*" >&$PMI_FD; read -r reply <&$PMI_FD; echo "$reply"; }
init() { pmi cmd=init pmi_version=1 pmi_subversion=1 > /dev/null; }
finalize() { pmi cmd=finalize > /dev/null; }
await() { until "$@"; do sleep 0.01; done; }
gone() { ! grep -qs '^State:.[^Z]' /proc/$1/status; }
export -f pmi init finalize await gone
"#;

#[derive(Debug)]
struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

/// Runs a bash script in an empty folder, `$PREFIX`, that has Ferry's commands in its `bin`.
fn bash(script: &str) -> Outcome {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let prefix = folder.path().canonicalize().unwrap();
    install(&prefix.join("bin"));
    let output = Command::new("timeout")
        .args(["--signal=KILL", TIME_LIMIT_SECONDS, "bash", "-c", &format!("{PRELUDE}{script}")])
        .current_dir(&prefix)
        .env_clear()
        .envs(env::vars_os().filter(|(name, _)| !FOREIGN.iter().any(|start| name.to_string_lossy().starts_with(start))))
        .env("PATH", format!("{}/bin:{}", prefix.display(), env::var("PATH").unwrap()))
        .env("PREFIX", &prefix)
        .env("TEST_PROGRAM", env::current_exe().unwrap())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).replace(prefix.to_str().unwrap(), "PREFIX");
    let code = output.status.code().unwrap_or_else(|| panic!("past the time limit: {output:?}"));
    Outcome { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

fn install(bin: &Path) {
    fs::create_dir(bin).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_ferry"), bin.join("ferry")).unwrap();
    for name in ["mpiexec", "mpirun", "mpicc", "mpicxx", "mpic++"] {
        std::os::unix::fs::symlink("ferry", bin.join(name)).unwrap();
    }
}

impl Outcome {
    /// Succeeded with this output and no message.
    #[track_caller]
    fn prints(&self, stdout: &str) {
        assert_eq!((self.code, &*self.stdout, &*self.stderr), (0, stdout, ""));
    }

    /// Exited with this code, and one message that holds the facts.
    #[track_caller]
    fn says(&self, code: i32, facts: &[&str]) -> &Self {
        let has_facts = facts.iter().all(|fact| self.stderr.contains(fact));
        assert!(self.code == code && self.stderr.lines().count() == 1 && has_facts, "{self:?}");
        self
    }
}
