//! The trees over a team's ranks on one host.
//!
//! *Members* are those ranks, numbered so that each socket, NUMA node and L3 group is a run. Such a run is a *domain*,
//! and its first member leads it. Where the hardware keeps ranks in order, a member's number is its local rank.

use std::ops::Range;

/// A rank's socket, NUMA node and L3 group, by any numbers.
pub type Place = [u32; 3];
pub type Member = u16;

/// The most children of a domain below the top, and of the top. A member reads at most 7 + 7 + 15 others up to 1,024 ranks.
const FAN_IN: usize = 8;
const TOP_FAN_IN: usize = 16;
/// Where ranks share cores, each level costs context switches. But each post may wake all who read it.
const CROWDED_FAN_IN: usize = 16;
const PLACE_UP_TO_NUMA: usize = 2;

/// Some members, as a run of [`Site::listed`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Readers([u16; 2]);

/// One of the domains that hold this member.
#[derive(Clone)]
pub struct Rung {
    pub domain: Range<usize>,
    /// The leaders of its parts.
    pub children: Readers,
}

pub struct Tree {
    /// From the smallest domain up. The last is the host.
    pub rungs: Vec<Rung>,
    /// How many of the lowest this member leads, the top never among them.
    pub led: usize,
    /// About how many vectors are read on the way from a member to the result. It is the same for all.
    pub most_read: usize,
    /// Its children on those rungs, and the same with the children of the top.
    pub followers: Readers,
    pub followers_and_top: Readers,
}

pub struct Site {
    own: usize,
    ranks: Vec<Member>,
    members: Vec<Member>,
    /// Starts with all members.
    lists: Vec<Member>,
    /// All members are children of the top.
    pub(in crate::collective) flat: Tree,
    /// Has as few levels as the fan-in allows, for latency.
    pub(in crate::collective) wide: Tree,
    /// Has a level for the L3 groups and one for the NUMA nodes in any case, for traffic.
    pub(in crate::collective) deep: Tree,
    pub(in crate::collective) is_crowded: bool,
    pub(in crate::collective) shares_memory: bool,
    pub(in crate::collective) keeps_rank_order: bool,
    pub(in crate::collective) spans_numa_nodes: bool,
}

impl Readers {
    pub fn run(members: Range<usize>) -> Self {
        Self([members.start as u16, members.end as u16])
    }

    pub fn from_bits(bits: u32) -> Self {
        Self([bits as u16, (bits >> u16::BITS) as u16])
    }

    pub fn to_bits(self) -> u32 {
        u32::from(self.0[1]) << u16::BITS | u32::from(self.0[0])
    }

    pub fn one(member: usize) -> Self {
        Self::run(member..member + 1)
    }
}

impl Tree {
    pub fn top(&self) -> &Rung {
        &self.rungs[self.rungs.len() - 1]
    }

    /// Whether this member is a child of the top.
    #[inline(always)]
    pub fn reaches_top(&self) -> bool {
        self.led + 1 == self.rungs.len()
    }

    /// For a member that does not reach the top.
    pub fn parent(&self) -> usize {
        self.rungs[self.led].domain.start
    }

    /// `leaders` has those of each level, from the lowest up.
    fn new(own: usize, size: usize, leaders: &[Vec<usize>], lists: &mut Vec<Member>) -> Self {
        let mut list = |members: &[usize]| {
            lists.extend(members.iter().map(|&member| member as Member));
            Readers::run(lists.len() - members.len()..lists.len())
        };
        let (mut rungs, mut followers, mut led) = (Vec::new(), Vec::new(), 0);
        for (level, below) in leaders.iter().enumerate() {
            let above = leaders.get(level + 1).map_or(&[0][..], Vec::as_slice);
            let next = above.partition_point(|&leader| leader <= own);
            let domain = above[next - 1]..above.get(next).copied().unwrap_or(size);
            let children: Vec<_> = below.iter().copied().filter(|child| domain.contains(child)).collect();
            if domain.start == own && level + 1 < leaders.len() {
                followers.extend(&children[1..]);
                led += 1;
            }
            rungs.push(Rung { domain, children: list(&children) });
        }
        let followers_and_top = list(&[&followers[..], &leaders[leaders.len() - 1]].concat());
        let fan_ins = leaders
            .iter()
            .enumerate()
            .map(|(level, below)| below.len().div_ceil(leaders.get(level + 1).map_or(1, Vec::len)));
        Self { most_read: fan_ins.sum(), rungs, led, followers: list(&followers), followers_and_top }
    }
}

