//! One of the job's programs: its executable, working directory and variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use ferry_pmi::environment::{INFO_PREFIX, LAYOUT, PARENT_PORT, info_variable};
use rustix::fs::Access;

use super::options::{App, Setting};
use crate::failure::{Context, Failure, Result};

/// `MPI_MAX_INFO_VAL`, which counts the terminator.
const INFO_VALUE_MAX: usize = 1024;

pub type Variables = BTreeMap<OsString, OsString>;

pub struct Program {
    pub ranks: Range<usize>,
    /// An absolute path; empty if none of its ranks is local.
    pub executable: PathBuf,
    pub command: Vec<OsString>,
    pub wdir: Option<PathBuf>,
    pub variables: Variables,
}

impl Program {
    /// One that has no rank on this host.
    pub fn elsewhere(app: App, ranks: Range<usize>, shared: &Setting) -> Self {
        let variables = variables(shared, &app.setting);
        Self { ranks, executable: PathBuf::new(), command: app.command, wdir: None, variables }
    }

    pub fn new(app: App, ranks: Range<usize>, shared: &Setting, host: &str) -> Result<Self> {
        let wdir = app.setting.wdir.as_ref().or(shared.wdir.as_ref()).map(|dir| enterable(dir)).transpose()?;
        let mut variables = variables(shared, &app.setting);
        variables.extend(wdir.clone().map(|dir| ("PWD".into(), dir.into())));
        let search_path = [app.path, variables.get(OsStr::new("PATH")).cloned().or_else(|| env::var_os("PATH"))];
        let name = &app.command[0];
        let executable = find_executable(name.as_ref(), search_path.iter().flatten(), wdir.as_deref())
            .map_err(|error| Failure::cannot_run(name.display(), error))?;
        super::redirect::arrange(&executable, &mut variables)?;
        let mut program = Self { ranks, executable, command: app.command, wdir, variables };
        program.describe_for_info_env(host);
        Ok(program)
    }

    fn describe_for_info_env(&mut self, host: &str) {
        let wdir = self.wdir.clone().or_else(|| env::current_dir().ok()).unwrap_or_default();
        let facts = [
            ("COMMAND", self.command[0].clone()),
            ("ARGV", self.command[1..].join(OsStr::new(" "))),
            ("MAXPROCS", self.ranks.len().to_string().into()),
            ("HOST", host.into()),
            ("WDIR", wdir.into()),
        ];
        let fitting = facts.into_iter().filter(|(_, value)| (1..INFO_VALUE_MAX).contains(&value.len()));
        self.variables.extend(fitting.map(|(key, value)| (info_variable(key), value)));
    }
}

fn enterable(dir: &Path) -> Result<PathBuf> {
    let checked = rustix::fs::access(dir.join("."), Access::EXEC_OK).map_err(io::Error::from);
    checked.and_then(|()| dir.canonicalize()).context(format_args!("cannot work in {}", dir.display()))
}

fn variables(shared: &Setting, own: &Setting) -> Variables {
    let wanted = own.inherited.as_ref().or(shared.inherited.as_ref());
    let inherited = env::vars_os().filter(|(name, _)| wanted.is_none_or(|names| names.contains(name)));
    let mut variables: BTreeMap<_, _> = inherited.filter(|(name, _)| !describes_outer_job(name)).collect();
    variables.extend(shared.variables.iter().chain(&own.variables).cloned());
    variables
}

/// mpiexec may itself run under a launcher, whose variables would mislead the new ranks.
fn describes_outer_job(name: &OsStr) -> bool {
    ["PMI_", "PMIX_", LAYOUT, PARENT_PORT, INFO_PREFIX, ferry_record::VARIABLE]
        .iter()
        .any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
}

/// Looks in the search path, unless the name has a slash, then in the ranks' working directory, then in mpiexec's.
fn find_executable<'a>(
    name: &Path,
    search_path: impl Iterator<Item = &'a OsString>,
    wdir: Option<&Path>,
) -> io::Result<PathBuf> {
    let is_bare = !name.as_os_str().as_bytes().contains(&b'/');
    let searched = search_path.filter(|_| is_bare).flat_map(env::split_paths);
    let mut error = libc::ENOENT;
    for candidate in searched.chain(wdir.map(PathBuf::from)).chain([".".into()]).map(|dir| dir.join(name)) {
        match candidate.metadata() {
            Ok(found) if found.is_file() && rustix::fs::access(&candidate, Access::EXEC_OK).is_ok() => {
                return std::path::absolute(candidate);
            }
            Ok(_) => error = libc::EACCES,
            Err(_) => {}
        }
    }
    Err(io::Error::from_raw_os_error(error))
}
