//! Pointers that are followed only if the body asks, such as those that matter at the root alone.

use std::marker::PhantomData;

use ferry_core::error::Result;

use super::{Address, Argument, Pointer, Str};

/// What stands for a `T` if it matters.
pub struct LatePointer<T>(Pointer, PhantomData<T>);

pub type LateStr<'a> = LatePointer<Str<'a>>;

/// An array of pointers that each stand for a `T`. Its length comes from other arguments, or a null pointer ends it.
pub struct Pointers<T>(Pointer, PhantomData<T>);

pub type Argv<'a> = Pointers<Str<'a>>;

impl<T> Argument<Pointer> for LatePointer<T> {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw, PhantomData))
    }
}

impl<T: Argument<Pointer>> LatePointer<T> {
    pub fn get(&self) -> Result<T> {
        // SAFETY: the body asks only where the standard says that the program passed one.
        unsafe { T::from_c(self.0) }
    }

    /// For where it stands for something else.
    pub fn address(&self) -> Result<Address> {
        LatePointer(self.0, PhantomData).get()
    }
}

impl<T> Argument<Pointer> for Pointers<T> {
    unsafe fn from_c(raw: Pointer) -> Result<Self> {
        Ok(Self(raw, PhantomData))
    }
}

impl<T: Argument<Pointer>> Pointers<T> {
    pub fn get(&self, nth: usize) -> Result<T> {
        // SAFETY: the body keeps to the length that the standard gives this array.
        unsafe {
            T::from_c(Pointer { address: self.0.non_null()?.address.cast::<*mut u8>().add(nth).read(), ..self.0 })
        }
    }
}

impl Argv<'_> {
    /// The strings up to the null pointer, or `most` of them. A null array has none.
    pub fn words(&self, most: usize) -> Vec<Vec<u8>> {
        (0..most).map_while(|nth| self.get(nth).ok()).map(|Str(word)| word.to_vec()).collect()
    }
}
