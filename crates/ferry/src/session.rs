//! Sessions, which start MPI without a world.

use crate::error::{c_string, check, ensure, output, text_output};
use crate::group::Group;
use crate::raw::*;
use crate::{Comm, Multiple, Result, ending};

/// A use of MPI that is independent of [`init`](crate::init) and of other sessions, as suits a library.
///
/// It has the level [`Multiple`]. Like the world, it ends when the process exits with code 0, so its communicators may
/// outlive this handle.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(2)?;
/// let comm = ferry::Session::new()?.comm("mpi://WORLD", "org.example.solver")?;
/// assert_eq!(comm.size(), 2);
/// # Ok(()) }
/// ```
pub struct Session(MPI_Session);

impl Session {
    /// Opens one. It waits for no other process.
    pub fn new() -> Result<Self> {
        let (mut starting, key, wanted) = (ending::starting()?, c"thread_level".as_ptr(), c"MPI_THREAD_MULTIPLE");
        // SAFETY: any thread may open a session, and the string has the room that the call is told of.
        unsafe {
            let mut info = output(|info| MPI_Info_create(info))?;
            check(MPI_Info_set(info, key, wanted.as_ptr()))?;
            let session = output(|session| MPI_Session_init(info, MPI_ERRORS_RETURN, session));
            check(MPI_Info_free(&mut info))?;
            let session = *starting.0.sessions.push_mut(session?);
            info = output(|info| MPI_Session_get_info(session, info))?;
            let level = text_output(32, |text| MPI_Info_get_string(info, key, &mut 32, text, &mut 0))?;
            check(MPI_Info_free(&mut info))?;
            ensure!(level.as_bytes() == wanted.to_bytes(), MPI_ERR_OTHER, "the library gives only the level {level}");
            Ok(Self(session))
        }
    }

    /// The names of the sets of processes that it knows, such as `mpi://WORLD` and `mpi://SELF`.
    pub fn process_sets(&self) -> Result<Vec<String>> {
        let (room, info) = (MPI_MAX_PSET_NAME_LEN, MPI_INFO_NULL);
        // SAFETY: each string has the room that the call is told of.
        unsafe {
            let name = |nth| text_output(room, |name| MPI_Session_get_nth_pset(self.0, info, nth, &mut { room }, name));
            (0..output(|count| MPI_Session_get_num_psets(self.0, info, count))?).map(name).collect()
        }
    }

    /// A communicator of a process set. All its members call this, with a `tag` that tells the call from others.
    pub fn comm(&self, process_set: &str, tag: &str) -> Result<Comm<Multiple>> {
        let (name, tag, info) = (c_string(process_set)?, c_string(tag)?, MPI_INFO_NULL);
        // SAFETY: the strings are terminated. The new communicator is ours, and has the session's level.
        unsafe {
            let group = Group(output(|group| MPI_Group_from_session_pset(self.0, name.as_ptr(), group))?);
            Comm::owning(output(|new| MPI_Comm_create_from_group(group.0, tag.as_ptr(), info, MPI_ERRORS_RETURN, new))?)
        }
    }
}
