//! One setting, and its current value.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::value::FromRow;
use crate::{Kind, Value};

/// When a setting is read, and so whether a change through `MPI_T` can take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    EachUse,
    /// As MPI starts.
    AtStart,
    /// By `mpiexec` or a compiler wrapper.
    ByCommand,
}

pub struct Row {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub read: Read,
    pub category: &'static str,
    pub description: &'static str,
    current: OnceLock<Current>,
}

#[derive(Default)]
struct Current {
    number: AtomicU64,
    text: Mutex<OsString>,
}

pub struct Setting<T> {
    pub row: Row,
    gives: PhantomData<T>,
}

impl<T: FromRow> Setting<T> {
    pub(crate) const fn new(row: Row) -> Self {
        Self { row, gives: PhantomData }
    }

    #[inline]
    pub fn get(&self) -> T {
        T::from_row(&self.row)
    }
}

impl Row {
    pub(crate) const fn new(
        name: &'static str,
        kind: Kind,
        default: &'static str,
        read: Read,
        category: &'static str,
        description: &'static str,
    ) -> Self {
        Self { name, kind, default, read, category, description, current: OnceLock::new() }
    }

    /// An empty or bad value leaves the default. `Report` tells the user of a bad one.
    #[inline]
    fn current(&self) -> &Current {
        self.current.get_or_init(|| {
            let chosen = std::env::var_os(self.name).filter(|text| !text.is_empty());
            let value =
                chosen.and_then(|text| self.kind.parse(&text)).or_else(|| self.kind.parse(self.default.as_ref()));
            let current = Current::default();
            current.store(value.expect("a test parses every default"));
            current
        })
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.current().number.load(Relaxed)
    }

    /// The name of the value, if its kind has names.
    pub fn choice(&self) -> Option<&'static str> {
        self.kind.names().get(self.number() as usize).copied()
    }

    pub fn text(&self) -> OsString {
        self.current().text.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Returns whether the kind allows the value. If not, nothing changes.
    pub fn set(&self, value: Value) -> bool {
        self.kind.allows(&value).then(|| self.current().store(value)).is_some()
    }
}

impl Current {
    fn store(&self, value: Value) {
        match value {
            Value::Number(number) => self.number.store(number, Relaxed),
            Value::Text(text) => *self.text.lock().unwrap_or_else(PoisonError::into_inner) = text,
        }
    }
}
