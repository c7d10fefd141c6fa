//! The `srun` that starts an agent: one task with all that the allocation has on its node.

use std::collections::HashMap;
use std::env;
use std::ffi::OsStr;
use std::process::Command;

use crate::failure::Result;
use crate::mpiexec::hosts::scheduler::variable;
use crate::mpiexec::hosts::slurm;

const OPTIONS: &str = "--nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --mpi=none \
    --unbuffered --quiet --job-name=ferry";
/// With these, srun would change or divert the link's bytes, or narrow the agent's share.
const HARMFUL: &str = "SLURM_LABELIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE SLURM_DISTRIBUTION \
    SRUN_CPUS_PER_TASK SLURM_CPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_GPU_BIND SLURM_TRES_BIND";
/// These ask for GPUs in ways that may not fit a step of one task. That step must name its node's GPUs, or it
/// inherits the job's request.
const GPU_REQUESTS: &str = "SLURM_GPUS SLURM_GPUS_PER_TASK SLURM_GPUS_PER_SOCKET SLURM_GPUS_PER_NODE \
    SLURM_NTASKS_PER_GPU SLURM_TRES_PER_TASK";

/// Whether srun does not get this variable, which describes the whole job.
pub fn is_withheld(name: &OsStr) -> bool {
    is_among(HARMFUL, name) || is_among(GPU_REQUESTS, name)
}

/// Also in the form for one component of a heterogeneous job.
fn is_among(list: &str, name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let stem = name.split_once("_HET_GROUP_").or(name.split_once("_PACK_GROUP_")).map_or(&*name, |(stem, _)| stem);
    list.split(' ').any(|known| known == stem)
}

/// What a step needs to be told on each host, beyond the usual.
#[derive(Clone, Debug, Default)]
pub struct Steps(HashMap<String, Vec<String>>);

impl Steps {
    pub fn of_this_job() -> Result<Self> {
        let is_about_gpus = |text: &OsStr| text.to_string_lossy().to_lowercase().contains("gpu");
        let names_gpus = env::vars_os()
            .any(|(name, value)| is_among(GPU_REQUESTS, &name) && (is_about_gpus(&name) || is_about_gpus(&value)));
        let job = variable("SLURM_JOB_ID").filter(|_| names_gpus || variable("SLURM_HET_SIZE").is_some());
        let Some(job) = job else { return Ok(Self::default()) };
        let mut steps = HashMap::new();
        for (nodes, options) in shares(&slurm::scontrol(&["--details", "show", "job", &job])?, &job, names_gpus) {
            for host in slurm::host_names(nodes)? {
                steps.entry(host.to_lowercase()).or_insert_with(|| options.clone());
            }
        }
        Ok(Self(steps))
    }

    pub fn command(&self, host: &str) -> Command {
        let mut command = Command::new("srun");
        command.args(OPTIONS.split_whitespace()).arg(format!("--nodelist={host}"));
        // This one narrows the share too, but describes only the step that set it.
        command.env_remove("SLURM_CPU_BIND");
        env::vars_os().filter(|(name, _)| is_withheld(name)).for_each(|(name, _)| _ = command.env_remove(name));
        command.args(self.0.get(&host.to_lowercase()).into_iter().flatten());
        command
    }
}

/// Reads scontrol's details of a job: lists of nodes, each with srun's options for all that the job has there.
fn shares<'a>(details: &'a str, job: &str, names_gpus: bool) -> Vec<(&'a str, Vec<String>)> {
    let (mut shares, mut is_ours, mut component) = (Vec::new(), false, None);
    for line in details.lines().map(str::trim_start) {
        let field = |key: &str| line.split(' ').find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
        if line.starts_with("JobId=") {
            // Other jobs of an array may be listed too.
            is_ours = [field("JobId"), field("HetJobId")].contains(&Some(job));
            component = field("HetJobOffset").map(|offset| format!("--het-group={offset}"));
        } else if let Some(nodes) = field("Nodes").filter(|_| is_ours && line.starts_with("Nodes=")) {
            let resources = resource_options(field("GRES").filter(|_| names_gpus).unwrap_or_default());
            shares.push((nodes, component.clone().into_iter().chain(resources).collect()));
        }
    }
    shares
}

/// From a text such as `gpu:a100:2(IDX:0,3),nic:1(IDX:0)`. Slurm refuses `--gres` for more GPUs than a job's average.
fn resource_options(held: &str) -> Vec<String> {
    let plain: String = held.split(['(', ')']).step_by(2).collect();
    let counted = plain.split(',').filter(|resource| resource.contains(':'));
    let gpus: Vec<_> = counted.clone().filter_map(|resource| resource.strip_prefix("gpu:")).collect();
    let others: Vec<_> = counted.filter(|resource| !resource.starts_with("gpu:")).collect();
    let lists = [("--gpus", gpus), ("--gres", others)].into_iter().filter(|(_, list)| !list.is_empty());
    lists.map(|(option, list)| format!("{option}={}", list.join(","))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_gets_its_component_and_its_own_gpus() {
        let details = "JobId=7 HetJobId=7 HetJobOffset=0 JobName=a\n   NumNodes=1\n     Nodes=a CPU_IDs=0 GRES=\n\n\
            JobId=8 HetJobId=7 HetJobOffset=1 JobName=a\n     Nodes=b[1-2] Mem=0 GRES=gpu:a100:2(IDX:0,3),nic:1(IDX:0)\n\n\
            JobId=9 ArrayJobId=7 JobName=a\n     Nodes=c GRES=gpu:1(IDX:0)\n";
        let found: Vec<_> =
            shares(details, "7", true).into_iter().map(|(nodes, options)| (nodes, options.join(" "))).collect();
        assert_eq!(
            found,
            [("a", "--het-group=0".into()), ("b[1-2]", "--het-group=1 --gpus=a100:2 --gres=nic:1".into())]
        );
    }
}
