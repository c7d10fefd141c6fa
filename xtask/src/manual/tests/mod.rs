//! The manual is complete, agrees with the code, and works once installed.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::entry::{self, Field};
use super::roff::Roff;
use super::*;
use crate::{shell, target};

fn api() -> Api {
    Api::read(&root().join("api")).unwrap()
}

static SHARE: LazyLock<PathBuf> = LazyLock::new(|| {
    let (sh, prefix) = (shell().unwrap(), target().join("manual"));
    sh.remove_path(&prefix).unwrap();
    install(&sh, &api(), &prefix).unwrap();
    prefix.join("share")
});

/// CI sets `FORBID_SKIPS`.
fn has(tool: &str) -> bool {
    let sh = shell().unwrap();
    let is_there = cmd!(sh, "sh -c 'command -v $0' {tool}").read().is_ok();
    assert!(is_there || std::env::var_os("FORBID_SKIPS").is_none(), "{tool} is missing");
    is_there
}

/// What generation says once `from` is replaced in one file.
fn refusal(file: &str, from: &str, to: &str) -> String {
    let sh = shell().unwrap();
    let text = sh.read_file(format!("api/manual/{file}")).unwrap();
    assert!(text.contains(from));
    let mut entries = entries(&sh).unwrap();
    entries.retain(|entry| entry.file != file);
    entries.extend(entry::parse(file, &text.replacen(from, to, 1)).unwrap());
    format!("{:#}", routine_pages(&sh, &api(), &entries, "2000-01-01").err().expect("it is refused"))
}

#[test]
fn missing_text_is_refused() {
    assert!(
        refusal("window.txt", "Win_set_info Win_get_info:", "Win_set_info:").contains("MPI_Win_get_info needs one")
    );
    assert!(refusal("memory.txt", "param base:", "#").contains("the parameter base has no text"));
    assert!(refusal("memory.txt", "Gives back", "#").contains("MPI_Free_mem: it has no description"));
}

#[test]
fn text_for_nothing_is_refused() {
    assert!(refusal("memory.txt", "== Free_mem:", "== Free_mem Fry:").contains("MPI_Fry is no routine"));
    assert!(refusal("memory.txt", "param base:", "param base bass:").contains("its text for the parameter bass"));
    assert!(refusal("memory.txt", "== Free_mem:", "== block idle\n== Free_mem:").contains("no page uses it"));
    assert!(refusal("memory.txt", "error BASE:", "error BASS:").contains("there is no class BASS"));
    assert!(refusal("memory.txt", "see: Free_mem", "see: Fry").contains("there is no MPI_Fry"));
}

#[test]
fn the_library_knows_every_hint() {
    let sh = shell().unwrap();
    let strings =
        cmd!(sh, "grep -rhoE '\"[a-z_]+\"' crates/core/src crates/bindings/src crates/cli/src").read().unwrap();
    for entry in entries(&sh).unwrap() {
        for key in entry.lines_of(Field::Hint).flat_map(|line| &line.keys) {
            assert!(strings.contains(&format!("\"{key}\"")), "{}: no source names the hint {key}", entry.file);
        }
    }
}

#[test]
fn every_routine_leads_to_a_page_that_declares_it() {
    let read = |file: &str| std::fs::read_to_string(SHARE.join("man").join(file)).unwrap();
    for name in api().routines.iter().map(|routine| &routine.name) {
        for file in [format!("man3/{name}.3"), format!("man3/P{name}.3")] {
            let text = read(&file);
            let page = text.strip_prefix(".so ").map_or(text.clone(), |other| read(other.trim()));
            assert!(page.contains(&format!(" {name}(")), "{file}");
        }
    }
}

#[test]
fn pages_have_no_warnings() {
    if has("mandoc") {
        let sh = shell().unwrap();
        sh.change_dir(SHARE.join("man"));
        let pages = cmd!(sh, "grep -rl '^.TH' .").read().unwrap();
        let pages = pages.lines();
        let output = cmd!(sh, "mandoc -T lint -W warning {pages...}").ignore_status().output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
}

#[test]
fn text_stays_text() {
    if has("mandoc") {
        let (sh, text) = (shell().unwrap(), r#".so "x" \fBy\n 'z' ~^ -a µ"#);
        let mut roff = Roff::new("page", 7, "2000-01-01");
        roff.heading("Name");
        roff.paragraph(text);
        roff.code(text);
        let shown = cmd!(sh, "mandoc -T utf8").stdin(roff.finish()).read().unwrap();
        assert_eq!(shown.matches(text).count(), 2, "{shown}");
    }
}

#[test]
fn every_command_has_a_page() {
    for name in crate::install::COMMANDS.iter().chain(&["ferry"]) {
        assert!(SHARE.join(format!("man/man1/{name}.1")).exists(), "{name}");
    }
}

/// What is typed, a word that must be offered, and one that must not.
const COMPLETIONS: &[(&str, &str, &str)] = &[
    ("mpiexec -host", "-hostfile", "-wdir"),
    ("mpirun -n 2 --bind-to ", "hwthread", "default"),
    ("mpiexec -initial-errhandler mpi_errors_", "mpi_errors_return", "core"),
    ("mpiexec -launcher s", "slurm", "sleep"),
    ("mpiexec -hostfile Cargo.", "Cargo.toml", "README.md"),
    ("mpiexec -host a:2 -env A B mkfi", "mkfifo", "-n"),
    ("mpiexec -n 2 ./solve --bind", "", "--bind-to"),
    ("mpiexec -n 2 ./solve : --bind", "--bind-to", "-n"),
    ("ferry sta", "status", "info"),
    ("ferry mpiexec --with-ft ", "ulfm", "core"),
];

/// `script` is run with `PREFIX/share` and the line, and prints the words that are offered.
fn completes(shell_name: &str, script: &str) {
    let sh = shell().unwrap();
    let (script, share) = (root().join("xtask/src/manual/tests").join(script), &*SHARE);
    for (line, wanted, unwanted) in COMPLETIONS.iter().filter(|_| has(shell_name)) {
        let offered = cmd!(sh, "timeout 120 {shell_name} {script} {share} {line}").read().unwrap();
        let offers = |word| offered.split_whitespace().any(|one| one == word);
        assert!((wanted.is_empty() || offers(*wanted)) && !offers(*unwanted), "{line}: {offered}");
    }
}

#[test]
fn bash_completes() {
    completes("bash", "complete.bash");
}

#[test]
fn zsh_completes() {
    completes("zsh", "complete.zsh");
}

#[test]
fn fish_completes() {
    completes("fish", "complete.fish");
}
