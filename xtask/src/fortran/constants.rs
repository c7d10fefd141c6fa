//! One ABI's constants, as Fortran declares them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ferry_table::fortran::{DEFAULT_KINDS, FIRST_AMBIGUOUS};
use ferry_table::{Api, Constant};

/// The constants that the library knows by their addresses: each with its declaration in `mpif.h` and in `mpi_f08`.
const SENTINELS: [(&str, [&str; 2]); 10] = [
    ("MPI_BOTTOM", ["integer {}", "integer(c_int) :: {}"]),
    ("MPI_IN_PLACE", ["integer {}", "integer(c_int) :: {}"]),
    ("MPI_BUFFER_AUTOMATIC", ["integer {}", "integer(c_int), target :: {}"]),
    ("MPI_UNWEIGHTED", ["integer {}(1)", "integer(c_int) :: {}(1)"]),
    ("MPI_WEIGHTS_EMPTY", ["integer {}(1)", "integer(c_int) :: {}(1)"]),
    ("MPI_ERRCODES_IGNORE", ["integer {}(1)", "integer(c_int) :: {}(1)"]),
    ("MPI_STATUS_IGNORE", ["integer {}(MPI_STATUS_SIZE)", "type(MPI_Status) :: {}"]),
    ("MPI_STATUSES_IGNORE", ["integer {}(MPI_STATUS_SIZE,1)", "type(MPI_Status) :: {}(1)"]),
    ("MPI_ARGV_NULL", ["character {}(1)", "character(kind=c_char) :: {}(1)"]),
    ("MPI_ARGVS_NULL", ["character {}(1,1)", "character(kind=c_char) :: {}(1, 1)"]),
];

/// In fixed form and in free form.
pub fn integer(name: &str, value: impl std::fmt::Display) -> String {
    format!("      integer {name}\n      parameter ({name}={value})\n")
}

/// A handle's value, as an expression in the parameters of `kinds.f.in`.
pub fn handle(name: &str, value: i32) -> String {
    let ambiguous = (FIRST_AMBIGUOUS..).zip(DEFAULT_KINDS).find(|(_, kind)| kind.datatype == name);
    ambiguous.map_or(value.to_string(), |(mark, kind)| format!("{value}+{}*{}", kind.flag, mark - value))
}

/// The integers that Fortran has, with their values there.
pub fn integers(api: &Api, column: usize) -> Result<Vec<(&str, i32)>> {
    let keys = api.constants.iter().skip_while(|constant| constant.name != "MPI_KEYVAL_INVALID").skip(1);
    let keys: Vec<_> = keys.take_while(|constant| constant.c_type.as_deref() == Some("int")).collect();
    let key_offset = fact(api, column, "FORTRAN_KEY_OFFSET")?;
    let mut integers = Vec::new();
    for Constant { name, c_type, values } in &api.constants {
        let is_for_c = ["MPI_T_", "MPI_F_", "MPIX_CONT_", "_AWARE_", "_HAVE_"].iter().any(|part| name.contains(part));
        if let (Some("int"), Some(value), false) = (c_type.as_deref(), values[column].fortran(), is_for_c) {
            let offset = if keys.iter().any(|key| key.name == *name) { key_offset } else { 0 };
            // C counts a string's terminator.
            integers.push((name.as_str(), value + offset - i32::from(name.starts_with("MPI_MAX_"))));
        }
    }
    Ok(integers)
}

pub fn fact(api: &Api, column: usize, name: &str) -> Result<i32> {
    api.constant(name).and_then(|constant| constant.values[column].fortran()).with_context(|| format!("no {name}"))
}

/// The components of `type(MPI_Status)`.
pub fn status(api: &Api, column: usize) -> Result<String> {
    let (source, size) = (fact(api, column, "MPI_F_SOURCE")?, fact(api, column, "MPI_F_STATUS_SIZE")?);
    let internal = format!("MPI_internal({})", size - 3);
    let (before, after) = if source == 0 { ("", &*format!(", {internal}")) } else { (&*format!("{internal}, "), "") };
    Ok(format!("    integer(c_int) :: {before}MPI_SOURCE, MPI_TAG, MPI_ERROR{after}"))
}

/// The sentinels of `mpif.h`, given where each lies.
pub fn common_blocks(places: &BTreeMap<String, Vec<String>>) -> Result<String> {
    let mut members = Vec::new();
    for (name, [declaration, _]) in SENTINELS {
        if let Some(place) = places[name].first() {
            let (symbol, offset) = place.split_once('+').unwrap_or((place, "0"));
            members.push((symbol.trim_end_matches('_'), offset.parse::<usize>()?, name, declaration));
        }
    }
    members.sort_unstable();
    let declare = |(block, _, name, declaration): (&str, usize, &str, &str)| {
        format!("      {}\n      common /{block}/ {name}\n", declaration.replace("{}", name))
    };
    Ok(members.into_iter().map(declare).collect())
}

/// The sentinels of `mpi_f08`.
pub fn module_variables(places: &BTreeMap<String, Vec<String>>) -> String {
    let declare = |(name, [_, declaration]): (&str, [&str; 2])| {
        let binding = format!(", bind(c, name='{}') &\n      :: ", places[name].last()?);
        Some(format!("  {}\n", declaration.replace(" :: ", &binding).replace("{}", name)))
    };
    SENTINELS.into_iter().filter_map(declare).collect()
}
