//! Collective buffering. The file is cut into windows, which are dealt out to the aggregators in turn. In each round,
//! every aggregator reads or writes one window, and trades its bytes with the ranks that they belong to.

use std::ops::Range;
use std::sync::Arc;

use ferry_datatype::{Buffer, Datatype, Shared, Stride, Target};
use ferry_engine::collective::Team;

use super::access::Job;
use super::agreement::{Meeting, room_for_rows, to_buffer, to_rows};
use super::disk::Disk;
use super::hints::Hints;
use super::region::{Region, Stretch};
use super::sieving::{Sieve, byte_room, placed};
use super::stream::Stream;
use super::{Direction, File};
use crate::ensure;
use crate::error::Result;

/// Runs this long are written as quickly by their own rank.
const LONG_RUN: usize = 256 << 10;
/// In place of a rank's next offset.
const FAILED: i64 = -1;
const FINISHED: i64 = i64::MAX;

/// What a rank says of collective buffering. The greatest wins.
#[derive(Clone, Copy)]
pub(super) enum Vote {
    Indifferent,
    For,
    Veto,
    Failed,
}

pub(super) enum Plan {
    /// Some rank has a bad argument.
    Fail,
    Apart,
    Exchange {
        start: isize,
    },
}

pub(super) fn wish(job: &Job, region: &Region, hints: &Hints, is_atomic: bool) -> (Range<isize>, Vote) {
    let switch = if job.direction == Direction::Read { hints.buffers_reads } else { hints.buffers_writes };
    let span = region.span();
    let vote = match () {
        () if is_atomic || !switch.is_on() || !region.is_ordered => Vote::Veto,
        () if span.len() > region.len && job.view.mean_run() < LONG_RUN => Vote::For,
        () => Vote::Indifferent,
    };
    (span, vote)
}

/// An exchange pays only where some rank has short runs, and the ranks' spans reach into each other.
pub(super) async fn plan(meeting: &Meeting<'_>, wish: Option<(Range<isize>, Vote)>) -> Result<Plan> {
    let (span, vote) = wish.unwrap_or((0..0, Vote::Failed));
    let mut wishes = meeting.gather([span.start as i64, span.end as i64, vote as i64]).await?;
    let winner = wishes.iter().map(|&[.., vote]| vote).max();
    wishes.retain(|[start, end, _]| start < end);
    wishes.sort_unstable();
    let interleave = wishes.array_windows().any(|[[_, end, _], [start, ..]]| start < end);
    Ok(match winner {
        Some(vote) if vote == Vote::Failed as i64 => Plan::Fail,
        Some(vote) if vote == Vote::For as i64 && interleave => Plan::Exchange { start: wishes[0][0] as isize },
        _ => Plan::Apart,
    })
}

pub(super) struct Exchange<'a> {
    pub meeting: &'a Meeting<'a>,
    pub file: &'a Arc<File>,
    pub hints: Hints,
    pub direction: Direction,
    pub is_in_background: bool,
}

/// This rank's data in another's window.
struct Share<'a> {
    aggregator: usize,
    strides: Vec<Stride>,
    data: Target<'a>,
}

/// Another's data in this rank's window.
struct Claim {
    rank: usize,
    strides: Vec<Stride>,
}

