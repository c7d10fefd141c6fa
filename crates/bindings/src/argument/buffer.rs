//! The program's buffers.

use ferry_core::error;
use ferry_core::error::{Error, Result};
use ferry_core::types::Type;
use ferry_datatype::{BYTE, Buffer, Datatype, Loan, Memory, Predefined};
use ferry_engine::MAX_SIZE;

use super::{Argument, Count, Decode, Late, Name, Pointer};
use crate::abi::{Constant, c};
use crate::handle::Lent;

/// No data lies below here, since Linux leaves the first page unmapped.
const LOWEST_ADDRESS: usize = 4096;

/// A `void *`: a buffer, a sentinel such as `MPI_IN_PLACE`, or a value that is passed on unread.
#[derive(Clone, Copy)]
pub struct Address(pub(super) Pointer);

impl Argument<Pointer> for Address {
    #[inline(always)]
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl Address {
    #[inline(always)]
    pub fn get(self) -> usize {
        self.0.address as usize
    }

    #[inline(always)]
    pub fn is(self, sentinel: Constant) -> bool {
        self.get() as i64 == sentinel.value()
    }

    /// `count` items at this address, for an operation that may or may not keep them.
    #[inline(always)]
    pub fn lend(self, count: Count, datatype: &Type) -> Result<Loan<'_>> {
        self.lend_at(0, count, datatype)
    }

    /// `count` items that start `offset` bytes from this address.
    #[inline(always)]
    pub fn lend_at(self, offset: isize, Count(count): Count, datatype: &Type) -> Result<Loan<'_>> {
        let is_plain = datatype.takes(count) && self.is_plain();
        let map =
            if is_plain { datatype.map() } else { check_closely(self.get(), self.0.name, offset, count, datatype)? };
        // SAFETY: the program promises this memory until the operation completes, and the size does not overflow.
        Ok(unsafe { Loan::from_raw(self.0.address.wrapping_offset(offset), count, map) })
    }

    /// Whether it is surely an address of host memory.
    #[inline(always)]
    fn is_plain(self) -> bool {
        self.get() as isize >= LOWEST_ADDRESS as isize && ferry_device::is_surely_unused()
    }

    #[inline(always)]
    pub fn holding(self, count: Count, datatype: &Type) -> Result<Buffer> {
        self.lend(count, datatype).map(Loan::keep)
    }

    #[inline(always)]
    pub fn holding_at(self, offset: isize, count: Count, datatype: &Type) -> Result<Buffer> {
        self.lend_at(offset, count, datatype).map(Loan::keep)
    }

    /// `len` bytes that start `offset` bytes from this address. The offset does not excuse a null pointer.
    #[inline(always)]
    pub fn bytes_at(self, offset: usize, len: usize) -> Result<Loan<'static>> {
        let check = || check_closely(self.get(), self.0.name, 0, len, Type::named(Predefined::Byte));
        let map = if self.is_plain() { BYTE } else { check()? };
        // SAFETY: the program promises this memory until the operation completes.
        Ok(unsafe { Loan::from_raw(self.0.address.wrapping_add(offset), len, map) })
    }

    /// Stores an address where this one points.
    pub fn write_address(self, address: usize) -> Result<()> {
        self.write_bytes(&address.to_ne_bytes())
    }

    pub fn write_bytes(self, bytes: &[u8]) -> Result<()> {
        // SAFETY: the body keeps to the size that the standard gives this place.
        unsafe { self.0.non_null()?.address.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn read_bytes(self, len: usize) -> Result<Vec<u8>> {
        // SAFETY: the body keeps to the size that the standard gives this place.
        Ok(unsafe { std::slice::from_raw_parts(self.0.non_null()?.address, len) }.to_vec())
    }
}

impl Late<Lent<Type>> {
    /// Programs written for MPICH pass `MPI_DATATYPE_NULL` for a message of no items, so that works.
    #[inline(always)]
    pub fn of_message(self, count: Count) -> Result<Lent<Type>> {
        self.get().or_else(
            #[inline(always)]
            |error| {
                check_unneeded(count, self.is(c::DATATYPE_NULL), error)?;
                Lent::decode(c::BYTE.value())
            },
        )
    }
}

#[cold]
#[inline(never)]
fn check_unneeded(Count(count): Count, is_null: bool, error: Error) -> Result<()> {
    if count == 0 && is_null { Ok(()) } else { Err(error) }
}

/// Gives the type map for the kind of memory that the items lie in.
#[cold]
#[inline(never)]
fn check_closely(address: usize, name: Name, offset: isize, count: usize, datatype: &Type) -> Result<&Datatype> {
    let map = datatype.map();
    let first_byte = address.wrapping_add_signed(offset).wrapping_add_signed(map.true_lower_bound());
    Err(match count.checked_mul(map.size()) {
        _ if !datatype.is_committed() => error!(Type, "the datatype of {name} is not committed; call MPI_Type_commit"),
        None | Some(MAX_SIZE..) => {
            error!(Count, "count is {count}: that many items of {} bytes fit in no memory", map.size())
        }
        Some(0) => return Ok(map),
        _ if address as i64 == c::IN_PLACE.value() => {
            error!(Buffer, "{name} is MPI_IN_PLACE, which is not allowed here")
        }
        _ if first_byte < LOWEST_ADDRESS => error!(Buffer, "{name} is a null pointer, but count is {count}"),
        _ => match Memory::of(address.wrapping_add_signed(offset) as *const u8, count, map) {
            Ok(memory) => return Ok(map.in_memory(memory)),
            Err(cause) => error!(Other, "{name} is in a GPU's memory, and {cause}"),
        },
    })
}
