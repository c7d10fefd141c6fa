//! Turns the rows of `api/fortran/libraries.txt` into one ABI's data symbols and aliases.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, bail};
use ferry_table::fortran::{Fortran, Procedure, Style};
use ferry_table::{Api, Value};

use super::{handle_types, handles, stem};
use crate::library::Exports;

/// The layout of gfortran's table of a derived type.
const PRELUDE: &str = "#include <string.h>
struct vtab { int32_t hash; int64_t size; const void *parent, *initial, *copy, *finalize, *deallocate; };
";

#[derive(Default, Hash)]
pub struct Symbols {
    pub soname: String,
    /// Libraries that only load another one.
    pub forwards: Vec<(String, String)>,
    pub exports: Exports,
    /// Where each special constant lies.
    pub sentinels: BTreeMap<String, Vec<String>>,
}

struct Source<'a> {
    api: &'a Api,
    fortran: &'a Fortran<'a>,
    column: usize,
    types: Vec<&'a str>,
}

impl Symbols {
    pub fn of(api: &Api, fortran: &Fortran, column: usize) -> Result<Self> {
        let source = Source { api, fortran, column, types: handle_types(fortran) };
        let mut symbols = Symbols::default();
        symbols.exports.definitions += PRELUDE;
        for row in &fortran.libraries {
            if row[0] == "*" || row[0].split(',').any(|abi| abi == api.abis[column].name) {
                let words: Vec<_> = row[1..].iter().map(String::as_str).collect();
                symbols.add(&source, &words).with_context(|| format!("libraries.txt: {}", row.join(" ")))?;
            }
        }
        for constant in &api.constants {
            let is_a_number = matches!(constant.c_type.as_deref(), None | Some("int" | "MPI_Comm"));
            if let Some(value) = constant.values[column].fortran().filter(|_| is_a_number) {
                writeln!(symbols.exports.definitions, "const int32_t ferry_{} = {value};", constant.name)?;
            }
        }
        let mask = match ["MPI_COMM_NULL", "HANDLE_MASK"].map(|name| api.constant(name).map(|it| &it.values[column])) {
            [Some(Value::Number(_)), Some(&Value::Number(mask))] => mask,
            _ => 0,
        };
        writeln!(symbols.exports.definitions, "const int64_t ferry_NUMBER_MASK = {mask};")?;
        Ok(symbols)
    }

    fn add(&mut self, source: &Source, row: &[&str]) -> Result<()> {
        match *row {
            ["library", soname] => self.soname = soname.into(),
            ["forward", soname, to] => self.forwards.push((soname.into(), to.into())),
            ["alias", function, ref names @ ..] => {
                self.exports.alias(&format!("ferry_{function}"), source.expand(names))
            }
            ["storage", bytes, ref names @ ..] => {
                // As much as a compiler aligns a common block to.
                let define = |name: &str| format!("char {name}[{bytes}] __attribute__((aligned(64)));");
                source.expand(names).iter().for_each(|name| self.exports.define(name, &define(name)));
            }
            ["sentinel", name, ref places @ ..] => self.sentinel(source, name, &source.expand(places))?,
            ["bind_c"] => {
                let abi = &source.api.abis[source.column].name;
                for procedure in source.fortran.procedures.iter().filter(|one| one.routine.is_in(abi)) {
                    if let Some(label) = procedure.binding_label() {
                        self.exports.alias(&procedure.shim, [label.into(), format!("P{label}")]);
                    }
                }
            }
            ["calls", prefix] => self.callees(source, prefix)?,
            ["pointer", names, place] => {
                for name in source.expand(&[names]) {
                    let set = format!("static void set_{name}(void) {{ {name} = {place}; }}");
                    writeln!(self.exports.definitions, "extern void *{name};\n__attribute__((constructor)) {set}")?;
                }
            }
            ["handles", ref patterns @ ..] => {
                for (name, _, value) in handles(source.api, &source.types, source.column) {
                    for symbol in named(&source.expand(patterns), name) {
                        self.exports.define(&symbol, &format!("const int32_t {symbol} = {value};"));
                    }
                }
            }
            ["types", ref modules @ ..] => modules.iter().for_each(|module| self.derived_types(source, module)),
            [style @ ("mpif" | "cptr" | "f08" | "f08ts" | "large"), ref patterns @ ..] => {
                self.routines(source, style, patterns)
            }
            _ => bail!("unknown keyword"),
        }
        Ok(())
    }

