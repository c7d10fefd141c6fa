//! The C routines that the conversions themselves call. A handle is 64 bits, of which an ABI may use the low half.

use std::ffi::c_char;

/// An error code that has been given to its handler.
pub struct Raised(pub i32);

pub type Result<T> = std::result::Result<T, Raised>;

pub type Refuse = unsafe extern "C-unwind" fn(i64, *const c_char, i32, *const c_char) -> i32;

// SAFETY: the C library checks every handle, and the references are valid.
unsafe extern "C-unwind" {
    pub safe fn PMPI_Comm_rank(comm: i64, rank: &mut i32) -> i32;
    pub safe fn PMPI_Comm_size(comm: i64, size: &mut i32) -> i32;
    pub safe fn PMPI_Comm_remote_size(comm: i64, size: &mut i32) -> i32;
    pub safe fn PMPI_Comm_test_inter(comm: i64, flag: &mut i32) -> i32;
    pub safe fn PMPI_Topo_test(comm: i64, kind: &mut i32) -> i32;
    pub safe fn PMPI_Cartdim_get(comm: i64, ndims: &mut i32) -> i32;
    pub safe fn PMPI_Graph_neighbors_count(comm: i64, rank: i32, count: &mut i32) -> i32;
    pub safe fn PMPI_Dist_graph_neighbors_count(comm: i64, ins: &mut i32, outs: &mut i32, weighted: &mut i32) -> i32;
    pub safe fn PMPI_Type_get_extent(datatype: i64, lb: &mut i64, extent: &mut i64) -> i32;
    pub safe fn PMPI_Type_get_true_extent(datatype: i64, lb: &mut i64, extent: &mut i64) -> i32;
    pub safe fn PMPI_Type_create_hvector_c(count: i64, block: i64, stride: i64, old: i64, new: &mut i64) -> i32;
    pub safe fn PMPI_Type_commit(datatype: &mut i64) -> i32;
    pub safe fn PMPI_Type_free(datatype: &mut i64) -> i32;
    pub fn PMPI_Type_create_struct_c(
        count: i64,
        blocks: *const i64,
        at: *const i64,
        old: *const u8,
        new: &mut i64,
    ) -> i32;
    pub fn ferry_fortran_MPI_Section_copy(
        section: i64,
        ndims: i32,
        shape: *const isize,
        copy: *mut u8,
        back: i32,
    ) -> i32;
    pub fn PMPI_Request_get_status(request: i64, flag: &mut i32, status: i64) -> i32;
}

pub fn check(code: i32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Raised(code)) }
}

/// Calls a routine with one output.
pub fn ask<T: Default>(routine: impl FnOnce(&mut T) -> i32) -> Result<T> {
    let mut answer = T::default();
    check(routine(&mut answer))?;
    Ok(answer)
}
