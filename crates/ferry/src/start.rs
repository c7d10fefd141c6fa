//! Starting MPI, and the thread levels.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{check, ensure, output};
use crate::raw::*;
use crate::sealed::Sealed;
use crate::{Comm, Result, ending};

/// Which threads may use a handle. It is the last type parameter of each.
pub trait Level: Sealed + 'static {
    /// The level as MPI names it.
    const RAW: c_int;
}

/// `MPI_THREAD_FUNNELED`: handles are neither `Send` nor `Sync`, so they stay on the thread that started MPI.
pub struct Funneled(PhantomData<*const ()>);

/// `MPI_THREAD_MULTIPLE`: handles are `Send` and `Sync`.
pub struct Multiple(());

impl Sealed for Funneled {}
impl Sealed for Multiple {}

impl Level for Funneled {
    const RAW: c_int = MPI_THREAD_FUNNELED;
}

impl Level for Multiple {
    const RAW: c_int = MPI_THREAD_MULTIPLE;
}

/// Starts MPI for use by this thread, and gives `MPI_COMM_WORLD`. It succeeds once in a process.
///
/// MPI ends when the process exits with code 0. After a panic or any other code it does not, so the launcher ends the
/// job and no rank waits for ever.
///
/// If C or Fortran code has started MPI, this joins it and leaves the ending to that code. Either way, errors on
/// `MPI_COMM_WORLD` and `MPI_COMM_SELF` are returned from now on, in every language. Handles may be dropped after
/// `MPI_Finalize`, but not used.
///
/// ```
/// # use std::ptr::null_mut;
/// unsafe { ferry::raw::MPI_Init(null_mut(), null_mut()) };
/// assert_eq!(ferry::init().unwrap().rank(), 0);
/// assert!(ferry::init().is_err());
/// assert_eq!(unsafe { ferry::raw::MPI_Finalize() }, ferry::raw::MPI_SUCCESS);
/// ```
pub fn init() -> Result<Comm> {
    init_at()
}

/// Like [`init`], for use by any thread.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// let world = ferry::init_multiple()?;
/// std::thread::scope(|threads| {
///     threads.spawn(|| world.send(&7, world.rank(), 0).unwrap());
///     assert_eq!(world.receive_vec::<i32>(world.rank(), 0).unwrap().0, [7]);
/// });
/// # Ok(()) }
/// ```
pub fn init_multiple() -> Result<Comm<Multiple>> {
    init_at()
}

pub(crate) fn init_at<L: Level>() -> Result<Comm<L>> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    ensure!(!IS_TAKEN.swap(true, Relaxed), MPI_ERR_OTHER, "this process has taken the world already");
    let mut starting = ending::starting()?;
    // SAFETY: the queries suit any thread. The rest follow the check that this one may call MPI.
    unsafe {
        ensure!(output(|flag| MPI_Finalized(flag))? == 0, MPI_ERR_OTHER, "MPI has been finalized");
        if output(|flag| MPI_Initialized(flag))? == 0 {
            check(MPI_Init_thread(null_mut(), null_mut(), L::RAW, &mut 0))?;
            starting.0.has_world = true;
        }
        let (level, is_main) = (output(|level| MPI_Query_thread(level))?, output(|flag| MPI_Is_thread_main(flag))?);
        let is_allowed = level == MPI_THREAD_MULTIPLE || (L::RAW != MPI_THREAD_MULTIPLE && is_main != 0);
        ensure!(is_allowed, MPI_ERR_OTHER, "MPI was started at a thread level below MPI_THREAD_MULTIPLE");
        check(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN))?;
        ending::follow_the_world()?;
        Comm::from_raw(MPI_COMM_WORLD)
    }
}
