//! The hints that steer collective buffering and data sieving. Where the standard has no name for one, it has ROMIO's.

use std::sync::Arc;

use crate::info::Info;

const AGGREGATORS_PER_HOST: usize = 4;
/// Within a host, a window that stays in the cache is quickest. Parallel file systems want long writes.
const LOCAL_WINDOW: usize = 1 << 20;
const REMOTE_WINDOW: usize = 16 << 20;
const SIEVE: usize = 512 << 10;
const LARGEST_BUFFER: usize = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(super) struct Hints {
    pub window: usize,
    pub aggregators: usize,
    pub read_sieve: usize,
    pub write_sieve: usize,
    pub buffers_reads: bool,
    pub buffers_writes: bool,
    pub sieves_reads: bool,
    pub sieves_writes: bool,
    /// The program asked for sieved writes, whatever their locks cost.
    pub wants_locks: bool,
}

impl Hints {
    pub fn new(ranks: usize, hosts: usize) -> Self {
        Self {
            window: if hosts == 1 { LOCAL_WINDOW } else { REMOTE_WINDOW },
            aggregators: ranks.min(hosts * AGGREGATORS_PER_HOST),
            read_sieve: SIEVE,
            write_sieve: SIEVE,
            buffers_reads: true,
            buffers_writes: true,
            sieves_reads: true,
            sieves_writes: true,
            wants_locks: false,
        }
    }

    /// Values that make no sense are ignored.
    pub fn with(self, info: Option<&Info>, ranks: usize) -> Self {
        let Some(info) = info else { return self };
        let number = |key| info.text(key)?.parse::<usize>().ok().filter(|&number| number > 0);
        let bytes = |key, old| number(key).map_or(old, |bytes| bytes.min(LARGEST_BUFFER));
        let switch = |key| match &*info.text(key)? {
            "enable" | "automatic" => Some(true),
            "disable" => Some(false),
            _ => None,
        };
        let buffers = info.flag("collective_buffering");
        Self {
            window: bytes("cb_buffer_size", self.window),
            aggregators: number("cb_nodes").unwrap_or(self.aggregators).min(ranks),
            read_sieve: bytes("ind_rd_buffer_size", self.read_sieve),
            write_sieve: bytes("ind_wr_buffer_size", self.write_sieve),
            buffers_reads: switch("romio_cb_read").or(buffers).unwrap_or(self.buffers_reads),
            buffers_writes: switch("romio_cb_write").or(buffers).unwrap_or(self.buffers_writes),
            sieves_reads: switch("romio_ds_read").unwrap_or(self.sieves_reads),
            sieves_writes: switch("romio_ds_write").unwrap_or(self.sieves_writes),
            wants_locks: info.text("romio_ds_write").is_some_and(|value| value == "enable"),
        }
    }

    pub fn describe(self) -> Arc<Info> {
        let switch = |on| if on { "automatic" } else { "disable" }.to_string();
        Info::from_pairs([
            ("collective_buffering", (self.buffers_reads || self.buffers_writes).to_string()),
            ("cb_buffer_size", self.window.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
            ("ind_rd_buffer_size", self.read_sieve.to_string()),
            ("ind_wr_buffer_size", self.write_sieve.to_string()),
            ("romio_cb_read", switch(self.buffers_reads)),
            ("romio_cb_write", switch(self.buffers_writes)),
            ("romio_ds_read", switch(self.sieves_reads)),
            ("romio_ds_write", switch(self.sieves_writes)),
        ])
    }

    pub fn to_words(self) -> [i64; 5] {
        let flags = [self.buffers_reads, self.buffers_writes, self.sieves_reads, self.sieves_writes, self.wants_locks];
        let bits = flags.into_iter().enumerate().map(|(bit, set)| usize::from(set) << bit).sum();
        [self.window, self.aggregators, self.read_sieve, self.write_sieve, bits].map(|word| word as i64)
    }

    pub fn from_words(words: [i64; 5]) -> Self {
        let [window, aggregators, read_sieve, write_sieve, bits] = words.map(|word| word as usize);
        let [buffers_reads, buffers_writes, sieves_reads, sieves_writes, wants_locks] =
            std::array::from_fn(|bit| bits >> bit & 1 == 1);
        Self {
            window,
            aggregators,
            read_sieve,
            write_sieve,
            buffers_reads,
            buffers_writes,
            sieves_reads,
            sieves_writes,
            wants_locks,
        }
    }
}
