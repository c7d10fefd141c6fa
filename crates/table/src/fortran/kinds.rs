//! `api/fortran/kinds.txt`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Style, columns};
use crate::rows;

/// The rows of each kind, by style.
pub struct Kinds(HashMap<String, HashMap<String, [String; 4]>>);

pub struct Kind<'a> {
    pub declaration: &'a str,
    pub input: &'a str,
    pub output: &'a str,
    pub array: &'a str,
}

impl Kinds {
    pub fn read(path: &Path) -> Result<Self> {
        let mut kinds: HashMap<_, HashMap<_, _>> = HashMap::new();
        for [names, style, rest @ ..] in rows(path, columns::<6>)? {
            for name in names.split_whitespace() {
                kinds.entry(name.into()).or_default().insert(style.clone(), rest.clone());
            }
        }
        Ok(Self(kinds))
    }

    /// The first of these kinds that the table has.
    pub fn find(&self, names: &[&str], style: Style) -> Result<Kind<'_>> {
        let rows = names.iter().find_map(|&name| self.0.get(name)).context("api/fortran/kinds.txt lacks its kind")?;
        let styles = [style.name(), if style.is_f08() { Style::F08.name() } else { "" }, ""];
        let column = |nth: usize| {
            let mut texts = styles.iter().filter_map(|&style| Some(rows.get(style)?[nth].as_str()));
            texts.find(|text| !text.is_empty()).unwrap_or_default()
        };
        Ok(Kind { declaration: column(0), input: column(1), output: column(2), array: column(3) })
    }
}
