//! Lays out a prefix: commands, headers, and one library for each ABI.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ferry_table::Api;
use xshell::{Shell, cmd};

use crate::{fortran, header, library, redirect, root, shell, target};

pub const COMMANDS: &[&str] = &["mpiexec", "mpirun", "mpicc", "mpicxx", "mpic++", "mpifort", "mpif77", "mpif90"];

#[derive(Clone, Copy)]
pub enum Profile {
    Release,
    Quick,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Profile::Release => "release",
            Profile::Quick => "quick",
        }
    }
}

/// Where the wrappers find what they need to compile for one ABI.
pub struct Folders {
    pub include: PathBuf,
    /// The sources of the modules.
    pub fortran: PathBuf,
    /// The names that a linker looks for.
    links: PathBuf,
    /// From there to the libraries.
    way_back: &'static str,
}

impl Folders {
    pub fn of(api: &Api, column: usize, prefix: &Path) -> Self {
        if column == 0 {
            let [include, fortran, links] = ["include", "lib/ferry/fortran", "lib"].map(|name| prefix.join(name));
            return Self { include, fortran, links, way_back: "" };
        }
        let home = prefix.join("lib/ferry").join(&api.abis[column].name);
        Self { include: home.join("include"), fortran: home.join("fortran"), links: home, way_back: "../../" }
    }

    /// Lets `-l` find an installed library.
    pub fn offer(&self, sh: &Shell, soname: &str) -> Result<()> {
        let name = sh.create_dir(&self.links)?.join(Path::new(soname).with_extension(""));
        link(sh, &format!("{}{soname}", self.way_back), &name)
    }
}

/// Installs under `target/`, and returns the prefix.
pub fn in_target(profile: Profile) -> Result<PathBuf> {
    let prefix = target().join(profile.name()).join("prefix");
    install(&prefix, profile)?;
    Ok(prefix)
}

/// The commands, and the C libraries and headers of the first so many ABIs.
pub fn runtime(prefix: &Path, profile: Profile, abis: usize) -> Result<Api> {
    let (sh, profile) = (shell()?, profile.name());
    cmd!(sh, "cargo build --profile {profile} -p ferry-bindings -p ferry-cli").quiet().run()?;
    let (api, built) = (Api::read(&root().join("api"))?, crate::built(profile));
    let (bin, lib) = (sh.create_dir(prefix.join("bin"))?, sh.create_dir(prefix.join("lib"))?);

    replace(&sh, &built.join("ferry"), &bin.join("ferry"))?;
    COMMANDS.iter().try_for_each(|name| link(&sh, "ferry", &bin.join(name)))?;
    for (column, abi) in api.abis.iter().enumerate().take(abis) {
        replace(&sh, &library::link(&sh, &api, column, &built)?, &lib.join(&abi.soname))?;
        let folders = Folders::of(&api, column, prefix);
        header::write_all(&sh, &api, column, &folders.include)?;
        folders.offer(&sh, &abi.soname)?;
    }
    Ok(api)
}

pub fn install(prefix: &Path, profile: Profile) -> Result<()> {
    let (sh, api, lib) = (shell()?, runtime(prefix, profile, usize::MAX)?, prefix.join("lib"));
    crate::manual::install(&sh, &api, prefix)?;
    let mut sonames = fortran::install(&sh, &api, prefix, profile.name())?;
    sonames.push(crate::cxx::install(&sh, &api, prefix)?);
    crate::pkg_config::install(&sh, prefix)?;
    module_file(&sh, prefix)?;
    redirect::install(&sh, api.abis.iter().map(|abi| abi.soname.clone()).chain(sonames), &lib)
}

fn module_file(sh: &Shell, prefix: &Path) -> Result<()> {
    let (template, version) = (sh.read_file("packages/modulefile.in")?, env!("CARGO_PKG_VERSION"));
    write(sh, &prefix.join("share/modulefiles/ferry").join(version), &template.replace("@VERSION@", version))
}

/// A file that stays the same keeps its date, so that `make` rebuilds nothing.
pub fn write(sh: &Shell, path: &Path, text: &str) -> Result<()> {
    if sh.read_file(path).ok().as_deref() != Some(text) {
        sh.write_file(path, text)?;
    }
    Ok(())
}

/// Writes a shell script that can be run.
pub fn script(sh: &Shell, path: PathBuf, line: &str) -> Result<PathBuf> {
    write(sh, &path, &format!("#!/bin/sh\n{line}\n"))?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
    Ok(path)
}

/// Programs that are running keep the old file.
pub fn replace(sh: &Shell, from: &Path, to: &Path) -> Result<()> {
    let draft = to.with_added_extension("new");
    sh.copy_file(from, &draft)?;
    Ok(std::fs::rename(draft, to)?)
}

pub fn link(sh: &Shell, original: &str, link: &Path) -> Result<()> {
    if link.is_symlink() || link.exists() {
        std::fs::remove_file(sh.current_dir().join(link))?;
    }
    Ok(std::os::unix::fs::symlink(original, link)?)
}
