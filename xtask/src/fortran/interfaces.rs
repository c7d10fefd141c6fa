//! The Fortran declarations of the routines and of the handles' types.

use std::collections::BTreeMap;

use ferry_table::Passing;
use ferry_table::fortran::{Fortran, Procedure, Style};

use super::stem;

/// How compilers are told not to check a buffer's type, kind and rank.
const UNCHECKED: [&str; 3] =
    ["!GCC$ ATTRIBUTES NO_ARG_CHECK ::", "!DEC$ ATTRIBUTES NO_ARG_CHECK ::", "!DIR$ IGNORE_TKR"];

fn in_styles<'a>(fortran: &'a Fortran, abi: &str, styles: &[Style]) -> impl Iterator<Item = &'a Procedure<'a>> {
    fortran.procedures.iter().filter(move |one| styles.contains(&one.style) && one.routine.is_in(abi))
}

pub fn functions(fortran: &Fortran, abi: &str) -> String {
    let declare = |Procedure { name, result, .. }: &Procedure| {
        Some(format!("      external {name}, P{name}\n      {0} {name}\n      {0} P{name}\n", result.as_ref()?))
    };
    in_styles(fortran, abi, &[Style::Mpif]).filter_map(declare).collect()
}

pub fn handle_type(name: &str) -> String {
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

pub fn interfaces(fortran: &Fortran, abi: &str, styles: &[Style], may_bind_c: bool) -> String {
    let procedures: Vec<_> = in_styles(fortran, abi, styles).collect();
    let mut generics: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for procedure in &procedures {
        generics.entry(generic_name(procedure, &procedures)).or_default().push(*procedure);
    }
    let block = |prefix, generic: &str, specifics: &[&Procedure]| {
        let is_generic = specifics.iter().any(|specific| specific.name != generic);
        let bodies: String = specifics.iter().map(|specific| interface_body(prefix, specific, may_bind_c)).collect();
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

fn interface_body(prefix: &str, procedure: &Procedure, may_bind_c: bool) -> String {
    let (mut names, mut lines) = (Vec::new(), String::new());
    for (name, declaration) in procedure.declared() {
        names.push(name);
        lines += &format!("      {declaration}\n");
        if declaration.starts_with("type(*), dimension(*)") {
            lines.extend(UNCHECKED.map(|directive| format!("      {directive} {name}\n")));
        }
    }
    let name = format!("{prefix}{}", procedure.name);
    lines.extend(procedure.result.as_ref().map(|result| format!("      {result} :: {name}\n")));
    let sort = if procedure.result.is_some() { "function" } else { "subroutine" };
    let list = names.chunks(4).map(|some| some.join(", ")).collect::<Vec<_>>().join(", &\n        ");
    let binding = procedure.binding_label().map(|label| format!(" &\n        bind(c, name='{prefix}{label}')"));
    let binding = binding.filter(|_| may_bind_c).unwrap_or_default();
    format!("    {sort} {name}({list}){binding}\n      import\n{lines}    end {sort}\n")
}

/// The `use` statements that take the extensions from a module.
pub fn extensions<'a>(
    fortran: &'a Fortran,
    abi: &str,
    module: &str,
    constants: impl Iterator<Item = &'a str>,
) -> String {
    let routines = in_styles(fortran, abi, &[Style::Mpif]).flat_map(|one| [one.name.clone(), format!("P{}", one.name)]);
    let names = routines.chain(constants.map(String::from)).filter(|name| name.contains("MPIX_"));
    names.map(|name| format!("  use {module}, only: {name}\n")).collect()
}