impl Exchange<'_> {
    /// A rank that fails says so in the next round, which ends the exchange. Only that rank returns the error.
    pub async fn run(&self, mut next: isize, mut region: Region, mut stream: Stream<'_>) -> Result<usize> {
        let (mut outcome, room) = match self.prepare(&mut region) {
            Ok(room) => (Ok(()), room),
            Err(error) => (Err(error), Buffer::default()),
        };
        // SAFETY: a round's messages touch different bytes of the window, unless the program has several ranks write the
        // same bytes of the file in one call, which leaves those undefined.
        #[allow(unsafe_code)]
        let room = unsafe { Shared::of_buffer(room) }.expect("bytes have no gaps");
        loop {
            let shares = outcome.and_then(|()| self.shares(next, &mut region, &mut stream));
            let mut rows = vec![[0, if shares.is_ok() { region.start() as i64 } else { FAILED }]; self.ranks()];
            shares.iter().flatten().for_each(|share| rows[share.aggregator][0] = share.strides.len() as i64);
            let rows = self.meeting.trade(rows).await?;
            let (shares, lowest) = (shares?, rows.iter().map(|&[_, next]| next).min().unwrap_or(FINISHED));
            if lowest == FAILED {
                return Ok(0);
            }
            let claims = self.trade_strides(&shares, &rows).await?;
            let taken = shares.iter().map(|share| share.data.len()).sum();
            outcome = self.round(shares, &claims, &room).await?;
            stream.advance(taken);
            if lowest == FINISHED {
                return outcome.and_then(|()| stream.finish());
            }
            next = lowest as isize;
        }
    }

    fn ranks(&self) -> usize {
        self.meeting.team.size()
    }

    fn aggregator_of(&self, window: usize) -> usize {
        window % self.hints.aggregators * self.ranks() / self.hints.aggregators
    }

    /// Ends a read where the file does, and returns the room for this rank's windows.
    fn prepare(&self, region: &mut Region) -> Result<Buffer> {
        if self.direction == Direction::Read {
            region.cut_at(self.file.disk.size()? as isize);
        }
        let aggregates = (0..self.hints.aggregators).any(|nth| self.aggregator_of(nth) == self.meeting.team.rank());
        byte_room(if aggregates { self.hints.window } else { 0 })
    }

    /// Takes this rank's data in the round that starts with the window that holds offset `next`.
    fn shares<'s>(&self, next: isize, region: &mut Region, stream: &'s mut Stream<'_>) -> Result<Vec<Share<'s>>> {
        let Hints { window, aggregators, .. } = self.hints;
        let mut chunk = if region.len > 0 { stream.pending()? } else { Target::default() };
        let (mut shares, limit) = (Vec::new(), next as usize / window + aggregators);
        while region.len > 0 && !chunk.is_empty() && region.start() as usize / window < limit {
            let nth = region.start() as usize / window;
            let end = isize::try_from((nth + 1) * window).unwrap_or(isize::MAX);
            let Stretch { strides, len } = region.stretch(chunk.len(), end);
            shares.push(Share { aggregator: self.aggregator_of(nth), strides, data: chunk.split_off(len) });
            region.advance(len);
        }
        Ok(shares)
    }

    async fn trade_strides(&self, shares: &[Share<'_>], rows: &[[i64; 2]]) -> Result<Vec<Claim>> {
        let team = &self.meeting.team;
        let claimants = rows.iter().enumerate().filter(|&(rank, row)| row[0] > 0 && rank != team.rank());
        let mut theirs = claimants
            .map(|(rank, &[count, _])| Ok((rank, room_for_rows::<4>(count as usize)?)))
            .collect::<Result<Vec<_>>>()?;
        let (own, others): (Vec<_>, Vec<_>) = shares.iter().partition(|share| share.aggregator == team.rank());
        let ours: Vec<_> =
            others.iter().map(|it| (it.aggregator, to_buffer(it.strides.iter().flat_map(stride_to_row)))).collect();
        let mut transfers: Vec<_> = theirs.iter_mut().map(|(rank, list)| team.receive(*rank, list.target())).collect();
        transfers.extend(ours.iter().map(|(aggregator, list)| team.send(*aggregator, list.source())));
        all_of(transfers).await?;
        let own = own.into_iter().map(|share| Claim { rank: team.rank(), strides: share.strides.clone() });
        let strides = |list| to_rows(list).into_iter().map(row_to_stride).collect();
        Ok(own.chain(theirs.iter().map(|(rank, list)| Claim { rank: *rank, strides: strides(list) })).collect())
    }

    /// The outer error is of the messages, and the inner one of the file.
    async fn round(&self, shares: Vec<Share<'_>>, claims: &[Claim], room: &Shared) -> Result<Result<()>> {
        let strides = || claims.iter().flat_map(|claim| &claim.strides);
        let start = strides().map(|stride| stride.offset).min().unwrap_or(0);
        let span = start..strides().map(|stride| stride.end()).max().unwrap_or(0);
        let window = room.part(0, span.len()).expect("the claims are in the window");
        let Self { hints, direction, is_in_background, .. } = *self;
        let (manner, bytes) = ((is_in_background, span.len()), window.clone());
        if direction == Direction::Read {
            let read =
                move |File { disk, .. }: &File| disk.guarded(direction, span, false, || read(disk, start, &bytes));
            let outcome = self.file.on_disk(manner, read).await;
            self.trade_data(shares, claims, start, &window).await.map(|()| outcome)
        } else {
            self.trade_data(shares, claims, start, &window).await?;
            let covered = covered(&span, strides());
            let write = move |File { disk, .. }: &File| {
                disk.guarded(direction, span, false, || write(disk, &hints, start, &covered, bytes.target()))
            };
            Ok(self.file.on_disk(manner, write).await)
        }
    }

    /// Each message goes straight between the window and the other rank's data.
    async fn trade_data(&self, shares: Vec<Share<'_>>, claims: &[Claim], start: isize, window: &Shared) -> Result<()> {
        let (team, reads) = (&self.meeting.team, self.direction == Direction::Read);
        let layouts = claims.iter().map(|claim| Datatype::of_strides(&claim.strides)).collect::<Result<Vec<_>, _>>()?;
        let places =
            claims.iter().zip(&layouts).map(|(claim, runs)| (claim.rank, placed(window.target(), start, runs), reads));
        let shares = shares.into_iter().map(|share| (share.aggregator, share.data, !reads));
        let (mut own, others): (Vec<_>, Vec<_>) = shares.chain(places).partition(|&(rank, ..)| rank == team.rank());
        let transfers = others.into_iter().map(|(rank, data, sends)| match sends {
            true => team.send(rank, data.into_source()),
            false => team.receive(rank, data),
        });
        let transfers = transfers.collect();
        if let [(_, data, _), (_, place, _)] = &mut own[..] {
            if reads { data.copy_from(place.source()) } else { place.copy_from(data.source()) }
        }
        all_of(transfers).await
    }
}

