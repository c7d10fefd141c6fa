//! Handles, which are integers in Fortran.

use smallvec::SmallVec;

use crate::abi::{HANDLE_BYTES, NUMBER_MASK};
use crate::ambiguous;
use crate::c::{Refuse, Result};
use crate::call::Call;
use crate::conversion::Direction;
use crate::given::{Given, address_of};
use crate::length::Length;

/// What an output holds until C writes it. It is no handle in any ABI.
pub const UNTOUCHED: i64 = 0x7fff_fffd;

pub struct HandleKind {
    pub to_c: extern "C-unwind" fn(i32) -> i64,
    pub to_fortran: extern "C-unwind" fn(i64) -> i32,
    /// If it has an error handler.
    pub refuse: Option<Refuse>,
}

pub mod kinds {
    use std::ffi::c_char;

    use super::HandleKind;

    macro_rules! kind {
        ($name:ident, $to_c:ident, $to_fortran:ident $(, $refuse:ident)?) => {
            // SAFETY: the conversions take any number.
            unsafe extern "C-unwind" {
                safe fn $to_c(number: i32) -> i64;
                safe fn $to_fortran(handle: i64) -> i32;
                $(fn $refuse(owner: i64, routine: *const c_char, code: i32, reason: *const c_char) -> i32;)?
            }
            pub static $name: HandleKind = HandleKind { to_c: $to_c, to_fortran: $to_fortran, refuse: kind!(@maybe $($refuse)?) };
        };
        (@maybe) => { None };
        (@maybe $refuse:ident) => { Some($refuse) };
    }

    kind!(COMM, PMPI_Comm_fromint, PMPI_Comm_toint, ferry_fortran_MPI_Comm_refuse);
    kind!(DATATYPE, PMPI_Type_fromint, PMPI_Type_toint);
    kind!(ERRHANDLER, PMPI_Errhandler_fromint, PMPI_Errhandler_toint);
    kind!(FILE, PMPI_File_fromint, PMPI_File_toint, ferry_fortran_MPI_File_refuse);
    kind!(GROUP, PMPI_Group_fromint, PMPI_Group_toint);
    kind!(INFO, PMPI_Info_fromint, PMPI_Info_toint);
    kind!(MESSAGE, PMPI_Message_fromint, PMPI_Message_toint);
    kind!(OP, PMPI_Op_fromint, PMPI_Op_toint);
    kind!(REQUEST, PMPI_Request_fromint, PMPI_Request_toint);
    kind!(SESSION, PMPI_Session_fromint, PMPI_Session_toint);
    kind!(WIN, PMPI_Win_fromint, PMPI_Win_toint, ferry_fortran_MPI_Win_refuse);
}

impl HandleKind {
    pub fn is(&self, other: &HandleKind) -> bool {
        std::ptr::eq(self, other)
    }

    #[inline(always)]
    pub fn in_c(&self, number: i32) -> i64 {
        if NUMBER_MASK != 0 { i64::from(number) & NUMBER_MASK } else { (self.to_c)(number) }
    }

    /// What C finds in a handle that it may write.
    #[inline(always)]
    pub fn before(&self, place: Given, direction: Direction) -> i64 {
        if direction == Direction::Out { UNTOUCHED } else { self.in_c(place.read()) }
    }

    /// A handle that C left alone is not written: it may be a constant, in read-only memory.
    #[inline]
    pub fn write_back(&self, place: Given, direction: Direction, handle: i64) {
        if handle != self.before(place, direction) {
            place.write(if NUMBER_MASK != 0 { handle as i32 } else { (self.to_fortran)(handle) });
        }
    }
}

/// Whether C's handles are Fortran's.
#[inline(always)]
fn are_integers() -> bool {
    HANDLE_BYTES as usize == size_of::<i32>()
}

/// An array of handles as C takes it. It must not move once C has its address.
#[derive(Default)]
pub struct Converted(SmallVec<[i64; 128]>);

impl Converted {
    /// Gives the address for C.
    #[inline(always)]
    pub fn convert(&mut self, kind: &HandleKind, array: Given, direction: Direction, count: usize) -> i64 {
        if are_integers() {
            return array.address();
        }
        // `extend` is not inlined, so it would test the direction at each handle.
        for place in array.integers(count) {
            self.0.push(kind.before(place, direction));
        }
        address_of(self.0.as_mut_ptr())
    }

    #[inline(always)]
    pub fn write_back(&self, kind: &HandleKind, array: Given, direction: Direction) {
        array
            .integers(self.0.len())
            .zip(&self.0)
            .for_each(|(place, &handle)| kind.write_back(place, direction, handle));
    }
}

/// For an array whose length may take other calls to find.
pub fn array(
    call: &mut Call,
    array: Given,
    kind: &'static HandleKind,
    direction: Direction,
    length: Length,
) -> Result<i64> {
    let (count, mut handles) = (length.before(call)?, Box::<Converted>::default());
    if direction == Direction::In {
        array.integers(count).try_for_each(|place| ambiguous::refuse(call, kind, place.read()))?;
    }
    let address = handles.convert(kind, array, direction, count);
    call.later(move |_| {
        if direction != Direction::In {
            handles.write_back(kind, array, direction);
        }
    });
    Ok(address)
}

/// The handles as a C array.
pub fn packed(handles: &[i64]) -> Vec<i64> {
    if !are_integers() {
        return handles.to_vec();
    }
    handles.chunks(2).map(|pair| pair[0] & i64::from(u32::MAX) | pair[pair.len() - 1] << 32).collect()
}
