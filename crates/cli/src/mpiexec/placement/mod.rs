//! Which processors each of a host's ranks may run on.
//!
//! As in Open MPI, there are three steps. Mapping deals processes to parts of the host, binding gives each its
//! processors there, and ranking puts them in order. `hosts` has taken the same steps among hosts before.

mod core_list;
pub mod gpus;

use std::collections::HashMap;
use std::hash::Hash;

pub use core_list::CoreList;
use ferry_os::hardware::{self, Resource};
use ferry_os::topology::cpu_list;

/// Processors, by the kernel's numbers. A rank that has none is not bound.
pub type Cpus = Vec<usize>;

/// The parts of a host that ranks are dealt to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    pub part: Resource,
    /// So many neighbouring parts count as one.
    pub stride: usize,
    /// A part gets so many ranks before the next gets any. Otherwise they take turns.
    pub ranks_each: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Binding {
    /// The part that the rank is mapped to. Without a mapping, an equal share of the cores, so that its threads have
    /// room. None if processors are too few.
    #[default]
    Default,
    To(Resource),
    /// One processor each, in the kernel's order.
    InKernelOrder,
    /// One entry each of the set of cores.
    InListedOrder,
    /// The processors of the host's first ranks, by the kernel's numbers.
    Given(Vec<CoreList>),
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ranking {
    #[default]
    AsMapped,
    /// The same, but all of a host's before the next host's.
    Slot,
    /// Hosts take turns.
    Node,
    /// Within a host, these parts take turns. `None` stands for those of the mapping.
    Among(Option<Resource>),
    /// The same, over the parts of all hosts.
    Across(Option<Resource>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub mapping: Option<Mapping>,
    pub ranking: Ranking,
    pub binding: Binding,
    /// How many cores, or whatever else it is bound to, each rank gets.
    pub width: Option<usize>,
    /// The only cores to use.
    pub core_set: Option<CoreList>,
    /// Whether widths and lists count hardware threads in place of cores.
    pub counts_threads: bool,
    /// Whether a rank file has the kernel's numbers.
    pub is_physical: bool,
    /// How many GPUs each rank sees, if not all.
    pub gpus: Option<usize>,
    pub is_reported: bool,
}

/// A mapped process.
struct Seat {
    /// The processor by which it is ranked.
    home: usize,
    cpus: Cpus,
}

impl Placement {
    /// The processors of each of this host's ranks. `pinned` has their entries in the rank file, if there is one.
    pub fn place(&self, ranks: usize, pinned: &[Option<CoreList>]) -> Result<Vec<Cpus>, String> {
        let allowed = hardware::allowed_cpus();
        if allowed.is_empty() || ranks == 0 {
            return Ok(vec![Cpus::new(); ranks]);
        }
        let listed = self.listed(&allowed)?;
        let cpus = listed.as_deref().map_or_else(|| allowed.clone(), union);
        let in_turn = |units: &[Cpus]| units.iter().cycle().take(ranks).cloned().collect();
        let mut placed = match &self.binding {
            Binding::None => Vec::new(),
            _ if !pinned.is_empty() => pinned.iter().map(|list| self.pin(list, &allowed)).collect::<Result<_, _>>()?,
            Binding::Given(lists) => {
                let exactly = |list: &CoreList| Ok(union(&list.pick_physical(Resource::HardwareThread, &cpus)?));
                lists.iter().take(ranks).map(exactly).collect::<Result<_, String>>()?
            }
            Binding::InKernelOrder => in_turn(&Resource::HardwareThread.group(&cpus)),
            Binding::InListedOrder => in_turn(listed.as_ref().ok_or("an ordered binding needs --cpu-list")?),
            _ => self.by_policy(ranks, &cpus),
        };
        placed.resize(ranks, Cpus::new());
        if listed.is_some() {
            placed.iter_mut().filter(|own| own.is_empty()).for_each(|own| own.clone_from(&cpus));
        }
        Ok(placed)
    }

    /// How many of these parts the job may use on this host. 1 if that is not known.
    pub fn count_of(&self, part: Resource) -> usize {
        if part == Resource::Machine {
            return 1;
        }
        let allowed = hardware::allowed_cpus();
        part.group(&self.listed(&allowed).ok().flatten().as_deref().map_or(allowed, union)).len().max(1)
    }

    /// What widths and lists count.
    pub fn element(&self) -> Resource {
        let is_threads = self.counts_threads || self.binding == Binding::To(Resource::HardwareThread);
        if is_threads { Resource::HardwareThread } else { Resource::Core }
    }

    /// The parts that take turns in ranking, if `named` does not say.
    pub fn ranked_part(&self, named: Option<Resource>) -> Resource {
        named.or(self.mapping.map(|mapping| mapping.part)).unwrap_or(Resource::Core)
    }

    fn listed(&self, allowed: &[usize]) -> Result<Option<Vec<Cpus>>, String> {
        let list = self.core_set.as_ref().filter(|_| !allowed.is_empty());
        list.map(|list| list.pick(self.listed_element(), allowed)).transpose()
    }

    fn listed_element(&self) -> Resource {
        if self.counts_threads { Resource::HardwareThread } else { Resource::Core }
    }

    fn pin(&self, list: &Option<CoreList>, allowed: &[usize]) -> Result<Cpus, String> {
        let pick = if self.is_physical { CoreList::pick_physical } else { CoreList::pick };
        list.as_ref().map_or(Ok(Cpus::new()), |list| Ok(union(&pick(list, self.listed_element(), allowed)?)))
    }

    fn by_policy(&self, ranks: usize, cpus: &[usize]) -> Vec<Cpus> {
        let unit = match (&self.binding, self.mapping) {
            (&Binding::To(unit), _) => Some(unit),
            _ if self.width.is_some() => Some(self.element()),
            _ if ranks > cpus.len() => return Vec::new(),
            (_, Some(mapping)) => Some(mapping.part),
            _ if ranks == 1 || self.core_set.is_some() => return Vec::new(),
            _ => None,
        };
        let mut seats = unit.map_or_else(|| shares(ranks, cpus), |unit| self.seats(ranks, unit, cpus));
        if let Ranking::Among(part) | Ranking::Across(part) = self.ranking {
            let parts = units(self.ranked_part(part), cpus);
            let part_of = |seat: &Seat| parts.iter().position(|part| part.contains(&seat.home));
            seats.sort_by_cached_key(part_of);
            seats = in_turns(seats, 1, part_of);
        }
        seats.into_iter().map(|seat| seat.cpus).collect()
    }

    /// In the order of the mapping. Each is bound to the next `width` units that touch its part of the host.
    fn seats(&self, ranks: usize, unit: Resource, cpus: &[usize]) -> Vec<Seat> {
        let (width, all_units) = (self.width.unwrap_or(1), units(unit, cpus));
        let parts = self.parts(&all_units, cpus);
        let elements: Vec<_> = parts.iter().map(|part| units(self.element(), part)).collect();
        let touching: Vec<Vec<_>> =
            parts.iter().map(|part| all_units.iter().filter(|unit| overlap(unit, part)).collect()).collect();
        let ranks_each = self.mapping.and_then(|mapping| mapping.ranks_each);
        let room = |part: usize| ranks_each.unwrap_or((elements[part].len() / width).max(1)).min(ranks);
        let mut round: Vec<_> = (0..parts.len()).flat_map(|part| std::iter::repeat_n(part, room(part))).collect();
        if ranks_each.is_none() {
            round = in_turns(round, 1, |&part| part);
        }
        let mut seated = vec![0; parts.len()];
        let seat = |&part: &usize| {
            let (units, nth) = (&touching[part], seated[part]);
            seated[part] += 1;
            let own = (0..width.min(units.len())).map(|step| units[(nth * width + step) % units.len()].clone());
            let cpus = union(&own.collect::<Vec<_>>());
            let homes: Vec<_> = elements[part].iter().filter(|element| overlap(element, &cpus)).collect();
            Seat { home: homes[nth * width / units.len() % homes.len()][0], cpus }
        };
        round.iter().cycle().take(ranks).map(seat).collect()
    }

    /// Neighbours are joined where one is too small for a rank, as with `--map-by core:PE=4`.
    fn parts(&self, bound_units: &[Cpus], cpus: &[usize]) -> Vec<Cpus> {
        let Some(Mapping { part, stride, .. }) = self.mapping else { return vec![cpus.into()] };
        let parts = units(part, cpus);
        let units_in = |part: &Cpus| bound_units.iter().filter(|unit| overlap(unit, part)).count();
        let most_units = parts.iter().map(units_in).max().unwrap_or(1);
        let joined = stride.max(self.width.unwrap_or(1).div_ceil(most_units)).min(parts.len());
        parts.chunks_exact(joined).map(union).collect()
    }

    pub fn report(&self, ranks: &[usize], placed: &[Cpus], gpus: &[String], host: &str) {
        for (slot, (rank, cpus)) in ranks.iter().zip(placed).enumerate().filter(|_| self.is_reported) {
            let sight = gpus.get(slot).map(|list| format!(", and sees the GPUs [{list}]")).unwrap_or_default();
            let state =
                if cpus.is_empty() { "not bound".into() } else { format!("bound to processors [{}]", cpu_list(cpus)) };
            super::say(&format!("rank {rank} on {host} is {state}{sight}"));
        }
    }
}

/// How many processors these ranks have among them, unless one is not bound.
pub fn cpus_in_use(placed: &[Cpus]) -> Option<usize> {
    Some(union(placed).len()).filter(|&count| count > 0 && !placed.iter().any(Cpus::is_empty))
}

/// Reorders `items` so that their owners take turns, with `run` items a turn.
pub fn in_turns<T, K: Eq + Hash>(items: Vec<T>, run: usize, owner: impl Fn(&T) -> K) -> Vec<T> {
    let (mut seen, mut numbered) = (HashMap::new(), Vec::new());
    for item in items {
        let owners = seen.len();
        let (place, count) = seen.entry(owner(&item)).or_insert((owners, 0));
        numbered.push(((*count / run, *place), item));
        *count += 1;
    }
    numbered.sort_by_key(|&(turn, _)| turn);
    numbered.into_iter().map(|(_, item)| item).collect()
}

/// Whole cores while those suffice, and else hardware threads.
fn shares(ranks: usize, cpus: &[usize]) -> Vec<Seat> {
    let mut units = hardware::physical_cores(cpus);
    if ranks > units.len() {
        units = threads_of(&units);
    }
    let start = |rank: usize| rank * units.len() / ranks;
    let share = |rank| Seat { home: units[start(rank)][0], cpus: union(&units[start(rank)..start(rank + 1)]) };
    (0..ranks).map(share).collect()
}

/// The instances of `resource` among `cpus`, with neighbours next to each other.
fn units(resource: Resource, cpus: &[usize]) -> Vec<Cpus> {
    match resource {
        Resource::HardwareThread => threads_of(&hardware::physical_cores(cpus)),
        Resource::Core | Resource::Cache(_) => {
            Resource::Package.group(cpus).iter().flat_map(|package| resource.group(package)).collect()
        }
        _ => resource.group(cpus),
    }
}

fn threads_of(cores: &[Cpus]) -> Vec<Cpus> {
    cores.iter().flatten().map(|&cpu| vec![cpu]).collect()
}

/// In rising order.
fn union(units: &[Cpus]) -> Cpus {
    let mut cpus = units.concat();
    cpus.sort_unstable();
    cpus.dedup();
    cpus
}

/// `others` is in rising order.
fn overlap(cpus: &[usize], others: &[usize]) -> bool {
    cpus.iter().any(|cpu| others.binary_search(cpu).is_ok())
}
