//! The types that travel as they are.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use crate::ending::has_ended;
use crate::error::{check, output};
use crate::raw::*;
use crate::sealed::Sealed;
use crate::{Result, lock};

/// A type of which any bytes are a value, so that no sender can make a bad one: numbers, and arrays and structs of them.
///
/// `bool`, `char`, enums and references are not. Send those as numbers, or [with serde](crate::Comm::send_value).
///
/// ```
/// #[derive(Clone, Copy, Debug, PartialEq, ferry::Plain)]
/// struct Particle {
///     position: [f64; 3],
///     kind: u8,
/// }
/// # fn main() -> ferry::Result<()> {
/// let (world, own) = (ferry::init()?, Particle { position: [1.0; 3], kind: 2 });
/// assert_eq!(world.all_gather(&own)?[0], own);
/// # Ok(()) }
/// ```
///
/// # Safety
/// Only the derive may implement it.
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// How many of `datatype` make one value.
    #[doc(hidden)]
    const ELEMENTS: usize = 1;

    /// Its bytes without the padding.
    #[doc(hidden)]
    const PACKED: usize = size_of::<Self>();

    /// The caller must be allowed to call MPI.
    #[doc(hidden)]
    unsafe fn datatype() -> MPI_Datatype;
}

/// Integers, floats and arrays of them, which [`Sum`](crate::Sum) and its kin combine element by element.
pub trait Number: Plain + Sealed {}

/// Integers and arrays of them.
pub trait Integer: Number {}

macro_rules! numbers {
    ($($type:ty = $datatype:ident $(: $integer:ident)?,)*) => {$(
        // SAFETY: any bytes are a number, and the datatype is its own.
        unsafe impl Plain for $type {
            #[inline(always)]
            unsafe fn datatype() -> MPI_Datatype {
                $datatype
            }
        }
        impl Sealed for $type {}
        impl Number for $type {}
        $(impl $integer for $type {})?
    )*};
}

numbers! {
    i8 = MPI_INT8_T: Integer, i16 = MPI_INT16_T: Integer, i32 = MPI_INT: Integer, i64 = MPI_INT64_T: Integer,
    u8 = MPI_UINT8_T: Integer, u16 = MPI_UINT16_T: Integer, u32 = MPI_UNSIGNED: Integer, u64 = MPI_UINT64_T: Integer,
    isize = MPI_LONG: Integer, usize = MPI_UNSIGNED_LONG: Integer, f32 = MPI_FLOAT, f64 = MPI_DOUBLE,
}

// SAFETY: an array is its items, with nothing between them.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const ELEMENTS: usize = N * T::ELEMENTS;
    const PACKED: usize = N * T::PACKED;

    #[inline(always)]
    unsafe fn datatype() -> MPI_Datatype {
        // SAFETY: the caller's promise.
        unsafe { T::datatype() }
    }
}

impl<T: Number, const N: usize> Sealed for [T; N] {}
impl<T: Number, const N: usize> Number for [T; N] {}
impl<T: Integer, const N: usize> Integer for [T; N] {}

/// Never uninitialised, since a sender may fill less than was expected.
pub(crate) fn zeroed<T: Plain>(len: usize) -> Vec<T> {
    // SAFETY: any bytes are a `T`.
    vec![unsafe { std::mem::zeroed() }; len]
}

/// A committed datatype, which is freed with this.
pub(crate) struct Datatype(pub MPI_Datatype);

impl Datatype {
    /// `construct` must be one of MPI's constructors, and its thread be allowed to call MPI, as must the one that drops this.
    pub unsafe fn new(construct: impl FnOnce(*mut MPI_Datatype) -> i32) -> Result<Self> {
        let mut made = Self(output(construct)?);
        // SAFETY: the caller's promise.
        check(unsafe { MPI_Type_commit(&mut made.0) }).map(|()| made)
    }

    /// One whole `T`, also where that is an array. The promise is that of `new`.
    pub unsafe fn of<T: Plain>() -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(|new| MPI_Type_contiguous_c(T::ELEMENTS as i64, T::datatype(), new)) }
    }
}

impl Drop for Datatype {
    fn drop(&mut self) {
        if !has_ended() {
            // SAFETY: it is ours, and operations that use it keep it alive themselves.
            unsafe { MPI_Type_free(&mut self.0) };
        }
    }
}

static STRUCTS: Mutex<BTreeMap<TypeId, Datatype>> = Mutex::new(BTreeMap::new());

/// Its offset, count and datatype.
pub struct Field(MPI_Count, MPI_Count, MPI_Datatype);

impl Field {
    /// # Safety
    /// The caller must be allowed to call MPI.
    pub unsafe fn at<T: Plain>(offset: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(offset as i64, T::ELEMENTS as i64, unsafe { T::datatype() })
    }
}

/// The datatype of a derived type. All instances of a generic one share this, which remembers the first.
#[derive(Default)]
pub struct Known(OnceLock<(TypeId, MPI_Datatype)>);

impl Known {
    /// For a static.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// # Safety
    /// The caller must be allowed to call MPI, and `fields` must give those of `T`.
    #[inline(always)]
    pub unsafe fn datatype<T: Plain, const N: usize>(&self, fields: impl FnOnce() -> [Field; N]) -> MPI_Datatype {
        match self.0.get() {
            Some(&(known, datatype)) if known == TypeId::of::<T>() => datatype,
            // SAFETY: the caller's promise.
            _ => self.remember(TypeId::of::<T>(), unsafe { struct_type::<T>(&fields()) }),
        }
    }

    #[cold]
    fn remember(&self, id: TypeId, datatype: MPI_Datatype) -> MPI_Datatype {
        self.0.get_or_init(|| (id, datatype));
        datatype
    }
}

/// Makes the datatype once, and keeps it. The caller must be allowed to call MPI, and these must be the fields of `T`.
#[cold]
unsafe fn struct_type<T: Plain>(fields: &[Field]) -> MPI_Datatype {
    let make = || {
        let (offsets, (counts, types)): (Vec<_>, (Vec<_>, Vec<_>)) =
            fields.iter().map(|it| (it.0, (it.1, it.2))).unzip();
        // SAFETY: the caller's promise, and the three arrays have that length.
        unsafe {
            let (len, counts, offsets) = (fields.len() as i64, counts.as_ptr(), offsets.as_ptr());
            let bare = Datatype::new(|new| MPI_Type_create_struct_c(len, counts, offsets, types.as_ptr(), new))?;
            Datatype::new(|new| MPI_Type_create_resized(bare.0, 0, size_of::<T>() as isize, new))
        }
    };
    lock(&STRUCTS).entry(TypeId::of::<T>()).or_insert_with(|| make().expect("MPI can describe a struct")).0
}

/// For when MPI ends. No struct may be sent or received afterwards.
pub(crate) unsafe fn free_struct_types() {
    for mut datatype in std::mem::take(&mut *lock(&STRUCTS)).into_values().map(std::mem::ManuallyDrop::new) {
        // SAFETY: the caller's promise.
        unsafe { MPI_Type_free(&mut datatype.0) };
    }
}
