//! The compiler flags that change the sizes of Fortran's types.

use std::ffi::OsString;

use crate::failure::{Failure, Result};

/// Those of gfortran and flang, and the one-word forms of Intel's and NVIDIA's compilers.
fn changes_default_kind(flag: &str) -> bool {
    ["-fdefault-integer-", "-fdefault-real-", "-fdefault-double-"].iter().any(|start| flag.starts_with(start))
        || matches!(flag, "-i2" | "-i4" | "-i8" | "-r4" | "-r8" | "-r16" | "-Mr8" | "-Mi8" | "-autodouble")
}

fn changes_named_kind(flag: &str) -> bool {
    ["-freal-4-real-", "-freal-8-real-", "-finteger-4-integer-"].iter().any(|start| flag.starts_with(start))
}

/// The folder of an `mpif.h` that takes the place of the usual one, given the flags in force.
pub fn special_header(flags: &[OsString]) -> Option<&'static str> {
    let has = |wanted: &[&str]| flags.windows(wanted.len()).any(|words| words == wanted);
    if ferry_settings::FIXED_KINDS.get() {
        return Some("fixed-kinds");
    }
    let wide: [&[&str]; 4] = [&["-fdefault-integer-8"], &["-i8"], &["-Mi8"], &["-integer-size", "64"]];
    wide.into_iter().any(has).then_some("wide-integers")
}

/// The other words, and these flags.
pub fn partition(words: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let mut is_size = false;
    words.iter().cloned().partition(|word| {
        let word = word.to_str().unwrap_or_default();
        let takes_size = matches!(word, "-integer-size" | "-real-size" | "-double-size");
        !(std::mem::replace(&mut is_size, takes_size)
            || takes_size
            || changes_default_kind(word)
            || changes_named_kind(word))
    })
}

/// Those of a command's flags that the modules must know of.
pub fn in_force(command: &[OsString]) -> Result<Vec<OsString>> {
    if ferry_settings::FIXED_KINDS.get() {
        return Ok(Vec::new());
    }
    let (_, flags) = partition(command);
    match flags.iter().filter_map(|flag| flag.to_str()).find(|flag| changes_named_kind(flag)) {
        Some(flag) => Err(Failure::usage(format!(
            "{flag} changes the sizes of Fortran's types, but not of MPI's datatypes; \
             if the program allows for that, set FERRY_FIXED_KINDS=on"
        ))),
        None => Ok(flags),
    }
}
