//! `api/fortran/`: what each routine looks like in Fortran.

mod default_kinds;
mod kinds;
mod parameters;

use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use default_kinds::{DEFAULT_KINDS, FIRST_AMBIGUOUS};
use kinds::Kinds;
use parameters::Rules;

use crate::{Api, Direction, Parameter, Routine, Shape, rows};

/// What `crates/fortran` passes to C.
const MOST_PARAMETERS: usize = 13;

/// One of the ways in which Fortran calls a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `mpif.h` and the `mpi` module.
    Mpif,
    /// The same with a `c_ptr` for an address.
    Cptr,
    /// `mpi_f08`, with the address of each buffer.
    F08,
    /// `mpi_f08`, with gfortran's descriptor of each buffer.
    F08ts,
}

impl Style {
    const ALL: [Style; 4] = [Style::Mpif, Style::Cptr, Style::F08, Style::F08ts];

    /// As the tables spell it.
    pub fn name(self) -> &'static str {
        ["mpif", "cptr", "f08", "f08ts"][self as usize]
    }

    pub fn is_f08(self) -> bool {
        matches!(self, Style::F08 | Style::F08ts)
    }
}

/// A routine in one style.
pub struct Procedure<'a> {
    pub routine: &'a Routine,
    pub style: Style,
    /// The specific name, such as `MPI_Send_c_f08ts`.
    pub name: String,
    /// The function that converts the arguments. Styles whose conversions are the same share it.
    pub shim: String,
    /// One for each C parameter.
    pub arguments: Vec<Argument<'a>>,
    pub has_ierror: bool,
    pub is_inlined: bool,
    /// A function's type.
    pub result: Option<String>,
}

#[derive(PartialEq)]
pub struct Argument<'a> {
    pub name: &'a str,
    /// `None` where Fortran has no such argument.
    pub declaration: Option<String>,
    /// A Rust expression.
    pub conversion: String,
}

impl Argument<'_> {
    /// Whether the compiler passes its length after the last argument.
    pub fn is_text(&self) -> bool {
        self.declaration.as_ref().is_some_and(|declaration| declaration.starts_with("character"))
    }
}

pub struct Fortran<'a> {
    pub procedures: Vec<Procedure<'a>>,
    /// Why each routine that should have a binding has none.
    pub left_out: Vec<String>,
    /// The rows of `libraries.txt`, as words.
    pub libraries: Vec<Vec<String>>,
}

struct Tables {
    kinds: Kinds,
    rules: Rules,
}

impl<'a> Fortran<'a> {
    pub fn read(api_folder: &Path, api: &'a Api) -> Result<Self> {
        let path = |name| api_folder.join("fortran").join(name);
        let tables = Tables { kinds: Kinds::read(&path("kinds.txt"))?, rules: Rules::read(&path("parameters.txt"))? };
        let libraries = rows(&path("libraries.txt"), |row| Ok(row.split_whitespace().map(String::from).collect()))?;
        let is_replaced = |routine: &Routine| api.for_fortran.iter().any(|own| own.name == routine.name);
        let routines = api.routines.iter().filter(|routine| !is_replaced(routine)).chain(&api.for_fortran);
        let mut fortran = Fortran { procedures: Vec::new(), left_out: Vec::new(), libraries };
        for routine in routines.filter(|routine| !tables.rules.leaves_out(routine, "*")) {
            match tables.procedures(routine) {
                Ok(procedures) => fortran.procedures.extend(procedures),
                Err(problem) => fortran.left_out.push(format!("{}: {problem:#}", routine.name)),
            }
        }
        Ok(fortran)
    }
}

