//! NVIDIA's driver.

mod ptx;

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use ferry_os::Library;

use crate::driver::{Driver, Handle, IpcHandle, Owner, Spaced};
use crate::{Allocation, Error, Gpu, Kernel, Result};

pub const LIBRARY: &str = "libcuda.so";
/// On Linux, and under Windows.
pub const DEVICE_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];

/// `CUpointer_attribute`s: the memory's type, context and device, whether it is managed, whether it gives an IPC handle,
/// and its id, start and size.
const ATTRIBUTES: [u32; 8] = [2, 1, 9, 8, 10, 7, 11, 12];
const MEMORYTYPE_DEVICE: usize = 2;
const MEMHOSTALLOC_PORTABLE_DEVICEMAP: u32 = 3;
const MEMORYTYPE_UNIFIED: usize = 4;
const STREAM_NON_BLOCKING: u32 = 1;
/// The driver takes the nearest that the device has.
const HIGHEST_PRIORITY: i32 = -1000;
const IPC_MEM_LAZY_ENABLE_PEER_ACCESS: u32 = 1;
const BLOCK_THREADS: usize = 256;

#[repr(C)]
struct ByValue(IpcHandle);

/// `CUDA_MEMCPY2D`. Each side has two offsets, its kind of memory, three kinds of address, and its pitch.
#[repr(C)]
struct Copy2d {
    from: [usize; 7],
    to: [usize; 7],
    width: usize,
    height: usize,
}

/// Each function becomes a method that gives a `Result`. One that an old driver lacks fails when it is called.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Cuda {
            $($name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
            error_name: Option<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>,
        }

        #[allow(non_snake_case, dead_code)]
        impl Cuda {
            pub fn new(library: Library) -> Self {
                // SAFETY: these are the types that `cuda.h` gives the symbols.
                unsafe {
                    Self { $($name: library.symbol(stringify!($name), None).ok(),)* error_name: library.symbol("cuGetErrorName", None).ok() }
                }
            }

            $(unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                // SAFETY: the caller keeps to the function's rules.
                self.check(stringify!($name), self.$name.map(|function| unsafe { function($($parameter),*) }))
            })*
        }
    };
}

