//! Links the bindings with one ABI's constants into that ABI's shared library.
//!
//! A Rust `cdylib` would hide the aliases, so this links the static library with the C compiler.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ferry_table::{Api, Constant, Routine, Value};
use xshell::{Shell, cmd};

/// What the Rust standard library needs.
pub const SYSTEM_LIBRARIES: [&str; 5] = ["-lgcc_s", "-lpthread", "-lm", "-ldl", "-lc"];

/// An RPATH, which unlike a RUNPATH comes before `LD_LIBRARY_PATH`: these libraries work only with their own C library.
pub const BESIDE_ITS_C_LIBRARY: [&str; 6] =
    ["-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", "-Wl,--disable-new-dtags", "-Wl,--strip-debug", "-Wl,-z,noexecstack"];

#[derive(Default)]
struct Parts {
    /// C definitions of the ABI's data symbols.
    definitions: String,
    /// A linker script.
    aliases: String,
    exported: BTreeSet<String>,
}

pub fn link(sh: &Shell, api: &Api, column: usize, built: &Path) -> Result<PathBuf> {
    let abi = &api.abis[column];
    let mut parts = Parts::default();
    for routine in api.routines.iter().filter(|routine| routine.is_in(&abi.name) || routine.removed || routine.probed) {
        let symbol = routine.symbol();
        let names = routine.names_in(&abi.name).flat_map(|name| [format!("P{name}"), name]);
        names.filter(|name| *name != symbol).try_for_each(|name| parts.alias(&name, &symbol))?;
        parts.exported.insert(symbol);
    }
    for symbol in api.for_fortran.iter().map(Routine::symbol) {
        writeln!(parts.aliases, "EXTERN({symbol})")?;
        parts.exported.insert(symbol);
    }
    let source = constants_source(api, column, &mut parts)?;
    let exported: String = parts.exported.iter().map(|symbol| format!("  {symbol};\n")).collect();

    let _in_folder = sh.push_dir(sh.create_dir(built.join("link").join(&abi.name))?);
    sh.write_file("constants.c", source)?;
    sh.write_file("aliases.ld", parts.aliases)?;
    sh.write_file("exports.map", format!("{{\nglobal:\n{exported}local: *;\n}};\n"))?;
    let (cc, soname, bindings) = (crate::c_compiler(), &abi.soname, built.join("libferry_bindings.a"));
    // Not -Bsymbolic, which would break the copy relocations of data symbols. Threads may outlive a dlclose.
    cmd!(
        sh,
        "{cc} -shared -fPIC -O2 -Wall -Werror -o {soname} constants.c aliases.ld {bindings}
         -Wl,-soname,{soname} -Wl,--version-script=exports.map -Wl,-Bsymbolic-functions -Wl,--gc-sections
         -Wl,--strip-debug -Wl,-z,defs -Wl,-z,nodelete -Wl,-z,noexecstack -Wl,--as-needed {SYSTEM_LIBRARIES...}"
    )
    .quiet()
    .run()?;
    Ok(sh.current_dir().join(soname))
}

fn constants_source(api: &Api, column: usize, parts: &mut Parts) -> Result<String> {
    let (mut values, mut fortran) = (String::new(), String::new());
    for constant in &api.constants {
        writeln!(values, "    {}, /* {} */", parts.define(constant, api, column)?, constant.name)?;
        write!(fortran, "{}, ", constant.values[column].fortran().unwrap_or(-1))?;
    }
    Ok(format!(
        "#include <stdint.h>
{}
const int64_t ferry_constants[] = {{\n{values}}};
const int32_t ferry_fortran_constants[] = {{{fortran}}};

void ferry_loaded(void);
__attribute__((constructor)) static void loaded(void) {{ ferry_loaded(); }}
",
        parts.definitions
    ))
}

impl Parts {
    fn alias(&mut self, symbol: &str, target: &str) -> Result<()> {
        self.exported.insert(symbol.into());
        Ok(writeln!(self.aliases, "EXTERN({target})\n{symbol} = {target};")?)
    }

    /// Defines the constant's symbol, if it has one, and returns its value as a C expression.
    fn define(&mut self, constant: &Constant, api: &Api, column: usize) -> Result<String> {
        Ok(match &constant.values[column] {
            Value::Absent => "INT64_MIN".into(),
            Value::Number(number) => number.to_string(),
            Value::Variable(number) => {
                self.exported.insert(constant.name.clone());
                writeln!(self.definitions, "void *{} = (void *){number};", constant.name)?;
                number.to_string()
            }
            Value::Object { symbol, .. } => {
                let sizes = &api.abis[column].object_sizes;
                let size = sizes.iter().find(|(c_type, _)| Some(c_type) == constant.c_type.as_ref());
                let size = size.with_context(|| format!("abis.txt gives no size for {symbol}"))?.1;
                if self.exported.insert(symbol.clone()) {
                    writeln!(self.definitions, "char {symbol}[{size}] __attribute__((aligned(16)));")?;
                }
                format!("(int64_t){symbol}")
            }
            Value::Function { symbol, target } => {
                self.alias(symbol, target)?;
                writeln!(self.definitions, "int {target}(void);")?;
                format!("(int64_t){target}")
            }
        })
    }
}
