//! Declarations in C and Fortran, laid out for a terminal.

use ferry_table::Routine;
use ferry_table::fortran::{Fortran, Procedure, Style};

use super::roff::{words, wrapped};
use crate::fortran::generic_name;

/// Fits in 80 columns, after the page's margin and a line's indent.
const WIDTH: usize = 66;

/// `None` if only Fortran has the routines. `header` is the text of `mpi.h`, which defines the types of callbacks.
pub fn c(routines: &[&Routine], header: &str) -> Option<String> {
    let routines: Vec<_> = routines.iter().filter(|routine| !routine.is_for_fortran()).collect();
    let extension = if routines.first()?.name.starts_with("MPIX_") { "#include <mpi-ext.h>\n" } else { "" };
    let prototypes: Vec<_> = routines.iter().map(|routine| routine.c_prototype(&routine.name)).collect();
    let is_used = |name: &str| prototypes.iter().any(|prototype| words(prototype).any(|word| word == name));
    let typedefs = header.split(';').filter_map(|statement| Some(&statement[statement.find("typedef ")?..]));
    let callbacks = typedefs.filter(|text| {
        let name = text.split('(').next().and_then(|head| head.split(' ').next_back());
        name.is_some_and(|name| name.contains("_function") && is_used(name))
    });
    let declarations = prototypes.iter().map(String::as_str).chain(callbacks);
    let declarations: String = declarations.map(|text| folded(&format!("{text};"), "\n    ")).collect();
    Some(format!("#include <mpi.h>\n{extension}\n{declarations}"))
}

/// For `mpi_f08`, which declares only what the standard ABI has.
pub fn modern(routines: &[&Routine], fortran: &Fortran) -> Option<String> {
    let mut procedures = in_styles(routines, fortran, &[Style::F08ts]);
    procedures.retain(|procedure| procedure.routine.is_in("standard"));
    interfaces("use mpi_f08", &procedures)
}

pub fn classic(routines: &[&Routine], fortran: &Fortran) -> Option<String> {
    interfaces("use mpi    ! or include 'mpif.h'", &in_styles(routines, fortran, &[Style::Mpif, Style::Cptr]))
}

fn in_styles<'a>(routines: &[&Routine], fortran: &'a Fortran, styles: &[Style]) -> Vec<&'a Procedure<'a>> {
    let of = |name| fortran.procedures.iter().filter(move |one| &one.routine.name == name);
    routines.iter().flat_map(|routine| of(&routine.name)).filter(|one| styles.contains(&one.style)).collect()
}

fn interfaces(preamble: &str, procedures: &[&Procedure]) -> Option<String> {
    let bodies: Vec<_> = procedures.iter().map(|one| interface(generic_name(one, procedures), one)).collect();
    (!bodies.is_empty()).then(|| format!("{preamble}\n\n{}", bodies.join("\n")))
}

fn interface(name: &str, procedure: &Procedure) -> String {
    let (names, declarations): (Vec<_>, Vec<_>) = procedure.declared().into_iter().unzip();
    let sort = procedure.result.as_ref().map_or("subroutine".into(), |result| format!("{result} function"));
    let lines = merged(&declarations);
    let lines: String = lines.iter().map(|line| format!("  {}", folded(line, " &\n      "))).collect();
    folded(&format!("{sort} {name}({})", names.join(", ")), " &\n    ") + &lines
}

/// One line for all the arguments that have the same type and attributes.
fn merged(declarations: &[&str]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (attributes, name) in declarations.iter().filter_map(|declaration| declaration.split_once(" :: ")) {
        let head = format!("{attributes} :: ");
        match lines.iter_mut().find(|line| line.starts_with(&head)) {
            Some(line) => *line += &format!(", {name}"),
            None => lines.push(head + name),
        }
    }
    lines
}

/// Breaks a declaration after commas and, where the first piece is too long, after its bracket.
fn folded(declaration: &str, line_break: &str) -> String {
    let mut lines = wrapped(declaration.split_inclusive(',').map(str::trim), WIDTH);
    if let Some(first) = lines.first_mut().filter(|first| first.len() > WIDTH + 6) {
        *first = first.replacen('(', &format!("({line_break}"), 1);
    }
    lines.join(line_break) + "\n"
}
