//! The tool interface: starting and ending, enumerations and categories.

use ferry_core::session::ThreadLevel;
use ferry_core::tools::interface::category::{CATEGORIES, Category};
use ferry_core::tools::interface::event::KINDS;
use ferry_core::tools::interface::{Interface, item};

use super::prelude::*;

pub static INTERFACE: &Interface = &LIBRARY.tools.interface;

/// A query skips the outputs that are null.
pub type Wanted<T> = Option<Out<T>>;
pub type Length = Option<InOut<i32>>;

pub fn give<T: Encode>(place: Wanted<T>, value: T) -> Result<()> {
    place.map_or(Ok(()), |place| place.write(value))
}

/// Writes what fits, and says how much room all of it needs.
pub fn give_text(place: StrOut, len: Length, text: &str) -> Result<()> {
    let Some(len) = len else { return Ok(()) };
    if !place.is_null() {
        place.write(text, len.read()?.max(0) as usize)?;
    }
    len.write(text.len() + 1)
}

pub fn give_index<T>(items: &[T], is_it: impl Fn(&T) -> bool, name: Str, index: Out<usize>) -> Result<()> {
    index.write(items.iter().position(is_it).ok_or_else(|| error!(ToolInvalidName, "name is \"{}\"", name.lossy()))?)
}

pub fn t_init_thread(required: ThreadLevel, provided: Out<ThreadLevel>) -> Result<()> {
    INTERFACE.init();
    provided.write(required)
}

pub fn t_finalize() -> Result<()> {
    INTERFACE.finalize()
}

/// Each enumeration's name and items: those of the settings, then those of the events. A handle is a position plus one.
fn enumerations() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let of_settings = ferry_settings::ALL.iter().map(|setting| (setting.name, setting.kind.names()));
    of_settings.chain(KINDS.iter().map(|kind| (kind.name, kind.elements))).filter(|(_, items)| !items.is_empty())
}

/// The handle for the setting or event of this name.
pub fn enumeration_of(owner: &str) -> i64 {
    enumerations().position(|(name, _)| name == owner).map_or(c::T_ENUM_NULL.value(), |at| at as i64 + 1)
}

fn enumeration(handle: i64) -> Result<(&'static str, &'static [&'static str])> {
    let found = enumerations().zip(1..).find(|(_, number)| *number == handle);
    Ok(found.ok_or_else(|| error!(ToolInvalidHandle, "enumtype is {handle:#x}"))?.0)
}

pub fn t_enum_get_info(enumtype: i64, num: Wanted<usize>, name: StrOut, name_len: Length) -> Result<()> {
    let (text, items) = enumeration(enumtype)?;
    give(num, items.len())?;
    give_text(name, name_len, text)
}

pub fn t_enum_get_item(enumtype: i64, index: i32, value: Wanted<i32>, name: StrOut, name_len: Length) -> Result<()> {
    give_text(name, name_len, item(enumeration(enumtype)?.1, index)?)?;
    give(value, index)
}

pub fn t_category_get_num(count: Out<usize>) -> Result<()> {
    count.write(CATEGORIES.len())
}

fn category(index: i32) -> Result<&'static Category> {
    item(&CATEGORIES, index)
}

pub fn t_category_get_info(
    index: i32,
    name: StrOut,
    name_len: Length,
    desc: StrOut,
    desc_len: Length,
    num_cvars: Wanted<usize>,
    num_pvars: Wanted<usize>,
    num_categories: Wanted<usize>,
) -> Result<()> {
    let category = category(index)?;
    give_text(name, name_len, category.name)?;
    give_text(desc, desc_len, &category.description())?;
    give(num_cvars, category.controls.len())?;
    give(num_pvars, category.variables.len())?;
    give(num_categories, category.categories.len())
}

pub fn t_category_get_num_events(index: i32, count: Out<usize>) -> Result<()> {
    count.write(category(index)?.events.len())
}

pub fn t_category_get_index(name: Str, index: Out<usize>) -> Result<()> {
    give_index(&CATEGORIES, |category| category.name.as_bytes() == name.0, name, index)
}

pub fn t_category_get_cvars(index: i32, len: usize, indices: Array<usize>) -> Result<()> {
    indices.write(category(index)?.controls.iter().copied().take(len))
}

pub fn t_category_get_pvars(index: i32, len: usize, indices: Array<usize>) -> Result<()> {
    indices.write(category(index)?.variables.iter().copied().take(len))
}

pub fn t_category_get_events(index: i32, len: usize, indices: Array<usize>) -> Result<()> {
    indices.write(category(index)?.events.iter().copied().take(len))
}

pub fn t_category_get_categories(index: i32, len: usize, indices: Array<usize>) -> Result<()> {
    indices.write(category(index)?.categories.iter().copied().take(len))
}

/// The categories never change.
pub fn t_category_changed(update_number: Out<i32>) -> Result<()> {
    update_number.write(0)
}
