//! The values of `--map-by`, `--rank-by` and `--bind-to`, in Open MPI's and Hydra's spellings.

use ferry_os::hardware::Resource::{self, *};

use super::parser::{Parser, parse_count};
use crate::failure::{Failure, Result};
use crate::mpiexec::hosts::{Dealing, Density, HostList};
use crate::mpiexec::placement::{Binding, CoreList, Mapping, Ranking};

const PARTS: &str = "socket, numa, l3cache, l2cache, l1cache, core, hwthread";

/// Any of these may be cut short, as long as no other starts the same way.
const WORDS: &str = "slot node machine board socket package numa l1cache l2cache l3cache core hwthread sequential \
    rankfile ppr none fill span ordered oversubscribe nooversubscribe overload-allowed if-supported nolocal hwtcpus \
    corecpus inherit noinherit";

/// A policy's parts, in full and in small letters. The values after `=` stay as they are.
fn parts_of(policy: &str) -> Vec<(String, Option<String>)> {
    let mut parts = Vec::<(String, Option<String>)>::new();
    for field in policy.split(':').map(str::trim).filter(|field| !field.is_empty()) {
        for (nth, piece) in field.split(',').enumerate() {
            // A comma parts qualifiers too, but not the numbers of a list.
            let goes_on = nth > 0 && !piece.trim_start().starts_with(char::is_alphabetic);
            match (parts.last_mut(), piece.split_once('=')) {
                (Some((_, Some(list))), _) if goes_on => *list += &format!(",{piece}"),
                (_, Some((key, value))) => parts.push((key.to_lowercase(), Some(value.into()))),
                _ => parts.push((in_full(&piece.to_lowercase()).into(), None)),
            }
        }
    }
    parts
}

fn in_full(word: &str) -> &str {
    match WORDS.split(' ').filter(|known| known.starts_with(word)).collect::<Vec<_>>()[..] {
        [only] => only,
        _ if word == "hwt" => "hwthread",
        _ => word,
    }
}

fn part_named(name: &str) -> Option<Resource> {
    Some(match name {
        "node" | "machine" | "board" => Machine,
        "socket" | "package" | "skt" => Package,
        "numa" => NumaNode,
        "l3cache" | "l3dcache" | "l3ucache" => Cache(3),
        "l2cache" | "l2dcache" | "l2ucache" => Cache(2),
        "l1cache" | "l1dcache" | "l1ucache" | "l1icache" => Cache(1),
        "core" => Core,
        "hwthread" | "thread" => HardwareThread,
        _ => return None,
    })
}

impl Parser {
    pub fn map_by(&mut self, policy: &str) -> Result<()> {
        let (mut words, mut file, mut spans) = (Vec::new(), None, false);
        for (key, value) in parts_of(policy) {
            let (spread, placement) = (&mut self.options.spread, &mut self.options.placement);
            match (&*key, value) {
                ("pe", Some(width)) => {
                    let width = parse_count(&width).ok_or_else(|| self.bad("PE=N", policy.as_ref()))?;
                    self.options.placement.width = Some(width);
                }
                ("pe-list", Some(list)) => self.core_set(&list)?,
                ("file", Some(path)) => file = Some(path.into()),
                (_, Some(_)) => return Err(self.bad_mapping(policy)),
                ("span", _) => spans = true,
                ("ordered", _) => placement.binding = Binding::InListedOrder,
                ("hwtcpus" | "corecpus", _) => placement.counts_threads = key == "hwtcpus",
                ("nolocal", _) => spread.skips_this_host = true,
                ("oversubscribe" | "nooversubscribe", _) => spread.forbids_oversubscription = key != "oversubscribe",
                // Spawned jobs are never bound.
                ("noinherit", _) => {}
                _ => words.push(key),
            }
        }
        let (mut dealing, mut mapping) = (Dealing::Slots, None);
        let to = |part, stride, ranks_each| (part != Machine).then_some(Mapping { part, stride, ranks_each });
        match (&words.iter().map(String::as_str).collect::<Vec<_>>()[..], file) {
            ([], None) => return Ok(()),
            (["slot"], None) => {}
            (["node"], None) => dealing = Dealing::Turns(Machine),
            (["sequential"], file) => {
                dealing = Dealing::Sequence;
                self.app.hosts = file.map(HostList::File).or(self.app.hosts.take());
            }
            (["rankfile"], Some(file)) => dealing = Dealing::RankFile(file),
            (["ppr", count, part], None) if let Some(part) = part_named(part) => {
                let count = parse_count(count).ok_or_else(|| self.bad("ppr:N:node", policy.as_ref()))?;
                (self.app.density, mapping) = (Some(Density(count, part)), to(part, 1, Some(count)));
            }
            ([part], None) if let Some(part) = part_named(part) => mapping = to(part, 1, None),
            ([part, stride], None) if let Some((part, stride)) = part_named(part).zip(parse_count(stride)) => {
                mapping = to(part, stride, None);
            }
            _ => return Err(self.bad_mapping(policy)),
        }
        if let Some(Mapping { part, ranks_each: None, .. }) = mapping.filter(|_| spans) {
            dealing = Dealing::Turns(part);
        }
        // Hosts and their parts may be mapped by separate options, as in `-rr -map-by socket`.
        if dealing != Dealing::Slots {
            self.options.spread.dealing = dealing;
        }
        self.options.placement.mapping = mapping.or(self.options.placement.mapping);
        self.default_mapping = None;
        Ok(())
    }

