//! The tool interface: control and performance variables. None is bound to an object.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ferry_core::tools::interface::performance::{Measure, Meter, VARIABLES};
use ferry_core::tools::interface::{Id, item};
use ferry_settings::{ALL as SETTINGS, Kind, Read, Row, Value};

use super::prelude::*;
use super::tool::{INTERFACE, Length, Wanted, enumeration_of, give, give_index, give_text};
use crate::abi::Constant;

/// The room that a text variable asks for, unless its value is longer.
const TEXT_ROOM: usize = 256;

enumeration!(Measure, ToolInvalidName, {
    Level = T_PVAR_CLASS_LEVEL, Counter = T_PVAR_CLASS_COUNTER, Aggregate = T_PVAR_CLASS_AGGREGATE,
});

fn datatype_of(setting: &Row) -> Constant {
    match setting.kind {
        Kind::Bytes { .. } | Kind::Time => c::UNSIGNED_LONG_LONG,
        Kind::Switch | Kind::Choice(_) => c::INT,
        Kind::Text => c::CHAR,
    }
}

/// Little-endian, so an int is the start of the number.
fn width(setting: &Row) -> usize {
    if datatype_of(setting) == c::INT { size_of::<i32>() } else { size_of::<u64>() }
}

fn read_number(buf: Address, width: usize) -> Result<u64> {
    let mut bytes = [0; size_of::<u64>()];
    bytes[..width].copy_from_slice(&buf.read_bytes(width)?);
    Ok(u64::from_le_bytes(bytes))
}

pub fn t_cvar_get_num(count: Out<usize>) -> Result<()> {
    count.write(SETTINGS.len())
}

pub fn t_cvar_get_info(
    index: i32,
    name: StrOut,
    name_len: Length,
    verbosity: Wanted<i64>,
    datatype: Wanted<i64>,
    enumtype: Wanted<i64>,
    desc: StrOut,
    desc_len: Length,
    bind: Wanted<i64>,
    scope: Wanted<i64>,
) -> Result<()> {
    let setting = item(SETTINGS, index)?;
    let unit = if setting.kind == Kind::Time { " In microseconds." } else { "" };
    let reach = match setting.read {
        Read::EachUse => c::T_SCOPE_LOCAL,
        Read::AtStart => c::T_SCOPE_READONLY,
        Read::ByCommand => c::T_SCOPE_CONSTANT,
    };
    give_text(name, name_len, setting.name)?;
    give_text(desc, desc_len, &format!("{}{unit}", setting.description))?;
    give(verbosity, c::T_VERBOSITY_USER_BASIC.value())?;
    give(datatype, datatype_of(setting).value())?;
    give(enumtype, enumeration_of(setting.name))?;
    give(bind, c::T_BIND_NO_OBJECT.value())?;
    give(scope, reach.value())
}

pub fn t_cvar_get_index(name: Str, index: Out<usize>) -> Result<()> {
    give_index(SETTINGS, |setting| setting.name.as_bytes() == name.0, name, index)
}

pub fn t_cvar_handle_alloc(index: i32, _object: Pointer, handle: Out<Id>, count: Out<usize>) -> Result<()> {
    let setting = item(SETTINGS, index)?;
    count.write(if setting.kind == Kind::Text { TEXT_ROOM.max(setting.text().len() + 1) } else { 1 })?;
    handle.write(INTERFACE.open_control(index)?)
}

pub fn t_cvar_handle_free(handle: InOut<Id>) -> Result<()> {
    INTERFACE.close_control(handle.read()?)?;
    handle.write(c::T_CVAR_HANDLE_NULL.value())
}

pub fn t_cvar_read(handle: Id, buf: Address) -> Result<()> {
    match INTERFACE.setting(handle)? {
        setting if setting.kind == Kind::Text => buf.write_bytes(&[setting.text().as_bytes(), b"\0"].concat()),
        setting => buf.write_bytes(&setting.number().to_le_bytes()[..width(setting)]),
    }
}

