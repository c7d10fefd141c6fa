//! Control variables: the settings.

use ferry_settings::{ALL, Read, Row, Value};

use super::{Id, Interface, item};
use crate::ensure;
use crate::error::Result;

impl Interface {
    pub fn open_control(&self, index: i32) -> Result<Id> {
        Ok(self.controls.lock().insert(self.new_id(), item(ALL, index)?))
    }

    pub fn close_control(&self, handle: Id) -> Result<()> {
        self.controls.lock().remove(handle).map(drop)
    }

    pub fn setting(&self, handle: Id) -> Result<&'static Row> {
        self.controls.lock().get(handle).copied()
    }

    pub fn write_setting(&'static self, setting: &Row, value: Value) -> Result<()> {
        ensure!(
            matches!(setting.read, Read::EachUse),
            ToolCvarSetNever,
            "{} is set only by the environment",
            setting.name
        );
        ensure!(setting.set(value), ToolInvalid, "{} must be {}", setting.name, setting.kind.describe());
        self.reconfigure();
        Ok(())
    }
}
