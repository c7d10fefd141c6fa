//! Error classes, codes and strings.

use std::borrow::Cow;

use super::prelude::*;
use crate::codes;

/// Runs `work` on the code, and names the argument in its error.
fn on_code<T>(argument: &str, number: i32, work: impl FnOnce(Code) -> Result<T>) -> Result<T> {
    work(codes::code_of(number)).map_err(|error| error.argument(argument, number))
}

/// The standard lists it among the classes, though no error has it.
fn is_last_code(number: i32) -> bool {
    i64::from(number) == c::ERR_LASTCODE.value()
}

pub fn error_class(errorcode: i32, errorclass: Out<Code>) -> Result<()> {
    let class = |code| if is_last_code(errorcode) { Ok(code) } else { LIBRARY.errors.class_of(code) };
    errorclass.write(on_code("errorcode", errorcode, class)?)
}

pub fn error_string(errorcode: i32, string: StrOut, resultlen: Out<usize>) -> Result<()> {
    let write = |text: &[u8]| resultlen.write(string.write(text, c::MAX_ERROR_STRING.size())?);
    match codes::code_of(errorcode) {
        _ if is_last_code(errorcode) => write(b"MPI_ERR_LASTCODE: the last predefined error code"),
        code @ (Code::Success | Code::Class(_)) => write(with_latest(code).as_bytes()),
        Code::Added(_) | Code::Unknown(_) => {
            write(&on_code("errorcode", errorcode, |code| LIBRARY.errors.string_of(code))?)
        }
    }
}

fn with_latest(code: Code) -> Cow<'static, str> {
    let meaning = codes::describe(code);
    let Some(details) = codes::latest(code) else { return meaning };
    let text = format!("{meaning}; this thread's latest such error was in {details}");
    if text.len() < c::MAX_ERROR_STRING.size() {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(c::MAX_ERROR_STRING.size() - 4)]).into()
}

pub fn add_error_class(errorclass: Out<Code>) -> Result<()> {
    errorclass.write(LIBRARY.errors.add_class()?)
}

pub fn add_error_code(errorclass: i32, errorcode: Out<Code>) -> Result<()> {
    errorcode.write(on_code("errorclass", errorclass, |code| LIBRARY.errors.add_code(code))?)
}

pub fn add_error_string(errorcode: i32, Str(string): Str) -> Result<()> {
    let (len, limit) = (string.len(), c::MAX_ERROR_STRING.size());
    ensure!(len <= limit, Arg, "string has {len} bytes, and MPI_MAX_ERROR_STRING is {limit}");
    on_code("errorcode", errorcode, |code| LIBRARY.errors.set_string(code, string))
}

pub fn remove_error_class(errorclass: i32) -> Result<()> {
    on_code("errorclass", errorclass, |code| LIBRARY.errors.remove_class(code))
}

pub fn remove_error_code(errorcode: i32) -> Result<()> {
    on_code("errorcode", errorcode, |code| LIBRARY.errors.remove_code(code))
}

pub fn remove_error_string(errorcode: i32) -> Result<()> {
    on_code("errorcode", errorcode, |code| LIBRARY.errors.remove_string(code))
}
