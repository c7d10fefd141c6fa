//! Generates a shim for each Fortran procedure in `api/`.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ferry_table::fortran::{DEFAULT_KINDS, FIRST_AMBIGUOUS, Fortran, Procedure};
use ferry_table::{Api, Passing};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../../api");
    let folder = Path::new("../../api");
    let api = Api::read(folder)?;
    let mut procedures = Fortran::read(folder, &api)?.procedures;
    let mut seen = HashSet::new();
    procedures.retain(|procedure| seen.insert(procedure.shim.clone()));
    let mut text = String::new();
    // A module for each chapter, so that a new row recompiles little.
    for chapter in procedures.chunk_by(|a, b| a.routine.chapter == b.routine.chapter) {
        let shims: String = chapter.iter().map(shim).collect();
        writeln!(text, "mod {} {{\nuse super::*;\n{shims}}}", chapter[0].routine.chapter)?;
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("ambiguous.rs"), ambiguous())?;
    Ok(std::fs::write(out.join("shims.rs"), text)?)
}

fn ambiguous() -> String {
    let names = DEFAULT_KINDS.map(|kind| (kind.datatype, kind.fortran_type));
    format!("const FIRST: i32 = {FIRST_AMBIGUOUS};\nstatic NAMES: [(&str, &str); {}] = {names:?};\n", names.len())
}

fn shim(procedure: &Procedure) -> String {
    let Procedure { routine, shim, arguments, .. } = procedure;
    let (name, callee) = (&routine.name, format!("ferry_callee_{}", routine.name));
    if routine.returns.as_ref().is_some_and(|kind| kind.shape.passing == Passing::Double) {
        return format!("clock!({shim} = {callee});\n");
    }
    let names = arguments.iter().map(|argument| argument.declaration.as_ref().map(|_| format!("r#{}", argument.name)));
    let lengths = arguments.iter().filter(|argument| argument.is_text()).map(|text| Some(format!("{}_len", text.name)));
    let given: Vec<_> = names.chain([procedure.has_ierror.then(|| "ierror".into())]).chain(lengths).collect();
    let taken = given.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ");
    let given = given.iter().map(|name| name.as_deref().unwrap_or("Given::NONE")).collect::<Vec<_>>().join(", ");
    let conversions = procedure.conversions().collect::<Vec<_>>().join(", ");
    let run = if procedure.is_inlined { "run_inlined" } else { "run" };
    format!("shim!({shim}({taken}) = {run} c\"{name}\" {callee} [{given}] [{conversions}]);\n")
}
