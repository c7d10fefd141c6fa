//! Buffers in flight: who else uses them, and whether the program touches them.
//!
//! A pending operation writes to a stage, which is copied out when the program completes it. Until then nothing at all
//! may touch the program's buffer, so a change is the program's, and a memory tool can be told to watch it.

use ferry_datatype::{Buffer, Memory, Source};
use ferry_engine::checksum;
use ferry_os::memory_tools;

use super::footprint::{Footprint, Index};
use super::post::Span;
use super::{Budget, Operation, State, Visit};

/// All stages of a rank together.
const MOST_STAGED: usize = 256 << 20;
/// Around a stage's data, for a user's reduction that assigns whole structs. It also keeps the alignment.
const MARGIN: isize = 256;
/// Fills the buffer of a pending one-sided read, so that an early load gives no plausible value.
const POISON: u8 = 0xfe;

pub(super) struct InFlight {
    /// The serials of the active operations that read, and that write.
    claims: [Index<u64>; 2],
    staged: usize,
    /// Those of operations that were never completed.
    pub abandoned: Vec<Stage>,
    budget: Budget,
}

impl InFlight {
    pub fn new() -> Self {
        Self { claims: Default::default(), staged: 0, abandoned: Vec::new(), budget: Budget::full() }
    }
}

/// What an operation reads, or what it writes.
#[derive(Default)]
pub struct Side {
    pub blocks: Vec<Buffer>,
    pub(super) footprint: Footprint,
    /// Of the blocks when the operation began, if they are to stay so.
    checksum: Option<u64>,
    is_hidden: bool,
}

pub(super) struct Stage {
    bytes: Buffer,
    /// The address that its first byte stands for.
    start: isize,
}

impl Stage {
    /// From an address of the program's to the stage's.
    pub fn shift(&self) -> isize {
        (self.bytes.source().base().addr() as isize).wrapping_sub(self.start)
    }

    fn offset_of(&self, block: Source<'_>) -> isize {
        (block.base().addr() as isize).wrapping_sub(self.start)
    }
}

impl Side {
    pub(super) fn len(&self) -> usize {
        self.blocks.iter().map(Buffer::len).sum()
    }

    fn is_on_host(&self) -> bool {
        self.blocks.iter().all(|block| block.source().memory() == Memory::Host)
    }

    /// The checker leaves a device's memory alone. And a program may name more than it has, or free a buffer too soon.
    pub(super) fn can_be_read(&self) -> bool {
        let Span { start, end } = self.footprint.bounds;
        self.is_on_host() && ferry_os::is_mapped(start as usize..end as usize)
    }

    fn sum(&self) -> u64 {
        self.blocks.iter().fold(0, |sum: u64, block| sum.rotate_left(7) ^ checksum(block.source()))
    }

    fn runs(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.footprint.runs.iter().map(|run| run.start as usize..run.end as usize)
    }

    pub(super) fn stop_watching(&mut self) {
        self.checksum = None;
        if std::mem::take(&mut self.is_hidden) {
            self.runs().for_each(memory_tools::reveal);
        }
    }
}

fn bytes(span: &Span) -> String {
    format!("{} bytes at {:#x}", span.len(), span.start)
}

const DEEDS: [&str; 2] = ["reads them in", "writes them in"];

impl State {
    /// Checks the buffers of one call against each other. Returns whether they are sound.
    pub(super) fn survey(&mut self, operation: &mut Operation) -> bool {
        let [reads, writes] = &mut operation.sides;
        let (site, twice);
        (site, reads.footprint) = (operation.site, Footprint::of_blocks(&reads.blocks, usize::MAX).0);
        (writes.footprint, twice) = Footprint::of_blocks(&writes.blocks, usize::MAX);
        let shared = reads.footprint.overlap(&writes.footprint);
        if let Some(twice) = &twice {
            let advice = "a receive's datatype and displacements must not name any byte twice";
            self.reports.fault(format_args!("{} are written twice", bytes(twice)), &[(site, DEEDS[1])], advice);
        }
        if let Some(shared) = &shared {
            let advice = "use separate buffers, or where the routine has it, MPI_IN_PLACE or MPI_Sendrecv_replace";
            let headline = format_args!("{} are in both the input and the output of one call", bytes(shared));
            self.reports.fault(headline, &[(site, "reads and writes them in")], advice);
        }
        twice.is_none() && shared.is_none()
    }

    /// Checks an operation that is about to start against those in flight. Returns whether it stands alone.
    pub(super) fn check_claims(&mut self, operation: &Operation, visit: Visit) -> bool {
        let mut is_alone = true;
        for (own, theirs) in [(1, 1), (0, 1), (1, 0)] {
            let footprint = &operation.sides[own].footprint;
            let clash = self.buffers.claims[theirs].meeting(&footprint.bounds).find_map(|serial| {
                let other = self.operations.get(*serial).filter(|other| !self.is_known_to_be_sent(other))?;
                Some((*serial, other.site, footprint.overlap(&other.sides[theirs].footprint)?))
            });
            let Some((serial, earlier, both)) = clash else { continue };
            let advice = "complete the first, by MPI_Wait or the window's synchronisation, or use another buffer";
            let headline = format_args!("{} are used while an operation on them is pending", bytes(&both));
            self.reports.fault(headline, &[(earlier, DEEDS[theirs]), (visit.site, DEEDS[own])], advice);
            self.operations.get_mut(serial).into_iter().for_each(|other| other.sides[theirs].stop_watching());
            is_alone = false;
        }
        is_alone && operation.sides.iter().all(|side| self.check_addressable(side, visit))
    }

