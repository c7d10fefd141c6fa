//! What Ferry needs from a vendor's driver.

use std::fmt;
use std::ops::Range;

use crate::Kernel;

/// A context, a stream or a function.
pub(crate) type Handle = usize;
/// What another process opens an allocation by.
pub(crate) type IpcHandle = [u8; 64];

#[derive(Clone, Debug)]
pub struct Error {
    pub call: &'static str,
    pub cause: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the GPU driver's {} failed: {}", self.call, self.cause)
    }
}

pub struct Gpu {
    pub name: String,
    /// Its PCI address.
    pub bus: String,
    /// The processors next to it, if they are known.
    pub cpus: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Allocation {
    pub range: Range<usize>,
    /// No later allocation of this process has it.
    pub(crate) id: u64,
    /// Managed memory counts, since the host's touch would move its pages. Pinned memory does not.
    pub(crate) is_device: bool,
    pub(crate) is_exportable: bool,
    pub(crate) ordinal: i32,
    pub(crate) owner: Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Context(Handle),
    /// Pooled and mapped memory belongs to no context.
    Device(i32),
}

/// The first address of some runs, and the distance between them.
pub(crate) type Spaced = (usize, usize);

/// All but the first five calls need a context to have been entered. Handles must be of that context.
pub(crate) trait Driver: Sync {
    /// `None` if the driver does not know the address.
    fn describe(&self, address: usize) -> Option<Allocation>;
    fn primary_context(&self, device: i32) -> Result<Handle>;
    /// The device's PCI address.
    fn bus_of(&self, device: i32) -> Result<String>;
    fn enter(&self, context: Handle) -> Result<()>;
    /// Gives the thread back the context that it had.
    fn leave(&self) -> Result<()>;

    fn allocate(&self, len: usize) -> Result<usize>;
    /// Host memory that kernels reach at the same address.
    fn allocate_pinned(&self, len: usize) -> Result<usize>;
    /// One that does not wait for the program's streams, and whose kernels go before theirs.
    fn new_stream(&self) -> Result<Handle>;
    fn compile(&self, kernel: Kernel) -> Result<Handle>;
    fn wait(&self, stream: Handle) -> Result<()>;

    /// # Safety
    /// Both ranges must be valid until the stream has been waited for.
    unsafe fn copy(&self, stream: Handle, to: usize, from: usize, len: usize) -> Result<()>;
    /// Copies `count` runs of `len` bytes between the device and pinned memory. No distance may be less than `len`.
    ///
    /// # Safety
    /// As for [`Driver::copy`].
    unsafe fn copy_runs(&self, stream: Handle, to: Spaced, from: Spaced, len: usize, count: usize) -> Result<()>;
    /// Starts `threads` threads, with the [kernel's](Kernel) arguments.
    ///
    /// # Safety
    /// What the kernel touches must be valid until the stream has been waited for.
    unsafe fn launch(&self, stream: Handle, function: Handle, threads: usize, arguments: [usize; 3]) -> Result<()>;

    fn export(&self, start: usize) -> Result<IpcHandle>;
    fn open(&self, handle: IpcHandle) -> Result<usize>;
    fn close(&self, start: usize) -> Result<()>;
}
