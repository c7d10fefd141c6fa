//! The options that say on which hosts and processors ranks run.

use ferry_os::hardware::{self, Resource};

use super::parser::{Parser, parse_count};
use crate::failure::Result;
use crate::mpiexec::hosts::HostList;
use crate::mpiexec::placement::Binding;

/// They allow or describe what Ferry does anyway.
const NEEDLESS_QUALIFIERS: [&str; 4] = ["oversubscribe", "overload-allowed", "if-supported", "corecpus"];

impl Parser {
    pub fn placing_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "host" | "hosts" | "hostlist" | "H" => self.app.hosts = Some(HostList::Text(self.text()?)),
            "hostfile" | "machinefile" | "default-hostfile" | "f" => {
                self.app.hosts = Some(HostList::File(self.value()?.into()))
            }
            "ppn" | "perhost" | "npernode" | "N" => self.app.per_host = Some(self.count()?),
            "pernode" => self.app.per_host = Some(1),
            "npersocket" => self.app.per_host = Some(self.count()? * count_of(Resource::Package)),
            "map-by" => self.mapping()?,
            "bynode" | "rr" => self.options.by_node = true,
            "bind-to" | "binding" => self.text().map(|policy| self.binding(&policy))?,
            "bind-to-core" | "bind-to-none" | "bind-to-socket" => self.binding(name.trim_start_matches("bind-to-")),
            "cpus-per-proc" | "cpus-per-rank" => self.options.placement.width = Some(self.count()?),
            "use-hwthread-cpus" => self.options.placement.counts_threads = true,
            "report-bindings" | "display-map" | "print-rank-map" => self.options.placement.is_reported = true,
            "display" => self.text()?.split(',').for_each(|what| self.display(what)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn display(&mut self, what: &str) {
        match &*what.to_lowercase() {
            "map" | "bind" | "bindings" => self.options.placement.is_reported = true,
            _ => self.ignore(what),
        }
    }

    fn mapping(&mut self) -> Result<()> {
        let policy = self.text()?;
        let lower = policy.to_lowercase();
        let (widths, parts): (Vec<_>, Vec<_>) = parts_of(&lower).partition(|part| part.starts_with("pe="));
        if let Some(width) = widths.last() {
            let width =
                parse_count(width.trim_start_matches("pe=")).ok_or_else(|| self.bad("PE=N", policy.as_ref()))?;
            self.options.placement.width = Some(width);
        }
        let is_honoured = match parts[..] {
            [] | ["core" | "slot"] => true,
            ["node"] => {
                self.options.by_node = true;
                true
            }
            ["ppr", count, unit, ref rest @ ..] if let Some(unit) = resource_named(unit) => {
                let count = parse_count(count).ok_or_else(|| self.bad("ppr:N:node", policy.as_ref()))?;
                self.app.per_host = Some(count * count_of(unit));
                // Ranks with a width take neighbouring cores, and so may crowd into the first unit.
                rest.is_empty() && (unit == Resource::Machine || widths.is_empty())
            }
            _ => false,
        };
        if !is_honoured {
            self.ignore(&if widths.is_empty() { policy } else { format!("{policy} (except for its counts)") });
        }
        Ok(())
    }

    fn binding(&mut self, policy: &str) {
        let lower = policy.to_lowercase();
        let understood = match parts_of(&lower).collect::<Vec<_>>()[..] {
            [unit] => binding_named(unit).map(|binding| (binding, self.options.placement.width)),
            [unit, count] => binding_named(unit).zip(parse_count(count).map(Some)),
            _ => None,
        };
        match understood {
            Some(both) => (self.options.placement.binding, self.options.placement.width) = both,
            None => self.ignore(policy),
        }
    }
}

fn parts_of(policy: &str) -> impl Iterator<Item = &str> {
    policy.split([':', ',']).filter(|part| !part.is_empty() && !NEEDLESS_QUALIFIERS.contains(part))
}

fn resource_named(name: &str) -> Option<Resource> {
    Some(match name {
        "node" | "machine" | "board" => Resource::Machine,
        "socket" | "package" => Resource::Package,
        "numa" => Resource::NumaNode,
        "l3cache" => Resource::Cache(3),
        "l2cache" => Resource::Cache(2),
        "l1cache" => Resource::Cache(1),
        "core" => Resource::Core,
        "hwthread" => Resource::HardwareThread,
        _ => return None,
    })
}

fn binding_named(name: &str) -> Option<Binding> {
    Some(match if name == "none" { Resource::Machine } else { resource_named(name)? } {
        Resource::Machine => Binding::None,
        Resource::Core => Binding::Core,
        Resource::HardwareThread => Binding::Thread,
        larger => Binding::Around(larger),
    })
}

/// On this host, which the others are taken to be like.
fn count_of(resource: Resource) -> usize {
    resource.group(&hardware::allowed_cpus()).len().max(1)
}
