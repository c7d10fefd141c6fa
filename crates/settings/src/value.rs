//! What a setting can hold, and how users write it.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bytes {
        most: u64,
    },
    /// Held in microseconds.
    Time,
    /// Any number but zero is on, as in C.
    Switch,
    Choice(&'static [&'static str]),
    Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(u64),
    Text(OsString),
}

const SIZES: [(&str, u64); 5] = [("", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("t", 1 << 40)];
const TIMES: [(&str, u64); 3] = [("us", 1), ("ms", 1_000), ("s", 1_000_000)];
const SWITCH_WORDS: [&str; 8] = ["off", "on", "0", "1", "false", "true", "no", "yes"];

impl Kind {
    pub fn parse(self, text: &OsStr) -> Option<Value> {
        let word = text.to_string_lossy().trim().to_lowercase();
        let position = |names: &[&str]| names.iter().position(|name| *name == word).map(|at| at as u64);
        let number = match self {
            Kind::Bytes { .. } => with_unit(word.trim_end_matches("ib").trim_end_matches('b'), &SIZES),
            Kind::Time if word == "0" => Some(0),
            Kind::Time => with_unit(&word, &TIMES),
            Kind::Switch => position(&SWITCH_WORDS).map(|at| at % 2),
            Kind::Choice(names) => position(names),
            Kind::Text => return Some(Value::Text(text.into())),
        };
        number.map(Value::Number).filter(|value| self.allows(value))
    }

    pub fn allows(self, value: &Value) -> bool {
        match (self, value) {
            (Kind::Bytes { most }, Value::Number(number)) => *number <= most,
            (Kind::Choice(names), Value::Number(number)) => *number < names.len() as u64,
            (Kind::Time | Kind::Switch, Value::Number(_)) | (Kind::Text, Value::Text(_)) => true,
            _ => false,
        }
    }

    /// The names of the values 0, 1 and so on, if they have names.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Kind::Choice(names) => names,
            _ => &[],
        }
    }

    /// What a user may write.
    pub fn describe(self) -> String {
        match self {
            Kind::Bytes { most } => {
                let (unit, scale) =
                    SIZES.into_iter().rfind(|(_, scale)| most.is_multiple_of(*scale)).unwrap_or(SIZES[0]);
                format!("a size up to {}{}", most / scale, unit.to_uppercase())
            }
            Kind::Time => "a time in us, ms or s".into(),
            Kind::Switch => "off or on".into(),
            Kind::Choice(names) => names.join(" or "),
            Kind::Text => "text".into(),
        }
    }
}

fn with_unit(word: &str, units: &[(&str, u64)]) -> Option<u64> {
    units.iter().find_map(|(unit, scale)| word.strip_suffix(unit)?.trim_end().parse::<u64>().ok()?.checked_mul(*scale))
}

/// What `Setting::get` can return.
pub trait FromRow {
    fn from_row(row: &crate::Row) -> Self;
}

impl FromRow for usize {
    #[inline]
    fn from_row(row: &crate::Row) -> Self {
        row.number() as usize
    }
}

impl FromRow for bool {
    #[inline]
    fn from_row(row: &crate::Row) -> Self {
        row.number() != 0
    }
}

impl FromRow for Duration {
    #[inline]
    fn from_row(row: &crate::Row) -> Self {
        Duration::from_micros(row.number())
    }
}

impl FromRow for OsString {
    fn from_row(row: &crate::Row) -> Self {
        row.text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_with_their_units_and_limits() {
        let (bytes, choice) = (Kind::Bytes { most: 1 << 30 }, Kind::Choice(&["auto", "tcp"]));
        let cases = [
            (bytes, "0", Some(0)),
            (bytes, "64k", Some(65536)),
            (bytes, " 2 MiB", Some(2 << 20)),
            (bytes, "1G", Some(1 << 30)),
            (bytes, "1025M", None),
            (bytes, "99999999999T", None),
            (bytes, "-1", None),
            (bytes, "K", None),
            (Kind::Time, "3ms", Some(3000)),
            (Kind::Time, "2s", Some(2_000_000)),
            (Kind::Time, "0", Some(0)),
            (Kind::Time, "3", None),
            (Kind::Switch, "Yes", Some(1)),
            (Kind::Switch, "0", Some(0)),
            (choice, "TCP", Some(1)),
            (choice, "1", None),
            (Kind::Bytes { most: 9 }, "10", None),
        ];
        for (kind, text, number) in cases {
            assert_eq!(kind.parse(text.as_ref()), number.map(Value::Number), "{text}");
        }
    }
}
