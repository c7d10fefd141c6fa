//! The entry points, generated from `api/`.
//!
//! Each is unsafe for one reason: the caller must pass the arguments that the standard demands.
#![allow(non_snake_case, clashing_extern_declarations, clippy::all, clippy::undocumented_unsafe_blocks)]

use crate::abi::{ERROR_CODES, PROCEDURES, STATUSES, WEIGHTS};
use crate::call::{self, Routine};
use crate::conversion::Conversion::*;
use crate::conversion::Direction::*;
use crate::given::Given;
use crate::handle::kinds::*;
use crate::length::Length::*;
use crate::section::Gaps;
use crate::shortcut;
use crate::text::Trim;

macro_rules! shim {
    ($shim:ident($($taken:ident),*) = $run:ident $name:literal $callee:ident $given:tt $conversions:tt) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $shim($($taken: Given),*) -> i64 {
            unsafe extern "C" {
                safe static $callee: unsafe extern "C-unwind" fn();
            }
            static ROUTINE: Routine = Routine { name: $name, callee: &$callee, conversions: &$conversions };
            $run!(ROUTINE($($taken),*) $given)
        }
    };
}

macro_rules! run {
    ($routine:ident $taken:tt $given:tt) => {
        unsafe { call::run(&$routine, &$given) }
    };
}

/// What the shortcut leaves goes to a function of its own, so that the shim need save no registers for it.
macro_rules! run_inlined {
    ($routine:ident($($taken:ident),*) $given:tt) => {{
        #[inline(never)]
        unsafe extern "C-unwind" fn otherwise($($taken: Given),*) -> i64 {
            shortcut::open_if_new();
            unsafe { call::run_inlined(&$routine, &$given) }
        }
        match unsafe { shortcut::try_run(&$routine, &$given) } {
            Some(outcome) => outcome,
            None => unsafe { otherwise($($taken),*) },
        }
    }};
}

macro_rules! clock {
    ($shim:ident = $callee:ident) => {
        #[unsafe(no_mangle)]
        pub extern "C-unwind" fn $shim() -> f64 {
            unsafe extern "C" {
                safe static $callee: extern "C-unwind" fn() -> f64;
            }
            $callee()
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/shims.rs"));
