//! Describes the start of an array section by a datatype, so that nothing is copied.

use super::{Dimension, Section};
use crate::abi::MPI_ERR_COUNT;
use crate::c::{self, Result, ask};
use crate::call::Call;
use crate::handle;

/// Replaces the count and the datatype after the buffer at this position. It cannot if an item of the datatype reaches
/// from one element into another.
pub fn describe(call: &mut Call, at: usize, section: &Section) -> Result<bool> {
    let (count, datatype) = (call.c[at + 1] as isize, call.c[at + 2]);
    if count <= 0 {
        return Ok(true);
    }
    let Some(within) = items_of_element(datatype, section.element_bytes)? else { return Ok(false) };
    if count > within.extent * section.elements() {
        let reason = format!("count is {count}: the array section holds only {}", within.extent * section.elements());
        return Err(call.refuse(MPI_ERR_COUNT, &reason));
    }
    let described = match section.dimensions[..] {
        [row] if within.extent == 1 => repeated(call, datatype, count, row.stride)?,
        _ => first_items(call, count, datatype, &[&[within], &section.dimensions[..]].concat())?,
    };
    c::check(c::PMPI_Type_commit(&mut { described }))?;
    (call.c[at + 1], call.c[at + 2]) = (1, described);
    Ok(true)
}

/// The items in one element, as a further dimension.
fn items_of_element(datatype: i64, element_bytes: isize) -> Result<Option<Dimension>> {
    let (_, extent) = ask(|(lb, extent): &mut (i64, i64)| c::PMPI_Type_get_extent(datatype, lb, extent))?;
    let (start, len) = ask(|(lb, extent): &mut (i64, i64)| c::PMPI_Type_get_true_extent(datatype, lb, extent))?;
    let fits = extent > 0 && start >= 0 && start + len <= extent && element_bytes % extent as isize == 0;
    Ok(fits.then(|| Dimension { extent: element_bytes / extent as isize, stride: extent as isize }))
}

/// Some whole planes, then some whole rows, and so on down to single items.
fn first_items(call: &mut Call, count: isize, item: i64, dimensions: &[Dimension]) -> Result<i64> {
    let mut slices = vec![(item, 1)];
    for dimension in &dimensions[..dimensions.len() - 1] {
        let (slice, items) = slices[slices.len() - 1];
        slices.push((repeated(call, slice, dimension.extent, dimension.stride)?, items * dimension.extent));
    }
    let (mut pieces, mut offsets, mut left, mut offset) = (Vec::new(), Vec::new(), count, 0);
    for (&(slice, items), dimension) in slices.iter().zip(dimensions).rev() {
        let whole = left / items;
        if whole > 0 {
            pieces.push(repeated(call, slice, whole, dimension.stride)?);
            offsets.push(offset as i64);
        }
        (left, offset) = (left % items, offset + whole * dimension.stride);
    }
    let (ones, types) = (vec![1; pieces.len()], handle::packed(&pieces));
    // SAFETY: each of the three arrays has that many entries.
    temporary(call, |new| unsafe {
        c::PMPI_Type_create_struct_c(pieces.len() as i64, ones.as_ptr(), offsets.as_ptr(), types.as_ptr().cast(), new)
    })
}

fn repeated(call: &mut Call, datatype: i64, count: isize, stride: isize) -> Result<i64> {
    temporary(call, |new| c::PMPI_Type_create_hvector_c(count as i64, 1, stride as i64, datatype, new))
}

/// A datatype that is freed when the call ends. An operation that uses it goes on all the same.
fn temporary(call: &mut Call, make: impl FnOnce(&mut i64) -> i32) -> Result<i64> {
    let datatype = ask(make)?;
    call.later(move |_| _ = c::PMPI_Type_free(&mut { datatype }));
    Ok(datatype)
}
