//! The Fortran modules. A module file suits only the compiler that made it, so they are built on first use, and kept.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use super::choice::Choice;
use super::fortran_kinds;
use crate::failure::{Context, Failure, Result};

const ARCHIVE: &str = "libferry_modules.a";

pub struct Modules {
    pub folder: PathBuf,
    /// Their object code. Ferry's library already has gfortran's.
    pub archive: Option<PathBuf>,
}

struct Recipe {
    /// Without the flags that change default kinds.
    compiler: Vec<OsString>,
    kind_flags: Vec<OsString>,
    /// The one module that is built with those flags.
    kinds_source: PathBuf,
    source: PathBuf,
    is_gfortran: bool,
}

/// `sources` is the folder of one ABI's sources.
pub fn for_compiler(choice: &Choice, kind_flags: Vec<OsString>, sources: &Path, library_dir: &Path) -> Result<Modules> {
    let (compiler, _) = fortran_kinds::partition(&choice.compiler);
    let version = command(&compiler).arg("--version").output().map_err(|error| choice.cannot_run(error))?.stdout;
    let is_gfortran = version.starts_with(b"GNU Fortran");
    let source =
        sources.join(if is_gfortran { gfortran_source(&String::from_utf8_lossy(&version)) } else { "portable.f90" });
    let mut hasher = DefaultHasher::new();
    let text = fs::read(&source).context(format_args!("cannot read {}", source.display()))?;
    (&compiler, &kind_flags, version, text).hash(&mut hasher);
    let recipe = Recipe { compiler, kind_flags, kinds_source: sources.join("kinds.f90"), source, is_gfortran };
    let folder = recipe.cached(&format!("{:016x}", hasher.finish()), library_dir.join("ferry/fortran"))?;
    Ok(Modules { archive: (!is_gfortran).then(|| folder.join(ARCHIVE)), folder })
}

/// Before version 12, gfortran describes many sections wrongly to a `bind(C)` procedure.
fn gfortran_source(version: &str) -> &'static str {
    let major = version.split_once(") ").and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    if major.is_some_and(|major| major < 12) { "gfortran-before-12.f90" } else { "gfortran.f90" }
}

/// The compiler runs in another folder, so a relative path to it is made absolute.
fn command(compiler: &[OsString]) -> Command {
    let program = Path::new(&compiler[0]);
    let absolute = std::path::absolute(program).ok().filter(|_| program.components().count() > 1);
    let mut command = Command::new(absolute.as_deref().unwrap_or(program));
    command.args(&compiler[1..]).stdin(Stdio::null());
    command
}

fn users_cache() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("ferry/fortran"))
}

/// Anyone can make a folder of this name, so it is used only if it is the user's alone.
fn temporary_cache() -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::path::absolute(env::temp_dir().join(format!("ferry-fortran-{user}"))).ok()?;
    let _may_exist = DirBuilder::new().mode(0o700).create(&folder);
    let found = folder.symlink_metadata().ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(folder)
}

/// Holds the lock, where the file system has locks. It only saves work: the result is renamed into place.
fn claim(cache: &Path) -> io::Result<File> {
    fs::create_dir_all(cache)?;
    let lock = File::create(cache.join("lock"))?;
    let _unsupported = lock.lock();
    Ok(lock)
}

impl Recipe {
    /// Takes the first cache that has the modules or can be written.
    fn cached(&self, key: &str, shipped: PathBuf) -> Result<PathBuf> {
        let caches = [Some(shipped), users_cache()].into_iter().chain(std::iter::once_with(temporary_cache));
        for cache in caches.flatten() {
            let folder = cache.join(key);
            if folder.exists() {
                return Ok(folder);
            }
            if let Ok(_lock) = claim(&cache) {
                return if folder.exists() { Ok(folder) } else { self.publish(&folder).map(|()| folder) };
            }
        }
        Err(Failure::new(1, "found no folder to build the Fortran modules in; set XDG_CACHE_HOME to one"))
    }

    fn publish(&self, folder: &Path) -> Result<()> {
        let draft = folder.with_extension(format!("{}-{}", ferry_os::host_name(), std::process::id()));
        fs::create_dir_all(&draft).context(format_args!("cannot make {}", draft.display()))?;
        let built = self.build(&draft).and_then(|()| match fs::rename(&draft, folder) {
            Err(error) if !folder.exists() => Err(error).context(format_args!("cannot make {}", folder.display())),
            _ => Ok(()),
        });
        let _gone_if_renamed = fs::remove_dir_all(&draft);
        built
    }

    fn build(&self, draft: &Path) -> Result<()> {
        let compile = |flags: &[OsString], source: &Path, object: &str| {
            let output: &[&str] =
                if self.is_gfortran { &["-c", "-fsyntax-only"] } else { &["-c", "-fPIC", "-o", object] };
            run(command(&self.compiler).args(flags).args(output).arg(source), draft)
        };
        compile(&self.kind_flags, &self.kinds_source, "kinds.o")?;
        compile(&[], &self.source, "modules.o")?;
        if self.is_gfortran {
            Ok(())
        } else {
            run(Command::new("ar").args(["rcs", ARCHIVE, "kinds.o", "modules.o"]), draft)
        }
    }
}

fn run(command: &mut Command, folder: &Path) -> Result<()> {
    let name = command.get_program().to_owned();
    let output = command.current_dir(folder).output().map_err(|error| Failure::cannot_run(name.display(), error))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr).lines().take(40).collect::<Vec<_>>().join("\n");
    Err(Failure::new(1, format!("{} cannot build the MPI modules:\n{said}", name.display())))
}

#[test]
fn old_versions_of_gfortran_get_their_own_modules() {
    for (version, is_old) in [
        ("GNU Fortran (GCC) 8.5.0 20210514 (Red Hat 8.5.0-22)", true),
        ("GNU Fortran (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0", true),
        ("GNU Fortran (Debian 12.2.0-14) 12.2.0", false),
        ("GNU Fortran (Spack GCC) 15.1.0", false),
    ] {
        assert_eq!(gfortran_source(version) != "gfortran.f90", is_old, "{version}");
    }
}
