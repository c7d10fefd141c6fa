//! Matching, protocols and collective algorithms. No I/O, no clock, no globals.
#![forbid(unsafe_code)]
