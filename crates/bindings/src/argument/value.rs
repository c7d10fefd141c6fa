//! Integers and what they stand for.

use std::marker::PhantomData;

use ferry_core::error::{Error, Result};
use ferry_core::session::ThreadLevel;
use ferry_core::status::{Numbered, Rank, Tag};
use ferry_core::{ensure, error};

use super::{Argument, Name, Scalar};
use crate::abi::{Constant, c, trim_handle};

/// What a C integer or handle can be read as.
pub trait Decode: Sized {
    /// The error says what is wrong. The caller adds the argument's name and value.
    fn decode(value: i64) -> Result<Self>;

    fn show(value: i64) -> String {
        value.to_string()
    }
}

/// What can be given to the program as an integer or a handle.
pub trait Encode {
    fn encode(self) -> Result<i64>;
}

#[inline(always)]
pub(super) fn decode_named<T: Decode>(value: i64, name: Name) -> Result<T> {
    T::decode(value).map_err(|error| blame::<T>(error, name, value))
}

#[cold]
#[inline(never)]
fn blame<T: Decode>(error: Error, name: Name, value: i64) -> Error {
    error.argument(name, T::show(value))
}

impl<T: Decode> Argument<Scalar> for T {
    #[inline(always)]
    unsafe fn from_c(raw: Scalar) -> Result<T> {
        decode_named(raw.value, raw.name)
    }
}

/// An argument that is checked only if the body asks for it, such as one that matters at the root alone.
#[derive(Clone, Copy)]
pub struct Late<T>(Scalar, PhantomData<T>);

impl<T> Argument<Scalar> for Late<T> {
    #[inline(always)]
    unsafe fn from_c(raw: Scalar) -> Result<Self> {
        Ok(Self(raw, PhantomData))
    }
}

impl<T: Decode> Late<T> {
    #[inline(always)]
    pub fn get(&self) -> Result<T> {
        decode_named(self.0.value, self.0.name)
    }

    #[inline(always)]
    pub fn is(&self, handle: Constant) -> bool {
        trim_handle(self.0.value) == handle.value()
    }
}

macro_rules! numbered {
    ($($type:ident),*) => {$(
        impl Numbered<$type> for Late<$type> {
            #[inline(always)]
            fn number(self) -> i32 {
                self.0.value as i32
            }

            #[inline(always)]
            fn decoded(self) -> $type {
                $type::decode(self.0.value).unwrap_or($type::Number(self.number()))
            }
        }
    )*};
}

numbered!(Rank, Tag);

macro_rules! plain_integers {
    ($($type:ty),*) => {$(
        impl Decode for $type {
            #[inline(always)]
            fn decode(value: i64) -> Result<Self> {
                Ok(value as Self)
            }
        }

        impl Encode for $type {
            #[inline(always)]
            fn encode(self) -> Result<i64> {
                Ok(self as i64)
            }
        }
    )*};
}

plain_integers!(i32, i64, u64, isize);

impl Decode for usize {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        ensure!(value >= 0, Arg, "it cannot be negative");
        Ok(value as usize)
    }
}

impl Encode for usize {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        Ok(self as i64)
    }
}

/// `None` is `MPI_UNDEFINED`.
impl Encode for Option<usize> {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        self.map_or(Ok(c::UNDEFINED.value()), Encode::encode)
    }
}

/// A number of items, whose error class is `MPI_ERR_COUNT`.
#[derive(Clone, Copy)]
pub struct Count(pub usize);

impl Decode for Count {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        if value < 0 { Err(negative_count()) } else { Ok(Count(value as usize)) }
    }
}

#[cold]
#[inline(never)]
fn negative_count() -> Error {
    error!(Count, "a count cannot be negative")
}

impl Decode for bool {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        Ok(value != 0)
    }
}

impl Encode for bool {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        Ok(self.into())
    }
}

impl Decode for Rank {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        if value >= 0 {
            return Ok(Rank::Number(value as i32));
        }
        std::hint::cold_path();
        Ok(match value {
            _ if value == c::ANY_SOURCE.value() => Rank::Any,
            _ if value == c::PROC_NULL.value() => Rank::Null,
            _ if value == c::ROOT.value() => Rank::Root,
            _ => Rank::Number(value as i32),
        })
    }
}

impl Encode for Rank {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        Ok(match self {
            Rank::Number(number) => number.into(),
            Rank::Any => c::ANY_SOURCE.value(),
            Rank::Null => c::PROC_NULL.value(),
            Rank::Root => c::ROOT.value(),
        })
    }
}

impl Decode for Tag {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        if value >= 0 {
            return Ok(Tag::Number(value as i32));
        }
        std::hint::cold_path();
        Ok(if value == c::ANY_TAG.value() { Tag::Any } else { Tag::Number(value as i32) })
    }
}

impl Encode for Tag {
    #[inline(always)]
    fn encode(self) -> Result<i64> {
        Ok(match self {
            Tag::Number(number) => number.into(),
            Tag::Any => c::ANY_TAG.value(),
        })
    }
}

/// Ties the variants of an enum to constants. Any other value is an error of the given class.
macro_rules! enumeration {
    ($type:ident, $class:ident, { $($variant:ident = $constant:ident),* $(,)? }) => {
        impl $crate::argument::Decode for $type {
            fn decode(value: i64) -> ferry_core::error::Result<Self> {
                $(if value == $crate::abi::c::$constant.value() {
                    return Ok($type::$variant);
                })*
                Err(ferry_core::error!($class, "it must be one of {}", [$($crate::abi::c::$constant.name()),*].join(", ")))
            }
        }

        impl $crate::argument::Encode for $type {
            fn encode(self) -> ferry_core::error::Result<i64> {
                Ok(match self { $($type::$variant => $crate::abi::c::$constant.value()),* })
            }
        }
    };
}
pub(crate) use enumeration;

enumeration!(ThreadLevel, Arg, {
    Single = THREAD_SINGLE, Funneled = THREAD_FUNNELED, Serialized = THREAD_SERIALIZED, Multiple = THREAD_MULTIPLE,
});
