//! Files that the ranks share.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use crate::ending::may_free_collectively;
use crate::error::{c_string, check, ensure, int, output};
use crate::plain::Datatype;
use crate::raw::*;
use crate::request::{Kept, may_wait};
use crate::{Buffer, BufferMut, Comm, Funneled, Items, Level, Outcome, Plain, Request, Result, Status};

/// A file that all ranks of a communicator have open. Methods that take `&mut self` are collective.
///
/// Offsets count bytes, or items after [`view_block`](Self::view_block). A read gives a status, whose
/// [`count`](Status::count) is short at the end of the file. Dropping it closes it, which is collective and hides any
/// error. In a panic, or while a request on it has not been completed, dropped or given a callback, it stays open instead.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(2)?;
/// let world = ferry::init()?;
/// # let path = std::env::temp_dir().join(format!("ranks-{}", std::os::unix::process::parent_id()));
/// let mut file = world.open(&path, ferry::Access::Create)?;
/// file.write_at_all(&(world.rank() as u8), world.rank() as u64)?;
/// file.close()?;
/// # world.barrier()?;
/// assert_eq!(std::fs::read(&path).unwrap(), [0, 1]);
/// # world.barrier()?;
/// # let _ = std::fs::remove_file(path);
/// # Ok(()) }
/// ```
pub struct File<L = Funneled> {
    raw: MPI_File,
    /// Each request has a clone.
    requests: Arc<Kept>,
    level: PhantomData<L>,
}

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It must exist, and is only read.
    Read,
    /// It must exist.
    Update,
    /// It is made, or emptied if it exists.
    Create,
    /// It must not exist.
    CreateNew,
}

impl<L: Level> Comm<L> {
    /// Opens a file on all ranks. Collective.
    pub fn open(&self, path: impl AsRef<Path>, access: Access) -> Result<File<L>> {
        let _turn = self.turn()?;
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        let mode = match access {
            Access::Read => MPI_MODE_RDONLY,
            Access::Update => MPI_MODE_RDWR,
            Access::Create => MPI_MODE_RDWR | MPI_MODE_CREATE,
            Access::CreateNew => MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL,
        };
        // SAFETY: the path is terminated.
        let raw = self
            .collective_output(|comm, new| unsafe { MPI_File_open(comm, path.as_ptr(), mode, MPI_INFO_NULL, new) })?;
        let mut file = File { raw, requests: Arc::new(Kept::File), level: PhantomData };
        if access == Access::Create {
            file.set_len(0)?;
            self.barrier()?;
        }
        Ok(file)
    }
}

type Reading =
    unsafe extern "C" fn(MPI_File, MPI_Offset, *mut c_void, MPI_Count, MPI_Datatype, *mut MPI_Status) -> c_int;
type Writing =
    unsafe extern "C" fn(MPI_File, MPI_Offset, *const c_void, MPI_Count, MPI_Datatype, *mut MPI_Status) -> c_int;

/// One that is too large becomes negative, which MPI refuses.
fn signed(offset: u64) -> MPI_Offset {
    offset.try_into().unwrap_or(i64::MIN)
}

impl<L> File<L> {
    /// Reads at an offset.
    #[inline]
    pub fn read_at(&self, into: &mut (impl BufferMut + ?Sized), offset: u64) -> Result<Status> {
        self.read_by(MPI_File_read_at_c, into, offset)
    }

    /// Reads at an offset on every rank, which lets MPI merge the accesses.
    #[inline]
    pub fn read_at_all(&mut self, into: &mut (impl BufferMut + ?Sized), offset: u64) -> Result<Status> {
        self.read_by(MPI_File_read_at_all_c, into, offset)
    }

    #[inline(always)]
    fn read_by(&self, read: Reading, into: &mut (impl BufferMut + ?Sized), offset: u64) -> Result<Status> {
        // SAFETY: the buffer is borrowed until the call returns.
        Status::from(|status| unsafe {
            let (address, count, datatype) = into.region_mut();
            read(self.raw, signed(offset), address, count, datatype, status)
        })
    }

    /// Writes at an offset.
    #[inline]
    pub fn write_at(&self, data: &(impl Buffer + ?Sized), offset: u64) -> Result<()> {
        self.write_by(MPI_File_write_at_c, data, offset)
    }

    /// Writes at an offset on every rank, which lets MPI merge the accesses.
    #[inline]
    pub fn write_at_all(&mut self, data: &(impl Buffer + ?Sized), offset: u64) -> Result<()> {
        self.write_by(MPI_File_write_at_all_c, data, offset)
    }

