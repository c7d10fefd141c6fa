//! `mpif.h` and the sources of the modules, for the standard ABI.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use ferry_table::fortran::{Fortran, Procedure, Style};
use ferry_table::{Api, Constant, Passing};
use xshell::Shell;

use super::{handle_types, handles, stem};

/// How compilers are told not to check a buffer's type, kind and rank.
const UNCHECKED: [&str; 3] =
    ["!GCC$ ATTRIBUTES NO_ARG_CHECK ::", "!DEC$ ATTRIBUTES NO_ARG_CHECK ::", "!DIR$ IGNORE_TKR"];

pub fn write_all(sh: &Shell, api: &Api, fortran: &Fortran, prefix: &Path) -> Result<()> {
    let template = |name: &str| sh.read_file(crate::root().join(format!("api/fortran/{name}.in")));
    let types = handle_types(fortran);
    let handles = handles(api, &types, 0);
    let typed = |(name, of, value): &(&str, &str, i32)| format!("  type({of}), parameter :: {name} = {of}({value})\n");
    let common = [
        ("@CONSTANTS@", constants(api, template("constants.f")?)),
        ("@HANDLES@", handles.iter().map(|(name, _, value)| integer(name, *value)).collect()),
        ("@SHARED@", template("shared.f")?),
        ("@FUNCTIONS@", functions(fortran)),
        ("@TYPES@", types.iter().map(|name| handle_type(name)).collect()),
        ("@F08_HANDLES@", handles.iter().map(typed).collect()),
        ("@MPI@", interfaces(fortran, &[Style::Mpif, Style::Cptr])),
    ];
    write(sh, &prefix.join("include/mpif.h"), filled(template("mpif.h")?, &common))?;
    for (file, style, sizeof) in [("gfortran", Style::F08ts, "descriptor"), ("portable", Style::F08, "portable")] {
        let own = [
            ("@F08@", interfaces(fortran, &[style])),
            ("@SIZEOF@", template(&format!("sizeof_{sizeof}.f90"))?),
            ("@DESCRIPTORS@", format!(".{}.", style == Style::F08ts)),
        ];
        let text = filled(filled(template("modules.f90")?, &common), &own);
        write(sh, &prefix.join(format!("lib/ferry/fortran/{file}.f90")), text)?;
    }
    Ok(())
}

/// A file that stays the same keeps its date, so that `make` rebuilds nothing.
fn write(sh: &Shell, path: &Path, text: String) -> Result<()> {
    if sh.read_file(path).ok().as_ref() != Some(&text) {
        sh.write_file(path, text)?;
    }
    Ok(())
}

fn filled(template: String, parts: &[(&str, String)]) -> String {
    parts.iter().fold(template, |text, (mark, part)| text.replace(mark, part))
}

/// In fixed form and in free form.
fn integer(name: &str, value: i32) -> String {
    format!("      integer {name}\n      parameter ({name}={value})\n")
}

fn constants(api: &Api, mut text: String) -> String {
    for Constant { name, c_type, values } in &api.constants {
        let Some(value) = values[0].fortran() else { continue };
        text = text.replace(&format!("@{name}@"), &value.to_string());
        if c_type.as_deref() == Some("int") && !name.starts_with("MPI_T_") && !name.starts_with("MPI_F_") {
            // C counts a string's terminator.
            text += &integer(name, value - i32::from(name.starts_with("MPI_MAX_")));
        }
    }
    text
}

fn functions(fortran: &Fortran) -> String {
    let declare = |Procedure { name, result, .. }: &Procedure| {
        Some(format!("      external {name}, P{name}\n      {0} {name}\n      {0} P{name}\n", result.as_ref()?))
    };
    fortran.procedures.iter().filter(|one| one.style == Style::Mpif).filter_map(declare).collect()
}

fn handle_type(name: &str) -> String {
    let operator = |(sign, word)| {
        format!(
            "  interface operator({sign})
    elemental logical function ferry_{}_{word}(left, right)
      import
      type({name}), intent(in) :: left, right
    end function
  end interface\n",
            stem(name)
        )
    };
    let operators = [("==", "eq"), ("/=", "ne")].map(operator).concat();
    format!("\n  type, bind(c) :: {name}\n    integer(c_int) :: MPI_VAL\n  end type\n{operators}")
}

fn interfaces(fortran: &Fortran, styles: &[Style]) -> String {
    let chosen = |one: &&Procedure| styles.contains(&one.style) && one.routine.is_in("standard");
    let procedures: Vec<_> = fortran.procedures.iter().filter(chosen).collect();
    let mut generics: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for procedure in &procedures {
        generics.entry(generic_name(procedure, &procedures)).or_default().push(*procedure);
    }
    let block = |prefix, generic: &str, specifics: &[&Procedure]| {
        let is_generic = specifics.iter().any(|specific| specific.name != generic);
        let bodies: String = specifics.iter().map(|specific| interface_body(prefix, specific)).collect();
        format!(
            "  interface{}\n{bodies}  end interface\n",
            if is_generic { format!(" {prefix}{generic}") } else { "".into() }
        )
    };
    generics.iter().flat_map(|(generic, specifics)| ["", "P"].map(|prefix| block(prefix, generic, specifics))).collect()
}

/// A large-count form shares its routine's name, provided that the compiler can tell the two apart.
pub fn generic_name<'a>(procedure: &Procedure<'a>, all: &[&Procedure<'a>]) -> &'a str {
    let widths = |one: &Procedure| -> Vec<Passing> { one.routine.parameters.iter().map(|p| p.shape.passing).collect() };
    let name = &procedure.routine.name;
    let small = name.strip_suffix("_c").and_then(|small| all.iter().find(|other| other.routine.name == small));
    small.filter(|small| widths(small) != widths(procedure)).map_or(name, |small| &small.routine.name)
}

fn interface_body(prefix: &str, procedure: &Procedure) -> String {
    let (mut names, mut lines) = (Vec::new(), String::new());
    for argument in &procedure.arguments {
        let Some(declaration) = &argument.declaration else { continue };
        names.push(argument.name);
        lines += &format!("      {declaration}\n");
        if declaration.starts_with("type(*), dimension(*)") {
            lines.extend(UNCHECKED.map(|directive| format!("      {directive} {}\n", argument.name)));
        }
    }
    if let Some(declaration) = procedure.ierror() {
        names.push("ierror");
        lines += &format!("      {declaration}\n");
    }
    let name = format!("{prefix}{}", procedure.name);
    lines.extend(procedure.result.as_ref().map(|result| format!("      {result} :: {name}\n")));
    let sort = if procedure.result.is_some() { "function" } else { "subroutine" };
    let list = names.chunks(4).map(|some| some.join(", ")).collect::<Vec<_>>().join(", &\n        ");
    format!("    {sort} {name}({list})\n      import\n{lines}    end {sort}\n")
}
