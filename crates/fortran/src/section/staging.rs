//! Gap-free copies of array sections. The copy for a request is written back when Fortran sees the request complete.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::Section;
use crate::abi::{MPI_ERR_NO_MEM, MPI_STATUS_IGNORE};
use crate::c::{self, Result};
use crate::call::Call;
use crate::conversion::{Conversion, Direction};
use crate::given::{Given, address_of};
use crate::handle::kinds::REQUEST;

struct Staged {
    section: Section,
    copy: Vec<u8>,
    direction: Direction,
}

// SAFETY: the standard lets any thread complete a request, and so touch its buffers.
unsafe impl Send for Staged {}

#[derive(Default)]
struct Waiting {
    buffers: Vec<Staged>,
    is_active: bool,
}

static BY_REQUEST: Mutex<BTreeMap<i32, Waiting>> = Mutex::new(BTreeMap::new());
/// Relaxed is enough: a thread that completes a request has synchronized with the one that made it.
static ANY_WAITING: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn any_waiting() -> bool {
    ANY_WAITING.load(Relaxed)
}

fn with_waiting<R>(work: impl FnOnce(&mut BTreeMap<i32, Waiting>) -> R) -> R {
    let mut by_request = BY_REQUEST.lock().unwrap_or_else(PoisonError::into_inner);
    let result = work(&mut by_request);
    ANY_WAITING.store(!by_request.is_empty(), Relaxed);
    crate::shortcut::set_open(by_request.is_empty());
    result
}

/// Opens the shortcut, unless a copy waits.
#[cold]
pub fn review() {
    with_waiting(|_| ());
}

impl Staged {
    /// The C library does it, since the section may lie on a GPU. An error has gone to its handler.
    fn copy(&mut self, is_write_back: bool) -> i32 {
        let Section { base, element_bytes, ref dimensions } = self.section;
        let outer = dimensions.iter().map(|dimension| [dimension.extent, dimension.stride]);
        let (shape, copy) = (Vec::from_iter([[element_bytes, 1]].into_iter().chain(outer)), self.copy.as_mut_ptr());
        // SAFETY: the program has passed the section, and the copy has room for all of it.
        unsafe {
            c::ferry_fortran_MPI_Section_copy(
                base.address(),
                shape.len() as i32,
                shape.as_ptr().cast(),
                copy,
                is_write_back.into(),
            )
        }
    }

    /// An output is read too, since the operation may fill only part of it.
    fn read(&mut self) -> Result<()> {
        c::check(self.copy(false))
    }

    fn write_back(&mut self) {
        if self.direction != Direction::In {
            self.copy(true);
        }
    }
}

/// Returns the address of the copy.
pub(super) fn stage(call: &mut Call, section: Section, direction: Direction) -> Result<i64> {
    let (bytes, mut copy) = ((section.elements() * section.element_bytes) as usize, Vec::new());
    copy.try_reserve_exact(bytes).map_err(|_| call.refuse(MPI_ERR_NO_MEM, "no memory to copy an array section"))?;
    copy.resize(bytes, 0);
    let mut staged = Staged { section, copy, direction };
    staged.read()?;
    let (address, request) = (address_of(staged.copy.as_mut_ptr()), call.new_request());
    let is_persistent = request.is_some() && call.routine.name.to_string_lossy().contains("_init");
    call.later(move |code| match request {
        Some(request) if code == 0 => with_waiting(|by_request| {
            let waiting = by_request.entry(request.read()).or_default();
            waiting.buffers.push(staged);
            waiting.is_active = !is_persistent;
        }),
        _ => staged.write_back(),
    });
    Ok(address)
}

/// Keeps the copies in step with the requests that this call is given.
#[cold]
pub fn watch_requests(call: &mut Call) -> Result<()> {
    if let Some(request) = call.new_request() {
        // Its handle may be that of an old request which C completed. That copy is dropped before a new one is added.
        call.first(move |code| {
            drop(with_waiting(|by_request| (code == 0).then(|| by_request.remove(&request.read()))))
        });
    }
    for (at, &conversion) in call.routine.conversions.iter().enumerate() {
        let count = match conversion {
            Conversion::HandleAt(_, Direction::Out) => 0,
            Conversion::Handle(kind) | Conversion::HandleAt(kind, _) if kind.is(&REQUEST) => 1,
            Conversion::Handles(kind, _, length) if kind.is(&REQUEST) => length.before(call)?,
            _ => 0,
        };
        call.given[at].integers(count).for_each(|place| watch(call, place));
    }
    Ok(())
}

fn watch(call: &mut Call, place: Given) {
    let (request, name) = (place.read::<i32>(), call.routine.name.to_bytes());
    let Some(mut waiting) = with_waiting(|by_request| by_request.remove(&request)) else { return };
    if name.starts_with(b"MPI_Start") && !waiting.is_active {
        waiting.buffers.iter_mut().for_each(|staged| _ = staged.read());
        waiting.is_active = true;
    } else if name == b"MPI_Request_free" && waiting.is_active && !is_complete(request) {
        // Nothing will say when the operation is done with the copy.
        return std::mem::forget(waiting);
    }
    call.later(move |_| {
        let is_freed = place.read::<i32>() != request;
        if waiting.is_active && (is_freed || is_complete(request)) {
            waiting.buffers.iter_mut().for_each(Staged::write_back);
            waiting.is_active = false;
        }
        if !is_freed {
            with_waiting(|by_request| by_request.insert(request, waiting));
        }
    });
}

fn is_complete(request: i32) -> bool {
    let mut flag = 0;
    // SAFETY: the status is ignored.
    unsafe { c::PMPI_Request_get_status(REQUEST.in_c(request), &mut flag, MPI_STATUS_IGNORE.in_c) };
    flag != 0
}
