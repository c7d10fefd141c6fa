//! Reading and writing. One description covers every data access routine.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Buffer;
use ferry_engine::collective::Team;

use super::agreement::Meeting;
use super::region::Region;
use super::sieving::Sieve;
use super::stream::Stream;
use super::two_phase::{self, Exchange};
use super::view::View;
use super::{Datarep, File};
use crate::error::Result;
use crate::progress::Runner;
use crate::request::Request;
use crate::status::Status;
use crate::types::Type;
use crate::{ensure, error};

/// The stage for data with gaps or in another representation. A rank alone keeps it within the cache.
const INDEPENDENT_STAGE: usize = 1 << 20;
const COLLECTIVE_STAGE: usize = 16 << 20;
/// A local file takes so much in the time that another thread needs to wake.
const SHORT_ACCESS: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    At(isize),
    Individual,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Independent,
    /// At the shared pointer, the ranks' data comes in rank order.
    Collective,
}

pub struct Data {
    pub buffer: Buffer,
    pub datatype: Arc<Type>,
}

pub struct Access {
    pub direction: Direction,
    pub position: Position,
    pub manner: Manner,
    pub data: Result<Data>,
}

/// Which pair of routines a split collective belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Split(Direction, std::mem::Discriminant<Position>);

impl Split {
    pub fn new(direction: Direction, position: Position) -> Self {
        Self(direction, std::mem::discriminant(&position))
    }
}

/// An access whose arguments are good.
pub(super) struct Job {
    pub direction: Direction,
    pub data: Data,
    pub view: Arc<View>,
    /// In bytes of the file's representation.
    pub len: usize,
    etypes: usize,
    /// Whether the caller does not wait for it.
    pub is_in_background: bool,
}

impl File {
    /// For a blocking call.
    #[inline]
    pub fn access(self: &Arc<Self>, access: Access) -> Result<Status> {
        if access.manner == Manner::Collective {
            return self.block_on(self.start(access, false).1);
        }
        let (position, job) = (access.position, self.check(access, false));
        self.report(job.and_then(|job| self.claim(&job, position).and_then(|region| self.alone(job, region))))
    }

    fn report(self: &Arc<Self>, len: Result<usize>) -> Result<Status> {
        len.map(|len| Status { len, ..Status::EMPTY }).map_err(|error| error.raised_on(self.clone()))
    }

    /// Checks the arguments, and gives the access, to be polled at once: its first step moves the file pointer. It must
    /// run even if the arguments are refused, so that the other ranks of a collective call learn of that.
    fn start(
        self: &Arc<Self>,
        access: Access,
        is_in_background: bool,
    ) -> (Result<()>, impl Future<Output = Result<Status>> + use<>) {
        let (file, call) = (self.clone(), (access.manner == Manner::Collective).then(|| self.comm.next_call()));
        let (position, job) = (access.position, self.check(access, is_in_background));
        (job.as_ref().map(drop).map_err(Clone::clone), async move {
            let len = match call {
                None => file.apart(job.and_then(|job| file.claim(&job, position).map(|region| (job, region)))).await,
                Some(call) => Box::pin(file.together(&Meeting::new(&file.comm, call), job, position)).await,
            };
            file.report(len)
        })
    }

    /// For a nonblocking call. The access runs even if its arguments are refused.
    pub fn request(self: &Arc<Self>, access: Access) -> Result<Request> {
        let runner = if matches!(self.view().datarep, Datarep::User(_)) { Runner::Program } else { Runner::AnyThread };
        let (checked, operation) = self.start(access, runner == Runner::AnyThread);
        let task = self.comm.endpoint().spawn(runner, operation);
        checked.and_then(|()| self.comm.request(task.into()))
    }

