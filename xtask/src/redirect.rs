//! Builds the library with which `mpiexec` puts Ferry in the place of a program's own MPI.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::install::replace;
use crate::{root, target};

/// It has no C library to call.
const FREESTANDING: [&str; 4] = ["-ffreestanding", "-fno-stack-protector", "-nostdlib", "-Wl,-z,defs"];

pub fn install(sh: &Shell, sonames: impl Iterator<Item = String>, lib: &Path) -> Result<()> {
    let (cc, source) = (crate::c_compiler(), root().join("crates/cli/src/mpiexec/redirect.c"));
    let (sonames, built) = (sonames.map(|name| format!("{name:?},")).collect::<String>(), target().join("redirect.so"));
    cmd!(sh, "{cc} -shared -fPIC -O1 -Wall -Wextra -Werror {FREESTANDING...} -DSONAMES={sonames} -o {built} {source}")
        .quiet()
        .run()?;
    let folder = sh.create_dir(lib.join("ferry"))?;
    replace(sh, &source.with_file_name("valgrind.supp"), &folder.join("valgrind.supp"))?;
    replace(sh, &built, &folder.join("redirect.so"))
}
