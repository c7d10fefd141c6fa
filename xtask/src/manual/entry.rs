//! Reads `api/manual/*.txt`. `docs/contributing.md` describes the entries.

use anyhow::{Context, Result, bail};

/// What an entry is for.
#[derive(Debug, PartialEq)]
pub enum Head {
    /// Routines with their prefixes, of which the first names the page.
    Page { routines: Vec<String>, purpose: String },
    /// The pages that ask for it with `use:`.
    Block(String),
    /// Every page in the same file.
    Chapter,
    /// The pages that have one of these traits.
    When(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Description,
    Parameter,
    Hints,
    Hint,
    Errors,
    Error,
    Safety,
    See,
    Use,
    Without,
}

#[derive(Debug)]
pub struct Line {
    pub field: Field,
    /// Parameters, error classes or the keys of hints.
    pub keys: Vec<String>,
    pub text: String,
}

#[derive(Debug)]
pub struct Entry {
    pub file: String,
    pub head: Head,
    pub lines: Vec<Line>,
}

impl Entry {
    pub fn lines_of(&self, field: Field) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.field == field)
    }

    /// The words of a field that is a list.
    pub fn listed(&self, field: Field) -> impl Iterator<Item = &str> {
        self.lines_of(field).flat_map(|line| line.text.split_whitespace())
    }
}

/// An indented line continues the one above, and `#` starts a comment line.
pub fn parse(file: &str, text: &str) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for row in text.replace("\n    ", " ").lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
        let place = || format!("api/manual/{file}: {row}");
        match row.strip_prefix("== ") {
            Some(row) => entries.push(Entry { file: file.into(), head: head(row).with_context(place)?, lines: vec![] }),
            None => entries.last_mut().with_context(place)?.lines.push(line(row).with_context(place)?),
        }
    }
    Ok(entries)
}

/// The name as C spells it.
pub fn prefixed(name: &str) -> String {
    format!("{}{name}", if name.starts_with("MPIX_") { "" } else { "MPI_" })
}

fn head(row: &str) -> Result<Head> {
    Ok(match row.split_whitespace().collect::<Vec<_>>()[..] {
        ["chapter"] => Head::Chapter,
        ["block", name] => Head::Block(name.into()),
        ["when", ref traits @ ..] => Head::When(traits.iter().map(|name| name.to_string()).collect()),
        _ => {
            let (routines, purpose) = row.split_once(": ").context("expected ROUTINES: PURPOSE")?;
            Head::Page { routines: routines.split_whitespace().map(prefixed).collect(), purpose: purpose.into() }
        }
    })
}

/// A field starts with a small letter, and a paragraph with anything else.
fn line(row: &str) -> Result<Line> {
    if !row.starts_with(char::is_lowercase) {
        return Ok(Line { field: Field::Description, keys: vec![], text: row.into() });
    }
    let (label, text) = row.split_once(": ").context("expected FIELD: TEXT")?;
    let (name, keys) = label.split_once(' ').unwrap_or((label, ""));
    let field = match (name, keys.is_empty()) {
        ("param", false) => Field::Parameter,
        ("hint", false) => Field::Hint,
        ("error", false) => Field::Error,
        ("hints", true) => Field::Hints,
        ("errors", true) => Field::Errors,
        ("safety", true) => Field::Safety,
        ("see", true) => Field::See,
        ("use", true) => Field::Use,
        ("without", true) => Field::Without,
        _ => bail!("there is no such field"),
    };
    Ok(Line { field, keys: keys.split_whitespace().map(String::from).collect(), text: text.into() })
}