pub fn t_cvar_write(handle: Id, buf: LateStr) -> Result<()> {
    let setting = INTERFACE.setting(handle)?;
    let value = if setting.kind == Kind::Text {
        let Str(text) = buf.get()?;
        ensure!(
            text.len() < TEXT_ROOM,
            ToolInvalid,
            "buf holds {} bytes, and the limit is {}",
            text.len(),
            TEXT_ROOM - 1
        );
        Value::Text(OsStr::from_bytes(text).into())
    } else {
        Value::Number(read_number(buf.address()?, width(setting))?)
    };
    INTERFACE.write_setting(setting, value)
}

pub fn t_pvar_get_num(count: Out<usize>) -> Result<()> {
    count.write(VARIABLES.len())
}

pub fn t_pvar_get_info(
    index: i32,
    name: StrOut,
    name_len: Length,
    verbosity: Wanted<i64>,
    var_class: Wanted<Measure>,
    datatype: Wanted<i64>,
    enumtype: Wanted<i64>,
    desc: StrOut,
    desc_len: Length,
    bind: Wanted<i64>,
    readonly: Wanted<bool>,
    continuous: Wanted<bool>,
    atomic: Wanted<bool>,
) -> Result<()> {
    let variable = item(VARIABLES, index)?;
    let is_level = variable.measure == Measure::Level;
    give_text(name, name_len, variable.name)?;
    give_text(desc, desc_len, variable.description)?;
    give(verbosity, c::T_VERBOSITY_USER_BASIC.value())?;
    give(var_class, variable.measure)?;
    give(datatype, c::UNSIGNED_LONG_LONG.value())?;
    give(enumtype, c::T_ENUM_NULL.value())?;
    give(bind, c::T_BIND_NO_OBJECT.value())?;
    give(readonly, is_level)?;
    give(continuous, is_level)?;
    give(atomic, !is_level)
}

pub fn t_pvar_get_index(name: Str, var_class: Measure, index: Out<usize>) -> Result<()> {
    give_index(VARIABLES, |variable| variable.name.as_bytes() == name.0 && variable.measure == var_class, name, index)
}

pub fn t_pvar_session_create(session: Out<Id>) -> Result<()> {
    session.write(INTERFACE.create_session())
}

pub fn t_pvar_session_free(session: InOut<Id>) -> Result<()> {
    INTERFACE.free_session(session.read()?)?;
    session.write(c::T_PVAR_SESSION_NULL.value())
}

pub fn t_pvar_handle_alloc(session: Id, index: i32, _object: Pointer, handle: Out<Id>, count: Out<i32>) -> Result<()> {
    handle.write(INTERFACE.open_meter(session, index)?)?;
    count.write(1)
}

pub fn t_pvar_handle_free(session: Id, handle: InOut<Id>) -> Result<()> {
    INTERFACE.close_meter(session, handle.read()?)?;
    handle.write(c::T_PVAR_HANDLE_NULL.value())
}

fn on_one_or_all(session: Id, handle: Id, work: impl FnMut(&mut Meter) -> Result<()>) -> Result<()> {
    if handle as i64 == c::T_PVAR_ALL_HANDLES.value() {
        INTERFACE.with_all_meters(session, work)
    } else {
        INTERFACE.with_meter(session, handle, work)
    }
}

pub fn t_pvar_start(session: Id, handle: Id) -> Result<()> {
    on_one_or_all(session, handle, |meter| meter.set_started(true))
}

pub fn t_pvar_stop(session: Id, handle: Id) -> Result<()> {
    on_one_or_all(session, handle, |meter| meter.set_started(false))
}

pub fn t_pvar_reset(session: Id, handle: Id) -> Result<()> {
    on_one_or_all(session, handle, |meter| meter.write(0).map(drop))
}

pub fn t_pvar_read(session: Id, handle: Id, buf: Address) -> Result<()> {
    INTERFACE.with_meter(session, handle, |meter| buf.write_bytes(&meter.read().to_le_bytes()))
}

pub fn t_pvar_readreset(session: Id, handle: Id, buf: Address) -> Result<()> {
    ensure!(buf.get() != 0, ToolInvalid, "buf is a null pointer");
    INTERFACE.with_meter(session, handle, |meter| buf.write_bytes(&meter.write(0)?.to_le_bytes()))
}

pub fn t_pvar_write(session: Id, handle: Id, buf: Address) -> Result<()> {
    INTERFACE.with_meter(session, handle, |meter| meter.write(read_number(buf, size_of::<u64>())?).map(drop))
}
