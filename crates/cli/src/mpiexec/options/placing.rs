//! The options that say on which hosts and processors ranks run, and the variables that stand for them.

use std::env;
use std::ffi::OsString;

use ferry_os::hardware::Resource;

use super::parser::Parser;
use crate::failure::{Failure, Result};
use crate::mpiexec::hosts::scheduler::Scheduler;
use crate::mpiexec::hosts::{Dealing, Density, HostList};
use crate::mpiexec::placement::Binding;
use crate::mpiexec::remote::Launcher;

/// Open MPI's parameters, and the option that each stands for.
const PARAMETERS: [(&str, &str); 7] = [
    ("rmaps_base_mapping_policy rmaps_default_mapping_policy", "map-by"),
    ("rmaps_base_ranking_policy rmaps_default_ranking_policy", "rank-by"),
    ("hwloc_base_binding_policy hwloc_default_binding_policy", "bind-to"),
    ("hwloc_base_cpu_set hwloc_base_cpu_list hwloc_default_cpu_list", "cpu-set"),
    ("rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "cpus-per-rank"),
    ("rmaps_rank_file_path orte_rankfile", "rankfile"),
    ("orte_default_hostfile prte_default_hostfile", "default-hostfile"),
];

const HYDRA_VARIABLES: [(&str, &str); 5] = [
    ("HYDRA_MAPPING", "map-by"),
    ("HYDRA_BINDING", "bind-to"),
    ("HYDRA_HOST_FILE", "default-hostfile"),
    ("HYDRA_RMK", "rmk"),
    ("HYDRA_LAUNCHER", "launcher"),
];

impl Parser {
    pub fn placing_option(&mut self, name: &str) -> Result<bool> {
        let before = (self.options.placement.clone(), self.options.spread.clone());
        if !self.processor_option(name)? {
            return self.host_option(name);
        }
        let (program, Parser { options, placing_programs, .. }) = (self.options.apps.len(), &mut *self);
        let first_program = *placing_programs.entry(name.into()).or_insert(program);
        if first_program != program && (&before.0, &before.1) != (&options.placement, &options.spread) {
            let flag = &self.flag;
            return Err(Failure::usage(format!(
                "{flag} differs between programs, but is for the whole job; see --rankfile"
            )));
        }
        Ok(true)
    }

    fn host_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "host" | "hosts" | "hostlist" | "H" => {
                self.app.hosts = Some(match (self.text()?, self.app.hosts.take()) {
                    (list, Some(HostList::File(file) | HostList::Chosen(_, file))) => HostList::Chosen(list, file),
                    (list, _) => HostList::Text(list),
                })
            }
            "hostfile" | "machinefile" | "machine" | "f" => {
                self.app.hosts = Some(match (self.value()?.into(), self.app.hosts.take()) {
                    (file, Some(HostList::Text(list) | HostList::Chosen(list, _))) => HostList::Chosen(list, file),
                    (file, _) => HostList::File(file),
                })
            }
            "default-hostfile" => self.options.spread.default_file = Some(self.value()?.into()),
            "ppn" | "perhost" | "grr" | "npernode" | "N" => {
                self.app.density = Some(Density(self.count()?, Resource::Machine))
            }
            "pernode" => self.app.density = Some(Density(1, Resource::Machine)),
            "nolocal" | "skip-launch-node" => self.options.spread.skips_this_host = true,
            "oversubscribe" | "nooversubscribe" => {
                self.options.spread.forbids_oversubscription = name != "oversubscribe"
            }
            "rankmap" => self.options.spread.dealing = Dealing::RankMap(self.text()?),
            "order-nodes" => {
                self.options.spread.is_largest_first = Some(self.choice(&[("ascending", false), ("descending", true)])?)
            }
            "rmk" => self.options.spread.scheduler = Some(self.scheduler()?),
            "launcher" | "bootstrap" => self.options.starter.launcher = Some(self.choice(&Launcher::NAMES)?),
            "launcher-exec" | "bootstrap-exec" => self.options.starter.ssh = Some(self.value()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn processor_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "map-by" => self.text().and_then(|policy| self.map_by(&policy))?,
            "bynode" | "byslot" | "bycore" | "bysocket" => self.map_by(&name[2..])?,
            "rr" => self.map_by("node")?,
            "ppr" => self.text().and_then(|pattern| self.map_by(&format!("ppr:{pattern}")))?,
            "npersocket" => self.count().and_then(|count| self.map_by(&format!("ppr:{count}:socket")))?,
            "rankfile" | "rf" => self.options.spread.dealing = Dealing::RankFile(self.value()?.into()),
            "rank-by" => self.text().and_then(|policy| self.rank_by(&policy))?,
            "bind-to" | "binding" | "cpu-bind" => self.text().and_then(|policy| self.bind_to(&policy))?,
            "bind-to-core" | "bind-to-none" | "bind-to-socket" => self.bind_to(name.trim_start_matches("bind-to-"))?,
            "cpu-set" | "cpu-list" | "slot-list" => self.text().and_then(|list| self.core_set(&list))?,
            "cpus-per-proc" | "cpus-per-rank" => self.options.placement.width = Some(self.count()?),
            "use-hwthread-cpus" => self.options.placement.counts_threads = true,
            "membind" => {
                if !["none", "firsttouch"].contains(&&*self.text()?.to_lowercase()) {
                    return Err(Failure::usage("-membind is not supported; put numactl in front of the program"));
                }
            }
            "report-bindings"
            | "display-map"
            | "display-devel-map"
            | "display-allocation"
            | "print-rank-map"
            | "display-devel-allocation"
            | "display-topo"
            | "output-proctable" => self.options.placement.is_reported = true,
            "display" => self.options.placement.is_reported = self.value().map(|_| true)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn scheduler(&mut self) -> Result<Option<Scheduler>> {
        self.choice(&[
            ("user", None),
            ("slurm", Some(Scheduler::Slurm)),
            ("pbs", Some(Scheduler::Pbs)),
            ("lsf", Some(Scheduler::Lsf)),
            ("sge", Some(Scheduler::GridEngine)),
            ("cobalt", Some(Scheduler::Cobalt)),
            ("ll", Some(Scheduler::LoadLeveler)),
        ])
    }

    fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text)).map(|&(_, choice)| choice);
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        chosen.ok_or_else(|| self.bad(&format!("one of {}", names.join(", ")), text.as_ref()))
    }

    /// Whether this is one of Open MPI's parameters for placement, which it then acts on.
    pub fn placing_parameter(&mut self, key: &str, value: OsString, is_on: bool) -> Result<bool> {
        let (spread, placement) = (&mut self.options.spread, &mut self.options.placement);
        match key {
            "rmaps" if value == "seq" => spread.dealing = Dealing::Sequence,
            "rmaps_rank_file_physical" => placement.is_physical = is_on,
            "hwloc_base_use_hwthreads_as_cpus" => placement.counts_threads = is_on,
            "rmaps_base_no_schedule_local" => spread.skips_this_host = is_on,
            "rmaps_base_no_oversubscribe" => spread.forbids_oversubscription = is_on,
            "rmaps_base_oversubscribe" => spread.forbids_oversubscription &= !is_on,
            "hwloc_base_report_bindings" => placement.is_reported = is_on,
            "hwloc_base_bind_to_core" if is_on => placement.binding = Binding::To(Resource::Core),
            "hwloc_base_bind_to_socket" if is_on => placement.binding = Binding::To(Resource::Package),
            _ => {
                let known = PARAMETERS.iter().find(|(keys, _)| keys.split(' ').any(|known| known == key));
                let Some((_, option)) = known else { return Ok(false) };
                self.preset(option, value)?;
            }
        }
        Ok(true)
    }

    /// The command line comes later, and so wins.
    pub fn placing_variables(&mut self) -> Result<()> {
        for (name, value) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
            let Some(name) = name.to_str() else { continue };
            if let Some(key) = name.strip_prefix("OMPI_MCA_").or(name.strip_prefix("PRTE_MCA_")) {
                self.flag = name.into();
                self.honour_parameter(key, value)?;
            } else if let Some((_, option)) = HYDRA_VARIABLES.iter().find(|(known, _)| *known == name) {
                self.flag = name.into();
                self.preset(option, value)?;
            }
        }
        self.placing_programs.clear();
        Ok(())
    }

    fn preset(&mut self, option: &str, value: OsString) -> Result<()> {
        if option == "map-by" {
            self.default_mapping = Some((self.flag.clone(), value.to_string_lossy().into()));
            return Ok(());
        }
        self.joined_value = Some(value);
        self.placing_option(option).map(drop)
    }

    /// A mapping sets several things, so one from a variable waits until the options are known to have none.
    pub fn apply_default_mapping(&mut self) -> Result<()> {
        let is_needed = self.app.density.is_none() && self.options.spread.dealing == Dealing::Slots;
        let Some((flag, policy)) = self.default_mapping.take().filter(|_| is_needed) else { return Ok(()) };
        self.flag = flag;
        self.map_by(&policy)
    }
}
