//! `mpi.h` and `mpi-ext.h`.
//!
//! Only the standard ABI's are installed. The tests use the others, to stand in for prebuilt programs.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use ferry_table::{Api, Constant, Value};
use xshell::Shell;

pub fn write_all(sh: &Shell, api: &Api, column: usize, folder: &Path) -> Result<()> {
    for (file, prefix) in [("mpi.h", "MPI_"), ("mpi-ext.h", "MPIX_")] {
        let mut text = sh.read_file(crate::root().join(format!("api/include/{file}.in")))?;
        if column > 0 && file == "mpi.h" {
            text = with_foreign_types(&text, api, column);
        }
        let conversions = sh.read_file(crate::root().join("api/include/conversions.h.in"))?;
        text = text.replace("@CONVERSIONS@", if column == 0 { &conversions } else { "" });
        let constants = api.constants.iter().filter(|constant| constant.name.starts_with(prefix));
        let constants: String = constants.filter_map(|constant| definition(constant, column)).collect();
        let text = text.replace("@CONSTANTS@", &constants).replace("@ROUTINES@", &prototypes(api, column, prefix)?);
        sh.write_file(folder.join(file), text.replace("@VERSION@", env!("CARGO_PKG_VERSION")))?;
    }
    Ok(())
}

fn definition(constant: &Constant, column: usize) -> Option<String> {
    let (name, c_type) = (&constant.name, constant.c_type.as_ref()?);
    Some(match &constant.values[column] {
        Value::Absent => return None,
        Value::Number(number @ 0..) if c_type == "int" => format!("#define {name} {number}\n"),
        Value::Number(number) if c_type == "int" => format!("#define {name} ({number})\n"),
        Value::Number(number) => format!("#define {name} (({c_type}){number})\n"),
        Value::Variable(_) => format!("extern {c_type} const {name};\n"),
        Value::Object { symbol, .. } => format!("extern char {symbol}[];\n#define {name} (({c_type}){symbol})\n"),
        Value::Function { symbol, .. } => {
            format!("{} {symbol};\n#define {name} (({c_type}){symbol})\n", c_type.trim_end_matches('*'))
        }
    })
}

fn prototypes(api: &Api, column: usize, prefix: &str) -> Result<String> {
    let (mut text, abi) = (String::new(), &api.abis[column].name);
    for routine in api.routines.iter().filter(|routine| routine.name.starts_with(prefix) && routine.is_in(abi)) {
        writeln!(
            text,
            "{};\n{};",
            routine.c_prototype(&routine.name),
            routine.c_prototype(&format!("P{}", routine.name))
        )?;
    }
    Ok(text)
}

/// Rewrites the status, and in an ABI of 32-bit handles the handle types.
fn with_foreign_types(template: &str, api: &Api, column: usize) -> String {
    let fact = |name| api.constants.iter().find(|constant| constant.name == name)?.values[column].fortran();
    let field = |index| {
        let named = ["SOURCE", "TAG", "ERROR"].into_iter().find(|name| fact(format!("MPI_F_{name}")) == Some(index));
        named.map_or(format!("    int internal{index};\n"), |name| format!("    int MPI_{name};\n"))
    };
    let status: String = (0..fact("MPI_F_STATUS_SIZE".into()).unwrap_or(0)).map(field).collect();
    let int_handles = fact("HANDLE_BYTES".into()) == Some(4);
    let rewrite = |line: &str| match line.strip_prefix("typedef struct MPI_ABI_").and_then(|rest| rest.split_once('*'))
    {
        Some((_, name)) if int_handles && name != "MPI_File;" && !name.starts_with("MPI_T_") => {
            format!("typedef int {name}\n")
        }
        _ if line == "    int MPI_SOURCE;" => status.clone(),
        _ if line.starts_with("    int MPI_") => String::new(),
        _ => format!("{line}\n"),
    };
    template.lines().map(rewrite).collect()
}
