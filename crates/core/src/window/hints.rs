//! The hints of a window.

use std::sync::Arc;

use super::Flavor;
use crate::info::{Info, Pairs, Text};
use crate::memory_kinds;

pub(super) const NO_LOCKS: &str = "no_locks";
pub(super) const ORDERING: &str = "accumulate_ordering";
/// Open MPI's name for a window of single elements.
pub(super) const SINGLE_ELEMENTS: &str = "acc_single_intrinsic";
pub(super) const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
pub(super) const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

struct Hint {
    key: &'static str,
    /// `None` if it is reported only once it has been given.
    default: Option<&'static str>,
    is_valid: fn(&str) -> bool,
    /// Whether `MPI_Win_set_info` can change it.
    changes: bool,
    flavors: &'static [Flavor],
}

const ALL: &[Flavor] = &[Flavor::Created, Flavor::Allocated, Flavor::Shared, Flavor::Dynamic];

const fn hint(key: &'static str, default: &'static str, is_valid: fn(&str) -> bool) -> Hint {
    Hint { key, default: Some(default), is_valid, changes: true, flavors: ALL }
}

const HINTS: &[Hint] = &[
    hint(NO_LOCKS, "false", is_flag),
    hint(ORDERING, "rar,raw,war,waw", is_ordering),
    hint("accumulate_ops", "same_op_no_op", |value| matches!(value, "same_op" | "same_op_no_op")),
    hint("mpi_accumulate_granularity", "0", |value| value.parse::<usize>().is_ok()),
    Hint { default: None, changes: false, ..hint(SINGLE_ELEMENTS, "", is_flag) },
    hint("same_size", "false", is_flag),
    hint("same_disp_unit", "false", is_flag),
    hint(memory_kinds::SUPPORTED, "", |_| false),
    Hint { default: None, ..hint(memory_kinds::ASSERTED, "", memory_kinds::are_supported) },
    Hint { changes: false, flavors: &[Flavor::Shared], ..hint(NONCONTIGUOUS, "false", is_flag) },
    Hint {
        key: ALIGNMENT,
        default: None,
        is_valid: |value| value.parse().is_ok_and(u32::is_power_of_two),
        changes: false,
        flavors: &[Flavor::Allocated, Flavor::Shared],
    },
];

fn is_flag(value: &str) -> bool {
    matches!(value, "true" | "false")
}

fn is_ordering(value: &str) -> bool {
    value == "none" || value.split(',').all(|order| matches!(order.trim(), "rar" | "raw" | "war" | "waw"))
}

pub(super) struct Hints {
    /// The value in effect for each row of `HINTS`.
    values: [Option<Text>; HINTS.len()],
    /// The same with their keys, if none has changed since they were last asked for.
    reported: Option<Arc<Pairs>>,
}

impl Hints {
    pub fn new(flavor: Flavor, given: Option<&Info>) -> Self {
        let values = std::array::from_fn(|row| {
            let hint = &HINTS[row];
            let value = given.and_then(|info| hint.value_in(info)).or(hint.default.map(|text| text.as_bytes().into()));
            value.filter(|_| hint.flavors.contains(&flavor))
        });
        Self { values, reported: None }
    }

    pub fn update(&mut self, given: &Info) {
        self.reported = None;
        for (hint, value) in HINTS.iter().zip(&mut self.values).filter(|(hint, _)| hint.changes) {
            *value = hint.value_in(given).or(value.take());
        }
    }

    pub fn get<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        str::from_utf8(self.values[row(key)].as_ref()?).ok()?.parse().ok()
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.values[row(key)].as_deref() == Some(value.as_bytes())
    }

    /// Sets a value that the program did not choose.
    pub fn overrule(&mut self, key: &str, value: Option<&str>) {
        self.reported = None;
        self.values[row(key)] = value.map(|text| text.as_bytes().into());
    }

    pub fn report(&mut self) -> Arc<Info> {
        let pairs = HINTS.iter().zip(&self.values).filter_map(|(hint, value)| Some((hint.key, value.as_ref()?)));
        Info::sharing(self.reported.get_or_insert_with(|| Pairs::of(pairs)).clone())
    }
}

fn row(key: &str) -> usize {
    HINTS.iter().position(|hint| hint.key == key).expect("the key is in the table")
}

impl Hint {
    /// A value that makes no sense is ignored, as the standard allows.
    fn value_in(&self, info: &Info) -> Option<Text> {
        let value = info.text(self.key)?;
        // The standard has an assertion of kinds reported just as it was given.
        let value = if self.key == memory_kinds::ASSERTED { value } else { value.to_ascii_lowercase() };
        (self.is_valid)(&value).then(|| value.as_bytes().into())
    }
}