/// The leaders of each level below the top, all members first. `places` are sorted. The levels up to `always` parts of a
/// place are made even where the top could take their children.
fn levels(places: &[Place], always: usize, is_crowded: bool) -> Vec<Vec<usize>> {
    let (fan_in, top_fan_in) = if is_crowded { (CROWDED_FAN_IN, CROWDED_FAN_IN) } else { (FAN_IN, TOP_FAN_IN) };
    let mut levels = vec![Vec::from_iter(0..places.len())];
    for parts in (0..=Place::default().len()).rev() {
        loop {
            let below = &levels[levels.len() - 1];
            let domains = || below.chunk_by(|&one, &other| places[one][..parts] == places[other][..parts]);
            let is_wanted = below.len() > top_fan_in || parts >= always && domains().count() > 1;
            if !is_wanted || domains().count() == below.len() {
                break;
            }
            let leaders = |domain: &[usize]| {
                let groups = domain.len().div_ceil(fan_in);
                Vec::from_iter((0..groups).map(|group| domain[group * domain.len() / groups]))
            };
            levels.push(domains().flat_map(leaders).collect());
        }
    }
    levels
}

impl Site {
    pub(in crate::collective) fn new(rank: usize, places: &[Place], is_crowded: bool, shares_memory: bool) -> Self {
        let size = places.len();
        // A domain goes by its lowest rank, which keeps ranks in order wherever that is possible.
        let mut firsts = rustc_hash::FxHashMap::default();
        let mut name = |rank: usize| -> Place {
            std::array::from_fn(|part| *firsts.entry(&places[rank][..=part]).or_insert(rank as u32))
        };
        let mut sorted: Vec<_> = (0..size).map(|rank| (name(rank), rank as Member)).collect();
        sorted.sort_unstable();
        let (places, ranks): (Vec<_>, Vec<_>) = sorted.into_iter().unzip();
        let mut members = vec![0; size];
        ranks.iter().zip(0..).for_each(|(&rank, member)| members[usize::from(rank)] = member);
        let (own, mut lists) = (usize::from(members[rank]), Vec::from_iter(0..size as Member));
        let [flat, wide, deep] = [
            vec![Vec::from_iter(0..size)],
            levels(&places, usize::MAX, is_crowded),
            levels(&places, PLACE_UP_TO_NUMA, is_crowded),
        ]
        .map(|leaders| Tree::new(own, size, &leaders, &mut lists));
        let (keeps_rank_order, spans_numa_nodes) =
            (ranks.is_sorted(), places[0][..PLACE_UP_TO_NUMA] != places[size - 1][..PLACE_UP_TO_NUMA]);
        Self {
            own,
            ranks,
            members,
            lists,
            flat,
            wide,
            deep,
            is_crowded,
            shares_memory,
            keeps_rank_order,
            spans_numa_nodes,
        }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    #[inline(always)]
    pub fn own(&self) -> usize {
        self.own
    }

    /// The member's place among the host's ranks, in rising order.
    #[inline(always)]
    pub fn rank_of(&self, member: usize) -> usize {
        self.ranks[member].into()
    }

    #[inline(always)]
    pub fn member_of(&self, rank: usize) -> usize {
        self.members[rank].into()
    }

    #[inline(always)]
    pub fn listed(&self, Readers([start, end]): Readers) -> &[Member] {
        &self.lists[start.into()..end.into()]
    }

    #[inline(always)]
    pub(in crate::collective) fn everyone(&self) -> Readers {
        Readers::run(0..self.size())
    }

    /// The members of each child of the rung.
    pub(in crate::collective) fn parts(&self, rung: &Rung) -> impl Iterator<Item = Range<usize>> + Clone {
        let (children, end) = (self.listed(rung.children), rung.domain.end);
        let start = move |nth: usize| children.get(nth).map_or(end, |&leader| leader.into());
        (0..children.len()).map(move |nth| start(nth)..start(nth + 1))
    }
}
