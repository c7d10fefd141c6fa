//! `mpi.h` and `mpi-ext.h`, for one ABI.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use ferry_table::{Api, Constant, Value};
use xshell::Shell;

use crate::install::write;

pub fn write_all(sh: &Shell, api: &Api, column: usize, folder: &Path) -> Result<()> {
    let abi = api.abis[column].name.as_str();
    let ending = match abi {
        "standard" => template(sh, "conversions.h")?,
        // MPICH has no separate header for its extensions.
        "mpich" => "#include \"mpi-ext.h\"\n".into(),
        _ => String::new(),
    };
    for (file, text, are_extensions) in
        [("mpi.h", outline(sh, abi)?, false), ("mpi-ext.h", template(sh, "mpi-ext.h")?, true)]
    {
        let belongs = |name: &str| name.starts_with("MPIX_") == are_extensions;
        let constants = api.constants.iter().filter(|constant| belongs(&constant.name));
        let constants: String = constants.filter_map(|constant| definition(constant, abi, column)).collect();
        let text = text.replace("@CONSTANTS@", &constants).replace("@ROUTINES@", &prototypes(api, abi, belongs)?);
        let text = text.replace("@ENDING@", &ending).replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        write(sh, &folder.join(file), &text.replace("@ABI@", abi))?;
    }
    Ok(())
}

/// `mpi.h` with its types, but without the constants and the routines.
pub fn outline(sh: &Shell, abi: &str) -> Result<String> {
    Ok(template(sh, "mpi.h")?.replace("@TYPES@", &template(sh, &format!("types/{abi}.h"))?))
}

fn template(sh: &Shell, name: &str) -> Result<String> {
    Ok(sh.read_file(crate::root().join(format!("api/include/{name}.in")))?)
}

fn definition(constant: &Constant, abi: &str, column: usize) -> Option<String> {
    let (name, c_type) = (&constant.name, constant.c_type.as_deref()?);
    let is_int_handle =
        abi == "mpich" && c_type != "MPI_File" && !c_type.contains('*') && !c_type.starts_with("MPI_T_");
    let is_number = is_int_handle || matches!(c_type, "MPI_Offset" | "MPI_T_cb_safety" | "MPI_T_source_order");
    let define = |value: &str| format!("#define {name} {value}\n");
    Some(match &constant.values[column] {
        Value::Absent => return None,
        // Some libraries insist on the version that they were built for, so the user may claim that one.
        Value::Number(number) if name.ends_with("VERSION") && !name.starts_with("MPI_") => {
            format!("#ifndef {name}\n{}#endif\n", define(&number.to_string()))
        }
        Value::Number(number @ 0..) if c_type == "int" => define(&number.to_string()),
        Value::Number(number) if c_type == "int" => define(&format!("({number})")),
        Value::Number(number) if is_number => define(&format!("FERRY_NUMBER({c_type}, {number})")),
        Value::Number(0) => define(&format!("FERRY_NULL({c_type})")),
        Value::Number(number) => define(&format!("FERRY_POINTER({c_type}, {number})")),
        Value::Variable(_) => format!("extern {c_type} const {name};\n"),
        Value::Object { symbol, .. } => {
            format!("extern char {symbol}[];\n{}", define(&format!("FERRY_POINTER({c_type}, {symbol})")))
        }
        Value::Function { symbol, .. } => format!("{} {symbol};\n{}", c_type.trim_end_matches('*'), define(symbol)),
    })
}

fn prototypes(api: &Api, abi: &str, belongs: impl Fn(&str) -> bool) -> Result<String> {
    let mut text = String::new();
    for routine in api.routines.iter().filter(|routine| routine.is_in(abi)) {
        for name in routine.names_in(abi).filter(|name| belongs(name)) {
            writeln!(text, "{};\n{};", routine.c_prototype(&name), routine.c_prototype(&format!("P{name}")))?;
        }
    }
    Ok(text)
}
