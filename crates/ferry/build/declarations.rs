//! The standard ABI's `mpi.h` and `mpi-ext.h`, in Rust.

use std::fmt::Write;

use anyhow::{Context, Result};
use ferry_table::{Api, Constant, Routine, Value};

pub fn routines(api: &Api) -> impl Iterator<Item = &Routine> {
    api.routines.iter().filter(|routine| routine.is_in("standard"))
}

pub fn all(api: &Api) -> Result<String> {
    let (mut text, mut handles) = (String::new(), Vec::new());
    for template in ["types/standard.h", "mpi.h", "mpi-ext.h"] {
        let header = std::fs::read_to_string(format!("../../api/include/{template}.in"))?;
        // The status has braces, and is written out in `raw.rs`.
        for rest in header.split("typedef ").skip(1).filter(|rest| !rest.starts_with("struct {")) {
            let c = rest.split(';').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
            writeln!(text, "/// `typedef {c}`\n{}", type_definition(&c, &mut handles)?)?;
        }
    }
    text.extend(api.constants.iter().filter_map(|it| constant(it, &handles)));
    text += "unsafe extern \"C\" {\n";
    for c in routines(api).map(|routine| routine.c_prototype(&routine.name)) {
        let (name, signature) = function(&c)?;
        writeln!(text, "/// `{c}`\npub fn {name}{signature};")?;
    }
    Ok(text + "}\n")
}

fn type_definition(c: &str, handles: &mut Vec<String>) -> Result<String> {
    if c.contains('(') {
        let (name, signature) = function(c)?;
        return Ok(format!("pub type {name} = Option<unsafe extern \"C\" fn{signature}>;"));
    }
    let (name, rust) = declaration(c);
    if !c.starts_with("struct ") {
        return Ok(format!("pub type {name} = {rust};"));
    }
    handles.push(name.into());
    Ok(format!(
        "#[repr(transparent)] #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)] pub struct {name}(pub usize);"
    ))
}

fn constant(Constant { name, c_type, values }: &Constant, handles: &[String]) -> Option<String> {
    let (c, Value::Number(number)) = (c_type.as_deref()?, &values[0]) else { return None };
    let value = match c {
        // No function pointer of Rust's can hold the 1 that stands for MPI_COMM_DUP_FN and its kin.
        _ if c.contains("_function") => (*number == 0).then_some("None")?.into(),
        _ if c.ends_with('*') => format!("std::ptr::without_provenance_mut({number})"),
        _ if handles.iter().any(|handle| handle == c) => format!("{c}({number})"),
        _ => number.to_string(),
    };
    Some(format!("/// `{number}` in the standard ABI.\npub const {name}: {} = {value};\n", rust_type(c)))
}

/// Its name, and its parameters and result.
fn function(c: &str) -> Result<(&str, String)> {
    let (head, list) = c.trim_end_matches(')').split_once('(').context("expected (")?;
    let parameter = |c: &str| match declaration(c) {
        _ if c == "..." => c.into(),
        (name, rust) => format!("r#{name}: {rust}"),
    };
    let (name, result) = declaration(head);
    let parameters = list.split(", ").filter(|&c| c != "void").map(parameter).collect::<Vec<_>>().join(", ");
    Ok((name, format!("({parameters}){}", if head.starts_with("void ") { "".into() } else { format!(" -> {result}") })))
}

/// The name and its type.
fn declaration(c: &str) -> (&str, String) {
    let (head, bounds) = c.split_at(c.find('[').unwrap_or(c.len()));
    let (c_type, name) = head.split_at(head.rfind([' ', '*']).map_or(0, |at| at + 1));
    match bounds {
        "" => (name, rust_type(c_type)),
        "[][3]" => (name, format!("*mut [{}; 3]", rust_type(c_type))),
        _ => (name, rust_type(&format!("{c_type}*"))),
    }
}

fn rust_type(c: &str) -> String {
    let base = match c.trim_start_matches("const ").trim_end_matches([' ', '*']) {
        "intptr_t" => "isize".into(),
        "int64_t" => "i64".into(),
        plain @ ("void" | "char" | "int" | "double") => format!("std::ffi::c_{plain}"),
        named => named.into(),
    };
    // In Rust, the type of a function is a pointer already.
    let stars = c.matches('*').count().saturating_sub(base.contains("_function").into());
    let pointer = |to, nth| format!("*{} {to}", if nth == 0 && c.starts_with("const ") { "const" } else { "mut" });
    (0..stars).fold(base, pointer)
}
