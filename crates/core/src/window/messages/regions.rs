//! The memory that a member exposes, and what requests do to it.

use std::collections::BTreeMap;

use ferry_datatype::{BYTE, Buffer, BuiltinOp, Reduction, Run, Shared, Side, Source, Target};
use smallvec::SmallVec;

use super::record::{Action, Strip};
use crate::ensure;
use crate::error::Result;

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

    /// Of several regions with one start, the empty ones go first.
    pub fn detach(&mut self, start: usize) -> Result<()> {
        match self.empty.remove(&start) {
            Some(1) => {}
            Some(count) => _ = self.empty.insert(start, count - 1),
            None => {
                ensure!(self.filled.remove(&start).is_some(), Base, "base is {start:#x}: nothing is attached there");
            }
        }
        Ok(())
    }

    /// The memory of the strips, or else the first run of them that is not exposed.
    #[inline(always)]
    pub(super) fn resolve(&self, strips: &[Strip]) -> Result<Parts<'_>, Run> {
        let mut parts = Parts::default();
        for strip in strips {
            for mut run in strip.runs() {
                while run.len > 0 {
                    let (start, region) = self.filled.range(..=run.offset as usize).next_back().ok_or(run)?;
                    let at = run.offset as usize - start;
                    let len = region.size().checked_sub(at).filter(|&left| left > 0).ok_or(run)?.min(run.len);
                    parts.list.push((region, at, len));
                    (parts.len, run) = (parts.len + len, Run { offset: run.offset + len as isize, len: run.len - len });
                }
            }
        }
        Ok(parts)
    }
}

/// Ranges of regions, in the order of their packed data.
#[derive(Default)]
pub(super) struct Parts<'a> {
    list: SmallVec<[(&'a Shared, usize, usize); 1]>,
    pub len: usize,
}

impl<'a> Parts<'a> {
    pub fn each(&self) -> impl Iterator<Item = Shared> {
        self.list.iter().filter_map(|&(region, at, len)| region.part(at, len))
    }

    /// If they are one range of host memory.
    pub fn dense(&self) -> Option<Target<'a>> {
        let [(region, at, len)] = self.list[..] else { return None };
        region.target().bytes(at, len)
    }

    #[inline]
    pub fn gather(&self, mut into: Target<'_>, mut offset: usize) {
        for &(region, at, len) in &self.list {
            into.unpack_from(offset, region.source().items(at..at + len));
            offset += len;
        }
    }

    fn scatter(&self, data: Source<'_>) {
        let mut offset = 0;
        for &(region, at, len) in &self.list {
            let len = len.min(data.len() - offset);
            data.pack_into(offset, region.target().items(at..at + len));
            offset += len;
        }
    }

    pub fn apply(&self, action: Action, data: Source<'_>) {
        match action {
            _ if data.is_empty() => {}
            Action::Copy | Action::Update { op: BuiltinOp::Replace, .. } => self.scatter(data),
            Action::Update { op, element } => {
                self.combine(&Reduction::builtin(op, &element.into()).expect("the origin checked it"), data)
            }
            _ => {
                let (old, new) = (self.copy().to_vec(), data.to_vec());
                if old == new[self.len..] {
                    self.scatter(data);
                }
            }
        }
    }

    fn combine(&self, reduction: &Reduction, data: Source<'_>) {
        if let [(region, at, _)] = self.list[..] {
            return reduction.combine(data, Side::Left, None, region.target(), at);
        }
        // A run can end within an element, such as a pair with padding.
        let mut values = self.copy();
        reduction.combine(data, Side::Left, None, values.target(), 0);
        self.scatter(values.source());
    }

    fn copy(&self) -> Buffer {
        let mut values = Buffer::scratch(self.len, BYTE).expect("there is memory for one record");
        self.gather(values.target(), 0);
        values
    }
}
