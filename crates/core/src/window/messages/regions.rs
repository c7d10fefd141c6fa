//! The memory that a member exposes, and what requests do to it.

use std::collections::BTreeMap;

use ferry_datatype::{BYTE, Buffer, BuiltinOp, Datatype, Reduction, Run, Shared, Side, Source, Stride, Target};

use super::record::{Action, Runs, Strip};
use crate::ensure;
use crate::error::Result;

/// So many runs take longer one by one than making a datatype for them does.
const MANY_RUNS: usize = 12;

#[derive(Default)]
pub(in crate::window) struct Regions {
    /// They do not overlap. By displacement. Only a dynamic window has more than one.
    filled: BTreeMap<usize, Shared>,
    /// How often no bytes are attached at a displacement, which may be within other memory.
    empty: BTreeMap<usize, usize>,
}

impl Regions {
    pub fn attach(&mut self, start: usize, memory: Shared) -> Result<()> {
        if memory.size() == 0 {
            *self.empty.entry(start).or_default() += 1;
            return Ok(());
        }
        if let Some((&other, region)) = self.filled.range(..start.saturating_add(memory.size())).next_back() {
            let apart = other + region.size() <= start;
            ensure!(apart, RmaAttach, "base is {start:#x}: it overlaps the memory attached at {other:#x}");
        }
        self.filled.insert(start, memory);
        Ok(())
    }

    /// Of several regions with one start, the empty ones go first. Gives the region, unless it is empty.
    pub fn detach(&mut self, start: usize) -> Result<Option<Shared>> {
        let Some(count) = self.empty.remove(&start) else {
            let region = self.filled.remove(&start);
            ensure!(region.is_some(), Base, "base is {start:#x}: nothing is attached there");
            return Ok(region);
        };
        self.empty.extend((count > 1).then_some((start, count - 1)));
        Ok(None)
    }

    /// The region that starts last at or before the run, and the run's place in it.
    #[inline(always)]
    fn region_of(&self, run: Run) -> Option<(&Shared, usize)> {
        let only = self.filled.first_key_value().filter(|_| self.filled.len() == 1);
        let (start, region) = only.or_else(|| self.filled.range(..=run.offset as usize).next_back())?;
        Some((region, (run.offset as usize).checked_sub(*start)?))
    }

    /// If it lies in one region.
    #[inline(always)]
    pub(super) fn find(&self, run: Run) -> Option<Target<'_>> {
        self.region_of(run).and_then(|(region, at)| region.target().any_bytes(at, run.len))
    }

    /// The memory of the runs, or else the first of them that is not exposed.
    pub(super) fn resolve(&self, runs: Runs<'_>) -> Result<Parts<'_>, Run> {
        let mut parts = Parts::default();
        match runs {
            Runs::None => {}
            Runs::One(run) => self.add_run(run, &mut parts)?,
            Runs::Strips(strips) => {
                for Strip(stride) in strips.iter().map(Strip::decode) {
                    match self.spaced(stride) {
                        Some(part) => parts.push(part),
                        None => stride.runs().try_for_each(|run| self.add_run(run, &mut parts))?,
                    }
                }
            }
        }
        Ok(parts)
    }

    fn add_run<'a>(&'a self, mut run: Run, parts: &mut Parts<'a>) -> Result<(), Run> {
        while run.len > 0 {
            let (region, at) = self.region_of(run).ok_or(run)?;
            let len = region.size().checked_sub(at).filter(|&left| left > 0).ok_or(run)?.min(run.len);
            parts.push(Part { region, at, len, layout: None });
            run = Run { offset: run.offset + len as isize, len: run.len - len };
        }
        Ok(())
    }

    /// If it has many runs, and all lie in one region.
    fn spaced(&self, stride: Stride) -> Option<Part<'_>> {
        let (region, at) = (stride.count >= MANY_RUNS).then(|| self.region_of(stride.run(0)))??;
        let layout = Datatype::hvector(stride.count, stride.len, stride.step, BYTE).ok()?;
        region.target().cast(at as isize, 1, &layout)?;
        Some(Part { region, at, len: layout.size(), layout: Some(layout) })
    }
}

/// `items` are bytes with no gaps.
#[inline(always)]
pub(super) fn apply(action: Action, data: Source<'_>, mut items: Target<'_>) {
    match action {
        _ if data.is_empty() => {}
        Action::Update { op, element } if op != BuiltinOp::Replace => {
            let reduction = Reduction::builtin(op, &element.into()).expect("the origin checked it");
            reduction.combine(data, Side::Left, None, items, 0);
        }
        Action::Swap if items.source().to_vec() != data.items(items.len()..data.len()).to_vec() => {}
        _ => items.copy_from(data),
    }
}

/// So many bytes of a region, which have gaps if there is a layout.
struct Part<'a> {
    region: &'a Shared,
    at: usize,
    len: usize,
    layout: Option<Datatype>,
}

impl Part<'_> {
    fn items(&self) -> Target<'_> {
        match &self.layout {
            Some(layout) => self.region.target().cast(self.at as isize, 1, layout).expect("it lies in the region"),
            None => self.region.target().items(self.at..self.at + self.len),
        }
    }
}

/// In the order of their packed data.
#[derive(Default)]
pub(super) struct Parts<'a> {
    list: Vec<Part<'a>>,
    pub len: usize,
}

impl<'a> Parts<'a> {
    fn push(&mut self, part: Part<'a>) {
        self.len += part.len;
        self.list.push(part);
    }

    /// For those of one run.
    pub fn each(&self) -> impl Iterator<Item = Shared> {
        self.list.iter().filter_map(|part| part.region.part(part.at, part.len))
    }

    pub fn gather(&self, mut into: Target<'_>) {
        self.list.iter().for_each(|part| into.split_off(part.len).copy_from(part.items().source()));
    }

    fn scatter(&self, data: Source<'_>) {
        let mut offset = 0;
        for part in &self.list {
            let len = part.len.min(data.len() - offset);
            part.items().copy_from(data.items(offset..offset + len));
            offset += len;
        }
    }

    pub fn apply(&self, action: Action, data: Source<'_>) {
        if data.is_empty() || matches!(action, Action::Copy | Action::Update { op: BuiltinOp::Replace, .. }) {
            return self.scatter(data);
        }
        // A run can end within an element, such as a pair with padding.
        let mut values = Buffer::scratch(self.len, BYTE).expect("there is memory for one record");
        self.gather(values.target());
        apply(action, data, values.target());
        self.scatter(values.source());
    }
}
