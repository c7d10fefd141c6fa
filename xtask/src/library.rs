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

/// The symbols that a library exports, and what they are made of.
#[derive(Default, Hash)]
pub struct Exports {
    /// In C.
    pub definitions: String,
    /// A linker script.
    aliases: String,
    names: BTreeSet<String>,
}

impl Exports {
    /// The first definition of a name counts.
    pub fn define(&mut self, name: &str, definition: &str) {
        if self.names.insert(name.into()) {
            self.definitions.extend([definition, "\n"]);
        }
    }

    /// The first target of a name counts. A name may be the target's own.
    pub fn alias(&mut self, target: &str, names: impl IntoIterator<Item = String>) {
        self.aliases += &format!("EXTERN({target})\n");
        for name in names.into_iter().filter(|name| self.names.insert(name.clone()) && name != target) {
            self.aliases += &format!("{name} = {target};\n");
        }
    }

    /// Writes `symbols.c`, `aliases.ld` and `exports.map` in the shell's folder.
    pub fn write(&self, sh: &Shell) -> Result<()> {
        let names: String = self.names.iter().map(|name| format!("  {name};\n")).collect();
        sh.write_file("symbols.c", format!("#include <stdint.h>\n{}", self.definitions))?;
        sh.write_file("aliases.ld", &self.aliases)?;
        Ok(sh.write_file("exports.map", format!("{{\nglobal:\n{names}local: *;\n}};\n"))?)
    }
}

pub fn link(sh: &Shell, api: &Api, column: usize, built: &Path) -> Result<PathBuf> {
    let abi = &api.abis[column];
    let mut exports = Exports::default();
    for routine in api.routines.iter().filter(|routine| routine.is_in(&abi.name) || routine.removed || routine.probed) {
        exports.alias(&routine.symbol(), routine.names_in(&abi.name).flat_map(|name| [format!("P{name}"), name]));
    }
    for symbol in api.for_fortran.iter().map(Routine::symbol) {
        exports.alias(&symbol, [symbol.clone()]);
    }
    define_constants(api, column, &mut exports)?;

    let _in_folder = sh.push_dir(sh.create_dir(built.join("link").join(&abi.name))?);
    exports.write(sh)?;
    let (cc, soname, bindings) = (crate::c_compiler(), &abi.soname, built.join("libferry_bindings.a"));
    // Not -Bsymbolic, which would break the copy relocations of data symbols. Threads may outlive a dlclose.
    cmd!(
        sh,
        "{cc} -shared -fPIC -O2 -Wall -Werror -o {soname} symbols.c aliases.ld {bindings}
         -Wl,-soname,{soname} -Wl,--version-script=exports.map -Wl,-Bsymbolic-functions -Wl,--gc-sections
         -Wl,--strip-debug -Wl,-z,defs -Wl,-z,nodelete -Wl,-z,noexecstack -Wl,--as-needed {SYSTEM_LIBRARIES...}"
    )
    .quiet()
    .run()?;
    Ok(sh.current_dir().join(soname))
}

fn define_constants(api: &Api, column: usize, exports: &mut Exports) -> Result<()> {
    let (mut values, mut fortran) = (String::new(), String::new());
    for constant in &api.constants {
        writeln!(values, "    {}, /* {} */", define(constant, api, column, exports)?, constant.name)?;
        write!(fortran, "{}, ", constant.values[column].fortran().unwrap_or(-1))?;
    }
    Ok(writeln!(
        exports.definitions,
        "
const int64_t ferry_constants[] = {{\n{values}}};
const int32_t ferry_fortran_constants[] = {{{fortran}}};

void ferry_loaded(void);
__attribute__((constructor)) static void loaded(void) {{ ferry_loaded(); }}"
    )?)
}

/// Defines the constant's symbol, if it has one, and returns its value as a C expression.
fn define(constant: &Constant, api: &Api, column: usize, exports: &mut Exports) -> Result<String> {
    Ok(match &constant.values[column] {
        Value::Absent => "INT64_MIN".into(),
        Value::Number(number) => number.to_string(),
        Value::Variable(number) => {
            exports.define(&constant.name, &format!("void *{} = (void *){number};", constant.name));
            number.to_string()
        }
        Value::Object { symbol, .. } => {
            let sizes = &api.abis[column].object_sizes;
            let size = sizes.iter().find(|(c_type, _)| Some(c_type) == constant.c_type.as_ref());
            let size = size.with_context(|| format!("abis.txt gives no size for {symbol}"))?.1;
            exports.define(symbol, &format!("char {symbol}[{size}] __attribute__((aligned(16)));"));
            format!("(int64_t){symbol}")
        }
        Value::Function { symbol, target } => {
            exports.alias(target, [symbol.clone()]);
            writeln!(exports.definitions, "int {target}(void);")?;
            format!("(int64_t){target}")
        }
    })
}
