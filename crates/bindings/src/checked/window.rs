//! Making, accessing and synchronising windows.

use ferry_core::error::Result;
use ferry_core::status::Rank;
use ferry_core::tools::check::{Effect, Lifetime, Lock, Operation, RemoteAccess, Synchronisation};
use ferry_core::types::Type;
use ferry_datatype::{Buffer, BuiltinOp, Predefined};

use super::{Call, session_of};
use crate::abi::c;
use crate::argument::{Address, Argument, Count, Decode, Pointer};
use crate::handle::Ref;
use crate::handle::kinds::{Comm, Group, Op, Window};

impl Call<'_> {
    pub(super) fn on_window(&mut self) -> Result<()> {
        let (name, stem) = (self.row.routine.name, self.row.stem);
        if self.has("comm") {
            return self.open();
        }
        let window = if stem == "win_free" { Ref::<Window>::decode(self.load("win")) } else { self.get("win") }?;
        if self.row.chapter == "window_access" {
            return self.access(&window);
        }
        let how = match stem {
            "win_attach" => return self.attach(&window),
            "win_detach" => {
                return self.at::<Address>("base").map(|base| self.checker.visit(name).detach(&window, base.get()));
            }
            "win_shared_query" => {
                let target = self.get::<Rank>("rank")?.below(window.group().size());
                if self.run() && self.load("size") > 0 {
                    self.checker.visit(name).share(&window, target);
                }
                return Ok(());
            }
            "win_test" if self.run() && self.has_acted() => Synchronisation::Wait,
            _ => match self.synchronisation(&window)? {
                Some(how) if !self.checker.is_idle_flush(&window, &how) => how,
                _ => return Ok(()),
            },
        };
        self.checker.visit(name).synchronise(&window, how, || self.code.is_some() || self.run());
        Ok(())
    }

    fn memory(&self, base: Address) -> Result<Buffer> {
        base.holding(self.get("size")?, Type::named(Predefined::Byte))
    }

    fn open(&mut self) -> Result<()> {
        let (comm, visit) = (self.get::<Ref<Comm>>("comm")?, self.checker.visit(self.row.routine.name));
        let exists = !self.has("base") || visit.exists(self.memory(self.at("base")?)?);
        if !self.run() {
            return Ok(());
        }
        let window = Ref::<Window>::decode(self.load("win"))?;
        let extent = window.own_extent();
        // SAFETY: it is where the window's memory starts.
        let base = unsafe { Address::from_c(Pointer { address: extent.base as *mut u8, ..self.pointer("win") }) }?;
        let memory = self.has("size").then(|| self.memory(base).ok()).flatten();
        visit.open(&window, &comm, memory, extent.unit);
        if !exists {
            visit.leave_unread(&window);
        }
        Ok(())
    }

    fn attach(&mut self, window: &Window) -> Result<()> {
        let (base, visit) = (self.at("base")?, self.checker.visit(self.row.routine.name));
        if visit.exists(self.memory(base)?) && self.run() {
            visit.attach(window, self.memory(base)?);
        }
        Ok(())
    }

    fn synchronisation(&self, window: &Window) -> Result<Option<Synchronisation>> {
        let target = match self.has("rank").then(|| self.get::<Rank>("rank")).transpose()? {
            Some(rank) if rank.below(window.group().size()).is_none() => return Ok(None),
            rank => rank.and_then(|rank| rank.below(usize::MAX)),
        };
        let assertions = if self.has("assert") { self.get("assert")? } else { 0_i64 };
        let group = || {
            let group = self.get::<Ref<Group>>("group")?;
            self.checker
                .check_sessions(self.row.routine.name, [&**group, window.group()].into_iter().filter_map(session_of));
            Result::<_>::Ok(group.share())
        };
        let lock = match self.has("lock_type") && self.raw("lock_type").0 == c::LOCK_EXCLUSIVE.value() {
            _ if assertions & c::MODE_NOCHECK.value() != 0 => Lock::Assumed,
            true => Lock::Exclusive,
            false => Lock::Shared,
        };
        Ok(Some(match self.row.stem {
            "win_fence" => Synchronisation::Fence { has_assertions: assertions != 0 },
            "win_post" => Synchronisation::Post(group()?),
            "win_start" => Synchronisation::Start(group()?),
            "win_complete" => Synchronisation::Complete,
            "win_wait" => Synchronisation::Wait,
            "win_lock" | "win_lock_all" => Synchronisation::Lock(target, lock),
            "win_unlock" | "win_unlock_all" => Synchronisation::Unlock(target),
            "win_flush" | "win_flush_all" => Synchronisation::Flush(target),
            "win_flush_local" | "win_flush_local_all" => Synchronisation::FlushLocal(target),
            "win_sync" => Synchronisation::Sync,
            "win_free" => Synchronisation::Free,
            _ => return Ok(None),
        }))
    }

    fn access(&mut self, window: &Window) -> Result<()> {
        let Some(target) = self.get::<Rank>("target_rank")?.below(window.group().size()) else { return Ok(()) };
        let is_single = self.has("datatype");
        let count = |name| if is_single { Ok(Count(1)) } else { self.get(name) };
        let datatype = |name| if is_single { "datatype" } else { name };
        let effect = match self.row.stem {
            "put" | "rput" => Effect::Write,
            "get" | "rget" => Effect::Read,
            _ if self.has("op") && self.get::<Ref<Op>>("op")?.builtin() == Some(BuiltinOp::NoOp) => Effect::Fetch,
            _ => Effect::Update,
        };
        let mut operation = Operation::default();
        let [reads, writes] = &mut operation.sides;
        if effect != Effect::Fetch {
            let origin = self.buffer("origin_addr", count("origin_count")?, datatype("origin_datatype"))?;
            if effect == Effect::Read { &mut writes.blocks } else { &mut reads.blocks }.push(origin);
        }
        // The standard lets the result replace the value to compare with.
        let is_replaced = self.has("compare_addr") && self.raw("compare_addr").0 == self.raw("result_addr").0;
        if self.has("compare_addr") && !is_replaced {
            reads.blocks.push(self.buffer("compare_addr", Count(1), "datatype")?);
        }
        if self.has("result_addr") {
            writes.blocks.push(self.buffer("result_addr", count("result_count")?, datatype("result_datatype"))?);
        }
        let (Count(count), map) =
            (count("target_count")?, self.get::<Ref<Type>>(datatype("target_datatype"))?.map().clone());
        operation.access = Some(RemoteAccess::new(window, target, self.get("target_disp")?, count, map, effect));
        (operation.lifetime, operation.session) = (Lifetime::Pending, session_of(window.group()));
        self.perform(operation, self.either(&["result_addr", "origin_addr"]).filter(|_| !is_replaced))
    }
}
