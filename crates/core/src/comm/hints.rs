//! Communicator hints. No constructor passes them on.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Comm;
use crate::error::Error;
use crate::info::{Info, Pairs};
use crate::sync::Mutex;
use crate::{error, memory_kinds};

/// What the program can promise about its use of a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assertion {
    NoAnyTag,
    NoAnySource,
    ExactLength,
    AllowOvertaking,
}

/// In the order of [`Assertion`].
const KEYS: [&str; 4] =
    ["mpi_assert_no_any_tag", "mpi_assert_no_any_source", "mpi_assert_exact_length", "mpi_assert_allow_overtaking"];

#[derive(Default)]
pub(super) struct Hints {
    asserted: [AtomicBool; KEYS.len()],
    texts: Mutex<Texts>,
}

#[derive(Default)]
struct Texts {
    asserted_kinds: Option<Box<str>>,
    /// All hints, if none has been set since they were last asked for.
    reported: Option<Arc<Pairs>>,
}

impl Comm {
    #[inline(always)]
    pub fn asserts(&self, assertion: Assertion) -> bool {
        self.hints.asserted[assertion as usize].load(Relaxed)
    }

    /// Hints that `info` does not mention keep their values.
    pub fn set_hints(&self, info: &Info) {
        let mut texts = self.hints.texts.lock();
        texts.reported = None;
        for (key, asserted) in KEYS.iter().zip(&self.hints.asserted) {
            info.flag(key).inspect(|&value| asserted.store(value, Relaxed));
        }
        if self.deals_by_tag() {
            self.hints.asserted[Assertion::NoAnyTag as usize].store(true, Relaxed);
        }
        if let Some(kinds) = memory_kinds::asserted_in(info) {
            texts.asserted_kinds = Some(kinds.into());
        }
    }

    /// Defaults included. Keys that were ignored are left out.
    pub fn hints_in_use(&self) -> Arc<Info> {
        let Texts { asserted_kinds, reported } = &mut *self.hints.texts.lock();
        Info::sharing(reported.get_or_insert_with(|| self.list_hints(asserted_kinds.as_deref())).clone())
    }

    #[cold]
    fn list_hints(&self, asserted_kinds: Option<&str>) -> Arc<Pairs> {
        let text = |asserted: &AtomicBool| if asserted.load(Relaxed) { "true" } else { "false" };
        let flags = KEYS.into_iter().zip(self.hints.asserted.iter().map(text));
        let asserted = asserted_kinds.map(|kinds| (memory_kinds::ASSERTED, kinds));
        Pairs::of(flags.chain([(memory_kinds::SUPPORTED, self.memory_kinds())]).chain(asserted))
    }

    /// The value of `mpi_memory_alloc_kinds`, also for the windows and files made from this communicator.
    pub fn memory_kinds(&self) -> &str {
        if let Some(session) = self.session() { session.memory_kinds() } else { memory_kinds::at_launch() }
    }
}

impl Assertion {
    /// For a wildcard that the program promised not to use.
    #[cold]
    #[inline(never)]
    pub fn broken(self) -> Error {
        match KEYS[self as usize] {
            key if self == Assertion::NoAnyTag => error!(Tag, "tag is MPI_ANY_TAG, but the communicator has {key}"),
            key => error!(Rank, "source is MPI_ANY_SOURCE, but the communicator has {key}"),
        }
    }
}
