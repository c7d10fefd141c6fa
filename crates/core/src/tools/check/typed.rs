//! Type signatures, in a form that travels.

use std::fmt::{self, Display};

use ferry_datatype::{Datatype, Predefined};
use ferry_engine::{UNTYPED, type_signature};

use super::post::wire;

/// The type signature of so many bytes.
#[derive(Clone, Copy, Default)]
pub struct Typed {
    pub(super) hash: u64,
    pub(super) len: usize,
    /// The one predefined type that they are made of, counted from 1.
    basic: u8,
}

wire!(Typed { hash, len, basic });

impl Typed {
    pub fn of(datatype: &Datatype, len: usize) -> Self {
        let hash = if len == 0 { UNTYPED } else { type_signature(datatype, len) };
        Self { hash, len, basic: datatype.uniform().map_or(0, |basic| basic as u8 + 1) }
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub(super) fn differs_from(self, other: Typed) -> bool {
        self.len == other.len && self.hash != other.hash && self.hash != UNTYPED && other.hash != UNTYPED
    }

    pub(super) fn element_differs_from(self, other: Typed) -> bool {
        if self.basic == other.basic {
            return false;
        }
        let form = |typed: Typed| typed.element().map(|basic| (basic.group(), basic.size()));
        self.hash != UNTYPED && other.hash != UNTYPED && form(self) != form(other)
    }

    /// Whether elements that start so many bytes from the other's straddle those.
    pub(super) fn cuts_element_of(self, other: Typed, distance: usize) -> bool {
        let size = self.element().filter(|_| self.basic == other.basic).map_or(1, Predefined::size);
        !distance.is_multiple_of(size)
    }

    fn element(self) -> Option<Predefined> {
        Predefined::ALL.iter().copied().find(|&basic| basic as u8 + 1 == self.basic)
    }
}

impl Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.element().map_or("a mix of types", Predefined::name))
    }
}

pub(super) const TYPE_ADVICE: &str = "give both sides the same sequence of predefined types";
