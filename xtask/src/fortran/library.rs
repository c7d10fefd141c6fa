//! Links the Fortran bindings with one ABI's symbols.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use ferry_table::Abi;
use xshell::{Shell, cmd};

use super::symbols::Symbols;
use crate::install::replace;
use crate::library::{BESIDE_ITS_C_LIBRARY, SYSTEM_LIBRARIES};

/// Returns the sonames, that of the library with the code first.
pub fn install(sh: &Shell, abi: &Abi, symbols: Symbols, built: &Path, lib: &Path) -> Result<Vec<String>> {
    let archive = built.join("libferry_fortran.a");
    let _in_folder = sh.push_dir(sh.create_dir(built.join("link").join(format!("{}-fortran", abi.name)))?);
    let recipe = [include_str!("library.rs"), include_str!("../library.rs")];
    let mut inputs = DefaultHasher::new();
    (&symbols, archive.metadata()?.modified()?, recipe, crate::c_compiler()).hash(&mut inputs);
    let stamp = inputs.finish().to_string();
    if sh.read_file("stamp").ok() != Some(stamp.clone()) {
        sh.remove_path("stamp")?;
        link(sh, &symbols, &archive, &lib.join(&abi.soname))?;
        symbols.forwards.iter().try_for_each(|(soname, to)| forward(sh, soname, to, lib))?;
        sh.write_file("stamp", stamp)?;
    }
    let sonames: Vec<_> =
        [symbols.soname].into_iter().chain(symbols.forwards.into_iter().map(|(name, _)| name)).collect();
    sonames.iter().try_for_each(|soname| replace(sh, soname.as_ref(), &lib.join(soname)))?;
    Ok(sonames)
}

fn link(sh: &Shell, symbols: &Symbols, archive: &Path, c_library: &Path) -> Result<()> {
    symbols.exports.write(sh)?;
    let (cc, soname) = (crate::c_compiler(), &symbols.soname);
    Ok(cmd!(
        sh,
        "{cc} {BESIDE_ITS_C_LIBRARY...} -Wall -Werror -fdata-sections -o {soname} symbols.c aliases.ld {archive}
         {c_library} -Wl,-soname,{soname} -Wl,--version-script=exports.map -Wl,--gc-sections -Wl,-z,defs
         -Wl,--as-needed {SYSTEM_LIBRARIES...}"
    )
    .quiet()
    .run()?)
}

/// A symbolic link would not do: only a real soname makes a preloaded library answer for that name.
fn forward(sh: &Shell, soname: &str, to: &str, lib: &Path) -> Result<()> {
    let cc = crate::c_compiler();
    let command = cmd!(sh, "{cc} {BESIDE_ITS_C_LIBRARY...} -nostdlib -o {soname} -Wl,-soname,{soname} -L. -L{lib}");
    Ok(command.args(["-Wl,--no-as-needed", &format!("-l:{to}")]).quiet().run()?)
}
