//! What the routines do under `mpiexec --check`: they describe each call to the checker, before and after they run.
//!
//! This works from the names of the parameters in `api/routines`, so no routine's body knows of it. A call whose
//! arguments make no sense runs unchecked, and its body raises the error.

mod collective;
mod message;
mod request;
mod window;

use std::sync::Arc;

use ferry_core::error::{Class, Code, Result};
use ferry_core::request::Request;
use ferry_core::status::Status;
use ferry_core::tools::check::{Checker, Lifetime, Meeting, Operation, Ran};
use ferry_datatype::Buffer;

pub use self::request::test_for_continuation;
use crate::LIBRARY;
use crate::abi::c;
use crate::argument::{Address, Argument, Count, Decode, Name, Pointer, Scalar, Source, StatusRef, Width};
use crate::entry::Routine;
use crate::handle::Ref;
use crate::handle::kinds::{Comm, Group, Type};

pub struct Row {
    pub routine: &'static Routine,
    pub chapter: &'static str,
    /// The name in small letters, as all its forms have it.
    pub stem: &'static str,
    /// The name of each, its kind if it is passed by value, and otherwise the width of its items.
    pub parameters: &'static [(&'static str, &'static str, Width)],
    /// Runs the routine itself.
    pub again: fn(&[i64]) -> i32,
}

struct Call<'a> {
    row: &'static Row,
    values: &'a mut [i64],
    checker: &'static Checker,
    /// Once the routine has run.
    code: Option<i32>,
}

pub fn call(row: &'static Row, values: &mut [i64]) -> i32 {
    let Some(checker) = LIBRARY.tools.checker().filter(|_| LIBRARY.is_running()) else { return (row.again)(values) };
    let (_presence, mut call) = (checker.presence(), Call { row, values, checker, code: None });
    let _ = match row.chapter {
        "p2p" | "probe" | "partitioned" => call.message(),
        "completion" | "request" => call.on_requests(),
        "collective" | "reduction" | "neighbor" => call.collective(),
        "window" | "window_access" | "window_epoch" => call.on_window(),
        "file_access" => call.file_access(),
        _ => call.other(),
    };
    call.code.unwrap_or_else(|| (row.again)(call.values))
}

fn session_of(group: &Group) -> Option<usize> {
    (group.size() > 0).then(|| group.session().map_or(0, |session| Arc::as_ptr(session).addr()))
}