fn read(disk: &Disk, start: isize, window: &Shared) -> Result<()> {
    ensure!(window.size() == disk.read(start, window.target())?, Io, "the file shrank while it was read");
    Ok(())
}

fn write(disk: &Disk, hints: &Hints, start: isize, covered: &[Stride], window: Target<'_>) -> Result<()> {
    if covered.len() <= 1 {
        return disk.write(start, window.source());
    }
    let runs = Datatype::of_strides(covered)?;
    let mut packed = placed(window, start, &runs).source().packed_copy()?;
    let mut region = Region::new(0, runs, packed.len());
    Sieve::new(disk, Direction::Write, hints).transfer(&mut region, packed.target()).map(drop)
}

async fn all_of(transfers: Vec<impl Future<Output = Result<(), ferry_engine::Fault>>>) -> Result<()> {
    for transfer in transfers {
        transfer.await?;
    }
    Ok(())
}

fn stride_to_row(stride: &Stride) -> [i64; 4] {
    [stride.offset as i64, stride.len as i64, stride.count as i64, stride.step as i64]
}

fn row_to_stride([offset, len, count, step]: [i64; 4]) -> Stride {
    Stride { offset: offset as isize, len: len as usize, count: count as usize, step: step as isize }
}

/// The runs that some rank writes. Ranks may overlap, so adding up their lengths could hide a hole.
fn covered<'s>(span: &Range<isize>, strides: impl Iterator<Item = &'s Stride>) -> Vec<Stride> {
    let mut bits = vec![0_u64; span.len() / 64 + 1];
    for run in strides.flat_map(|stride| stride.runs()) {
        let first = (run.offset - span.start) as usize;
        mark(&mut bits, first..first + run.len);
    }
    let (mut runs, mut start, mut carry) = (Vec::new(), None, 0);
    for (nth, &word) in bits.iter().enumerate() {
        let mut edges = word ^ (word << 1 | carry);
        while edges != 0 {
            let edge = nth * 64 + edges.trailing_zeros() as usize;
            match start.take() {
                Some(first) => runs.push(Stride::once(span.start + first as isize, edge - first)),
                None => start = Some(edge),
            }
            edges &= edges - 1;
        }
        carry = word >> 63;
    }
    runs
}

fn mark(bits: &mut [u64], range: Range<usize>) {
    let (first, last) = (range.start / 64, range.end / 64);
    let (head, tail) = (!0 << (range.start % 64), !(!0 << (range.end % 64)));
    if first == last {
        bits[first] |= head & tail;
    } else {
        bits[first] |= head;
        bits[first + 1..last].fill(!0);
        bits[last] |= tail;
    }
}
