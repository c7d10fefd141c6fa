//! Process creation and management.

use std::os::fd::BorrowedFd;

use ferry_core::dynamic::{self, Parent, Program, Spawned, names};
use ferry_core::object::Object;

use super::prelude::*;
use crate::handle;

type RootsInfo = Late<Option<Ref<Info>>>;

/// For a string that matters at the root alone.
fn text<'a>(pointer: Pointer) -> Result<&'a [u8]> {
    // SAFETY: where it is not null, the root passed a C string.
    Ok(unsafe { Str::from_c(pointer) }?.0)
}

/// For an array of pointers that matters at the root alone.
///
/// # Safety
/// Unless it is null, the array has that item.
unsafe fn item(array: Pointer, nth: usize) -> Result<Pointer> {
    // SAFETY: the caller's promise.
    Ok(Pointer { address: unsafe { array.non_null()?.address.cast::<*mut u8>().add(nth).read() }, ..array })
}

fn program(command: Pointer, argv: Pointer, most: usize, info: Option<Ref<Info>>) -> Result<Program> {
    // SAFETY: the root passed `MPI_ARGV_NULL` or strings that end with a null pointer.
    let arguments = unsafe { Str::list(argv.address.cast(), usize::MAX) };
    Ok(Program {
        command: [vec![text(command)?.into()], arguments].concat(),
        most,
        info: info.map(|info| info.share()),
    })
}

fn report(Spawned { children, counts }: Spawned, intercomm: Out<Option<Arc<Comm>>>, codes: Array<Code>) -> Result<()> {
    if !codes.is(c::ERRCODES_IGNORE) {
        let code = |has_started| if has_started { Code::Success } else { Class::Spawn.into() };
        codes.write(counts.into_iter().flat_map(|(asked, started)| (0..asked).map(move |nth| code(nth < started))))?;
    }
    intercomm.write(children.clone().ok()).and(children.map(drop))
}

pub fn comm_spawn(
    command: Pointer,
    argv: Pointer,
    maxprocs: Late<usize>,
    info: RootsInfo,
    root: Rank,
    comm: Ref<Comm>,
    intercomm: Out<Option<Arc<Comm>>>,
    codes: Array<Code>,
) -> Result<()> {
    report(comm.spawn(root, || Ok(vec![program(command, argv, maxprocs.get()?, info.get()?)?]))?, intercomm, codes)
}

pub fn comm_spawn_multiple(
    count: Late<usize>,
    commands: Pointer,
    argvs: Pointer,
    maxprocs: Array<usize>,
    infos: Array<Option<Ref<Info>>>,
    root: Rank,
    comm: Ref<Comm>,
    intercomm: Out<Option<Arc<Comm>>>,
    codes: Array<Code>,
) -> Result<()> {
    let program = |nth| {
        // SAFETY: the root's arrays have `count` items. `MPI_ARGVS_NULL` and `MPI_ARGV_NULL` are both null.
        let (command, argv) = unsafe { (item(commands, nth)?, item(argvs, nth).unwrap_or(argvs)) };
        program(command, argv, maxprocs.get(nth)?, infos.get(nth)?)
    };
    report(comm.spawn(root, || (0..count.get()?).map(program).collect())?, intercomm, codes)
}

/// Every call gives the same handle, which the program frees once.
pub fn comm_get_parent(parent: Out<i64>) -> Result<()> {
    let known = |comm: Arc<Comm>| handle::existing(comm.identity(), c::COMM_NULL);
    parent.write(dynamic::parent(|parent| match parent {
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
    write_port_name(port_name, || dynamic::open_port().map(String::into_bytes))
}

pub fn close_port(port_name: Str) -> Result<()> {
    dynamic::close_port(port_name.0)
}

pub fn comm_accept(port: Pointer, info: RootsInfo, root: Rank, comm: Ref<Comm>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    newcomm.write(comm.accept(root, || info.get().and(text(port)))?)
}

pub fn comm_connect(
    port: Pointer,
    info: RootsInfo,
    root: Rank,
    comm: Ref<Comm>,
    newcomm: Out<Arc<Comm>>,
) -> Result<()> {
    newcomm.write(comm.connect(root, || Ok((text(port)?, info.get()?.map(|info| info.share()))))?)
}

pub fn publish_name(service_name: Str, _: Option<Ref<Info>>, port_name: Str) -> Result<()> {
    names::publish(service_name.0, port_name.0)
}

pub fn unpublish_name(service_name: Str, _: Option<Ref<Info>>, port_name: Str) -> Result<()> {
    names::unpublish(service_name.0, port_name.0)
}

pub fn lookup_name(service_name: Str, _: Option<Ref<Info>>, port_name: StrOut) -> Result<()> {
    write_port_name(port_name, || names::look_up(service_name.0))
}

pub fn comm_disconnect(comm: InOut<Ref<Comm>>) -> Result<()> {
    let leaving = comm.freeable()?;
    ferry_core::attribute::delete_all(&leaving)?;
    leaving.disconnect()?;
    comm.free()
}

pub fn comm_join(fd: i32, intercomm: Out<Option<Arc<Comm>>>) -> Result<()> {
    ensure!(fd >= 0, Arg, "fd is {fd}: no descriptor is negative");
    // SAFETY: the number is not -1, and if nothing is open under it, copying it fails.
    let copy = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
    intercomm.write(dynamic::join(copy.map_err(|cause| error!(Arg, "fd is {fd}: {cause}"))?.into())?)
}
