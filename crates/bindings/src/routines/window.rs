//! Making windows, and asking about them.

use ferry_core::attribute::{Cached, Key, Value};
use ferry_core::window::{Extent, Flavor};
use ferry_datatype::{Buffer, Predefined};

use super::attribute::Caches;
use super::comm::hints;
use super::prelude::*;
use crate::abi::Constant;

type Hints = Option<Ref<Info>>;
type Allocator = fn(usize, usize, Option<&Info>, &Comm) -> Result<Arc<Window>>;

/// A number of bytes, whose error class is `MPI_ERR_SIZE`.
pub struct Size(usize);

impl Decode for Size {
    fn decode(value: i64) -> Result<Self> {
        ensure!(value >= 0, Size, "it cannot be negative");
        Ok(Size(value as usize))
    }
}

pub struct Unit(usize);

impl Decode for Unit {
    fn decode(value: i64) -> Result<Self> {
        ensure!(value > 0, Disp, "it must be positive");
        Ok(Unit(value as usize))
    }
}

enumeration!(Flavor, RmaFlavor, {
    Created = WIN_FLAVOR_CREATE, Allocated = WIN_FLAVOR_ALLOCATE, Shared = WIN_FLAVOR_SHARED, Dynamic = WIN_FLAVOR_DYNAMIC,
});

impl Caches for Window {
    const PREDEFINED_KEYS: &[Constant] =
        &[c::WIN_BASE, c::WIN_SIZE, c::WIN_DISP_UNIT, c::WIN_CREATE_FLAVOR, c::WIN_MODEL];

    fn predefined_attribute(&self, key: Constant) -> Option<Value> {
        let Extent { base, size, unit } = self.own_extent();
        let value = match key {
            c::WIN_BASE => return Some(Value::Address(base)),
            c::WIN_SIZE => Value::address_sized(size as isize),
            c::WIN_DISP_UNIT => Value::int(unit.try_into().unwrap_or(c::UNDEFINED.value() as i32)),
            c::WIN_CREATE_FLAVOR => Value::int(self.flavor().encode().ok()? as i32),
            _ => Value::int(c::WIN_UNIFIED.value() as i32),
        };
        Some(self.attributes().keep(key.value() as Key, value))
    }
}

fn memory(base: Address, Size(size): Size) -> Result<Buffer> {
    let memory = base.holding(Count(size), &Type::predefined(Predefined::Byte));
    memory.map_err(|error| match error.is(Class::Count) {
        true => error!(Size, "size is {size}: that many bytes fit in no memory"),
        false => error!(Base, "base is {:#x}, where no memory can be, but size is {size}", base.get()),
    })
}

pub fn win_create(
    base: Address,
    size: Size,
    unit: Unit,
    info: Hints,
    comm: Ref<Comm>,
    win: Out<Arc<Window>>,
) -> Result<()> {
    win.write(Window::create(memory(base, size)?, unit.0, hints(&info), &comm)?)
}

fn allocate(
    how: Allocator,
    size: Size,
    unit: Unit,
    info: Hints,
    comm: &Comm,
    baseptr: Address,
    win: Out<Arc<Window>>,
) -> Result<()> {
    // A bad pointer must show before the other members have a window.
    baseptr.write_address(0)?;
    let window = how(size.0, unit.0, hints(&info), comm)?;
    baseptr.write_address(window.own_extent().base)?;
    win.write(window)
}

pub fn win_allocate(
    size: Size,
    unit: Unit,
    info: Hints,
    comm: Ref<Comm>,
    baseptr: Address,
    win: Out<Arc<Window>>,
) -> Result<()> {
    allocate(Window::allocate, size, unit, info, &comm, baseptr, win)
}

pub fn win_allocate_shared(
    size: Size,
    unit: Unit,
    info: Hints,
    comm: Ref<Comm>,
    baseptr: Address,
    win: Out<Arc<Window>>,
) -> Result<()> {
    allocate(Window::allocate_shared, size, unit, info, &comm, baseptr, win)
}

pub fn win_shared_query(
    win: Ref<Window>,
    rank: Rank,
    size: Out<usize>,
    disp_unit: Out<usize>,
    baseptr: Address,
) -> Result<()> {
    let extent = win.shared_query(rank)?;
    baseptr.write_address(extent.base)?;
    size.write(extent.size)?;
    disp_unit.write(extent.unit)
}

pub fn win_create_dynamic(info: Hints, comm: Ref<Comm>, win: Out<Arc<Window>>) -> Result<()> {
    win.write(Window::create_dynamic(hints(&info), &comm)?)
}

pub fn win_attach(win: Ref<Window>, base: Address, size: Size) -> Result<()> {
    win.attach(memory(base, size)?)
}

pub fn win_detach(win: Ref<Window>, base: Address) -> Result<()> {
    win.detach(base.get())
}

pub fn win_free(win: InOut<Ref<Window>>) -> Result<()> {
    win.freeable()?.free()?;
    win.free()
}

pub fn win_get_group(win: Ref<Window>, group: Out<Arc<Group>>) -> Result<()> {
    group.write(win.group().clone())
}

pub fn win_set_info(win: Ref<Window>, info: Hints) -> Result<()> {
    hints(&info).inspect(|info| win.set_hints(info));
    Ok(())
}

pub fn win_get_info(win: Ref<Window>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.write(win.hints_in_use())
}