    pub(super) fn check_addressable(&mut self, side: &Side, visit: Visit) -> bool {
        let Some(address) = side.runs().filter(|_| side.is_on_host()).find_map(memory_tools::first_forbidden) else {
            return true;
        };
        let (Span { start, end }, advice) = (&side.footprint.bounds, "allocate more, or give a smaller count");
        let (nth, all) = (address as isize - start, end - start);
        let headline =
            format_args!("a buffer is too short, or freed: byte {nth} of the {all} at {start:#x} is not there");
        self.reports.fault(headline, &[(visit.site, "names it in")], advice);
        false
    }

    pub(super) fn make_stage(&mut self, writes: &Side) -> Option<Stage> {
        let (bounds, InFlight { staged, budget, .. }) = (&writes.footprint.bounds, &mut self.buffers);
        let len = bounds.len().saturating_add(3 * MARGIN as usize);
        budget.refill();
        if bounds.is_empty() || len > MOST_STAGED - *staged || !budget.spend(len) || !writes.can_be_read() {
            return None;
        }
        let bytes = Buffer::scratch(len, ferry_datatype::BYTE).ok()?;
        let lead = MARGIN + (bounds.start - bytes.source().base().addr() as isize).rem_euclid(MARGIN);
        *staged += len;
        Some(Stage { bytes, start: bounds.start - lead })
    }

    pub(super) fn drop_stage(&mut self, operation: &mut Operation) {
        self.buffers.staged -= operation.stage.take().map_or(0, |stage| stage.bytes.len());
    }

    /// For an operation that outlasts its call. Only one that `is_alone` can blame a change on the program.
    pub(super) fn claim(&mut self, operation: &mut Operation, is_alone: bool) {
        let Operation { sides, stage, access, serial, .. } = operation;
        for (claims, side) in self.buffers.claims.iter_mut().zip(&*sides) {
            claims.insert(&side.footprint.bounds, *serial, *serial);
        }
        let ([reads, writes], budget) = (sides, &mut self.buffers.budget);
        budget.refill();
        let is_watched = is_alone && !reads.blocks.is_empty() && budget.spend(reads.len()) && reads.can_be_read();
        reads.checksum = is_watched.then(|| reads.sum());
        let Some(stage) = stage else { return };
        for block in &mut writes.blocks {
            let (source, offset) = (block.source(), stage.offset_of(block.source()));
            let staged = stage.bytes.target().cast(offset, source.count(), source.datatype());
            staged.into_iter().for_each(|mut staged| staged.copy_from(source));
            if is_alone && access.as_ref().is_some_and(|access| access.len == block.len()) {
                let poison = vec![POISON; block.len()];
                block.target().unpack(0, &poison);
            }
        }
        writes.checksum = (is_alone && budget.spend(writes.len())).then(|| writes.sum());
        // The search for stores reads all of a window.
        writes.is_hidden = is_alone && self.exposed.meeting(&writes.footprint.bounds).next().is_none();
        writes.runs().filter(|_| writes.is_hidden).for_each(memory_tools::hide);
    }

    /// Gives the buffers back to the program, with the first `written` bytes of the result.
    pub(super) fn release(&mut self, operation: &mut Operation, mut written: usize, visit: Visit) {
        let may_reuse = self.is_known_to_be_sent(operation) && !visit.checker.has_sent_changed.load(super::Relaxed);
        for (nth, side) in operation.sides.iter_mut().enumerate() {
            self.buffers.claims[nth].remove(&side.footprint.bounds, operation.serial);
            let before = side.checksum.filter(|_| !may_reuse);
            side.stop_watching();
            if before.is_some_and(|before| side.can_be_read() && side.sum() != before) {
                let kind = ["that it reads", "that it writes"][nth];
                let headline = format_args!(
                    "the program stored to the buffer of a pending operation, within the {} {kind}",
                    bytes(&side.footprint.bounds)
                );
                let parties = [(operation.site, "begins it in"), (visit.site, "completes it in")];
                self.reports.fault(headline, &parties, "leave the buffer alone between the two");
            }
        }
        let Some(stage) = &operation.stage else { return };
        for block in &mut operation.sides[1].blocks {
            let (source, datatype) = (block.source(), block.source().datatype().clone());
            let Some(staged) = stage.bytes.source().cast(stage.offset_of(source), source.count(), &datatype) else {
                continue;
            };
            if written < block.len() {
                let mut start = vec![0; written];
                staged.pack(0, &mut start);
                block.target().unpack(0, &start);
            } else {
                block.target().copy_from(staged);
            }
            written = written.saturating_sub(block.len());
        }
    }
}
