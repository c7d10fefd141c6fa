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
    let mut text =
        format!("const _: () = assert!({} <= ferry_core::tools::recorder::MOST_ROUTINES);\n", routines.len());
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
    let is_recorded = chapter != "conversion" && !name.ends_with("_refuse") && name != "MPI_Section_copy";
    let names: String = routine.parameters.iter().map(|parameter| format!("r#{}, ", parameter.name)).collect();
    let this = format!(
        "&entry::Routine {{ name: {name:?}, anytime: {anytime}, number: {number}, is_recorded: {is_recorded} }}"
    );
    let detour = match is_checked(routine) {
        true => checked(routine, &this, &names),
        false => format!("entry::recorded(this, move || unsafe {{ {symbol}({names}){cast} }})"),
    };
    format!(
        "#[unsafe(no_mangle)]
pub unsafe extern \"C-unwind\" fn {symbol}({declarations}) -> {returns} {{
    entry::{call}({this},
        move || unsafe {{ {owner} }},
        #[inline(always)] move |this| {detour},
        #[inline(always)] move || unsafe {{ crate::routines::{chapter}::{body}({}) }}){cast}
}}",
        arguments(routine)
    )
}

/// Whether `checked` has to see its calls: it moves data, synchronises, or could mix sessions.
fn is_checked(Routine { name, chapter, parameters, returns, .. }: &Routine) -> bool {
    let chapters = "p2p probe partitioned completion request collective reduction neighbor window window_access \
        window_epoch file_access";
    let objects = parameters.iter().filter(|it| it.is_by_value() && matches!(&*it.kind.name, "comm" | "group"));
    let is_listed = ["MPI_Comm_split", "MPI_Comm_split_type", "MPI_Comm_free", "MPI_File_open"].contains(&&**name);
    returns.is_none() && (chapters.split(' ').any(|it| it == chapter) || objects.count() > 1 || is_listed)
}

/// Hands the arguments to `checked`, with their names and a way to run the routine.
fn checked(routine: &Routine, this: &str, names: &str) -> String {
    let Routine { name, chapter, parameters, form, .. } = routine;
    let stem = name.split_once('_').map_or("", |(_, rest)| rest.trim_end_matches("_c").trim_end_matches("_init"));
    let stem = stem[usize::from(*form == Some(Form::Nonblocking))..].to_lowercase();
    let each = |text: &dyn Fn(usize, &Parameter) -> String| -> String {
        parameters.iter().enumerate().map(|(nth, parameter)| text(nth, parameter) + ", ").collect()
    };
    let rows = each(&|_, it| {
        format!("({:?}, {:?}, {})", it.name, if it.is_by_value() { &it.kind.name } else { "" }, width(it))
    });
    let (values, again) = (names.replace(',', " as i64,"), each(&|nth, _| format!("values[{nth}] as _")));
    format!(
        "{{ let _ = this; static ROW: checked::Row = checked::Row {{ routine: {this}, chapter: {chapter:?}, stem: {stem:?},
            parameters: &[{rows}], again: |values| entry::recorded(ROW.routine, || unsafe {{ {}({again}) }}) }};
        ferry_os::out_of_line(move || checked::call(&ROW, &mut [{values}])) }}",
        routine.symbol()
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
    format!("Pointer {{ address: r#{name}, width: {}, name: &{name:?} }}", width(parameter))
}

fn width(parameter: &Parameter) -> &'static str {
    match parameter.shape.passing {
        Passing::Handle => "Width::Handle",
        Passing::Long | Passing::Double => "Width::Long",
        Passing::Int | Passing::Pointer => "Width::Int",
    }
}

fn scalar_type(passing: Passing) -> &'static str {
    match passing {
        Passing::Int => "i32",
        Passing::Double => "f64",
        Passing::Long | Passing::Handle | Passing::Pointer => "i64",
    }
}
