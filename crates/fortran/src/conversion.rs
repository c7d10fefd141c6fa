//! What can be done to an argument on its way to C and back.

use crate::abi::Sentinels;
use crate::handle::HandleKind;
use crate::length::Length;
use crate::section::Gaps;
use crate::text::Trim;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

#[derive(Clone, Copy)]
pub enum Conversion {
    /// A default integer, by value. Also a logical: C takes all but zero for true, and gives 1, which compilers accept.
    Int,
    /// A 64-bit integer, by value.
    Long,
    /// The address.
    AsIs,
    /// The address, unless it is that of a special constant.
    Special(Sentinels),
    /// The same for a buffer.
    Buffer,
    /// Fortran has no such argument.
    Absent,
    /// An output for which Fortran has no room.
    Discarded,
    /// The address of a buffer that was detached.
    Detached,

    Handle(&'static HandleKind),
    HandleAt(&'static HandleKind, Direction),
    Handles(&'static HandleKind, Direction, Length),

    /// An output that Fortran counts from 1.
    Index,
    Indices(Length),

    Text(Trim),
    TextOut,
    /// The most characters that a `TextOut` takes.
    TextCapacity,
    /// The same on the way in, and the text's length on the way out. C counts the terminator too.
    TextLength,
    Commands(Length),
    /// Strings up to a blank one, if the length is not zero.
    Arguments(Length),
    /// A row of `Arguments` for each command.
    ArgumentSets(Length),

    /// A buffer that comes as an array descriptor.
    Choice(Gaps),
}

impl Conversion {
    /// Whether the compiler passes its length after the last argument.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text(_) | Self::TextOut | Self::Commands(_) | Self::Arguments(_) | Self::ArgumentSets(_))
    }
}
