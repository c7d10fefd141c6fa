//! One call from Fortran. Scalars and addresses are converted without allocating.

use std::ffi::{CStr, CString};
use std::mem::transmute;

use crate::abi::{self, MPI_BUFFER_AUTOMATIC, MPI_COMM_SELF, MPI_ERR_IN_STATUS, MPI_UNDEFINED};
use crate::c::{Raised, Result};
use crate::conversion::{Conversion, Direction};
use crate::given::{Given, address_of};
use crate::handle::kinds::{COMM, REQUEST};
use crate::handle::{self, Converted};
use crate::length::Length;
use crate::section::{self, staging};
use crate::{ambiguous, text};

/// `MPI_Rget_accumulate` has as many.
pub const MOST_ARGUMENTS: usize = 13;

pub struct Routine {
    pub name: &'static CStr,
    /// The installer chooses its `MPI` or its `PMPI` name.
    pub callee: &'static unsafe extern "C-unwind" fn(),
    pub conversions: &'static [Conversion],
}

pub struct Call<'a> {
    pub routine: &'static Routine,
    /// One for each conversion, then `ierror`, then the length of each string.
    pub given: &'a [Given],
    /// The arguments for C.
    pub c: [i64; MOST_ARGUMENTS],
    /// Where C writes the scalars that are converted afterwards.
    cells: [i64; MOST_ARGUMENTS],
    /// What is left to do once the error code is known.
    chores: Vec<Box<dyn FnOnce(i32)>>,
}

/// Calls `$body` for each position, written out, so that the compiler can fold a constant list of conversions.
macro_rules! for_each_conversion {
    ($routine:expr, |$at:ident, $conversion:ident| $body:expr) => {
        for_each_conversion!($routine, $at, $conversion, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12)
    };
    ($routine:expr, $at:ident, $conversion:ident, $body:expr, $($position:literal)*) => {$(
        if let ($at, Some($conversion)) = ($position, $routine.conversions.get($position)) {
            $body;
        }
    )*};
}
pub(crate) use for_each_conversion;

/// The same as `run` if every argument is plain. The compiler reduces it to the routine's own conversions.
///
/// # Safety
/// As for `run`.
#[inline(always)]
pub unsafe fn run_inlined(routine: &'static Routine, given: &[Given]) -> i64 {
    let (mut c, mut cells, mut is_plain) = ([0; _], [0; MOST_ARGUMENTS], !staging::any_waiting());
    let mut requests = Converted::default();
    for_each_conversion!(routine, |at, conversion| {
        let value = convert_plain(conversion, given, at, &mut cells[at], &mut requests);
        (c[at], is_plain) = (value.unwrap_or(0), is_plain && value.is_some());
    });
    if !is_plain {
        // SAFETY: the caller's promise.
        return unsafe { run(routine, given) };
    }
    let outcome = routine.call_c(c);
    for_each_conversion!(routine, |at, conversion| convert_back(conversion, given, at, cells[at], &requests, outcome));
    given[routine.conversions.len()].write_if_present(outcome as i32);
    outcome
}

/// Returns what the C routine does.
///
/// # Safety
/// `given` holds the arguments that the routine's conversions expect.
#[inline(never)]
pub unsafe fn run(routine: &'static Routine, given: &[Given]) -> i64 {
    let mut call = Call { routine, given, c: [0; _], cells: [0; _], chores: Vec::new() };
    let outcome = call.convert_and_call().unwrap_or_else(|Raised(code)| code.into());
    call.chores.into_iter().for_each(|chore| chore(outcome as i32));
    given[routine.conversions.len()].write_if_present(outcome as i32);
    outcome
}

impl Routine {
    /// Every C routine takes only integers and pointers. Linux passes each in a word of its own, and ignores spare ones.
    #[inline(always)]
    pub fn call_c(&self, [a, b, c, d, e, f, g, h, i, j, k, l, m]: [i64; MOST_ARGUMENTS]) -> i64 {
        macro_rules! with {
            ($($word:ident)*) => {{
                type Callee = unsafe extern "C-unwind" fn($($word: i64),*) -> i64;
                // SAFETY: the conversions made the arguments that this routine takes.
                unsafe { transmute::<unsafe extern "C-unwind" fn(), Callee>(*self.callee)($($word),*) }
            }};
        }
        match self.conversions.len() {
            ..=6 => with!(a b c d e f),
            7 | 8 => with!(a b c d e f g h),
            _ => with!(a b c d e f g h i j k l m),
        }
    }
}

/// `None` for an argument that needs more than its cell and the call's one array of requests.
#[inline(always)]
fn convert_plain(
    conversion: &Conversion,
    all: &[Given],
    at: usize,
    cell: &mut i64,
    requests: &mut Converted,
) -> Option<i64> {
    let given = all[at];
    Some(match *conversion {
        Conversion::Int => given.read::<i32>().into(),
        Conversion::Long => given.read(),
        Conversion::AsIs | Conversion::Absent | Conversion::Indices(_) => given.address(),
        Conversion::Special(sentinels) => abi::translate(sentinels, given.address()),
        Conversion::Buffer => abi::translate(abi::BUFFERS, given.address()),
        Conversion::Handle(kind) if ambiguous::find(kind, given.read()).is_some() => return None,
        Conversion::Handle(kind) => kind.in_c(given.read()),
        Conversion::HandleAt(kind, direction) => holding(cell, kind.before(given, direction)),
        Conversion::Handles(kind, direction, Length::Counted(count)) if kind.is(&REQUEST) => {
            requests.convert(kind, given, direction, all[count].count())
        }
        Conversion::Index => holding(cell, MPI_UNDEFINED.into()),
        Conversion::Discarded | Conversion::Detached => holding(cell, 0),
        Conversion::TextCapacity => text::capacity(given),
        Conversion::TextLength => holding(cell, text::capacity_with_terminator(given)),
        Conversion::Choice(_) => section::address_without_gaps(given)?,
        _ => return None,
    })
}

