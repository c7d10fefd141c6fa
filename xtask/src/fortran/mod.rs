//! The Fortran bindings: `mpif.h`, the modules' sources, and each ABI's libraries. No Fortran compiler is needed.

mod constants;
mod interfaces;
mod library;
mod sources;
mod symbols;
mod testing;

use std::path::Path;

use anyhow::Result;
use ferry_table::fortran::Fortran;
use ferry_table::{Api, Constant};
pub use interfaces::generic_name;
use symbols::Symbols;
pub use testing::{binds_every_routine, build_test, has_compiler, is_source};
use xshell::{Shell, cmd};

use crate::install::Folders;
use crate::{built, root};

/// Returns the sonames of the libraries.
pub fn install(sh: &Shell, api: &Api, prefix: &Path, profile: &str) -> Result<Vec<String>> {
    let profile = if profile == "release" { "fortran" } else { profile };
    cmd!(sh, "cargo build --quiet --profile {profile} -p ferry-fortran").quiet().run()?;
    let (fortran, lib) = (Fortran::read(&root().join("api"), api)?, prefix.join("lib"));
    for problem in &fortran.left_out {
        eprintln!("note: left out of the Fortran bindings: {problem}");
    }
    let mut sonames = Vec::new();
    for (column, abi) in api.abis.iter().enumerate() {
        let (folders, symbols) = (Folders::of(api, column, prefix), Symbols::of(api, &fortran, column)?);
        sources::write_all(sh, api, &fortran, column, &symbols, &folders)?;
        let own = library::install(sh, abi, symbols, &built(profile), &lib)?;
        own.iter().try_for_each(|soname| folders.offer(sh, soname))?;
        sonames.extend(own);
    }
    Ok(sonames)
}

/// The types of handle that Fortran has, such as `MPI_Comm`.
fn handle_types<'a>(fortran: &Fortran<'a>) -> Vec<&'a str> {
    let pairs = fortran.procedures.iter().flat_map(|one| one.routine.parameters.iter().zip(&one.arguments));
    let handles = pairs.filter(|(_, argument)| argument.conversion.starts_with("Handle"));
    let mut types: Vec<_> = handles.map(|(parameter, _)| parameter.shape.c_type.as_str()).collect();
    types.sort_unstable();
    types.dedup();
    types
}

/// The predefined handles of one ABI, each with its type and its value.
fn handles<'a>(api: &'a Api, types: &[&str], column: usize) -> Vec<(&'a str, &'a str, i32)> {
    let handle = |constant: &'a Constant| {
        let c_type = constant.c_type.as_deref().filter(|c_type| types.contains(c_type))?;
        Some((constant.name.as_str(), c_type, constant.values[column].fortran()?))
    };
    api.constants.iter().filter_map(handle).collect()
}

/// `comm` for `MPI_Comm`.
fn stem(name: &str) -> String {
    name.split_once('_').unwrap_or_default().1.to_lowercase()
}
