//! Ranks and tags as programs give them, and what a completed operation reports.

use std::fmt::{self, Display};

use ferry_engine::{Ending, Envelope, Outcome};

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// Not yet checked against any group.
    Number(i32),
    Any,
    Null,
    Root,
}

impl From<usize> for Rank {
    fn from(rank: usize) -> Self {
        Rank::Number(rank as i32)
    }
}

impl Rank {
    /// The rank, if it is one of `size` ranks.
    #[inline(always)]
    pub fn below(self, size: usize) -> Option<usize> {
        match self {
            Rank::Number(number) if (number as usize) < size => Some(number as usize),
            _ => None,
        }
    }
}

impl Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Rank::Number(number) => number.fmt(f),
            Rank::Any => f.write_str("MPI_ANY_SOURCE"),
            Rank::Null => f.write_str("MPI_PROC_NULL"),
            Rank::Root => f.write_str("MPI_ROOT"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// Not yet checked.
    Number(i32),
    Any,
}

impl Tag {
    pub const UPPER_BOUND: i32 = i32::MAX;
}

impl Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Tag::Number(number) => number.fmt(f),
            Tag::Any => f.write_str("MPI_ANY_TAG"),
        }
    }
}

/// A [`Rank`] or a [`Tag`], which may still be the integer that the program gave. Most are plain numbers, and only the
/// others need decoding.
pub trait Numbered<T>: Copy {
    /// Negative unless it is a number that is not.
    fn number(self) -> i32;
    fn decoded(self) -> T;
}

impl Numbered<Rank> for Rank {
    fn number(self) -> i32 {
        if let Rank::Number(number) = self { number } else { -1 }
    }

    fn decoded(self) -> Rank {
        self
    }
}

impl Numbered<Tag> for Tag {
    fn number(self) -> i32 {
        if let Tag::Number(number) = self { number } else { -1 }
    }

    fn decoded(self) -> Tag {
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: Rank,
    pub tag: Tag,
    /// In bytes.
    pub len: usize,
    pub cancelled: bool,
}

impl Status {
    pub const EMPTY: Status = Status { source: Rank::Any, tag: Tag::Any, len: 0, cancelled: false };
    pub const FROM_NULL: Status = Status { source: Rank::Null, ..Status::EMPTY };

    #[inline(always)]
    pub fn of_message(source: i32, tag: i32, len: usize) -> Self {
        Status { source: Rank::Number(source), tag: Tag::Number(tag), len, cancelled: false }
    }
}

/// How an operation ended. A failed one still has a status: a truncated receive tells its sender.
#[derive(Clone, Debug)]
pub struct Completion {
    pub status: Status,
    pub error: Option<Error>,
}

impl Completion {
    #[inline(always)]
    pub fn into_result(self) -> Result<Status, Error> {
        self.error.map_or(Ok(self.status), Err)
    }
}

impl From<Status> for Completion {
    #[inline(always)]
    fn from(status: Status) -> Self {
        Self { status, error: None }
    }
}

impl From<Result<Status, Error>> for Completion {
    fn from(result: Result<Status, Error>) -> Self {
        Self { status: *result.as_ref().unwrap_or(&Status::EMPTY), error: result.err() }
    }
}

impl From<Result<(), Error>> for Completion {
    fn from(result: Result<(), Error>) -> Self {
        Self { status: Status::EMPTY, error: result.err() }
    }
}

impl From<Outcome> for Status {
    #[inline(always)]
    fn from(Outcome { source, tag, len, ending }: Outcome) -> Self {
        match ending {
            Ending::Cancelled => Status { cancelled: true, ..Status::EMPTY },
            _ if source == Envelope::ANY => Status::EMPTY,
            _ => Status::of_message(source, tag, len),
        }
    }
}

impl From<Outcome> for Completion {
    #[inline(always)]
    fn from(outcome: Outcome) -> Self {
        let error = if let Ending::Failed(fault) = outcome.ending { Some(fault.into()) } else { None };
        Self { status: outcome.into(), error }
    }
}
