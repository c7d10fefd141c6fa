//! A remote write wipes out the traces of a store that races with it. So the origin first lets the target run on to its
//! next wait, and a store on the way there is seen before the write lands.

use std::time::{Duration, Instant};

use super::clock::Clock;
use super::post::Wire;
use super::target::slots;
use super::{RemoteAccess, Visit};

const LONGEST_HEAD_START: Duration = Duration::from_millis(30);
const BETWEEN_LOOKS: Duration = Duration::from_micros(300);

/// Keeps all head starts together to a small share of the run.
pub(super) struct Patience {
    since: Instant,
    spent: Duration,
}

impl Patience {
    pub fn new() -> Self {
        Self { since: Instant::now(), spent: Duration::ZERO }
    }

    fn is_left(&self) -> bool {
        self.spent < Duration::from_millis(200) + self.since.elapsed() / 50
    }
}

impl Visit {
    pub(super) fn give_head_start(
        self,
        &mut RemoteAccess { window: key, target, ref mut described, .. }: &mut RemoteAccess,
    ) {
        let Some(access) = described.as_mut().filter(|access| access.effect.writes()) else { return };
        let known = self.checker.with(|state| {
            let window = state.windows.get_mut(&key)?;
            let (rank, known) = (window.group.peer(target).index(), window.targets.entry(target).or_default());
            let heard = state.clock.of(rank);
            let is_new = std::mem::replace(&mut known.awaited_after, heard) != heard;
            let waits = is_new && rank != self.site.rank && !window.is_shared && state.patience.is_left();
            Some((rank, heard, known.reached, waits))
        });
        let Some((rank, heard, mut reached, waits)) = known else { return };
        if waits {
            let began = Instant::now();
            while let Some(tick) = self.tick_of(key, target, rank) {
                let stands_still = std::mem::replace(&mut reached, tick) == tick;
                if stands_still && tick > heard || began.elapsed() > LONGEST_HEAD_START {
                    break;
                }
                std::thread::sleep(BETWEEN_LOOKS);
            }
            self.checker.with(|state| {
                state.patience.spent += began.elapsed();
                let known = state.windows.get_mut(&key).and_then(|window| window.targets.get_mut(&target));
                known.into_iter().for_each(|known| known.reached = reached);
            });
        }
        access.lands_after = heard.max(reached);
    }

    /// The answer orders nothing, so it stays out of this rank's clock.
    fn tick_of(self, key: usize, target: usize, rank: usize) -> Option<u64> {
        let reply = self.checker.with(|state| state.ask(key, target, 0, slots::OWN))?;
        let (_, clock) = self.checker.runtime.progress.first_endpoint().block_on(reply);
        Some(Clock::decode(&clock.to_vec()).of(rank))
    }
}
