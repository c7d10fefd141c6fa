//! `api/fortran/parameters.txt`.

use std::path::Path;

use anyhow::Result;

use super::columns;
use crate::{Routine, rows};

pub struct Rules(Vec<Rule>);

struct Rule {
    routines: Vec<String>,
    parameters: Vec<String>,
    kind: String,
    length: String,
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let words = |text: String| text.to_lowercase().split_whitespace().map(String::from).collect();
        let rule = |[routines, parameters, kind, length]: [String; 4]| Rule {
            routines: words(routines),
            parameters: words(parameters),
            kind,
            length,
        };
        Ok(Self(rows(path, columns)?.into_iter().map(rule).collect()))
    }

    /// The parameter's kind and length, each empty unless the table gives it.
    pub fn find(&self, routine: &Routine, parameter: &str) -> (&str, String) {
        let mut rules = self.0.iter().filter(|rule| rule.covers(routine, parameter));
        rules.find_map(|rule| Some((rule.kind.as_str(), with_positions(&rule.length, routine)?))).unwrap_or_default()
    }

    pub fn leaves_out(&self, routine: &Routine, what: &str) -> bool {
        self.find(routine, what).0 == "-"
    }
}

impl Rule {
    fn covers(&self, routine: &Routine, parameter: &str) -> bool {
        let stem = || routine.name.split_once('_').unwrap_or_default().1.to_lowercase();
        self.parameters.iter().any(|name| name == parameter) && self.routines.iter().any(|glob| fits(glob, &stem()))
    }
}

fn fits(glob: &str, name: &str) -> bool {
    let Some((head, tail)) = glob.split_once('*') else { return glob == name };
    name.strip_prefix(head).is_some_and(|rest| (0..=rest.len()).any(|skipped| fits(tail, &rest[skipped..])))
}

/// `None` if the text names a parameter that the routine lacks.
fn with_positions(text: &str, routine: &Routine) -> Option<String> {
    let Some((before, rest)) = text.split_once('{') else { return Some(text.into()) };
    let (name, after) = rest.split_once('}')?;
    let position = routine.parameters.iter().position(|parameter| parameter.name == name)?;
    Some(format!("{before}{position}{}", with_positions(after, routine)?))
}
