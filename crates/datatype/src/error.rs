use crate::MAX_DEPTH;

/// Why a datatype or a buffer could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TypeError {
    #[error("the size or the bounds of the datatype do not fit in an address")]
    Overflow,
    #[error("out of memory")]
    OutOfMemory,
    #[error("the datatype is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("{0}")]
    BadArgument(String),
}

pub type Result<T> = std::result::Result<T, TypeError>;
