//! Memory allocation kinds. Ferry works with all memory that the processor can address, and with CUDA's.

use std::sync::LazyLock;

use crate::info::Info;

pub const SUPPORTED: &str = "mpi_memory_alloc_kinds";
pub const ASSERTED: &str = "mpi_assert_memory_alloc_kinds";

const DEFAULTS: [&str; 2] = ["mpi", "system"];
const ON_REQUEST: [&str; 7] = [
    "mpi:alloc_mem",
    "mpi:win_allocate",
    "mpi:win_allocate_shared",
    "cuda",
    "cuda:host",
    "cuda:device",
    "cuda:managed",
];

fn is_supported(kind: &str) -> bool {
    DEFAULTS.iter().chain(&ON_REQUEST).any(|known| known.eq_ignore_ascii_case(kind))
}

/// The defaults, and those of the kinds that `info` asks for that are supported. `None` if it asks for nothing.
pub fn granted_to(info: &Info) -> Option<String> {
    let wanted = info.text(SUPPORTED)?;
    let extras =
        ON_REQUEST.into_iter().filter(|&kind| wanted.split(',').any(|one| one.trim().eq_ignore_ascii_case(kind)));
    Some(DEFAULTS.into_iter().chain(extras).collect::<Vec<_>>().join(","))
}

/// Those of the World Model, and of a session that asks for nothing.
pub fn at_launch() -> &'static str {
    static KINDS: LazyLock<String> =
        LazyLock::new(|| granted_to(&Info::environment()).unwrap_or_else(|| DEFAULTS.join(",")));
    &KINDS
}

/// An assertion that names any unsupported kind is ignored as a whole.
pub fn asserted_in(info: &Info) -> Option<String> {
    info.text(ASSERTED).filter(|kinds| are_supported(kinds))
}

pub(crate) fn are_supported(kinds: &str) -> bool {
    kinds.split_terminator(',').all(|kind| is_supported(kind.trim()))
}