    /// Does work on `len` bytes of the file. In the background, it goes to the clerk unless it is over at once.
    pub(super) async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        (is_in_background, len): (bool, usize),
        work: impl FnOnce(&File) -> T + Send + 'static,
    ) -> T {
        let is_brief = || len <= SHORT_ACCESS && self.disk.is_local() && !self.is_atomic() && self.clerk.is_idle();
        if !is_in_background || len == 0 || is_brief() {
            return work(self);
        }
        let file = self.clone();
        Box::pin(self.clerk.run(self.comm.runtime.progress, move || work(&file))).await
    }

    /// Polls an operation on this file in place.
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.comm.block_on(future)
    }

    /// Does the whole access, as the standard allows. If that fails, there is nothing to end.
    pub fn begin(self: &Arc<Self>, mut access: Access) -> Result<()> {
        let split = Split::new(access.direction, access.position);
        if self.split.lock().is_some() {
            access.data = Err(error!(Io, "a split collective access to this file has not ended"));
        }
        let status = self.access(access)?;
        *self.split.lock() = Some((split, status));
        Ok(())
    }

    pub fn end(&self, split: Split) -> Result<Status> {
        let ended = self.split.lock().take_if(|(begun, _)| *begun == split);
        ended.map(|(_, status)| status).ok_or_else(|| error!(Io, "no split collective access of this kind has begun"))
    }

    fn check(&self, Access { direction, position, data, .. }: Access, is_in_background: bool) -> Result<Job> {
        let (data, view) = (data?, self.view());
        self.mode.allows(direction)?;
        if position != Position::Shared {
            self.mode.allows_random_access()?;
        }
        if let Position::At(offset) = position {
            ensure!(offset >= 0, Arg, "offset is {offset}: it cannot be negative");
        }
        let len = view.datarep.size_of(data.buffer.source().count(), data.datatype.map())?;
        ensure!(len == 0 || direction == Direction::Read || !view.is_empty(), Arg, "the view has no room for data");
        Ok(Job { direction, data, len, etypes: view.etypes_in(len)?, view, is_in_background })
    }

    /// Finds the job's bytes, and moves the pointer past them, whether or not the file turns out to be that long.
    fn claim(&self, job: &Job, position: Position) -> Result<Region> {
        let past = |start: usize| job.region_at(start).map(|_| start + job.etypes);
        job.region_at(match position {
            Position::At(offset) => offset as usize,
            Position::Individual => {
                let mut pointer = self.pointer.lock();
                let next = past(*pointer)?;
                std::mem::replace(&mut *pointer, next)
            }
            Position::Shared => self.shared_pointer.update(past)?,
        })
    }

    async fn claim_in_order(&self, meeting: &Meeting<'_>, job: Result<Job>) -> Result<(Job, Region)> {
        let job = meeting.agree(job).await?;
        let counts = meeting.gather([job.etypes as i64]).await?;
        let sum =
            |ranks: usize| counts[..ranks].iter().fold(0_usize, |sum, [count]| sum.saturating_add(*count as usize));
        let past = |start: usize| {
            let end = start.checked_add(sum(counts.len())).filter(|&end| end <= isize::MAX as usize);
            end.ok_or_else(|| error!(Arg, "the data at position {start} lies beyond the largest offset"))
        };
        let start = meeting.led(|| self.shared_pointer.update(past)).await?;
        job.region_at(start + sum(meeting.team.rank())).map(|region| (job, region))
    }

    async fn apart(self: &Arc<Self>, claimed: Result<(Job, Region)>) -> Result<usize> {
        let (job, region) = claimed?;
        self.on_disk((job.is_in_background, region.span().len()), |file| file.alone(job, region)).await
    }

    fn alone(&self, mut job: Job, mut region: Region) -> Result<usize> {
        let (direction, span) = (job.direction, region.span());
        let is_one_run = region.len > 0 && !job.view.has_gaps() && !job.view.datarep.converts();
        if is_one_run && let Some(data) = job.data.buffer.target().bytes(0, region.len) {
            return self.disk.guarded(direction, span.clone(), self.is_atomic(), || match direction {
                Direction::Read => self.disk.read(span.start, data),
                Direction::Write => self.disk.write(span.start, data.source()).map(|()| region.len),
            });
        }
        let (sieve, mut stream) = (Sieve::new(&self.disk, direction, &self.hints()), job.stream(INDEPENDENT_STAGE));
        self.disk.guarded(direction, span, self.is_atomic(), || {
            while region.len > 0 {
                let chunk = stream.pending()?;
                let (wanted, moved) = (chunk.len(), sieve.transfer(&mut region, chunk)?);
                stream.advance(moved);
                if moved < wanted {
                    break;
                }
            }
            Ok(())
        })?;
        stream.finish()
    }

    async fn together(self: &Arc<Self>, meeting: &Meeting<'_>, job: Result<Job>, position: Position) -> Result<usize> {
        let claimed = match position {
            Position::Shared => self.claim_in_order(meeting, job).await,
            _ => job.and_then(|job| self.claim(&job, position).map(|region| (job, region))),
        };
        if !self.has_gaps.load(Relaxed) {
            return meeting.agree(self.apart(Ok(meeting.agree(claimed).await?)).await).await;
        }
        let hints = self.hints().aligned();
        let wish = claimed.as_ref().ok().map(|(job, region)| two_phase::wish(job, region, &hints, self.is_atomic()));
        let outcome = match two_phase::plan(meeting, wish).await? {
            two_phase::Plan::Fail => claimed.map(|_| 0),
            two_phase::Plan::Apart => self.apart(claimed).await,
            two_phase::Plan::Exchange { start } => {
                let (mut job, region) = claimed?;
                let Job { direction, is_in_background, .. } = job;
                let exchange = Exchange { meeting, file: self, hints, direction, is_in_background };
                exchange.run(start, region, job.stream(COLLECTIVE_STAGE)).await
            }
        };
        meeting.agree(outcome).await
    }
}

impl Job {
    fn region_at(&self, position: usize) -> Result<Region> {
        self.view.region(position, self.len)
    }

    fn stream(&mut self, stage_len: usize) -> Stream<'_> {
        Stream::new(&mut self.data, &self.view.datarep, self.direction, self.len, stage_len)
    }
}
