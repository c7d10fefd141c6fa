//! Control variables: the settings.

use ferry_settings::{ALL, Read, Row, Value};

use super::{Handles, Id, item};
use crate::ensure;
use crate::error::{Class, Result};
use crate::sync::Mutex;

static HANDLES: Mutex<Handles<&'static Row>> = Mutex::new(Handles::new(Class::ToolInvalidHandle));

pub fn open(index: i32) -> Result<Id> {
    Ok(HANDLES.lock().insert(item(ALL, index)?))
}

pub fn close(handle: Id) -> Result<()> {
    HANDLES.lock().remove(handle).map(drop)
}

pub fn setting(handle: Id) -> Result<&'static Row> {
    HANDLES.lock().get(handle).copied()
}

pub fn write(setting: &Row, value: Value) -> Result<()> {
    ensure!(matches!(setting.read, Read::EachUse), ToolCvarSetNever, "{} is set only by the environment", setting.name);
    ensure!(setting.set(value), ToolInvalid, "{} must be {}", setting.name, setting.kind.describe());
    super::reconfigure();
    Ok(())
}

pub(super) fn forget_all() {
    HANDLES.lock().live.clear();
}
