//! Puts Ferry's libraries in the place of the MPI that a program was built for. `redirect.c` does the work.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ferry_settings::{REDIRECT, Value};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64};
use object::read::elf::FileHeader;
use object::{NativeEndian, ReadCache};

use super::program::Variables;
use crate::failure::{Failure, Result};

const AUDITOR: &str = "ferry/redirect.so";
const FOLDER: &str = "FERRY_REDIRECT_TO";
/// What `mpicc` and `mpifort` link to.
const OWN_LIBRARIES: [&str; 2] = ["libmpi_abi.so.1", "libferry_fortran.so.0"];
const TLS_TUNABLE: &str = "glibc.rtld.optional_static_tls=";
/// Enough that a program with the usual libraries need not start twice; see `redirect.c`.
const TLS_RESERVE: &str = "2560";
const SUPPRESSIONS: &str = "ferry/valgrind.supp";
/// Open MPI cannot speak PMI-1, and so takes each rank for a job of its own. This names a component of a framework that
/// its `MPI_Init` needs and that nobody configures. Open MPI prints the name, and stops.
const OPEN_MPI_STOP: [&str; 2] = [
    "OMPI_MCA_bml",
    "none. This Open MPI cannot join a job of Ferry's mpiexec \
     and Ferry could not take its place: it is linked statically or Ferry's folder is out of sight or --no-redirect is on",
];

/// Keeps the ranks of a job from running as so many jobs of one rank, with an Open MPI that was not replaced.
pub fn stop_open_mpi(job_size: usize, variables: &mut Variables) {
    let [name, value] = OPEN_MPI_STOP.map(OsString::from);
    if job_size > 1 {
        variables.entry(name).or_insert(value);
    } else if variables.get(&name) == Some(&value) {
        variables.remove(&name);
    }
}

/// Sets the variables that make the dynamic loader redirect, unless the program finds Ferry by itself.
pub fn arrange(executable: &Path, variables: &mut Variables) -> Result<()> {
    // An auditor that was inherited does nothing without it.
    variables.remove(OsStr::new(FOLDER));
    let Some(lib) = library_dir().filter(|lib| lib.join(AUDITOR).exists()) else { return Ok(()) };
    if is_turned_off(variables) || finds_ferry(executable, variables, &lib) == Some(true) {
        return Ok(());
    }
    if lib.as_os_str().as_bytes().contains(&b':') {
        let problem = format!("the dynamic loader cannot take a path with a colon, as in {}", lib.display());
        return Err(Failure::new(1, format!("{problem}; install Ferry elsewhere, or use --no-redirect")));
    }
    let auditors = variables.entry("LD_AUDIT".into()).or_default();
    // An outer mpiexec has set one already.
    let others = env::split_paths(auditors).filter(|path| !path.ends_with(AUDITOR) && *path != Path::new(""));
    *auditors = others.chain([lib.join(AUDITOR)]).map(OsString::from).collect::<Vec<_>>().join(OsStr::new(":"));
    let tunables = variables.entry("GLIBC_TUNABLES".into()).or_default();
    if !tunables.to_string_lossy().contains(TLS_TUNABLE) {
        tunables.extend([if tunables.is_empty() { "" } else { ":" }, TLS_TUNABLE, TLS_RESERVE].map(OsStr::new));
    }
    quieten_valgrind(&lib, variables);
    variables.insert(FOLDER.into(), lib.into());
    Ok(())
}

/// With an auditor loaded, glibc's clean-up for leak checkers frees blocks that `malloc` never gave out.
fn quieten_valgrind(lib: &Path, variables: &mut Variables) {
    let options = variables.entry("VALGRIND_OPTS".into()).or_default();
    if !options.to_string_lossy().contains("--run-libc-freeres") {
        options.push(" --run-libc-freeres=no");
        // Valgrind knows no quotes.
        if !lib.as_os_str().as_bytes().iter().any(u8::is_ascii_whitespace) {
            options.extend([OsStr::new(" --memcheck:suppressions="), lib.join(SUPPRESSIONS).as_ref()]);
        }
    }
}

/// The ranks' own value counts first, so that processes which they spawn get the same.
fn is_turned_off(variables: &Variables) -> bool {
    let own = variables.get(OsStr::new(REDIRECT.row.name)).and_then(|text| REDIRECT.row.kind.parse(text));
    own.map_or(!REDIRECT.get(), |value| value == Value::Number(0))
}

fn library_dir() -> Option<PathBuf> {
    Some(crate::prefix().ok()?.join("lib"))
}

/// Whether the program needs Ferry's own libraries, and the loader will find them in `lib` first.
fn finds_ferry(executable: &Path, variables: &Variables, lib: &Path) -> Option<bool> {
    let file = ReadCache::new(File::open(executable).ok()?);
    let sections = FileHeader64::parse(&file).and_then(|header| header.sections(NativeEndian, &file)).ok()?;
    let table = &sections.dynamic_table(NativeEndian, &file).ok()?;
    let values = |tag| {
        let entries = table.iter().filter(move |entry| entry.tag == tag);
        entries.filter_map(|entry| table.string(entry).ok()).map(OsStr::from_bytes)
    };
    let needed = values(DT_NEEDED).find(|name| OWN_LIBRARIES.iter().any(|own| name == own))?;
    let from_user = variables.get(OsStr::new("LD_LIBRARY_PATH")).map(OsString::as_os_str);
    let paths = values(DT_RPATH).chain(from_user).chain(values(DT_RUNPATH));
    // What $ORIGIN stands for is the loader's business.
    let may_hold_it = |dir: &PathBuf| dir.as_os_str().as_bytes().contains(&b'$') || dir.join(needed).exists();
    Some(paths.flat_map(env::split_paths).find(may_hold_it)? == lib)
}