impl Call<'_> {
    fn position(&self, name: &str) -> Option<usize> {
        self.row.parameters.iter().position(|parameter| parameter.0 == name)
    }

    fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The first of these names that it has.
    fn either(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.has(name))
    }

    fn raw(&self, name: &str) -> (i64, Name, Width) {
        let at = self.position(name).unwrap_or_else(|| panic!("{} has a parameter {name}", self.row.routine.name));
        (self.values[at], &self.row.parameters[at].0, self.row.parameters[at].2)
    }

    fn get<T: Argument<Scalar>>(&self, name: &str) -> Result<T> {
        let (value, name, _) = self.raw(name);
        // SAFETY: it is what the program passed.
        unsafe { T::from_c(Scalar { value, name }) }
    }

    fn pointer(&self, name: &str) -> Pointer {
        let (value, name, width) = self.raw(name);
        Pointer { address: value as *mut u8, width, name }
    }

    fn at<T: Argument<Pointer>>(&self, name: &str) -> Result<T> {
        // SAFETY: it is what the program passed, or what stands in for that.
        unsafe { T::from_c(self.pointer(name)) }
    }

    /// What a pointer to one integer or handle points to, or zero.
    fn load(&self, name: &str) -> i64 {
        // SAFETY: the program passed a place for one item.
        if self.has(name) { unsafe { self.pointer(name).value_or_zero() } } else { 0 }
    }

    fn set(&mut self, name: &str, value: i64) {
        self.position(name).into_iter().for_each(|at| self.values[at] = value);
    }

    fn buffer(&self, address: &str, count: Count, datatype: &str) -> Result<Buffer> {
        match count {
            Count(0) => Ok(Buffer::default()),
            _ => self.at::<Address>(address)?.holding(count, &*self.get::<Ref<Type>>(datatype)?),
        }
    }

    /// Returns whether it succeeded.
    fn run(&mut self) -> bool {
        *self.code.insert((self.row.again)(self.values)) == 0
    }

    /// Runs the routine with room for statuses, where the program has none. `read` is given them by index.
    fn run_with_statuses<R>(
        &mut self,
        count: usize,
        read: impl FnOnce(&Self, &dyn Fn(usize) -> Option<Status>) -> R,
    ) -> R {
        let (name, size) = (self.either(&["status", "array_of_statuses"]), c::F_STATUS_SIZE.size());
        let mut room: Vec<i32> = Vec::new();
        if let Some(name) = name.filter(|name| self.raw(name).0 == c::STATUS_IGNORE.value()) {
            room.resize(count.max(1) * size, 0);
            self.set(name, room.as_mut_ptr() as i64);
        }
        self.run();
        read(self, &|index| {
            let first = self.pointer(name?).non_null().ok()?;
            let status = Pointer { address: first.address.wrapping_add(index * size * size_of::<i32>()), ..first };
            // SAFETY: the routine has written this status.
            unsafe { StatusRef::from_c(status) }.and_then(StatusRef::read).ok()
        })
    }

    fn lifetime(&self) -> Lifetime {
        match self.row.routine.name {
            name if name.contains("_init") => Lifetime::Persistent,
            _ if self.has("request") => Lifetime::Pending,
            _ => Lifetime::Call,
        }
    }

    /// `written` names the buffer that it writes to.
    fn perform(&mut self, mut operation: Operation, written: Option<&str>) -> Result<()> {
        let written = written.filter(|_| !operation.sides[1].blocks.is_empty());
        operation.can_be_moved = written.is_some_and(|name| self.raw(name).0 != 0);
        let (wants_status, replaced) = (operation.receives.is_some(), self.load("request") as i32);
        self.checker.visit(self.row.routine.name).perform(operation, |shift| {
            written.into_iter().for_each(|name| self.set(name, self.raw(name).0.wrapping_add(shift as i64)));
            let status = match wants_status {
                true => self.run_with_statuses(1, |call, status| call.has_acted().then(|| status(0)).flatten()),
                false => self.run().then_some(None).flatten(),
            };
            let has_failed = self.code != Some(0);
            let request = Some(self.load("request")).filter(|_| !has_failed).and_then(|it| Request::decode(it).ok());
            let message = (self.has("message") && !self.has("buf") && !has_failed).then(|| self.load("message"));
            Ran { has_failed, was_refused: !self.has_acted(), status, request, replaced, message }
        });
        Ok(())
    }

    /// Whether the routine got as far as other ranks would notice.
    fn has_acted(&self) -> bool {
        match self.code.map(crate::codes::code_of) {
            Some(Code::Success) => !self.has("flag") || self.load("flag") != 0,
            code => {
                matches!(code, Some(Code::Class(Class::Truncate | Class::NotSame))) && self.lifetime() == Lifetime::Call
            }
        }
    }

    fn file_access(&mut self) -> Result<()> {
        if !self.has("count") {
            return Ok(());
        }
        let (mut operation, reads) = (Operation::default(), self.row.stem.contains("read"));
        operation.lifetime = self.lifetime();
        operation.sides[usize::from(reads)].blocks.push(self.buffer("buf", self.get("count")?, "datatype")?);
        self.perform(operation, Some("buf"))
    }

    /// For the routines of groups and communicators, and `MPI_File_open`.
    fn other(&mut self) -> Result<()> {
        let given = self.row.parameters.iter().zip(&*self.values).filter_map(|(&(_, kind, _), &value)| match kind {
            "comm" => session_of(Ref::<Comm>::decode(value).ok()?.group()),
            "group" => session_of(&*Ref::<Group>::decode(value).ok()?),
            _ => None,
        });
        self.checker.check_sessions(self.row.routine.name, given);
        match self.row.stem {
            "comm_free" => self.checker.forget(&*Ref::<Comm>::decode(self.load("comm"))?),
            // Their results depend on all members' arguments, so programs count on them as barriers.
            "comm_split" | "comm_split_type" | "file_open" => {
                let mut operation = Operation::default();
                operation.meeting = Some(Meeting::barrier(&*self.get::<Ref<Comm>>("comm")?));
                self.perform(operation, None)?;
            }
            _ => {}
        }
        Ok(())
    }
}
