//! Error codes as numbers and as text.
//!
//! A routine returns the bare class, so that programs which compare codes with classes work.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::LazyLock;

use ferry_core::error::{Class, Code, Error, Result};

use crate::abi::c;
use crate::argument::{Decode, Encode};

/// By class.
static NUMBERS: LazyLock<[i32; Class::ALL.len()]> = LazyLock::new(|| {
    let constant = |name| c::SUCCESS.and_kin().find(|constant| constant.name() == name);
    std::array::from_fn(|nth| constant(Class::ALL[nth].name()).expect("every class is in the table").value() as i32)
});

pub fn number(code: Code) -> i32 {
    match code {
        Code::Success => 0,
        Code::Class(class) => NUMBERS[class as usize],
        Code::Added(nth) => (c::ERR_LASTCODE.value() + 1 + i64::from(nth)) as i32,
        Code::Unknown(number) => number,
    }
}

impl Encode for Code {
    fn encode(self) -> Result<i64> {
        Ok(number(self).into())
    }
}

impl Decode for Code {
    fn decode(number: i64) -> Result<Code> {
        Ok(code_of(number as i32))
    }
}

pub fn code_of(number: i32) -> Code {
    if number == 0 {
        return Code::Success;
    }
    let class = NUMBERS.iter().position(|&known| known == number).map(|nth| Code::Class(Class::ALL[nth]));
    let added = u32::try_from(i64::from(number) - c::ERR_LASTCODE.value() - 1).ok().map(Code::Added);
    added.or(class).unwrap_or(Code::Unknown(number))
}

/// Turns what one of the program's callbacks returned into a result.
pub fn from_callback(number: i32, callback: &str) -> Result<()> {
    match code_of(number) {
        Code::Success => Ok(()),
        code => Err(Error::new(code, format_args!("the program's {callback} returned {number}"))),
    }
}

pub fn describe(code: Code) -> Cow<'static, str> {
    match code {
        Code::Success => "MPI_SUCCESS: no error".into(),
        Code::Class(class) => class.description().into(),
        Code::Added(_) | Code::Unknown(_) => {
            let own = format!("the program's own error code {}", number(code));
            match crate::LIBRARY.errors.string_of(code).unwrap_or_default().as_slice() {
                [] => own.into(),
                string => format!("{own}: {}", String::from_utf8_lossy(string)).into(),
            }
        }
    }
}

thread_local! {
    static LATEST: RefCell<Option<(Code, String)>> = const { RefCell::new(None) };
}

/// Keeps the details of this thread's latest error, which a bare class cannot carry.
pub fn remember(routine: &str, error: &Error) {
    // Exit handlers may call MPI after the thread's variables are gone.
    let _ = LATEST.try_with(|latest| latest.replace(Some((error.code(), format!("{routine}: {error}")))));
}

/// The details of this thread's latest error, if it had this code.
pub fn latest(code: Code) -> Option<String> {
    LATEST.try_with(|latest| Some(latest.borrow().as_ref().filter(|(had, _)| *had == code)?.1.clone())).ok()?
}