functions! {
    cuInit(flags: u32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetName(name: *mut c_char, room: i32, device: i32);
    cuDeviceGetPCIBusId(bus: *mut c_char, room: i32, device: i32);
    cuPointerGetAttributes(count: u32, attributes: *const u32, values: *mut *mut usize, address: usize);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuMemAlloc_v2(start: *mut usize, len: usize);
    cuMemHostAlloc(start: *mut usize, len: usize, flags: u32);
    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    cuStreamSynchronize(stream: Handle);
    cuMemcpyAsync(to: usize, from: usize, len: usize, stream: Handle);
    cuMemcpy2DAsync_v2(copy: *const Copy2d, stream: Handle);
    cuModuleLoadData(module: *mut Handle, image: *const u8);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuLaunchKernel(
        function: Handle, blocks: u32, blocks_y: u32, blocks_z: u32, threads: u32, threads_y: u32, threads_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *mut *mut usize, extra: *mut c_void
    );
    cuIpcGetMemHandle(handle: *mut IpcHandle, start: usize);
    cuIpcOpenMemHandle_v2(start: *mut usize, handle: ByValue, flags: u32);
    cuIpcCloseMemHandle(start: usize);
}

/// The value that a call writes.
fn given<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// The text that a call writes, which gets the room for it.
fn text(call: impl FnOnce(*mut c_char, i32) -> Result<()>) -> Result<String> {
    let mut bytes = [0u8; 256];
    call(bytes.as_mut_ptr().cast(), 255)?;
    Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
}

impl Cuda {
    fn check(&self, call: &'static str, code: Option<u32>) -> Result<()> {
        let cause = match code {
            Some(0) => return Ok(()),
            Some(code) => self.name_of(code).unwrap_or_else(|| format!("error {code}")),
            None => "this driver is too old to have it".into(),
        };
        Err(Error { call: call.trim_end_matches("_v2"), cause })
    }

    fn name_of(&self, code: u32) -> Option<String> {
        let mut name = null();
        // SAFETY: it gives a static C string, or fails.
        unsafe { (self.error_name?(code, &mut name) == 0).then(|| CStr::from_ptr(name).to_string_lossy().into()) }
    }
}

impl Driver for Cuda {
    /// Before `cuInit` the call fails, and for an unknown address it leaves zeros. Neither is worth an [`Error`].
    fn describe(&self, address: usize) -> Option<Allocation> {
        let mut values = [0; ATTRIBUTES.len()];
        let mut places = values.each_mut().map(std::ptr::from_mut);
        // SAFETY: no value is wider than a word, and narrower ones are little-endian.
        let code = unsafe {
            self.cuPointerGetAttributes?(places.len() as u32, ATTRIBUTES.as_ptr(), places.as_mut_ptr(), address)
        };
        let [kind, context, device, is_managed, is_exportable, id, start, len] = values;
        // Managed memory from a pool may name no device.
        let ordinal = (device as i32).max(0);
        (code == 0 && (kind != 0 || is_managed != 0)).then(|| Allocation {
            range: start..start + len,
            id: id as u64,
            is_device: kind == MEMORYTYPE_DEVICE || is_managed != 0,
            is_exportable: is_exportable != 0,
            ordinal,
            owner: if context == 0 { Owner::Device(ordinal) } else { Owner::Context(context) },
        })
    }

    fn primary_context(&self, ordinal: i32) -> Result<Handle> {
        // SAFETY: each writes one value.
        unsafe {
            let device = given(|device| self.cuDeviceGet(device, ordinal))?;
            given(|context| self.cuDevicePrimaryCtxRetain(context, device))
        }
    }

    fn bus_of(&self, ordinal: i32) -> Result<String> {
        // SAFETY: the first call writes one value, and the second a text that fits its room.
        unsafe {
            let device = given(|device| self.cuDeviceGet(device, ordinal))?;
            Ok(text(|bus, room| self.cuDeviceGetPCIBusId(bus, room, device))?.to_lowercase())
        }
    }

    fn enter(&self, context: Handle) -> Result<()> {
        // SAFETY: the context is alive.
        unsafe { self.cuCtxPushCurrent_v2(context) }
    }

    fn leave(&self) -> Result<()> {
        // SAFETY: it writes one value.
        given(|context| unsafe { self.cuCtxPopCurrent_v2(context) }).map(drop)
    }

    fn allocate(&self, len: usize) -> Result<usize> {
        // SAFETY: it writes one value.
        given(|start| unsafe { self.cuMemAlloc_v2(start, len) })
    }

    fn allocate_pinned(&self, len: usize) -> Result<usize> {
        // SAFETY: it writes one value.
        given(|start| unsafe { self.cuMemHostAlloc(start, len, MEMHOSTALLOC_PORTABLE_DEVICEMAP) })
    }

    fn new_stream(&self) -> Result<Handle> {
        // SAFETY: it writes one value.
        given(|stream| unsafe { self.cuStreamCreateWithPriority(stream, STREAM_NON_BLOCKING, HIGHEST_PRIORITY) })
    }

    fn compile(&self, kernel: Kernel) -> Result<Handle> {
        let text = ptx::module(kernel) + "\0";
        // SAFETY: both texts are C strings, and each call writes one value.
        unsafe {
            let module = given(|module| self.cuModuleLoadData(module, text.as_ptr()))?;
            given(|function| self.cuModuleGetFunction(function, module, ptx::ENTRY.as_ptr()))
        }
    }

    fn wait(&self, stream: Handle) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.cuStreamSynchronize(stream) }
    }

    unsafe fn copy(&self, stream: Handle, to: usize, from: usize, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.cuMemcpyAsync(to, from, len, stream) }
    }

    unsafe fn copy_runs(&self, stream: Handle, to: Spaced, from: Spaced, len: usize, count: usize) -> Result<()> {
        let side = |(address, pitch)| [0, 0, MEMORYTYPE_UNIFIED, 0, address, 0, pitch];
        // SAFETY: the caller's promise.
        unsafe {
            self.cuMemcpy2DAsync_v2(&Copy2d { from: side(from), to: side(to), width: len, height: count }, stream)
        }
    }

    unsafe fn launch(&self, stream: Handle, function: Handle, threads: usize, [a, b, c]: [usize; 3]) -> Result<()> {
        let (mut values, blocks) = ([threads, a, b, c], threads.div_ceil(BLOCK_THREADS));
        let mut places = values.each_mut().map(std::ptr::from_mut);
        // The driver refuses a grid of this size, so no value is left out in silence.
        let blocks = u32::try_from(blocks).unwrap_or(u32::MAX);
        // SAFETY: every kernel takes four words, which the call copies. The caller vouches for the rest.
        unsafe {
            self.cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                BLOCK_THREADS as u32,
                1,
                1,
                0,
                stream,
                places.as_mut_ptr(),
                null_mut(),
            )
        }
    }

    fn export(&self, start: usize) -> Result<IpcHandle> {
        let mut handle = [0; _];
        // SAFETY: it writes one handle.
        unsafe { self.cuIpcGetMemHandle(&mut handle, start) }.map(|()| handle)
    }

    fn open(&self, handle: IpcHandle) -> Result<usize> {
        // SAFETY: it writes one value.
        given(|start| unsafe { self.cuIpcOpenMemHandle_v2(start, ByValue(handle), IPC_MEM_LAZY_ENABLE_PEER_ACCESS) })
    }

    fn close(&self, start: usize) -> Result<()> {
        // SAFETY: the driver checks the address.
        unsafe { self.cuIpcCloseMemHandle(start) }
    }
}

/// The devices that this process may use, or `None` without a driver. This loads and starts the driver, so it is not for ranks.
pub fn survey() -> Option<Result<Vec<Gpu>>> {
    let cuda = Cuda::new(Library::load("libcuda.so.1").ok()?);
    // SAFETY: each call writes one value, or a text that fits its room.
    let ask = || unsafe {
        cuda.cuInit(0)?;
        let describe = |ordinal| {
            let device = given(|device| cuda.cuDeviceGet(device, ordinal))?;
            let name = text(|name, room| cuda.cuDeviceGetName(name, room, device))?;
            let bus = cuda.bus_of(ordinal)?;
            Ok(Gpu { name, cpus: ferry_os::topology::cpus_next_to(&bus), bus })
        };
        (0..given(|count| cuda.cuDeviceGetCount(count))?).map(describe).collect()
    };
    Some(ask())
}