impl Tables {
    fn procedures<'a>(&self, routine: &'a Routine) -> Result<Vec<Procedure<'a>>> {
        ensure!(routine.parameters.len() <= MOST_PARAMETERS, "it has more than {MOST_PARAMETERS} parameters");
        let mut found: Vec<Procedure> = Vec::new();
        for style in Style::ALL.into_iter().filter(|style| style.is_f08() || !routine.is_large) {
            let mut procedure = self.procedure(routine, style)?;
            if style == Style::Cptr && procedure.arguments == found[0].arguments {
                continue;
            }
            if let Some(twin) = found.iter().find(|other| other.conversions().eq(procedure.conversions())) {
                procedure.shim.clone_from(&twin.shim);
            }
            found.push(procedure);
        }
        Ok(found)
    }

    fn procedure<'a>(&self, routine: &'a Routine, style: Style) -> Result<Procedure<'a>> {
        let argument =
            |parameter: &'a Parameter| self.argument(routine, parameter, style).context(parameter.name.clone());
        let arguments: Vec<_> = routine.parameters.iter().map(argument).collect::<Result<_>>()?;
        let has_descriptor =
            arguments.iter().flat_map(|argument| &argument.declaration).any(|text| text.contains("(..)"));
        let suffix = match style {
            Style::Mpif => "",
            Style::Cptr => "_cptr",
            Style::F08ts if has_descriptor => "_f08ts",
            Style::F08 | Style::F08ts => "_f08",
        };
        Ok(Procedure {
            routine,
            style,
            name: format!("{}{suffix}", routine.name),
            shim: format!("ferry_{}_{}", style.name(), routine.name),
            arguments,
            has_ierror: routine.returns.is_none() && !self.rules.leaves_out(routine, "ierror"),
            is_inlined: self.rules.find(routine, "*").0 == "inlined",
            result: routine.returns.as_ref().map(|kind| self.result(&kind.shape, style)).transpose()?,
        })
    }

    fn result(&self, shape: &Shape, style: Style) -> Result<String> {
        Ok(self.kinds.find(&[&shape.c_type], style)?.declaration.replace("{intent}", ""))
    }

    fn argument<'a>(&self, routine: &Routine, parameter: &'a Parameter, style: Style) -> Result<Argument<'a>> {
        let (role, length) = self.rules.find(routine, &parameter.name);
        let kind = self.kinds.find(&[role, &parameter.kind.name, &parameter.shape.c_type], style)?;
        let is_callback = kind.declaration == "external";
        ensure!(!is_callback || routine.is_for_fortran(), "a callback needs a row in api/fortran/routines.txt");
        let conversion = match parameter.direction {
            _ if parameter.is_array => kind.array,
            Direction::In => kind.input,
            Direction::Out | Direction::InOut => kind.output,
        };
        ensure!(!conversion.is_empty(), "api/fortran/kinds.txt gives it no conversion");
        ensure!(
            !conversion.contains("{length}") || !length.is_empty(),
            "api/fortran/parameters.txt gives it no length"
        );
        let conversion = conversion
            .replace("{length}", &length)
            .replace("{KIND}", &parameter.kind.name.to_uppercase())
            .replace("{direction}", &format!("{:?}", parameter.direction));
        let declaration = (kind.declaration != "-").then(|| declare(kind.declaration, routine, parameter));
        Ok(Argument { name: &parameter.name, declaration, conversion })
    }
}

fn declare(template: &str, routine: &Routine, parameter: &Parameter) -> String {
    let (attributes, dimensions) =
        template.split_once(" :: ").unwrap_or((template, if parameter.is_array { "(*)" } else { "" }));
    let intent = match parameter.direction {
        Direction::In => ", intent(in)",
        // The compiler would take the elements that the routine leaves alone for undefined.
        Direction::Out if parameter.is_array => "",
        Direction::Out => ", intent(out)",
        Direction::InOut => ", intent(inout)",
    };
    let gives_request =
        routine.parameters.iter().any(|one| one.kind.name == "request" && one.direction == Direction::Out);
    let attributes = attributes
        .replace("{intent}", intent)
        .replace("{intent_in}", if parameter.direction == Direction::In { intent } else { "" })
        .replace("{asynchronous}", if gives_request { ", asynchronous" } else { "" })
        .replace("{c_type}", parameter.shape.c_type.trim_end_matches(" *{}"));
    format!("{attributes} :: {}{dimensions}", parameter.name)
}

impl Procedure<'_> {
    /// The names and declarations of the arguments that Fortran has, with the error code.
    pub fn declared(&self) -> Vec<(&str, &str)> {
        let ierror = match self.style.is_f08() {
            true => "integer, optional, intent(out) :: ierror",
            false => "integer, intent(out) :: ierror",
        };
        let own = self.arguments.iter().filter_map(|argument| Some((argument.name, argument.declaration.as_deref()?)));
        own.chain(self.has_ierror.then_some(("ierror", ierror))).collect()
    }

    /// The symbol, if it is `bind(C)`. To any other procedure gfortran passes a section such as `a(:)%x` as a
    /// temporary, which will not do where the buffer is needed after the call.
    pub fn binding_label(&self) -> Option<&str> {
        let mut declarations = self.arguments.iter().flat_map(|argument| &argument.declaration);
        let is_kept = |text: &String| text.contains("(..)") && text.contains("asynchronous");
        declarations.any(is_kept).then_some(&self.name)
    }

    pub fn conversions(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(|argument| argument.conversion.as_str())
    }
}

/// The columns of a row, of which the last ones may be missing.
fn columns<const N: usize>(row: &str) -> Result<[String; N]> {
    ensure!(row.split('|').count() <= N, "expected at most {N} columns");
    let mut columns = row.split('|').map(str::trim);
    Ok(std::array::from_fn(|_| columns.next().unwrap_or_default().into()))
}