    fn bad_mapping(&self, policy: &str) -> Failure {
        let known = format!("slot, node, {PARTS}, ppr:N:PART, seq, pe-list=LIST or rankfile:file=FILE");
        self.bad(&known, policy.as_ref())
    }

    pub fn rank_by(&mut self, policy: &str) -> Result<()> {
        let parts = parts_of(policy);
        self.options.placement.ranking = match parts.iter().map(|(word, _)| &**word).collect::<Vec<_>>()[..] {
            ["slot"] => Ranking::Slot,
            ["node"] => Ranking::Node,
            ["fill"] => Ranking::Among(Some(HardwareThread)),
            ["span"] => Ranking::Across(None),
            [part, "fill"] if part_named(part).is_some() => Ranking::Among(Some(HardwareThread)),
            [part] if let Some(part) = part_named(part) => Ranking::Among(Some(part)),
            [part, "span"] if let Some(part) = part_named(part) => Ranking::Across(Some(part)),
            _ => return Err(self.bad(&format!("slot, node, fill, span, or one of {PARTS}"), policy.as_ref())),
        };
        Ok(())
    }

    pub fn bind_to(&mut self, policy: &str) -> Result<()> {
        let unknown = || self.bad(&format!("none, {PARTS}, rr, user:LIST or cpu-list:ordered"), policy.as_ref());
        if let Some(lists) = policy.to_lowercase().strip_prefix("user:") {
            let lists = lists.split(',').map(|list| CoreList::parse(&list.replace('+', ",")));
            self.options.placement.binding = Binding::Given(lists.collect::<Option<_>>().ok_or_else(unknown)?);
            return Ok(());
        }
        let parts = parts_of(policy);
        let mut words: Vec<_> = parts.iter().map(|(word, _)| &**word).collect();
        // They allow what Ferry does anyway.
        words.retain(|word| !["overload-allowed", "if-supported"].contains(word));
        let to = |part| if part == Machine { Binding::None } else { Binding::To(part) };
        let (binding, width) = match words[..] {
            [] => return Ok(()),
            ["none"] => (Binding::None, None),
            ["rr"] => (Binding::InKernelOrder, None),
            ["cpu-list" | "cpulist"] => (Binding::Default, None),
            ["cpu-list" | "cpulist", "ordered"] => (Binding::InListedOrder, None),
            [part] if let Some(part) = part_named(part) => (to(part), None),
            [part, count] if let Some((part, count)) = part_named(part).zip(parse_count(count)) => {
                (to(part), Some(count))
            }
            _ => return Err(unknown()),
        };
        let placement = &mut self.options.placement;
        // A list's order says more than that its entries are cores.
        if !(placement.binding == Binding::InListedOrder && matches!(binding, Binding::To(Core | HardwareThread))) {
            placement.binding = binding;
        }
        placement.width = width.or(placement.width);
        Ok(())
    }

    pub fn core_set(&mut self, list: &str) -> Result<()> {
        let cores = CoreList::parse(list).ok_or_else(|| self.bad("a list of cores such as 0-3,8", list.as_ref()))?;
        self.options.placement.core_set = Some(cores);
        Ok(())
    }
}
