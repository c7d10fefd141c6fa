//! Strings, which Fortran pads with blanks and C terminates.

use crate::abi::{MPI_ARGV_NULL, MPI_ARGVS_NULL};
use crate::c::Result;
use crate::call::Call;
use crate::given::{Given, address_of};
use crate::length::Length;

/// Holds any string that MPI returns: the largest `MPI_MAX_LIBRARY_VERSION_STRING`.
const ROOM: usize = 8192;
const BLANK: u8 = b' ';

/// Which blanks do not count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trim {
    End,
    Both,
}

/// The string without its blanks, and terminated.
fn read(text: Given, length: usize, trim: Trim) -> Vec<u8> {
    let mut bytes = vec![0; length];
    text.read_bytes(&mut bytes);
    bytes.truncate(bytes.iter().rposition(|&byte| byte != BLANK).map_or(0, |last| last + 1));
    if trim == Trim::Both {
        bytes.drain(..bytes.iter().take_while(|&&byte| byte == BLANK).count());
    }
    bytes.push(0);
    bytes
}

pub fn input(call: &mut Call, at: usize, trim: Trim) -> i64 {
    call.keep(read(call.given[at], call.text_length(at), trim))
}

/// The string stays as it is unless C writes one.
pub fn output(call: &mut Call, at: usize) -> i64 {
    let (text, length, mut room) = (call.given[at], call.text_length(at), vec![BLANK; ROOM]);
    let address = address_of(room.as_mut_ptr());
    call.later(move |_| {
        if let Some(end) = room.iter().position(|&byte| byte == 0) {
            room.truncate(end);
            room.resize(length, BLANK);
            text.write_bytes(&room);
        }
    });
    address
}

pub fn capacity(given: Given) -> i64 {
    i64::from(given.read::<i32>()).min(ROOM as i64 - 1)
}

/// Zero asks for the length alone.
pub fn capacity_with_terminator(given: Given) -> i64 {
    capacity(given) + i64::from(capacity(given) > 0)
}

/// The strings of the array at this position, from `first` on and `step` apart.
fn strings(call: &Call, at: usize, first: usize, step: usize) -> impl Iterator<Item = Vec<u8>> + use<> {
    let (array, length) = (call.given[at], call.text_length(at));
    (first..).step_by(step).map(move |nth| read(array.offset((nth * length) as isize), length, Trim::Both))
}

/// An array like C's `argv`.
fn list(call: &mut Call, strings: impl Iterator<Item = Vec<u8>>) -> i64 {
    let addresses = strings.map(|string| call.keep(string)).chain([0]).collect();
    call.keep::<i64>(addresses)
}

fn list_up_to_blank(call: &mut Call, at: usize, first: usize, step: usize) -> i64 {
    list(call, strings(call, at, first, step).take_while(|string| string != b"\0"))
}

pub fn commands(call: &mut Call, at: usize, length: Length) -> Result<i64> {
    let count = length.before(call)?;
    Ok(list(call, strings(call, at, 0, 1).take(count)))
}

pub fn arguments(call: &mut Call, at: usize, length: Length) -> Result<i64> {
    if MPI_ARGV_NULL.is_at(call.given[at].address()) || length.before(call)? == 0 {
        return Ok(MPI_ARGV_NULL.in_c);
    }
    Ok(list_up_to_blank(call, at, 0, 1))
}

pub fn argument_sets(call: &mut Call, at: usize, length: Length) -> Result<i64> {
    if MPI_ARGVS_NULL.is_at(call.given[at].address()) {
        return Ok(MPI_ARGVS_NULL.in_c);
    }
    let count = length.before(call)?;
    let rows = (0..count).map(|row| list_up_to_blank(call, at, row, count)).collect();
    Ok(call.keep::<i64>(rows))
}
