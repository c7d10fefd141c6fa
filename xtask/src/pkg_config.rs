//! The pkg-config files. They name the prefix by their own place, so that it can be moved.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// CMake asks for `mpi-LANGUAGE`, Meson for `ompi-LANGUAGE`, and the `mpi` crate for `mpich` or `ompi`.
const FOR_C: &[&str] = &["ferry", "mpi", "mpi-c", "mpi-cxx", "mpich", "ompi", "ompi-c", "ompi-cxx"];
const FOR_FORTRAN: &[&str] = &["ferry-fort", "mpi-fort", "ompi-fort"];
/// Under `lib`. Unlike the wrapper, a `.pc` file cannot pick the modules that suit the compiler.
const MODULES: &str = "ferry/fortran/gfortran";

pub fn install(sh: &Shell, prefix: &Path) -> Result<()> {
    let write_all = |names: &[&str], text: String| {
        names.iter().try_for_each(|name| sh.write_file(prefix.join(format!("lib/pkgconfig/{name}.pc")), &text))
    };
    write_all(FOR_C, text("C and C++", "", ""))?;
    match copy_modules(sh, prefix) {
        Ok(()) => write_all(FOR_FORTRAN, text("gfortran", &format!(" -I${{libdir}}/{MODULES}"), " -lferry_fortran"))?,
        Err(problem) => eprintln!("note: no pkg-config files for Fortran, as they need gfortran: {problem}"),
    }
    Ok(())
}

/// The two `-Wl` flags stand apart: pkgconf would join them, and then not escape a space in the path.
fn text(languages: &str, more_flags: &str, more_libraries: &str) -> String {
    format!(
        "prefix=${{pcfiledir}}/../..
includedir=${{prefix}}/include
libdir=${{prefix}}/lib

Name: Ferry
Description: MPI 5.0 in the standard ABI, for {languages}
Version: {}
Cflags: -I${{includedir}}{more_flags}
Libs: -Wl,--enable-new-dtags -L${{libdir}} -Wl,-rpath,${{libdir}}{more_libraries} -lmpi_abi
",
        env!("CARGO_PKG_VERSION")
    )
}

/// The wrapper builds them, or has them already. Its own folder is a cache that users may delete.
fn copy_modules(sh: &Shell, prefix: &Path) -> Result<()> {
    let folders = cmd!(sh, "{prefix}/bin/mpifort -showme:incdirs").env("FERRY_FC", "gfortran").quiet().output()?;
    let folders = shlex::split(str::from_utf8(&folders.stdout)?).unwrap_or_default();
    let copy = sh.create_dir(prefix.join("lib").join(MODULES))?;
    for module in sh.read_dir(folders.last().context("mpifort named no folder")?)? {
        sh.copy_file(module, &copy)?;
    }
    Ok(())
}
