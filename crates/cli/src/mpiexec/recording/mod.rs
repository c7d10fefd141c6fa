//! `--profile` and `--trace`. The ranks write to memory that mpiexec owns, and it reports on that once they are gone.
//! On other hosts an agent owns the memory, and sends what it holds to mpiexec at the end.

mod page;
mod profile;
mod table;
mod trace;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;

use ferry_record::Reader;

use super::diagnosis::name_ranks;
use super::plan::{Plan, Share};
use super::say;
use super::signals;
use crate::failure::{Context, Failure, Result};
use profile::Profile;

/// Unless the user chooses, the ranks share this many events, within the bounds below. Perfetto opens as many with ease.
const EVENTS_OF_JOB: usize = 2_000_000;
const FEWEST_EVENTS: usize = 1000;
const MOST_EVENTS: usize = 250_000;

/// What the command line asks for.
#[derive(Debug, Default)]
pub struct Wishes {
    pub table: bool,
    pub page: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub events: Option<usize>,
}

pub struct Recording {
    reader: Rc<Reader>,
    table: bool,
    page: Option<Destination>,
    trace: Option<Destination>,
    /// The process that reports, of the two that mpiexec becomes.
    owner: u32,
}

impl Recording {
    /// Tells the plan's ranks where to record. What can go wrong does so now, before the job has run.
    pub fn prepare(wishes: Wishes, plan: &mut Plan) -> Result<Option<Self>> {
        wishes.check(plan.size)?;
        let Some(reader) = wishes.make_record(plan)? else { return Ok(None) };
        let page = wishes.page.map(Destination::open).transpose()?;
        let trace = wishes.trace.map(Destination::open).transpose()?;
        if page.as_ref().zip(trace.as_ref()).is_some_and(|(page, trace)| page.identity == trace.identity) {
            return Err(Failure::usage("--profile-page and --trace name the same file"));
        }
        Ok(Some(Self { reader, table: wishes.table, page, trace, owner: std::process::id() }))
    }

    /// Takes the job's outcome, and gives mpiexec's.
    pub fn report(self, plan: &Plan, outcome: Result<u8>) -> Result<u8> {
        if std::process::id() != self.owner {
            return outcome;
        }
        // A long trace may be interrupted like any other work.
        signals::unblock_all();
        let end = ferry_record::now();
        let missing: Vec<_> =
            (0..plan.size).filter(|&rank| plan.share == Share::Nothing && !self.reader.is_imported(rank)).collect();
        if !missing.is_empty() {
            say(&format!("no record came from {}", name_ranks(&missing)));
        }
        let written = match Profile::read(&self.reader, plan, end).context("cannot read the record") {
            Ok(Some(profile)) => vec![self.write_profile(&profile), self.write_trace(plan, &profile, end)],
            Ok(None) if missing.len() == plan.size => Vec::new(),
            Ok(None) => {
                say("no rank called MPI, so there is no profile or trace");
                Vec::new()
            }
            Err(failure) => vec![Err(failure)],
        };
        let failures = written.into_iter().filter_map(Result::err).inspect(|failure| say(&failure.message)).count();
        outcome.map(|code| code.max((failures > 0).into()))
    }

    fn write_profile(&self, profile: &Profile) -> Result<()> {
        if self.table {
            let _ = io::stderr().write_all(table::text(profile).as_bytes());
        }
        self.page.iter().try_for_each(|page| page.fill(|out| page::write(profile, out)))
    }

    fn write_trace(&self, plan: &Plan, profile: &Profile, end: u64) -> Result<()> {
        let Some(destination) = &self.trace else { return Ok(()) };
        let lost = destination.fill(|out| trace::write(&self.reader, plan, profile, end, out))?;
        if lost > 0 {
            say(&format!("the trace lacks {lost} early events, for which there was no room; see --trace-events"));
        }
        Ok(())
    }
}

impl Wishes {
    /// Tells the plan's ranks where to record. `None` if nothing is wished for.
    pub fn make_record(&self, plan: &mut Plan) -> Result<Option<Rc<Reader>>> {
        if self.table || self.page.is_some() || self.trace.is_some() {
            let reader = Reader::create(plan.size, self.events_per_rank(plan.size));
            let reader = plan.record.insert(reader.context("cannot make the memory for recording")?.into());
            for program in &mut plan.programs {
                program.variables.insert(ferry_record::VARIABLE.into(), reader.address().into());
            }
        }
        Ok(plan.record.clone())
    }

    fn events_per_rank(&self, ranks: usize) -> u32 {
        let default = (EVENTS_OF_JOB / ranks).clamp(FEWEST_EVENTS, MOST_EVENTS);
        self.trace.as_ref().map_or(0, |_| self.events.unwrap_or(default) as u32)
    }

    fn check(&self, ranks: usize) -> Result<()> {
        let events = match (&self.trace, self.events) {
            (None, None) => return Ok(()),
            (None, Some(_)) => return Err(Failure::usage("--trace-events needs --trace FILE")),
            (Some(_), _) => self.events_per_rank(ranks),
        };
        let needed = Reader::footprint(ranks, events);
        if needed > ferry_os::host_memory() as u64 / 2 {
            let (needed, limit) = (table::bytes(needed), "over half of this host's memory; lower --trace-events");
            return Err(Failure::usage(format!("a trace of {events} events a rank may take {needed}, {limit}")));
        }
        Ok(())
    }
}

/// A file that is opened early, and keeps its contents until there are new ones.
struct Destination {
    path: PathBuf,
    file: File,
    identity: (u64, u64),
}

impl Destination {
    fn open(path: PathBuf) -> Result<Self> {
        let opened = File::options().write(true).create(true).truncate(false).open(&path);
        let described = opened.and_then(|file| Ok((file.metadata()?, file)));
        let (facts, file) = described.context(format_args!("cannot write {}", path.display()))?;
        Ok(Self { path, file, identity: (facts.dev(), facts.ino()) })
    }

    fn fill<T>(&self, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<T>) -> Result<T> {
        let attempt = || -> io::Result<T> {
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
            }
            let mut out = BufWriter::with_capacity(1 << 20, &self.file);
            let result = write(&mut out)?;
            out.flush().map(|()| result)
        };
        attempt().context(format_args!("cannot write {}", self.path.display()))
    }
}
