//! Builds the library that C++ programs need if they were compiled with Open MPI 4's header.

use std::path::Path;

use anyhow::{Context, Result};
use ferry_table::Api;
use xshell::{Shell, cmd};

use crate::install::{Folders, replace};
use crate::library::BESIDE_ITS_C_LIBRARY;
use crate::{root, target};

const SONAME: &str = "libmpi_cxx.so.40";

/// Returns its soname.
pub fn install(sh: &Shell, api: &Api, prefix: &Path) -> Result<String> {
    let column = api.abis.iter().position(|abi| abi.name == "openmpi").context("no ABI is Open MPI's")?;
    let (folders, lib) = (Folders::of(api, column, prefix), prefix.join("lib"));
    let (cc, source, built) = (crate::c_compiler(), root().join("api/cxx/openmpi.c"), target().join(SONAME));
    let (include, c_library) = (&folders.include, lib.join(&api.abis[column].soname));
    cmd!(
        sh,
        "{cc} {BESIDE_ITS_C_LIBRARY...} -O1 -Wall -Wextra -Werror -fexceptions -I{include} -o {built} {source}
         {c_library} -Wl,-soname,{SONAME} -Wl,-z,defs"
    )
    .quiet()
    .run()?;
    replace(sh, &built, &lib.join(SONAME))?;
    folders.offer(sh, SONAME)?;
    Ok(SONAME.into())
}
