//! Reads the tables in `api/`, from which exports, headers and link scripts are generated.

mod constants;
pub mod fortran;
mod kinds;
mod routines;

use std::path::Path;

use anyhow::{Context, Result};
pub use constants::{Abi, Constant, Value};
pub use kinds::{Kind, Passing, Shape};
pub use routines::{Direction, Form, Parameter, Routine};

pub struct Api {
    pub abis: Vec<Abi>,
    pub constants: Vec<Constant>,
    /// Every routine, with its large-count, nonblocking and persistent forms spelt out.
    pub routines: Vec<Routine>,
    /// What the C library exports for the Fortran bindings alone.
    pub for_fortran: Vec<Routine>,
}

impl Api {
    pub fn read(folder: &Path) -> Result<Api> {
        let kinds = rows(&folder.join("kinds.txt"), Kind::parse)?;
        let mut chapters: Vec<_> =
            folder.join("routines").read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        chapters.sort();
        let mut routines = Vec::new();
        for path in chapters {
            let chapter = path.file_stem().unwrap_or_default().to_string_lossy();
            routines.extend(rows(&path, |row| Routine::parse(row, &chapter, &kinds))?.into_iter().flatten());
        }
        let (abis, constants) =
            (rows(&folder.join("abis.txt"), Abi::parse)?, rows(&folder.join("constants.txt"), Constant::parse)?);
        let for_fortran = rows(&folder.join("fortran/routines.txt"), |row| Routine::parse(row, "fortran", &kinds))?;
        Ok(Api { abis, constants, routines, for_fortran: for_fortran.concat() })
    }

    pub fn constant(&self, name: &str) -> Option<&Constant> {
        self.constants.iter().find(|constant| constant.name == name)
    }
}

/// Parses each row of a table. An indented line continues the row above, and `#` starts a comment line.
fn rows<T>(path: &Path, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?.replace("\n ", " ");
    let rows = text.lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| parse(row).with_context(|| format!("{}: {row}", path.display()))).collect()
}
