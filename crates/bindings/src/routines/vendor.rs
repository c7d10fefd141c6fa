//! Other libraries' extensions for GPUs.

use super::prelude::*;

pub fn supports_cuda() -> Result<i32> {
    Ok(ferry_device::is_available().into())
}

pub fn supports_other_gpu() -> Result<i32> {
    Ok(0)
}

pub fn gpu_query_support(gpu_type: i32, is_supported: Out<bool>) -> Result<()> {
    let kinds = [c::MPIX_GPU_SUPPORT_CUDA, c::MPIX_GPU_SUPPORT_HIP, c::MPIX_GPU_SUPPORT_ZE];
    ensure!(
        kinds.iter().any(|kind| kind.value() == gpu_type.into()),
        Arg,
        "gpu_type is {gpu_type}: it is no kind of GPU"
    );
    is_supported.write(c::MPIX_GPU_SUPPORT_CUDA.value() == gpu_type.into() && ferry_device::is_available())
}

/// MPICH's calls for streams exist only so that programs that never use them can be loaded.
fn unsupported() -> Result<()> {
    Err(error!(UnsupportedOperation, "Ferry does not have MPICH's GPU streams"))
}

pub fn transfer(_: Pointer, _: i32, _: i64, _: i32, _: i32, _: i64, _: Pointer) -> Result<()> {
    unsupported()
}

pub fn wait(_: i32, _: Pointer, _: Pointer) -> Result<()> {
    unsupported()
}
