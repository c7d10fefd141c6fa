//! The hints that steer collective buffering and data sieving. Where the standard has no name for one, it has ROMIO's.

use std::sync::Arc;

use ferry_os::lustre::Stripes;

use crate::info::Info;

const AGGREGATORS_PER_HOST: usize = 4;
/// Within a host, a window that stays in the cache is quickest. Parallel file systems want long writes.
const LOCAL_WINDOW: usize = 1 << 20;
const REMOTE_WINDOW: usize = 16 << 20;
const SIEVE: usize = 512 << 10;
const LARGEST_BUFFER: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Switch {
    Disable,
    Automatic,
    Enable,
}

impl Switch {
    /// In their own order.
    const ALL: [(Switch, &str); 3] =
        [(Self::Disable, "disable"), (Self::Automatic, "automatic"), (Self::Enable, "enable")];

    fn read(info: &Info, key: &str) -> Option<Self> {
        let as_flag = info.flag(key).map(|on| if on { Self::Enable } else { Self::Disable });
        as_flag.or_else(|| info.keyword(key, Self::ALL))
    }

    fn name(self) -> String {
        Self::ALL[self as usize].1.into()
    }

    pub fn is_on(self) -> bool {
        self != Self::Disable
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hints {
    pub window: usize,
    pub aggregators: usize,
    pub read_sieve: usize,
    pub write_sieve: usize,
    pub buffers_reads: Switch,
    pub buffers_writes: Switch,
    pub sieves_reads: Switch,
    /// `Enable` asks for it whatever the locks cost.
    pub sieves_writes: Switch,
    /// What the file system locks and stores as one: a stripe, or with a count of zero, a block.
    pub stripes: Stripes,
}

fn number(info: &Info, key: &str) -> Option<usize> {
    info.text(key)?.parse().ok().filter(|&number| number > 0)
}

/// `None` if the program asks for none.
pub(super) fn wanted_stripes(info: Option<&Info>) -> Option<Stripes> {
    let [unit, count] =
        ["striping_unit", "striping_factor"].map(|key| info.and_then(|it| number(it, key)).unwrap_or(0));
    Some(Stripes { unit, count }).filter(|&stripes| stripes != Stripes::default())
}

/// Stripe i goes to aggregator i mod n. If n divides the count, or the count n, each talks to few of the servers.
fn aggregators_for(stripes: usize, most: usize) -> usize {
    let fits = |&count: &usize| count.is_multiple_of(stripes) || stripes.is_multiple_of(count);
    (most.div_ceil(2)..=most).rev().find(fits).unwrap_or(most)
}

impl Hints {
    pub const WORDS: usize = 7;

    pub fn new(ranks: usize, hosts: usize, stripes: Stripes) -> Self {
        let stripes = Stripes { unit: stripes.unit.clamp(1, LARGEST_BUFFER), ..stripes };
        let window = if hosts == 1 { LOCAL_WINDOW } else { REMOTE_WINDOW };
        Self {
            stripes,
            window: if stripes.count > 1 { stripes.unit } else { window.next_multiple_of(stripes.unit) },
            aggregators: aggregators_for(stripes.count.max(1), ranks.min(hosts * AGGREGATORS_PER_HOST)),
            read_sieve: SIEVE,
            write_sieve: SIEVE,
            buffers_reads: Switch::Automatic,
            buffers_writes: Switch::Automatic,
            sieves_reads: Switch::Automatic,
            sieves_writes: Switch::Automatic,
        }
    }

    /// Values that make no sense are ignored.
    pub fn with(self, info: Option<&Info>, ranks: usize) -> Self {
        let Some(info) = info else { return self };
        let number = |key| number(info, key);
        let bytes = |key, old| number(key).map_or(old, |bytes| bytes.min(LARGEST_BUFFER));
        let switch = |key, old| Switch::read(info, key).unwrap_or(old);
        let buffers = |old: Switch| match info.flag("collective_buffering") {
            Some(false) => Switch::Disable,
            Some(true) if !old.is_on() => Switch::Automatic,
            _ => old,
        };
        Self {
            window: bytes("cb_buffer_size", self.window),
            aggregators: number("cb_nodes").unwrap_or(self.aggregators).min(ranks),
            read_sieve: bytes("ind_rd_buffer_size", self.read_sieve),
            write_sieve: bytes("ind_wr_buffer_size", self.write_sieve),
            buffers_reads: switch("romio_cb_read", buffers(self.buffers_reads)),
            buffers_writes: switch("romio_cb_write", buffers(self.buffers_writes)),
            sieves_reads: switch("romio_ds_read", self.sieves_reads),
            sieves_writes: switch("romio_ds_write", self.sieves_writes),
            ..self
        }
    }

    /// With a window that shares no stripe or block with the next, unless the program wants one shorter than that.
    pub fn aligned(self) -> Self {
        let Self { window, stripes: Stripes { unit, .. }, .. } = self;
        Self { window: if window < unit { window } else { window - window % unit }, ..self }
    }

    pub fn describe(self) -> Arc<Info> {
        let info = Info::from_pairs([
            ("collective_buffering", (self.buffers_reads.is_on() || self.buffers_writes.is_on()).to_string()),
            ("cb_buffer_size", self.window.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
            ("ind_rd_buffer_size", self.read_sieve.to_string()),
            ("ind_wr_buffer_size", self.write_sieve.to_string()),
            ("romio_cb_read", self.buffers_reads.name()),
            ("romio_cb_write", self.buffers_writes.name()),
            ("romio_ds_read", self.sieves_reads.name()),
            ("romio_ds_write", self.sieves_writes.name()),
        ]);
        if self.stripes.count > 0 {
            info.set("striping_unit", self.stripes.unit.to_string());
            info.set("striping_factor", self.stripes.count.to_string());
        }
        info
    }

    pub fn to_words(self) -> [i64; Self::WORDS] {
        let switches = [self.buffers_reads, self.buffers_writes, self.sieves_reads, self.sieves_writes];
        let switches = u32::from_le_bytes(switches.map(|switch| switch as u8)) as usize;
        let Stripes { unit, count } = self.stripes;
        [self.window, self.aggregators, self.read_sieve, self.write_sieve, switches, unit, count]
            .map(|word| word as i64)
    }

    pub fn from_words(words: [i64; Self::WORDS]) -> Self {
        let [window, aggregators, read_sieve, write_sieve, switches, unit, count] = words.map(|word| word as usize);
        let [buffers_reads, buffers_writes, sieves_reads, sieves_writes] =
            (switches as u32).to_le_bytes().map(|nth| Switch::ALL[usize::from(nth)].0);
        Self {
            window,
            aggregators,
            read_sieve,
            write_sieve,
            buffers_reads,
            buffers_writes,
            sieves_reads,
            sieves_writes,
            stripes: Stripes { unit, count },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aggregators_match_the_stripes_where_half_of_them_can() {
        let cases = [(1, 12), (8, 12), (8, 40), (48, 20), (7, 4), (7, 1)];
        assert_eq!(cases.map(|(stripes, most)| aggregators_for(stripes, most)), [12, 8, 40, 16, 4, 1]);
    }

    #[test]
    fn a_window_is_a_stripe_or_whole_blocks() {
        let window = |unit, count, size: &str| {
            let info = Info::from_pairs([("cb_buffer_size", size)]);
            Hints::new(4, 1, Stripes { unit, count }).with(Some(&info), 4).aligned().window
        };
        assert_eq!([window(4096, 0, ""), window(3 << 20, 0, ""), window(1 << 16, 4, "")], [1 << 20, 3 << 20, 1 << 16]);
        assert_eq!([window(4096, 0, "10000"), window(4096, 0, "100")], [8192, 100]);
    }
}