/// The cell's address. It is little-endian, so C may take it for 32 bits.
#[inline(always)]
pub fn holding(cell: &mut i64, initial: i64) -> i64 {
    *cell = initial;
    address_of(&raw mut *cell)
}

#[inline(always)]
fn convert_back(conversion: &Conversion, all: &[Given], at: usize, cell: i64, requests: &Converted, outcome: i64) {
    let given = all[at];
    match *conversion {
        Conversion::HandleAt(kind, direction) => kind.write_back(given, direction, cell),
        Conversion::Handles(kind, direction, _) if kind.is(&REQUEST) => requests.write_back(kind, given, direction),
        Conversion::Index => given.write(from_one(cell as i32)),
        Conversion::Indices(Length::Returned(count)) if [0, MPI_ERR_IN_STATUS].contains(&(outcome as i32)) => {
            given.integers(all[count].count()).for_each(|index| index.write(from_one(index.read())))
        }
        Conversion::TextLength if cell != text::capacity_with_terminator(given) => given.write(cell as i32 - 1),
        Conversion::Detached if cell == MPI_BUFFER_AUTOMATIC.in_c => given.write(MPI_BUFFER_AUTOMATIC.places[1]),
        Conversion::Detached => given.write(cell),
        _ => {}
    }
}

impl Call<'_> {
    fn convert_and_call(&mut self) -> Result<i64> {
        let (conversions, mut involved) = (self.routine.conversions, 0_u32);
        let mut requests = Converted::default();
        for (at, conversion) in conversions.iter().enumerate() {
            match convert_plain(conversion, self.given, at, &mut self.cells[at], &mut requests) {
                Some(value) => self.c[at] = value,
                None => involved |= 1 << at,
            }
        }
        for (conversion, given) in conversions.iter().zip(self.given).filter(|_| involved != 0) {
            if let Conversion::Handle(kind) = conversion {
                ambiguous::refuse(self, kind, given.read())?;
            }
        }
        while involved != 0 {
            let at = involved.trailing_zeros() as usize;
            self.c[at] = self.convert_involved(at, conversions[at])?;
            involved &= involved - 1;
        }
        if staging::any_waiting() {
            staging::watch_requests(self)?;
        }
        let outcome = self.routine.call_c(self.c);
        for (at, conversion) in conversions.iter().enumerate() {
            convert_back(conversion, self.given, at, self.cells[at], &requests, outcome);
        }
        Ok(outcome)
    }

    fn convert_involved(&mut self, at: usize, conversion: Conversion) -> Result<i64> {
        let given = self.given[at];
        Ok(match conversion {
            Conversion::Handles(kind, direction, length) => handle::array(self, given, kind, direction, length)?,
            Conversion::Text(trim) => text::input(self, at, trim),
            Conversion::TextOut => text::output(self, at),
            Conversion::Commands(length) => text::commands(self, at, length)?,
            Conversion::Arguments(length) => text::arguments(self, at, length)?,
            Conversion::ArgumentSets(length) => text::argument_sets(self, at, length)?,
            Conversion::Choice(gaps) => section::convert(self, at, gaps)?,
            _ => self.c[at],
        })
    }

    pub fn later(&mut self, chore: impl FnOnce(i32) + 'static) {
        self.chores.push(Box::new(chore));
    }

    /// Like `later`, but before the other chores.
    pub fn first(&mut self, chore: impl FnOnce(i32) + 'static) {
        self.chores.insert(0, Box::new(chore));
    }

    /// Keeps the items until the call ends, and gives their address.
    pub fn keep<T: 'static>(&mut self, items: Vec<T>) -> i64 {
        let address = address_of(items.as_ptr());
        self.later(|_| drop(items));
        address
    }

    /// The length of the string at this position.
    pub fn text_length(&self, at: usize) -> usize {
        let earlier = self.routine.conversions[..at].iter().filter(|conversion| conversion.is_text()).count();
        self.given[self.routine.conversions.len() + 1 + earlier].length()
    }

    /// Where the routine puts the request that it makes.
    pub fn new_request(&self) -> Option<Given> {
        let is_new =
            |conversion: &_| matches!(conversion, Conversion::HandleAt(kind, Direction::Out) if kind.is(&REQUEST));
        self.routine.conversions.iter().position(is_new).map(|at| self.given[at])
    }

    /// Gives an error to the handler of the routine's communicator, window or file.
    #[cold]
    pub fn refuse(&self, code: i32, reason: &str) -> Raised {
        let owner = self.routine.conversions.iter().zip(self.c).find_map(|(conversion, handle)| match conversion {
            Conversion::Handle(kind) => Some((kind.refuse?, handle)),
            _ => None,
        });
        let comm_self = || Some((COMM.refuse?, COMM.in_c(MPI_COMM_SELF)));
        if let (Some((refuse, handle)), Ok(reason)) = (owner.or_else(comm_self), CString::new(reason)) {
            // SAFETY: both strings are terminated.
            unsafe { refuse(handle, self.routine.name.as_ptr(), code, reason.as_ptr()) };
        }
        Raised(code)
    }
}

/// `MPI_UNDEFINED` stays as it is.
fn from_one(index: i32) -> i32 {
    if index < 0 { index } else { index + 1 }
}
