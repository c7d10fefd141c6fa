//! Files: everything but reading and writing.

use ferry_core::error::Raises;
use ferry_core::file::{Mode, View, Whence};

use super::comm::hints;
pub use super::datarep::register_datarep;
use super::errhandler;
use super::prelude::*;
use crate::abi::Constant;

enumeration!(Whence, Arg, { Start = SEEK_SET, Current = SEEK_CUR, End = SEEK_END });

fn flags(mode: &mut Mode) -> [(Constant, &mut bool); 9] {
    [
        (c::MODE_RDONLY, &mut mode.read_only),
        (c::MODE_WRONLY, &mut mode.write_only),
        (c::MODE_RDWR, &mut mode.read_write),
        (c::MODE_CREATE, &mut mode.create),
        (c::MODE_EXCL, &mut mode.exclusive),
        (c::MODE_DELETE_ON_CLOSE, &mut mode.delete_on_close),
        (c::MODE_UNIQUE_OPEN, &mut mode.unique_open),
        (c::MODE_SEQUENTIAL, &mut mode.sequential),
        (c::MODE_APPEND, &mut mode.append),
    ]
}

impl Decode for Mode {
    fn decode(value: i64) -> Result<Mode> {
        let mut mode = Mode::default();
        flags(&mut mode).into_iter().for_each(|(flag, set)| *set = value & flag.value() != 0);
        ensure!(mode.encode()? == value, Amode, "it has a bit that is no mode of a file");
        mode.check()
    }
}

impl Encode for Mode {
    fn encode(mut self) -> Result<i64> {
        Ok(flags(&mut self).into_iter().filter(|(_, set)| **set).map(|(flag, _)| flag.value()).sum())
    }
}

pub fn file_open(
    comm: Ref<Comm>,
    name: Str,
    mode: Late<Mode>,
    info: Option<Ref<Info>>,
    file: Out<Option<Arc<File>>>,
) -> Result<()> {
    file.write(None)?;
    file.write(Some(comm.block_on(File::open(&LIBRARY.no_file, &comm, name.0, mode.get(), hints(&info)))?))
}

/// The handle is freed even if the last data could not be stored.
pub fn file_close(handle: InOut<Ref<File>>) -> Result<()> {
    let file = handle.freeable()?;
    let outcome = file.block_on(file.close());
    handle.free()?;
    outcome.map_err(|error| error.raised_on(file))
}

pub fn file_delete(name: Str, _info: Option<Ref<Info>>) -> Result<()> {
    File::delete(name.0)
}

pub fn file_set_size(file: Ref<File>, size: Late<usize>) -> Result<()> {
    file.block_on(file.set_size(size.get()))
}

pub fn file_preallocate(file: Ref<File>, size: Late<usize>) -> Result<()> {
    file.block_on(file.preallocate(size.get()))
}

pub fn file_get_size(file: Ref<File>, size: Out<usize>) -> Result<()> {
    size.write(file.size()?)
}

pub fn file_get_group(file: Ref<File>, group: Out<Arc<Group>>) -> Result<()> {
    group.write(file.group().clone())
}

pub fn file_get_amode(file: Ref<File>, mode: Out<Mode>) -> Result<()> {
    mode.write(file.mode())
}

pub fn file_set_info(file: Ref<File>, info: Option<Ref<Info>>) -> Result<()> {
    file.block_on(file.set_hints(hints(&info)))
}

pub fn file_get_info(file: Ref<File>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.write(file.hints_in_use())
}

pub fn file_set_view(
    file: Ref<File>,
    disp: i64,
    etype: Late<Ref<Type>>,
    filetype: Late<Ref<Type>>,
    datarep: Str,
    info: Option<Ref<Info>>,
) -> Result<()> {
    let at_shared_pointer = disp == c::DISPLACEMENT_CURRENT.value();
    let view = || {
        let disp =
            usize::decode(if at_shared_pointer { 0 } else { disp }).map_err(|error| error.argument("disp", disp))?;
        View::new(disp, etype.get()?.equivalent(), filetype.get()?.equivalent(), LIBRARY.datareps.named(datarep.0)?)
    };
    file.block_on(file.set_view(view(), at_shared_pointer, hints(&info)))
}

pub fn file_get_view(
    file: Ref<File>,
    disp: Out<usize>,
    etype: Out<Arc<Type>>,
    filetype: Out<Arc<Type>>,
    datarep: StrOut,
) -> Result<()> {
    let view = file.view();
    datarep.write(view.datarep.name(), c::MAX_DATAREP_STRING.size())?;
    disp.write(view.displacement)?;
    etype.write(view.etype.equivalent())?;
    filetype.write(view.filetype.equivalent())
}

pub fn file_get_type_extent(file: Ref<File>, datatype: Ref<Type>, extent: Out<isize>) -> Result<()> {
    extent.write(file.type_extent(&datatype)?)
}

pub fn file_get_byte_offset(file: Ref<File>, offset: usize, disp: Out<usize>) -> Result<()> {
    disp.write(file.view().byte_offset(offset)?)
}

pub fn file_seek(file: Ref<File>, offset: isize, whence: Whence) -> Result<()> {
    file.seek(offset, whence)
}

pub fn file_seek_shared(file: Ref<File>, offset: isize, whence: Late<Whence>) -> Result<()> {
    file.block_on(file.seek_shared(offset, whence.get()))
}

pub fn file_get_position(file: Ref<File>, offset: Out<usize>) -> Result<()> {
    offset.write(file.position()?)
}

pub fn file_get_position_shared(file: Ref<File>, offset: Out<usize>) -> Result<()> {
    offset.write(file.shared_position()?)
}

pub fn file_set_atomicity(file: Ref<File>, flag: bool) -> Result<()> {
    file.block_on(file.set_atomic(flag))
}

pub fn file_get_atomicity(file: Ref<File>, flag: Out<bool>) -> Result<()> {
    flag.write(file.is_atomic())
}

pub fn file_sync(file: Ref<File>) -> Result<()> {
    file.block_on(file.sync())
}

/// `MPI_FILE_NULL` has an error handler too.
fn owner(file: Option<Ref<File>>) -> Arc<dyn Raises> {
    file.map_or_else(|| LIBRARY.no_file.clone() as _, |file| file.share() as _)
}

pub fn file_set_errhandler(file: Option<Ref<File>>, errhandler: Ref<Errhandler>) -> Result<()> {
    owner(file).handler().set(errhandler.share())
}

pub fn file_get_errhandler(file: Option<Ref<File>>, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    errhandler.write(owner(file).handler().get())
}

pub fn file_call_errhandler(file: Option<Ref<File>>, errorcode: Code) -> Result<()> {
    errhandler::call_on::<File>(owner(file), errorcode)
}
