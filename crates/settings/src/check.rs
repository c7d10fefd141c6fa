//! Finds bad values and misspelt names.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;

use crate::table::{ALL, INTERNAL};

/// The names that `mpiexec` has complained of, separated by commas, so that rank 0 does not do so again.
pub const REPORTED: &str = "FERRY_REPORTED";

/// What is wrong with some variables, by name.
pub struct Report(BTreeMap<String, String>);

impl Report {
    pub fn of(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        let mut problems = BTreeMap::new();
        for (name, value) in variables {
            let name = name.as_ref().to_string_lossy();
            problems.extend(problem(&name, value.as_ref()).map(|problem| (name.into_owned(), problem)));
        }
        Self(problems)
    }

    /// Of this process's environment, less what its launcher has reported.
    pub fn of_this_process() -> Self {
        let (mut report, reported) = (Self::of(std::env::vars_os()), std::env::var(REPORTED).unwrap_or_default());
        report.0.retain(|name, _| !reported.split(',').any(|known| known == name));
        report
    }

    /// The value for [`REPORTED`], if there is anything to report.
    pub fn names(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.keys().map(String::as_str).collect::<Vec<_>>().join(","))
    }

    pub fn print(&self) {
        let lines: String = self.0.values().map(|problem| format!("ferry: {problem}\n")).collect();
        let _ = std::io::stderr().write_all(lines.as_bytes());
    }
}

fn problem(name: &str, value: &OsStr) -> Option<String> {
    let is_internal = |known: &&str| name == *known || (known.ends_with('_') && name.starts_with(known));
    if !name.starts_with("FERRY_") || INTERNAL.iter().any(is_internal) {
        return None;
    }
    let row = ALL.iter().min_by_key(|row| strsim::levenshtein(row.name, &name.to_uppercase()))?;
    if row.name != name {
        return Some(format!("{} is no setting and is ignored; the nearest is {}", name.escape_debug(), row.name));
    }
    let is_bad = !value.is_empty() && row.kind.parse(value).is_none();
    is_bad.then(|| format!("{name} is {value:?}, but must be {}; using {}", row.kind.describe(), row.default))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bad_values_and_unknown_names_are_reported() {
        let fine = [("FERRY_JOB", "1"), ("FERRY_INFO_HOST", "a"), ("FERRY_SPIN_TIME", ""), ("FERRYBOAT", "1")];
        assert_eq!(Report::of(fine).names(), None);
        let report =
            Report::of([("FERRY_EAGRE_LIMIT", "1"), ("FERRY_EAGER_LIMIT", "lots"), ("FERRY_EAGRE_LIMIT", "2")]);
        let lines: Vec<_> = report.0.values().collect();
        assert_eq!(
            lines,
            [
                "FERRY_EAGER_LIMIT is \"lots\", but must be a size up to 1G; using 128K",
                "FERRY_EAGRE_LIMIT is no setting and is ignored; the nearest is FERRY_EAGER_LIMIT"
            ]
        );
    }
}
