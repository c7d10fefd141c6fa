//! `MPI_Alloc_mem` and `MPI_Free_mem`.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;

use ferry_core::sync::Mutex;

use super::prelude::*;

const CACHE_LINE: usize = 64;

/// What the program holds outside the shared heap, by address.
static BLOCKS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

pub fn alloc_mem(size: usize, info: Option<Ref<Info>>, baseptr: Address) -> Result<()> {
    baseptr.write_address(0)?;
    let hint = info.and_then(|info| info.text("mpi_minimum_memory_alignment")?.parse::<usize>().ok());
    let alignment = hint.filter(|hint| hint.is_power_of_two()).unwrap_or(0).max(CACHE_LINE);
    if let Some(base) = runtime().progress.heap.allocate(size, alignment) {
        return baseptr.write_address(base);
    }
    let refusal = || error!(NoMem, "size is {size}: no such block is free at an alignment of {alignment}");
    let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| refusal())?;
    // SAFETY: the size is not zero.
    let base = unsafe { alloc::alloc(layout) } as usize;
    if base == 0 {
        return Err(refusal());
    }
    BLOCKS.lock().insert(base, layout);
    baseptr.write_address(base)
}

/// Accepts a null pointer, which other libraries give for an empty block.
pub fn free_mem(base: Address) -> Result<()> {
    let base = base.get();
    if runtime().progress.heap.free(base).is_some() {
        return Ok(());
    }
    match BLOCKS.lock().remove(&base) {
        // SAFETY: `alloc_mem` allocated this block with this layout, and it is freed once.
        Some(layout) => unsafe { alloc::dealloc(base as *mut u8, layout) },
        None => {
            ensure!(base == 0, Base, "base is {base:#x}: MPI_Alloc_mem did not give it, or it has been freed");
        }
    }
    Ok(())
}
