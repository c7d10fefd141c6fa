//! First-in, first-out lists of small numbers, one list per pattern, with removal from anywhere in O(1).

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Envelope;

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Neighbours {
    earlier: u32,
    later: u32,
}

struct Ends {
    first: u32,
    last: u32,
}

#[derive(Default)]
pub(super) struct Chains {
    ends: FxHashMap<Envelope, Ends>,
    links: Vec<Neighbours>,
}

impl Chains {
    pub fn first(&self, key: &Envelope) -> Option<u32> {
        self.ends.get(key).map(|ends| ends.first)
    }

    pub fn push(&mut self, key: Envelope, item: u32) {
        if self.links.len() <= item as usize {
            self.links.resize(item as usize + 1, Neighbours { earlier: END, later: END });
        }
        let ends = self.ends.entry(key).or_insert(Ends { first: item, last: END });
        let earlier = std::mem::replace(&mut ends.last, item);
        self.links[item as usize] = Neighbours { earlier, later: END };
        if earlier != END {
            self.links[earlier as usize].later = item;
        }
    }

    /// The item must have been pushed under this key.
    pub fn remove(&mut self, key: Envelope, item: u32) {
        let Neighbours { earlier, later } = self.links[item as usize];
        let Entry::Occupied(mut ends) = self.ends.entry(key) else { unreachable!("the item is in a chain") };
        if earlier == END && later == END {
            ends.remove();
            return;
        }
        match earlier {
            END => ends.get_mut().first = later,
            _ => self.links[earlier as usize].later = later,
        }
        match later {
            END => ends.get_mut().last = earlier,
            _ => self.links[later as usize].earlier = earlier,
        }
    }
}
