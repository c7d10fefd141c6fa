//! What the ABI is, and what it assumes of Fortran.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;
use crate::abi::Constant;

const DEFAULT_KINDS: [(&str, Constant); 4] =
    [("logical", c::LOGICAL), ("integer", c::INTEGER), ("real", c::REAL), ("double_precision", c::DOUBLE_PRECISION)];

#[rustfmt::skip]
const OPTIONAL_KINDS: [Constant; 19] = [
    c::LOGICAL1, c::LOGICAL2, c::LOGICAL4, c::LOGICAL8, c::LOGICAL16,
    c::INTEGER1, c::INTEGER2, c::INTEGER4, c::INTEGER8, c::INTEGER16,
    c::REAL2, c::REAL4, c::REAL8, c::REAL16,
    c::COMPLEX4, c::COMPLEX8, c::COMPLEX16, c::COMPLEX32, c::DOUBLE_COMPLEX,
];

pub fn abi_get_version(major: Out<i64>, minor: Out<i64>) -> Result<()> {
    let or_none = |constant: Constant| if constant.exists() { constant.value() } else { -1 };
    major.write(or_none(c::ABI_VERSION))?;
    minor.write(or_none(c::ABI_SUBVERSION))
}

pub fn abi_get_info(info: Out<Arc<Info>>) -> Result<()> {
    let sizes = [
        ("mpi_aint_size", size_of::<isize>()),
        ("mpi_count_size", size_of::<i64>()),
        ("mpi_offset_size", size_of::<i64>()),
    ];
    info.write(Info::from_pairs(sizes.map(|(key, size)| (key, size.to_string()))))
}

fn size_of_type(name: Constant) -> Option<usize> {
    Some(Ref::<Type>::decode(name.value()).ok()?.map().size())
}

fn fortran_facts() -> impl Iterator<Item = (String, String)> {
    let size = |(kind, name)| (format!("mpi_{kind}_size"), size_of_type(name).unwrap_or(0).to_string());
    let support = |name: Constant| {
        (format!("{}_supported", name.name().to_lowercase()), size_of_type(name).is_some().to_string())
    };
    DEFAULT_KINDS.map(size).into_iter().chain(OPTIONAL_KINDS.map(support))
}

pub fn abi_get_fortran_info(info: Out<Arc<Info>>) -> Result<()> {
    info.write(Info::from_pairs(fortran_facts()))
}

/// The sizes are fixed, so the one call that is allowed can only confirm them.
pub fn abi_set_fortran_info(info: Ref<Info>) -> Result<()> {
    static WAS_SET: AtomicBool = AtomicBool::new(false);
    for (key, ours) in fortran_facts().take(DEFAULT_KINDS.len()) {
        let theirs = info.text(&key).unwrap_or_else(|| ours.clone());
        ensure!(theirs == ours, Abi, "{key} is {theirs}: Ferry supports only {ours}");
    }
    ensure!(!WAS_SET.swap(true, Relaxed), Abi, "the Fortran info has been set already");
    Ok(())
}

/// The bytes of `.TRUE.` and `.FALSE.`, as the reductions write them.
fn booleans(size: usize) -> Result<[Vec<u8>; 2]> {
    ensure!(size.is_power_of_two() && size <= 16, Arg, "logical_size is {size}: it must be 1, 2, 4, 8 or 16");
    Ok([1_u128, 0].map(|value| value.to_le_bytes()[..size].to_vec()))
}

pub fn abi_get_fortran_booleans(size: usize, truth: Address, falsehood: Address, is_set: Out<bool>) -> Result<()> {
    [truth, falsehood].iter().zip(booleans(size)?).try_for_each(|(place, bytes)| place.write_bytes(&bytes))?;
    is_set.write(true)
}

pub fn abi_set_fortran_booleans(size: usize, truth: Address, falsehood: Address) -> Result<()> {
    static WAS_SET: AtomicBool = AtomicBool::new(false);
    let ours = booleans(size)?;
    let theirs = [truth.read_bytes(size)?, falsehood.read_bytes(size)?];
    ensure!(theirs == ours, Abi, "Ferry supports only 1 for .TRUE. and 0 for .FALSE.");
    ensure!(!WAS_SET.swap(true, Relaxed), Abi, "the Fortran booleans have been set already");
    Ok(())
}
