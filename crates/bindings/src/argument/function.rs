//! The program's callbacks. A body declares the signature that the standard gives one, and `Option` if it may be null.

use ferry_core::error::Result;

use super::{Argument, Pointer};

macro_rules! signatures {
    ($(($($parameter:ident)*))*) => {$(
        impl<R, $($parameter),*> Argument<Pointer> for unsafe extern "C-unwind" fn($($parameter),*) -> R {
            unsafe fn from_c(raw: Pointer) -> Result<Self> {
                // SAFETY: the program passed a function of this type, and it is not null.
                Ok(unsafe { std::mem::transmute::<*mut u8, Self>(raw.non_null()?.address) })
            }
        }

        impl<R, $($parameter),*> Argument<Pointer> for Option<unsafe extern "C-unwind" fn($($parameter),*) -> R> {
            unsafe fn from_c(raw: Pointer) -> Result<Self> {
                // SAFETY: the program passed null or a function of this type.
                Ok(unsafe { std::mem::transmute::<*mut u8, Self>(raw.address) })
            }
        }
    )*};
}

signatures!((A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G));