    fn routines(&mut self, source: &Source, style: &str, patterns: &[&str]) {
        let (patterns, abi) = (source.expand(patterns), &source.api.abis[source.column].name);
        for Procedure { routine, style: own, name, shim, .. } in &source.fortran.procedures {
            if (routine.is_in(abi) || routine.removed) && own.name() == style {
                for known_as in routine.names_in(abi) {
                    self.exports.alias(shim, named(&patterns, &name.replacen(&routine.name, &known_as, 1)));
                }
            } else if routine.is_in(abi) && style == "large" && *own == Style::F08ts && routine.is_large {
                self.exports.alias(shim, named(&patterns, &name.replace("_c_f08", "_f08")));
            }
        }
    }

    /// The C function behind each shim. The linker drops those of routines that the ABI lacks, with their shims.
    fn callees(&mut self, source: &Source, prefix: &str) -> Result<()> {
        for Procedure { routine, .. } in source.fortran.procedures.iter().filter(|one| one.style == Style::F08) {
            let name = &routine.name;
            let callee = if routine.is_for_fortran() { routine.symbol() } else { name.replacen("MPI", prefix, 1) };
            writeln!(
                self.exports.definitions,
                "void {callee}(void);\nvoid (*const ferry_callee_{name})(void) = {callee};"
            )?;
        }
        Ok(())
    }

    /// The addresses are relocated when the library is loaded, so they are those of the program's own copies.
    fn sentinel(&mut self, source: &Source, name: &str, places: &[String]) -> Result<()> {
        self.sentinels.insert(name.into(), places.into());
        let mut addresses = Vec::new();
        for place in places {
            if let Some(function) = place.strip_suffix("()") {
                writeln!(self.exports.definitions, "void {function}(void);")?;
            }
            addresses.push(format!("(const char *){}", place.trim_end_matches("()")));
        }
        addresses.resize(2, "(const char *)INT64_MIN".into());
        let value = match source.api.constant(name).context("no such constant")?.values[source.column] {
            Value::Number(value) | Value::Variable(value) => value.to_string(),
            _ => "INT64_MIN".into(),
        };
        Ok(writeln!(
            self.exports.definitions,
            "const void *const ferry_{name}[] = {{{}, (void *){value}}};",
            addresses.join(", ")
        )?)
    }

    /// Programs refer to these where they use a handle or a status polymorphically.
    fn derived_types(&mut self, source: &Source, module: &str) {
        let status = source.api.constant("MPI_F_STATUS_SIZE");
        let status_ints = status.and_then(|size| size.values[source.column].fortran()).unwrap_or_default();
        for (name, ints) in source.types.iter().map(|&name| (name, 1)).chain([("MPI_Status", status_ints)]) {
            let (unique, bytes) = (format!("{module}_Mpi_{}", stem(name)), ints * 4);
            let [initial, copy, vtab] =
                ["def_init", "copy", "vtab"].map(|part| format!("__{module}_MOD___{part}_{unique}"));
            let hash = unique.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(65599).wrapping_add(byte.into()));
            let hash = hash % 100_000_000;
            self.exports.define(&initial, &format!("int32_t {initial}[{ints}];"));
            self.exports
                .define(&copy, &format!("void {copy}(const void *from, void *to) {{ memcpy(to, from, {bytes}); }}"));
            self.exports
                .define(&vtab, &format!("struct vtab {vtab} = {{{hash}, {bytes}, 0, {initial}, {copy}, 0, 0}};"));
        }
    }
}

impl Source<'_> {
    fn expand(&self, patterns: &[&str]) -> Vec<String> {
        let handles = format!("{{{}}}", self.types.iter().map(|name| stem(name)).collect::<Vec<_>>().join(","));
        let ranks = format!("{{scalar{}}}", (1..=15).map(|rank| format!(",r{rank}")).collect::<String>());
        patterns.iter().flat_map(|word| braces(&word.replace("<handle>", &handles).replace("<rank>", &ranks))).collect()
    }
}

fn braces(pattern: &str) -> Vec<String> {
    let parts = pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (choices, after))) = parts else { return vec![pattern.into()] };
    choices.split(',').flat_map(|choice| braces(&format!("{before}{choice}{after}"))).collect()
}

fn named(patterns: &[String], name: &str) -> Vec<String> {
    let (lower, upper, stem) = (name.to_lowercase(), name.to_uppercase(), stem(name));
    patterns
        .iter()
        .map(|one| one.replace("<name>", &lower).replace("<NAME>", &upper).replace("<stem>", &stem))
        .collect()
}