    #[inline(always)]
    fn write_by(&self, write: Writing, data: &(impl Buffer + ?Sized), offset: u64) -> Result<()> {
        // SAFETY: the data is borrowed until the call returns.
        unsafe {
            let (address, count, datatype) = data.region();
            check(write(self.raw, signed(offset), address, count, datatype, MPI_STATUS_IGNORE))
        }
    }

    /// Writes the ranks' data in their order, after that of the last such call.
    pub fn write_ordered(&mut self, data: &(impl Buffer + ?Sized)) -> Result<()> {
        // SAFETY: the data is borrowed until the call returns.
        unsafe {
            let (address, count, datatype) = data.region();
            check(MPI_File_write_ordered_c(self.raw, address, count, datatype, MPI_STATUS_IGNORE))
        }
    }

    /// Starts a [`read_at`](Self::read_at).
    pub fn iread_at<T: Plain>(&self, mut into: Vec<T>, offset: u64) -> Result<Request<(Vec<T>, Status), L>> {
        // SAFETY: the request owns the values, and keeps the file open.
        unsafe {
            let (address, count, datatype) = into.region_mut();
            let raw = output(|new| MPI_File_iread_at_c(self.raw, signed(offset), address, count, datatype, new))?;
            Ok(Request::keeping(raw, (into, Status::blank()), Some(self.requests.clone())))
        }
    }

    /// Starts a [`write_at`](Self::write_at).
    pub fn iwrite_at<B: Items + Outcome>(&self, data: B, offset: u64) -> Result<Request<B, L>> {
        // SAFETY: the request owns the data, and keeps the file open.
        unsafe {
            let (address, count, datatype) = data.region();
            let raw = output(|new| MPI_File_iwrite_at_c(self.raw, signed(offset), address, count, datatype, new))?;
            Ok(Request::keeping(raw, data, Some(self.requests.clone())))
        }
    }

    /// Lets this rank see only its block of an array in row-major order, which starts at byte `start` of the file.
    ///
    /// The array has the lengths `whole`, and the block has the lengths `block` from the indices `corner` on.
    pub fn view_block<T: Plain, const N: usize>(
        &mut self,
        start: u64,
        whole: [usize; N],
        block: [usize; N],
        corner: [usize; N],
    ) -> Result<()> {
        let ([whole, block, corner], raw) =
            ([whole, block, corner].map(|all| all.map(|one| signed(one as u64))), self.idle()?);
        // SAFETY: each array has an entry for each axis.
        unsafe {
            let (item, [whole, block, corner]) =
                (Datatype::of::<T>()?, [&whole, &block, &corner].map(|it| it.as_ptr()));
            ensure!(T::PACKED == size_of::<T>(), MPI_ERR_TYPE, "{} has padding", std::any::type_name::<T>());
            let view = Datatype::new(|new| {
                MPI_Type_create_subarray_c(int(N), whole, block, corner, MPI_ORDER_C, item.0, new)
            })?;
            check(MPI_File_set_view(raw, signed(start), item.0, view.0, c"native".as_ptr(), MPI_INFO_NULL))
        }
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<u64> {
        // SAFETY: the output is ours.
        output(|size| unsafe { MPI_File_get_size(self.raw, size) }).map(|size| size as u64)
    }

    /// Cuts or extends it.
    pub fn set_len(&mut self, bytes: u64) -> Result<()> {
        // SAFETY: no request is under way.
        check(unsafe { MPI_File_set_size(self.idle()?, signed(bytes)) })
    }

    /// Puts this rank's writes on the disk, and lets it see those that others have put there.
    pub fn sync(&mut self) -> Result<()> {
        // SAFETY: no request is under way.
        check(unsafe { MPI_File_sync(self.idle()?) })
    }

    /// Closes it, and tells of any error. Collective.
    pub fn close(mut self) -> Result<()> {
        let mut raw = self.idle()?;
        self.raw = MPI_FILE_NULL;
        // SAFETY: no request is under way.
        check(unsafe { MPI_File_close(&mut raw) })
    }

    /// Waits for the requests that have callbacks, so that the answer is the same on a slow rank.
    fn idle(&mut self) -> Result<MPI_File> {
        while Arc::weak_count(&self.requests) > 0 && may_wait() {
            std::thread::sleep(std::time::Duration::from_micros(50));
        }
        ensure!(Arc::get_mut(&mut self.requests).is_some(), MPI_ERR_PENDING, "a request on the file is under way");
        Ok(self.raw)
    }
}

impl<L> Drop for File<L> {
    fn drop(&mut self) {
        if self.raw != MPI_FILE_NULL && may_free_collectively() && self.idle().is_ok() {
            // SAFETY: it is ours, and no request is under way.
            unsafe { MPI_File_close(&mut self.raw) };
        }
    }
}
