//! Control variables: the settings.

use ferry_settings::{ALL, Read, Row, Value};

use super::{Handles, Id, item};
use crate::error::{Class, Result};
use crate::sync::Mutex;
use crate::{ensure, progress};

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
    let takes_effect = match setting.read {
        Read::EachUse => true,
        Read::AtStart => progress::locked_if_started(|_| ()).is_none(),
        Read::ByCommand => false,
    };
    ensure!(takes_effect, ToolCvarSetNever, "{} is not read any more", setting.name);
    ensure!(setting.set(value), ToolInvalid, "{} must be {}", setting.name, setting.kind.describe());
    super::reconfigure();
    Ok(())
}

pub(super) fn forget_all() {
    HANDLES.lock().live.clear();
}
