//! Sessions, and communicators made from groups alone.

use ferry_core::error::{HandlerSlot, Raises, Target};
use ferry_core::group::ProcessSet;
use ferry_core::object::Identity;

use super::comm::{NewComm, hints};
use super::prelude::*;
use super::{group, send_buffer};

/// Takes the errors of a constructor that is given the new object's handler. That handler sees the null handle.
struct Unmade {
    identity: Identity,
    handler: HandlerSlot,
}

ferry_core::object!(Unmade);

impl Raises for Unmade {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

/// Runs a constructor, which must check all its other arguments itself.
fn under(errhandler: Ref<Errhandler>, target: Target, make: impl FnOnce(Arc<Errhandler>) -> Result<()>) -> Result<()> {
    errhandler.check_suits(target)?;
    let unmade =
        || Arc::new(Unmade { identity: Identity::default(), handler: HandlerSlot::new(target, errhandler.share()) });
    make(errhandler.share()).map_err(|error| error.raised_on(unmade()))
}

fn place<T>(out: Option<Out<T>>, name: &str) -> Result<Out<T>> {
    out.ok_or_else(|| error!(Arg, "{name} is a null pointer"))
}

pub fn session_init(
    info: Late<Option<Ref<Info>>>,
    errhandler: Ref<Errhandler>,
    session: Option<Out<Arc<Session>>>,
) -> Result<()> {
    under(errhandler, Target::Session, |handler| {
        group::prepare_empty_group()?;
        place(session, "session")?.write(LIBRARY.open_session(hints(&info.get()?), handler)?)
    })
}

pub fn session_finalize(session: InOut<Ref<Session>>) -> Result<()> {
    let closing = session.freeable()?;
    session.free()?;
    LIBRARY.close_session(&closing).map_err(|error| error.raised_on(closing))
}

pub fn session_get_info(session: Ref<Session>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.write(session.hints_in_use())
}

/// A session's hints are all fixed when it is opened, so later ones are ignored, as any hint may be.
pub fn session_set_info(_session: Ref<Session>, _info: Ref<Info>) -> Result<()> {
    Ok(())
}

pub fn session_get_num_psets(_session: Ref<Session>, _info: Option<Ref<Info>>, npset_names: Out<usize>) -> Result<()> {
    npset_names.write(ProcessSet::ALL.len())
}

pub fn session_get_nth_pset(
    _session: Ref<Session>,
    _info: Option<Ref<Info>>,
    n: usize,
    pset_len: InOut<usize>,
    pset_name: StrOut,
) -> Result<()> {
    let missing = || error!(Arg, "n is {n}: there are {} process sets", ProcessSet::ALL.len());
    let (_, name) = ProcessSet::ALL.get(n).ok_or_else(missing)?;
    pset_name.write(name, pset_len.read()?)?;
    pset_len.write(name.len() + 1)
}

pub fn session_get_pset_info(_session: Ref<Session>, Str(pset_name): Str, info: Out<Arc<Info>>) -> Result<()> {
    info.write(ProcessSet::named(pset_name)?.info(runtime().process))
}

pub fn group_from_session_pset(session: Ref<Session>, Str(pset_name): Str, newgroup: Out<Arc<Group>>) -> Result<()> {
    newgroup.write(ProcessSet::named(pset_name)?.group(runtime().process, &session))
}

/// What both constructors from groups do around `make`, which is given the string tag and the handler.
fn from_groups(
    stringtag: LateStr,
    info: Late<Option<Ref<Info>>>,
    errhandler: Ref<Errhandler>,
    newcomm: Option<NewComm>,
    make: impl FnOnce(&[u8], Arc<Errhandler>) -> Result<Option<Arc<Comm>>>,
) -> Result<()> {
    under(errhandler, Target::Communicator, |handler| {
        let (Str(tag), info, limit) = (stringtag.get()?, info.get()?, c::MAX_STRINGTAG_LEN.size());
        ensure!(tag.len() <= limit, Arg, "stringtag has {} bytes, and MPI_MAX_STRINGTAG_LEN is {limit}", tag.len());
        place(newcomm, "the new communicator's place")?.made_by(|| {
            let comm = make(tag, handler)?;
            comm.as_ref().zip(hints(&info)).inspect(|(comm, hints)| comm.set_hints(hints));
            Ok(comm)
        })
    })
}

pub fn comm_create_from_group(
    group: Late<Ref<Group>>,
    stringtag: LateStr,
    info: Late<Option<Ref<Info>>>,
    errhandler: Ref<Errhandler>,
    newcomm: Option<NewComm>,
) -> Result<()> {
    from_groups(stringtag, info, errhandler, newcomm, |tag, handler| {
        Comm::from_group(runtime(), &*group.get()?, tag, handler)
    })
}

pub fn intercomm_create_from_groups(
    local_group: Late<Ref<Group>>,
    local_leader: Rank,
    remote_group: Late<Ref<Group>>,
    remote_leader: Rank,
    stringtag: LateStr,
    info: Late<Option<Ref<Info>>>,
    errhandler: Ref<Errhandler>,
    newintercomm: Option<NewComm>,
) -> Result<()> {
    from_groups(stringtag, info, errhandler, newintercomm, |tag, handler| {
        Comm::from_groups(
            runtime(),
            (&*local_group.get()?, local_leader),
            (&*remote_group.get()?, remote_leader),
            tag,
            handler,
        )
    })
}

pub fn session_attach_buffer(session: Ref<Session>, buffer: Address, size: Late<usize>) -> Result<()> {
    send_buffer::attach(&session.send_buffer, buffer, size)
}

pub fn session_detach_buffer(session: Ref<Session>, buffer_addr: Address, size: Out<Option<usize>>) -> Result<()> {
    send_buffer::detach(&session.send_buffer, buffer_addr, size)
}

pub fn session_flush_buffer(session: Ref<Session>) -> Result<()> {
    send_buffer::flush(&session.send_buffer)
}

pub fn session_iflush_buffer(session: Ref<Session>, request: Out<Request>) -> Result<()> {
    send_buffer::iflush(&session.send_buffer, request)
}
