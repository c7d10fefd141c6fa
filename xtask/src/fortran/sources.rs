//! `mpif.h` and the sources of the modules, for one ABI.

use std::path::Path;

use anyhow::Result;
use ferry_table::Api;
use ferry_table::fortran::{Fortran, Style};
use xshell::Shell;

use super::constants::{self, integer};
use super::interfaces::{extensions, functions, handle_type, interfaces};
use super::symbols::Symbols;
use super::{handle_types, handles};
use crate::install::{Folders, write};

pub fn write_all(
    sh: &Shell,
    api: &Api,
    fortran: &Fortran,
    column: usize,
    symbols: &Symbols,
    folders: &Folders,
) -> Result<()> {
    let template = |name: &str| sh.read_file(crate::root().join(format!("api/fortran/{name}.in")));
    let (abi, types) = (api.abis[column].name.as_str(), handle_types(fortran));
    let (handles, integers) = (handles(api, &types, column), constants::integers(api, column)?);
    let typed = |&(name, of, value): &(&str, &str, i32)| {
        format!("  type({of}), parameter :: {name} = {of}({})\n", constants::handle(name, value))
    };
    let names = || integers.iter().map(|&(name, _)| name).chain(handles.iter().map(|&(name, ..)| name));
    let mut declared = template("constants.f")?;
    for name in ["MPI_F_STATUS_SIZE", "MPI_F_SOURCE", "MPI_F_TAG", "MPI_F_ERROR", "MPI_DISPLACEMENT_CURRENT"] {
        declared = declared.replace(&format!("@{name}@"), &constants::fact(api, column, name)?.to_string());
    }
    declared.extend(integers.iter().map(|(name, value)| integer(name, value)));
    let common = [
        ("@CONSTANTS@", declared),
        ("@HANDLES@", handles.iter().map(|&(name, _, value)| integer(name, constants::handle(name, value))).collect()),
        ("@SHARED@", template("shared.f")?),
        ("@SENTINELS@", constants::common_blocks(&symbols.sentinels)?),
        ("@FUNCTIONS@", functions(fortran, abi)),
        ("@STATUS@", constants::status(api, column)?),
        ("@TYPES@", types.iter().map(|name| handle_type(name)).collect()),
        ("@F08_HANDLES@", handles.iter().map(typed).collect()),
        ("@F08_SENTINELS@", constants::module_variables(&symbols.sentinels)),
        ("@MPI@", interfaces(fortran, abi, &[Style::Mpif, Style::Cptr], false)),
        ("@MPI_EXT@", extensions(fortran, abi, "mpi", names())),
        ("@F08_EXT@", extensions(fortran, abi, "mpi_f08", names())),
    ];
    let install =
        |name: &str, to: &Path, own: &[(&str, String)]| write(sh, to, &filled(filled(template(name)?, &common), own));
    let (kinds, guard) = (template("kinds.f")?, template("guard.f")?);
    let usual_kinds = ["FERRY_I", "FERRY_R", "FERRY_D"].map(|flag| integer(flag, 0)).concat();
    install("mpif.h", &folders.include.join("mpif.h"), &[("@KINDS@", format!("{kinds}{guard}"))])?;
    install("mpif.h", &folders.fortran.join("fixed-kinds/mpif.h"), &[("@KINDS@", usual_kinds)])?;
    install("wide_integers.h", &folders.fortran.join("wide-integers/mpif.h"), &[])?;
    install("mpif-ext.h", &folders.include.join("mpif-ext.h"), &[])?;
    install("kinds.f90", &folders.fortran.join("kinds.f90"), &[("@KINDS@", kinds)])?;
    let variants = [
        ("gfortran", Style::F08ts, "descriptor", true),
        ("gfortran-before-12", Style::F08ts, "descriptor", false),
        ("portable", Style::F08, "portable", false),
    ];
    for (file, style, sizeof, takes_any_section) in variants {
        let own = [
            ("@F08@", interfaces(fortran, abi, &[style], takes_any_section)),
            ("@SIZEOF@", template(&format!("sizeof_{sizeof}.f90"))?),
            ("@SUBARRAYS@", format!(".{takes_any_section}.")),
            ("@DESCRIPTORS@", format!(".{}.", style == Style::F08ts)),
        ];
        install("modules.f90", &folders.fortran.join(format!("{file}.f90")), &own)?;
    }
    Ok(())
}

fn filled(template: String, parts: &[(&str, String)]) -> String {
    parts.iter().fold(template, |text, (mark, part)| text.replace(mark, part))
}
