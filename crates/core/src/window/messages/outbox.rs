//! The bytes that wait to go to one member: records that were gathered, and between them long data that is read in place.

use std::collections::VecDeque;
use std::ops::Range;

use ferry_datatype::{Buffer, Shared, Source};
use ferry_engine::Outlet;

/// An idle link keeps no more room than this.
const KEPT: usize = 16 << 10;
/// Under traffic that never lets the outbox run empty, it drops its sent bytes once they are so many.
const MOST_SENT: usize = 1 << 20;

pub(super) enum Data {
    /// With the number of its operation.
    Origin(Buffer, u64),
    Window(Shared),
}

struct Loan {
    /// Where it belongs among the gathered bytes.
    at: usize,
    data: Data,
    range: Range<usize>,
}

#[derive(Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    unsent: Range<usize>,
    loans: VecDeque<Loan>,
}

impl Outbox {
    /// Room for so many bytes, which the caller then writes.
    #[inline(always)]
    pub fn append(&mut self, len: usize) -> &mut [u8] {
        let start = self.unsent.end;
        self.unsent.end += len;
        if self.unsent.end > self.bytes.len() {
            ferry_os::out_of_line(|| self.bytes.resize(self.unsent.end, 0));
        }
        &mut self.bytes[start..start + len]
    }

    #[inline(always)]
    pub fn add(&mut self, bytes: &[u8]) {
        self.append(bytes.len()).copy_from_slice(bytes);
    }

    /// Empties an outbox of which nothing was sent, and that holds at most `N` bytes. Tells how many of these count.
    #[inline(always)]
    pub fn take_short<const N: usize>(&mut self) -> (&[u8; N], usize) {
        let len = self.unsent.end;
        self.append(N - len);
        self.unsent = 0..0;
        (self.bytes.first_chunk().expect("they have been appended"), len)
    }

    pub fn lend(&mut self, data: Data, range: Range<usize>) {
        self.loans.push_back(Loan { at: self.unsent.end, data, range });
    }

    #[inline(always)]
    pub fn gathered(&self) -> usize {
        self.unsent.len()
    }

    #[inline(always)]
    pub fn has_loans(&self) -> bool {
        !self.loans.is_empty()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty() && !self.has_loans()
    }

    /// The number of the first operation whose buffer is still needed.
    #[inline(never)]
    pub fn first_borrower(&self) -> Option<u64> {
        self.loans.iter().find_map(|loan| if let Data::Origin(_, number) = loan.data { Some(number) } else { None })
    }

    /// `None` if room ran out.
    #[inline(always)]
    pub fn send(&mut self, outlet: Outlet<'_>) -> Option<()> {
        if self.unsent.start > MOST_SENT {
            self.bytes.copy_within(self.unsent.clone(), 0);
            self.loans.iter_mut().for_each(|loan| loan.at -= self.unsent.start);
            self.unsent = 0..self.unsent.len();
        }
        loop {
            let end = self.loans.front().map_or(self.unsent.end, |loan| loan.at);
            while self.unsent.start < end {
                self.unsent.start +=
                    outlet(Source::of(&self.bytes[..end]), self.unsent.start, end - self.unsent.start)?;
            }
            let Some(Loan { data, range, .. }) = self.loans.front_mut() else { break };
            let source = match data {
                Data::Origin(buffer, _) => buffer.source(),
                Data::Window(memory) => memory.source(),
            };
            while range.start < range.end {
                range.start += outlet(source, range.start, range.len())?;
            }
            self.loans.pop_front();
        }
        self.unsent = 0..0;
        Some(())
    }

    /// For an empty one.
    #[inline(always)]
    pub fn shrink(&mut self) {
        if self.bytes.len() > KEPT {
            self.bytes = Vec::new();
        }
    }
}
