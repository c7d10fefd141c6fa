//! The tool interface: events, and their one source. Every element is an `MPI_Count`, and no hint is acted on.

use ferry_core::tools::interface::event::{self, Callback, DroppedHandler, KINDS, Safety};
use ferry_core::tools::interface::{Id, item};

use super::prelude::*;
use super::tool::{INTERFACE, Length, Wanted, enumeration_of, give, give_index, give_text};

type OnEvent = unsafe extern "C-unwind" fn(Id, Id, i32, usize);
type OnFree = unsafe extern "C-unwind" fn(Id, i32, usize);
type OnDropped = unsafe extern "C-unwind" fn(u64, Id, i32, i32, usize);
type Hints = Option<Ref<Info>>;

const SOURCES: [(&str, &str); 1] = [("process", "All of this process's events, timed by the clock of MPI_Wtime.")];

enumeration!(Safety, ToolInvalid, {
    None = T_CB_REQUIRE_NONE,
    MpiRestricted = T_CB_REQUIRE_MPI_RESTRICTED,
    ThreadSafe = T_CB_REQUIRE_THREAD_SAFE,
    AsyncSignalSafe = T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
});

fn no_demands() -> i32 {
    c::T_CB_REQUIRE_NONE.value() as i32
}

pub fn t_source_get_num(count: Out<usize>) -> Result<()> {
    count.write(SOURCES.len())
}

pub fn t_source_get_info(
    index: i32,
    name: StrOut,
    name_len: Length,
    desc: StrOut,
    desc_len: Length,
    ordering: Wanted<i64>,
    ticks_per_second: Wanted<i64>,
    max_ticks: Wanted<i64>,
    info: Wanted<Arc<Info>>,
) -> Result<()> {
    let (title, description) = item(&SOURCES, index)?;
    give_text(name, name_len, title)?;
    give_text(desc, desc_len, description)?;
    give(ordering, c::T_SOURCE_ORDERED.value())?;
    give(ticks_per_second, event::TICKS_PER_SECOND)?;
    give(max_ticks, i64::MAX)?;
    give(info, Arc::default())
}

pub fn t_source_get_timestamp(index: i32, timestamp: Out<i64>) -> Result<()> {
    item(&SOURCES, index)?;
    timestamp.write(event::now())
}

pub fn t_event_get_num(count: Out<usize>) -> Result<()> {
    count.write(KINDS.len())
}

pub fn t_event_get_info(
    index: i32,
    name: StrOut,
    name_len: Length,
    verbosity: Wanted<i64>,
    datatypes: Array<i64>,
    displacements: Array<usize>,
    num_elements: Length,
    enumtype: Wanted<i64>,
    info: Wanted<Arc<Info>>,
    desc: StrOut,
    desc_len: Length,
    bind: Wanted<i64>,
) -> Result<()> {
    let kind = item(KINDS, index)?;
    if let Some(count) = num_elements {
        let room = kind.elements.len().min(count.read()?.max(0) as usize);
        if datatypes.check_room(room).is_ok() {
            datatypes.write((0..room).map(|_| c::COUNT.value()))?;
        }
        if displacements.check_room(room).is_ok() {
            displacements.write((0..room).map(|nth| nth * size_of::<i64>()))?;
        }
        count.write(kind.elements.len())?;
    }
    give_text(name, name_len, kind.name)?;
    give_text(desc, desc_len, kind.description)?;
    give(verbosity, c::T_VERBOSITY_USER_BASIC.value())?;
    give(enumtype, enumeration_of(kind.name))?;
    give(info, Arc::default())?;
    give(bind, c::T_BIND_NO_OBJECT.value())
}

pub fn t_event_get_index(name: Str, index: Out<usize>) -> Result<()> {
    give_index(KINDS, |kind| kind.name.as_bytes() == name.0, name, index)
}

pub fn t_event_handle_alloc(index: i32, _object: Pointer, _info: Hints, registration: Out<Id>) -> Result<()> {
    registration.write(INTERFACE.register(index)?)
}

pub fn t_event_handle_free(registration: Id, user_data: Address, function: Option<OnFree>) -> Result<()> {
    let user_data = user_data.get();
    // SAFETY: the program gave this function, for this data.
    let call = move |function: OnFree| unsafe { function(registration, no_demands(), user_data) };
    INTERFACE.unregister(registration, move || function.map_or((), call))
}

pub fn t_event_handle_set_info(registration: Id, _info: Hints) -> Result<()> {
    INTERFACE.check_registration(registration)
}

pub fn t_event_handle_get_info(registration: Id, info_used: Out<Arc<Info>>) -> Result<()> {
    INTERFACE.check_registration(registration)?;
    info_used.write(Arc::default())
}

pub fn t_event_register_callback(
    registration: Id,
    safety: Safety,
    _info: Hints,
    user_data: Address,
    function: Option<OnEvent>,
) -> Result<()> {
    let user_data = user_data.get();
    let callback = function.map(|function| {
        // SAFETY: the program gave this function, for this data.
        let call = move |instance, registration| unsafe { function(instance, registration, no_demands(), user_data) };
        Callback { call: Arc::new(call), user_data }
    });
    INTERFACE.set_callback(registration, safety, callback)
}

pub fn t_event_callback_set_info(registration: Id, _safety: Safety, info: Hints) -> Result<()> {
    t_event_handle_set_info(registration, info)
}

pub fn t_event_callback_get_info(registration: Id, _safety: Safety, info_used: Out<Arc<Info>>) -> Result<()> {
    t_event_handle_get_info(registration, info_used)
}

pub fn t_event_set_dropped_handler(registration: Id, function: Option<OnDropped>) -> Result<()> {
    let handler = function.map(|function| -> DroppedHandler {
        // SAFETY: the program gave this function, and the data with its callback.
        Arc::new(move |count, registration, data| unsafe { function(count, registration, 0, no_demands(), data) })
    });
    INTERFACE.set_dropped_handler(registration, handler)
}

pub fn t_event_read(instance: Id, index: i32, buffer: Address) -> Result<()> {
    buffer.write_bytes(&item(&INTERFACE.instance(instance)?.elements, index)?.to_ne_bytes())
}

pub fn t_event_copy(instance: Id, buffer: Address) -> Result<()> {
    let bytes: Vec<_> = INTERFACE.instance(instance)?.elements.into_iter().flat_map(i64::to_ne_bytes).collect();
    buffer.write_bytes(&bytes)
}

pub fn t_event_get_timestamp(instance: Id, timestamp: Out<i64>) -> Result<()> {
    timestamp.write(INTERFACE.instance(instance)?.timestamp)
}

pub fn t_event_get_source(instance: Id, source_index: Out<usize>) -> Result<()> {
    INTERFACE.instance(instance)?;
    source_index.write(0)
}
