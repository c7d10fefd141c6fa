//! Process creation and management.

use std::os::fd::BorrowedFd;

use ferry_core::dynamic::{self, Parent, Program, Spawned, names};
use ferry_core::error::Raises;
use ferry_core::object::Object;

use super::prelude::*;
use crate::handle;

type RootsInfo = Late<Option<Ref<Info>>>;

fn program(Str(command): Str, argv: Option<Argv>, most: usize, info: Option<Ref<Info>>) -> Program {
    let arguments = argv.into_iter().flat_map(|argv| argv.words(usize::MAX));
    Program {
        command: [command.into()].into_iter().chain(arguments).collect(),
        most,
        info: info.map(|info| info.share()),
    }
}

fn report(Spawned { children, counts }: Spawned, intercomm: Out<Option<Arc<Comm>>>, codes: Array<Code>) -> Result<()> {
    if !codes.is(c::ERRCODES_IGNORE) {
        let code = |has_started| if has_started { Code::Success } else { Class::Spawn.into() };
        codes.write(counts.into_iter().flat_map(|(asked, started)| (0..asked).map(move |nth| code(nth < started))))?;
    }
    intercomm.write(children.clone().ok()).and(children.map(drop))
}

pub fn comm_spawn(
    command: LateStr,
    argv: Argv,
    maxprocs: Late<usize>,
    info: RootsInfo,
    root: Rank,
    comm: Ref<Comm>,
    intercomm: Out<Option<Arc<Comm>>>,
    codes: Array<Code>,
) -> Result<()> {
    let programs = || Ok(vec![program(command.get()?, Some(argv), maxprocs.get()?, info.get()?)]);
    report(comm.spawn(root, programs)?, intercomm, codes)
}

pub fn comm_spawn_multiple(
    count: Late<usize>,
    commands: Pointers<Str>,
    argvs: Pointers<Argv>,
    maxprocs: Array<usize>,
    infos: Array<Option<Ref<Info>>>,
    root: Rank,
    comm: Ref<Comm>,
    intercomm: Out<Option<Arc<Comm>>>,
    codes: Array<Code>,
) -> Result<()> {
    // `argvs` may be `MPI_ARGVS_NULL`.
    let program = |nth| Ok(program(commands.get(nth)?, argvs.get(nth).ok(), maxprocs.get(nth)?, infos.get(nth)?));
    report(comm.spawn(root, || (0..count.get()?).map(program).collect())?, intercomm, codes)
}

/// Every call gives the same handle, which the program frees once.
pub fn comm_get_parent(parent: Out<i64>) -> Result<()> {
    let known = |comm: Arc<Comm>| handle::existing(comm.identity(), c::COMM_NULL);
    parent.write(LIBRARY.parent.give(|parent| match parent {
        Parent::New(comm) => comm.encode(),
        Parent::Known(comm) => Ok(comm.upgrade().map_or(c::COMM_NULL.value(), known)),
    })?)
}

fn write_port_name(out: StrOut, name: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
    let capacity = c::MAX_PORT_NAME.value() as usize;
    out.write("", capacity)?;
    out.write(name()?, capacity).map(drop)
}

pub fn open_port(_: Option<Ref<Info>>, port_name: StrOut) -> Result<()> {
    write_port_name(port_name, || LIBRARY.ports.open(runtime().process).map(String::into_bytes))
}

pub fn close_port(port_name: Str) -> Result<()> {
    LIBRARY.ports.close(port_name.0)
}

pub fn comm_accept(port: LateStr, info: RootsInfo, root: Rank, comm: Ref<Comm>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    newcomm.write(comm.accept(&LIBRARY.ports, root, || Ok(info.get().and(port.get())?.0))?)
}

pub fn comm_connect(
    port: LateStr,
    info: RootsInfo,
    root: Rank,
    comm: Ref<Comm>,
    newcomm: Out<Arc<Comm>>,
) -> Result<()> {
    newcomm.write(comm.connect(root, || Ok((port.get()?.0, info.get()?.map(|info| info.share()))))?)
}

pub fn publish_name(service_name: Str, _: Option<Ref<Info>>, port_name: Str) -> Result<()> {
    names::publish(service_name.0, port_name.0)
}

pub fn unpublish_name(service_name: Str, _: Option<Ref<Info>>, port_name: Str) -> Result<()> {
    names::unpublish(runtime().process, service_name.0, port_name.0)
}

pub fn lookup_name(service_name: Str, _: Option<Ref<Info>>, port_name: StrOut) -> Result<()> {
    write_port_name(port_name, || names::look_up(runtime().process, service_name.0))
}

pub fn comm_disconnect(comm: InOut<Ref<Comm>>) -> Result<()> {
    let leaving = comm.freeable()?;
    ferry_core::attribute::delete_all(&leaving)?;
    leaving.disconnect()?;
    leaving.disown_requests();
    comm.free()
}

pub fn comm_join(fd: i32, intercomm: Out<Option<Arc<Comm>>>) -> Result<()> {
    ensure!(fd >= 0, Arg, "fd is {fd}: no descriptor is negative");
    // SAFETY: the number is not -1, and if nothing is open under it, copying it fails.
    let copy = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
    let socket = copy.map_err(|cause| error!(Arg, "fd is {fd}: {cause}"))?.into();
    let handler = LIBRARY.world().map_or_else(|_| Errhandler::initial(), |world| world.comm_self.handler().get());
    intercomm.write(dynamic::join(runtime(), &LIBRARY.ports, socket, handler)?)
}
