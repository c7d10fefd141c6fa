//! Generates the exported functions and the names of the constants from `api/`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ferry_table::{Api, Constant, Form, Parameter, Passing, Routine};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../../api");
    let (api, out) = (Api::read(Path::new("../../api"))?, PathBuf::from(std::env::var("OUT_DIR")?));
    std::fs::write(out.join("constants.rs"), constants(&api.constants)?)?;
    std::fs::write(out.join("exports.rs"), exports(&[api.routines, api.for_fortran].concat())?)?;
    Ok(())
}

fn constants(constants: &[Constant]) -> Result<String> {
    let names: Vec<_> = constants.iter().map(|constant| &constant.name).collect();
    let mut text = format!("pub(super) static NAMES: [&str; ROWS] = {names:?};\n");
    writeln!(text, "pub(super) const ROWS: usize = {};", names.len())?;
    for (index, Constant { name, c_type, .. }) in constants.iter().enumerate() {
        let run = constants[index..].iter().take_while(|later| later.c_type == *c_type).count();
        let name = name.strip_prefix("MPI_").unwrap_or(name);
        let guard = if name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
        writeln!(text, "pub const {guard}{name}: Constant = Constant {{ index: {index}, run: {run} }};")?;
    }
    Ok(text)
}

/// A module for each chapter, in which the table's `= body` is resolved.
fn exports(routines: &[Routine]) -> Result<String> {
    let mut text = format!("const _: () = assert!({} <= ferry_core::record::MOST_ROUTINES);\n", routines.len());
    let mut numbers = 0..;
    for chapter in routines.chunk_by(|a, b| a.chapter == b.chapter) {
        writeln!(text, "mod {} {{\nuse super::*;", chapter[0].chapter)?;
        chapter
            .iter()
            .zip(&mut numbers)
            .try_for_each(|(routine, number)| writeln!(text, "{}", export(routine, number)))?;
        text += "}\n";
    }
    Ok(text)
}

fn export(routine: &Routine, number: u16) -> String {
    let Routine { name, chapter, body, anytime, .. } = routine;
    let declare = |parameter: &Parameter| {
        let rust_type = if parameter.is_by_value() { scalar_type(parameter.shape.passing) } else { "*mut u8" };
        format!("r#{}: {rust_type}", parameter.name)
    };
    let declarations = routine.parameters.iter().map(declare).collect::<Vec<_>>().join(", ");
    let returns = routine.returns.as_ref().map_or("i32", |kind| scalar_type(kind.shape.passing));
    let symbol = routine.symbol();
    let owner = match (&routine.raises, routine.owner()) {
        (Some(kind), _) => format!("Owner::null::<kind::{kind}>()"),
        (None, Some(owner)) => format!("Owner::of::<kind::{}>({})", owner.kind.name, raw(owner)),
        (None, None) => "Owner::NONE".into(),
    };
    let (call, cast) = match routine.returns {
        Some(_) => ("value", " as _"),
        None if name.starts_with("MPI_T_") => ("tool", ""),
        None => ("code", ""),
    };
    // The Fortran bindings call these on their own account.
    let is_recorded = chapter != "conversion" && !name.ends_with("_refuse");
    let names: String = routine.parameters.iter().map(|parameter| format!("r#{}, ", parameter.name)).collect();
    let signature = |function: &str| format!("unsafe extern \"C-unwind\" fn {function}({declarations}) -> {returns}");
    let mut head = format!("#[unsafe(no_mangle)]\npub {}", signature(&symbol));
    let this = format!(
        "&entry::Routine {{ name: {name:?}, anytime: {anytime}, number: {number}, is_recorded: {is_recorded} }}"
    );
    if let Some(shortcut) = routine.shortcut() {
        let general = format!("{symbol}_in_general");
        let glances: String = routine.parameters.iter().map(|it| format!("Glance::glance({})?, ", raw(it))).collect();
        // Read back from memory, many arguments need not stay in registers throughout the shortcut.
        let keep = if routine.parameters.len() > 2 { "std::hint::black_box(&mut kept)" } else { "let _ = &mut kept" };
        head += &format!(
            " {{
    let mut kept = ({names});
    {keep};
    entry::shortcut({this}, move || unsafe {{ {owner} }},
        #[inline(always)] move || unsafe {{ crate::shortcut::{shortcut}({glances}) }})
    .unwrap_or_else(#[inline(always)] || {{ let ({names}) = kept; entry::from_own_frame(unsafe {{ {general}({names}) }}) }})
}}
#[inline(never)]
{}",
            signature(&general)
        );
        // The shortest routines then lie in one cache line, wherever the linker puts them.
        head.insert_str(
            0,
            &format!("std::arch::global_asm!(\".pushsection .text.{symbol}; .p2align 6; .popsection\");\n"),
        );
    }
    format!(
        "{head} {{
    entry::{call}({this},
        move || unsafe {{ {owner} }},
        #[inline(always)] move |this| entry::recorded(this, move || unsafe {{ {symbol}({names}){cast} }}),
        #[inline(always)] move || unsafe {{ crate::routines::{chapter}::{body}({}) }}){cast}
}}",
        arguments(routine)
    )
}

fn arguments(routine: &Routine) -> String {
    let convert = |parameter| format!("Argument::from_c({})?", raw(parameter));
    let mut arguments: Vec<_> = routine.parameters.iter().map(convert).collect();
    if let Some(form) = routine.form {
        let own = arguments.split_off(arguments.len() - form.parameters().len()).join(", ");
        arguments.push(match form {
            Form::Blocking => "Form::Blocking".into(),
            Form::Nonblocking => format!("Form::Nonblocking({own})"),
            Form::Persistent { hinted: false } => format!("Form::Persistent({own})"),
            Form::Persistent { hinted: true } => format!("Form::hinted({own})"),
        });
    }
    arguments.extend(routine.told_if_large.then(|| routine.is_large.to_string()));
    arguments.join(", ")
}

fn raw(parameter: &Parameter) -> String {
    let name = &parameter.name;
    if parameter.is_by_value() {
        return format!("Scalar {{ value: r#{name} as i64, name: &{name:?} }}");
    }
    let width = match parameter.shape.passing {
        Passing::Handle => "Width::Handle",
        Passing::Long | Passing::Double => "Width::Long",
        Passing::Int | Passing::Pointer => "Width::Int",
    };
    format!("Pointer {{ address: r#{name}, width: {width}, name: &{name:?} }}")
}

fn scalar_type(passing: Passing) -> &'static str {
    match passing {
        Passing::Int => "i32",
        Passing::Double => "f64",
        Passing::Long | Passing::Handle | Passing::Pointer => "i64",
    }
}
