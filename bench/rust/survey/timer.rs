//! What the two surveys share. It times as `timer.h` does, but cannot tell how the cores lay.

use std::time::Instant;

/// Of `f64`s: 24, 12,000 and 400,000 bytes.
pub const LENS: [usize; 3] = [3, 1500, 50_000];
/// The receives, and the sends, of a row that waits for many.
pub const PENDING: usize = 48;
/// A column takes every so many items.
pub const STRIDE: usize = 5;
const BATCHES: usize = 5;
const FIRST_CALLS: u32 = 10;
const BATCH_SECONDS: f64 = 0.003;

pub struct Timer<'a> {
    rank: usize,
    /// Gives every rank the greatest of all ranks' values, so it is a barrier too.
    greatest: &'a dyn Fn(f64) -> f64,
    only: String,
}

impl<'a> Timer<'a> {
    pub fn new(rank: usize, ranks: usize, greatest: &'a dyn Fn(f64) -> f64) -> Self {
        assert!(ranks.is_multiple_of(2), "the survey takes an even number of ranks");
        Self { rank, greatest, only: std::env::args().nth(1).unwrap_or_default() }
    }

    /// Prints the time of the slowest rank in the median batch, unless the program's argument picks other rows.
    pub fn row<R>(&self, name: &str, size: usize, mut step: impl FnMut() -> R) {
        if !name.contains(&self.only) {
            return;
        }
        let mut batch = |calls| {
            (self.greatest)(0.0);
            let start = Instant::now();
            (0..calls).for_each(|_| drop(std::hint::black_box(step())));
            (self.greatest)(start.elapsed().as_secs_f64())
        };
        let mut calls = FIRST_CALLS;
        batch(calls);
        while batch(calls) < BATCH_SECONDS {
            calls *= 2;
        }
        let mut seconds = [calls; BATCHES].map(batch);
        seconds.sort_by(f64::total_cmp);
        if self.rank == 0 {
            println!("{name} {size} {:.4}", 1e6 * seconds[BATCHES / 2] / f64::from(calls));
        }
    }

    /// A round trip within each pair of ranks. Each sends on what it has just received, so the data is fresh.
    pub fn ping_pong<T, S, R>(
        &self,
        name: &str,
        data: &mut [T],
        send: impl Fn(&[T]) -> S,
        receive: impl Fn(&mut [T]) -> R,
    ) {
        self.row(name, size_of_val(data), || {
            if self.rank.is_multiple_of(2) {
                send(data);
            }
            receive(data);
            if !self.rank.is_multiple_of(2) {
                send(data);
            }
        });
    }
}
