//! Where a call came from, and reports that say so.

use std::fmt::{Display, Write};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::post::wire;
use crate::process::Process;

/// Of one rank.
const MOST_REPORTS: usize = 32;

/// A call, in terms that other ranks understand.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// In the job.
    pub rank: usize,
    routine: [u8; 32],
    /// A hash of the file's path.
    module: u64,
    offset: usize,
}

wire!(Site { rank, routine, module, offset });

pub(super) struct Reports {
    process: &'static Process,
    pub faults: usize,
    /// The module and offset of each return address, or `None` within MPI's libraries.
    callers: FxHashMap<usize, Option<(u64, usize)>>,
    modules: FxHashMap<u64, String>,
    made: FxHashSet<(&'static str, Vec<Site>)>,
}

impl Reports {
    pub fn new(process: &'static Process) -> Self {
        let (faults, callers, modules, made) = Default::default();
        Self { process, faults, callers, modules, made }
    }

    /// For the calling thread.
    pub fn site_of(&mut self, routine: &str) -> Site {
        let mut locate = |address| {
            let (path, offset) = ferry_os::stack::place_in_program(address)?;
            let module = FxBuildHasher.hash_one(&path);
            self.modules.insert(module, path);
            Some((module, offset))
        };
        let caller = ferry_os::stack::find(|address| *self.callers.entry(address).or_insert_with(|| locate(address)));
        let ((module, offset), mut name, len) = (caller.unwrap_or_default(), [0; 32], routine.len().min(32));
        name[..len].copy_from_slice(&routine.as_bytes()[..len]);
        Site { rank: self.process.job.rank, routine: name, module, offset }
    }

    fn describe(&self, Site { routine, module, offset, .. }: Site) -> String {
        let place = self.modules.get(&module).map_or_else(
            || format!("offset {offset:#x} of another program"),
            |path| {
                let line = self.process.launcher.ask(|client| client.source_line(path, offset));
                line.ok().flatten().flatten().unwrap_or_else(|| format!("{path}+{offset:#x}"))
            },
        );
        format!("{}, from {place}", String::from_utf8_lossy(&routine).trim_end_matches('\0'))
    }

    /// A fault makes the job fail at its end. Each party comes with what it does, such as "reads them in".
    pub fn fault(&mut self, headline: impl Display, parties: &[(Site, &str)], advice: &'static str) {
        let lines = parties.iter().map(|&(site, _)| site).collect();
        self.faults += usize::from(self.tell(headline, parties, advice, lines));
    }

    /// It comes once for the first party's line.
    pub fn warning(&mut self, headline: impl Display, parties: &[(Site, &str)], advice: &'static str) {
        self.tell(format_args!("warning: {headline}"), parties, advice, vec![parties[0].0]);
    }

    /// Says each thing once for the same lines. Returns whether it was new.
    fn tell(
        &mut self,
        headline: impl Display,
        parties: &[(Site, &str)],
        advice: &'static str,
        mut lines: Vec<Site>,
    ) -> bool {
        lines.iter_mut().for_each(|site| site.rank = 0);
        lines.sort_by_key(|site| site.offset);
        if self.made.len() >= MOST_REPORTS {
            return self.faults == 0;
        }
        if !self.made.insert((advice, lines)) {
            return false;
        }
        let mut text = format!("--check: {headline}");
        for &(site, deed) in parties {
            let _ = write!(text, "\n  rank {} {deed} {}", site.rank, self.describe(site));
        }
        let last = if self.made.len() == MOST_REPORTS { "\n  this rank makes no more reports" } else { "" };
        self.process.launcher.warn(format_args!("{text}\n  {advice}{last}"));
        true
    }
}
