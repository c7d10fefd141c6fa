//! The hints that steer collective buffering and data sieving. Where the standard has no name for one, it has ROMIO's.

use std::sync::Arc;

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
}

impl Hints {
    pub fn new(ranks: usize, hosts: usize) -> Self {
        Self {
            window: if hosts == 1 { LOCAL_WINDOW } else { REMOTE_WINDOW },
            aggregators: ranks.min(hosts * AGGREGATORS_PER_HOST),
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
        let number = |key| info.text(key)?.parse::<usize>().ok().filter(|&number| number > 0);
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
        }
    }

    pub fn describe(self) -> Arc<Info> {
        Info::from_pairs([
            ("collective_buffering", (self.buffers_reads.is_on() || self.buffers_writes.is_on()).to_string()),
            ("cb_buffer_size", self.window.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
            ("ind_rd_buffer_size", self.read_sieve.to_string()),
            ("ind_wr_buffer_size", self.write_sieve.to_string()),
            ("romio_cb_read", self.buffers_reads.name()),
            ("romio_cb_write", self.buffers_writes.name()),
            ("romio_ds_read", self.sieves_reads.name()),
            ("romio_ds_write", self.sieves_writes.name()),
        ])
    }

    pub fn to_words(self) -> [i64; 5] {
        let switches = [self.buffers_reads, self.buffers_writes, self.sieves_reads, self.sieves_writes];
        let switches = u32::from_le_bytes(switches.map(|switch| switch as u8)) as usize;
        [self.window, self.aggregators, self.read_sieve, self.write_sieve, switches].map(|word| word as i64)
    }

    pub fn from_words(words: [i64; 5]) -> Self {
        let [window, aggregators, read_sieve, write_sieve, switches] = words.map(|word| word as usize);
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
        }
    }
}
