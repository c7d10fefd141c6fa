//! Reading and writing. One description covers every data access routine.

use std::sync::Arc;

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
}

impl File {
    pub async fn access(self: &Arc<Self>, access: Access) -> Result<Status> {
        self.start(access).1.await
    }

    /// Checks the arguments, and gives the access, to be polled at once: its first step moves the file pointer. It must
    /// run even if the arguments are refused, so that the other ranks of a collective call learn of that.
    fn start(self: &Arc<Self>, access: Access) -> (Result<()>, impl Future<Output = Result<Status>> + use<>) {
        let (file, call) = (self.clone(), (access.manner == Manner::Collective).then(|| self.comm.next_call()));
        let (position, job) = (access.position, self.check(access));
        (job.as_ref().map(drop).map_err(Clone::clone), async move {
            let len = match call {
                None => job.and_then(|job| file.claim(&job, position).and_then(|region| file.alone(job, region))),
                Some(call) => file.together(&Meeting::new(&file.comm, call), job, position).await,
            };
            len.map(|len| Status { len, ..Status::EMPTY }).map_err(|error| error.raised_on(file))
        })
    }

    /// For a nonblocking call. The access runs even if its arguments are refused.
    pub fn request(self: &Arc<Self>, access: Access) -> Result<Request> {
        let runner = if matches!(self.view().datarep, Datarep::User(_)) { Runner::Program } else { Runner::AnyThread };
        let (checked, operation) = self.start(access);
        let task = self.comm.endpoint().spawn(runner, operation);
        checked.and_then(|()| self.comm.request(task.into()))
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
        let status = self.comm.block_on(self.access(access))?;
        *self.split.lock() = Some((split, status));
        Ok(())
    }

    pub fn end(&self, split: Split) -> Result<Status> {
        let ended = self.split.lock().take_if(|(begun, _)| *begun == split);
        ended.map(|(_, status)| status).ok_or_else(|| error!(Io, "no split collective access of this kind has begun"))
    }

    fn check(&self, Access { direction, position, data, .. }: Access) -> Result<Job> {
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
        Ok(Job { direction, data, len, etypes: view.etypes_in(len)?, view })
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

    fn alone(&self, mut job: Job, mut region: Region) -> Result<usize> {
        let direction = job.direction;
        let (sieve, mut stream) = (Sieve::new(&self.disk, direction, &self.hints()), job.stream(INDEPENDENT_STAGE));
        self.disk.guarded(direction, region.span(), self.is_atomic(), || {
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

    async fn together(&self, meeting: &Meeting<'_>, job: Result<Job>, position: Position) -> Result<usize> {
        let claimed = match position {
            Position::Shared => self.claim_in_order(meeting, job).await,
            _ => job.and_then(|job| self.claim(&job, position).map(|region| (job, region))),
        };
        let hints = self.hints();
        let wish = claimed.as_ref().ok().map(|(job, region)| two_phase::wish(job, region, &hints, self.is_atomic()));
        let outcome = match two_phase::plan(meeting, wish).await? {
            two_phase::Plan::Fail => claimed.map(|_| 0),
            two_phase::Plan::Apart => claimed.and_then(|(job, region)| self.alone(job, region)),
            two_phase::Plan::Exchange { start } => {
                let (mut job, region) = claimed?;
                let exchange = Exchange { meeting, disk: &self.disk, hints, direction: job.direction };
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
