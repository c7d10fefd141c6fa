//! The `srun` that starts agents: on each node one task, with all that the allocation has there.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::ffi::OsStr;
use std::process::Command;

use crate::failure::Result;
use crate::mpiexec::hosts::scheduler::variable;
use crate::mpiexec::hosts::slurm;

const OPTIONS: &str = "--ntasks-per-node=1 --overlap --whole --mpi=none --quiet --job-name=ferry";
/// mpiexec decides what the loss of one agent means for the others.
const FOR_ALL: &str = "--kill-on-bad-exit=0 --wait=0 --no-kill";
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

/// What the job has on each host, where a step has to be told.
#[derive(Clone, Debug, Default)]
pub struct Steps(HashMap<String, Share>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Share {
    /// Of a heterogeneous job.
    component: Option<String>,
    /// Such as `gpu:a100:2` and `nic:1`.
    resources: Vec<String>,
}

impl Steps {
    pub fn of_this_job() -> Result<Self> {
        let is_about_gpus = |text: &OsStr| text.to_string_lossy().to_lowercase().contains("gpu");
        let names_gpus = env::vars_os()
            .any(|(name, value)| is_among(GPU_REQUESTS, &name) && (is_about_gpus(&name) || is_about_gpus(&value)));
        let job = variable("SLURM_JOB_ID").filter(|_| names_gpus || variable("SLURM_HET_SIZE").is_some());
        let Some(job) = job else { return Ok(Self::default()) };
        let mut steps = HashMap::new();
        for (nodes, share) in shares(&slurm::scontrol(&["--details", "show", "job", &job])?, &job, names_gpus) {
            for host in slurm::host_names(nodes)? {
                steps.entry(host.to_lowercase()).or_insert_with(|| share.clone());
            }
        }
        Ok(Self(steps))
    }

    /// For an agent whose link is srun's standard input and output.
    pub fn for_one(&self, host: &str) -> Command {
        let mut command = srun();
        command.arg("--unbuffered").args(self.options(&[host]));
        command
    }

    /// One step on all these hosts, with a part for each kind of share.
    pub fn for_all(&self, hosts: &[&str], program: &[&OsStr]) -> Command {
        let (mut command, mut parts) = (srun(), BTreeMap::<_, Vec<_>>::new());
        hosts.iter().for_each(|&host| parts.entry(self.share_of(host)).or_default().push(host));
        for (nth, part) in parts.values().enumerate() {
            command.args((nth > 0).then_some(":")).args(FOR_ALL.split(' ')).args(self.options(part)).args(program);
        }
        command
    }

    fn share_of(&self, host: &str) -> Share {
        self.0.get(&host.to_lowercase()).cloned().unwrap_or_default()
    }

    /// For hosts with the same share. Slurm refuses `--gres` for more GPUs than a job's average, and deals `--gpus` unevenly.
    fn options(&self, hosts: &[&str]) -> Vec<String> {
        let (Share { component, resources }, count) = (self.share_of(hosts[0]), hosts.len().to_string());
        let gpus: Vec<_> = resources.iter().filter_map(|resource| resource.strip_prefix("gpu:")).collect();
        let others: Vec<_> = resources.iter().map(String::as_str).filter(|it| !it.starts_with("gpu:")).collect();
        let values =
            [count.clone(), count, hosts.join(","), component.unwrap_or_default(), gpus.join(","), others.join(",")];
        let gpu_option = if hosts.len() == 1 { "gpus" } else { "gpus-per-node" };
        let named = ["nodes", "ntasks", "nodelist", "het-group", gpu_option, "gres"].into_iter().zip(values);
        let own = named.filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("--{name}={value}"));
        OPTIONS.split(' ').map(String::from).chain(own).collect()
    }
}

fn srun() -> Command {
    let mut command = Command::new("srun");
    // This one narrows the share too, but describes only the step that set it.
    command.env_remove("SLURM_CPU_BIND");
    env::vars_os().filter(|(name, _)| is_withheld(name)).for_each(|(name, _)| _ = command.env_remove(name));
    command
}

/// Reads scontrol's details of a job: lists of nodes, each with all that the job has on one of them.
fn shares<'a>(details: &'a str, job: &str, names_gpus: bool) -> Vec<(&'a str, Share)> {
    let (mut shares, mut is_ours, mut component) = (Vec::new(), false, None);
    for line in details.lines().map(str::trim_start) {
        let field = |key: &str| line.split(' ').find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
        if line.starts_with("JobId=") {
            // Other jobs of an array may be listed too.
            is_ours = [field("JobId"), field("HetJobId")].contains(&Some(job));
            component = field("HetJobOffset").map(String::from);
        } else if let Some(nodes) = field("Nodes").filter(|_| is_ours && line.starts_with("Nodes=")) {
            let resources = resources(field("GRES").filter(|_| names_gpus).unwrap_or_default());
            shares.push((nodes, Share { component: component.clone(), resources }));
        }
    }
    shares
}

/// From a text such as `gpu:a100:2(IDX:0,3),nic:1(IDX:0)`.
fn resources(held: &str) -> Vec<String> {
    let plain: String = held.split(['(', ')']).step_by(2).collect();
    plain.split(',').filter(|resource| resource.contains(':')).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_gets_its_component_and_its_own_gpus() {
        let details = "JobId=7 HetJobId=7 HetJobOffset=0 JobName=a\n   NumNodes=1\n     Nodes=a CPU_IDs=0 GRES=\n\n\
            JobId=8 HetJobId=7 HetJobOffset=1 JobName=a\n     Nodes=b[1-2] Mem=0 GRES=gpu:a100:2(IDX:0,3),nic:1(IDX:0)\n\n\
            JobId=9 ArrayJobId=7 JobName=a\n     Nodes=c GRES=gpu:1(IDX:0)\n";
        let found = shares(details, "7", true);
        assert_eq!(found.iter().map(|(nodes, _)| *nodes).collect::<Vec<_>>(), ["a", "b[1-2]"]);
        let steps = Steps([("a", 0), ("b1", 1), ("b2", 1)].map(|(host, at)| (host.into(), found[at].1.clone())).into());
        let line = |command: Command| {
            let line = command.get_args().collect::<Vec<_>>().join(" ".as_ref()).into_string().unwrap();
            line.replace(&format!("{OPTIONS} "), "").replace(&format!("{FOR_ALL} "), "")
        };
        assert_eq!(
            line(steps.for_one("B1")),
            "--unbuffered --nodes=1 --ntasks=1 --nodelist=B1 --het-group=1 --gpus=a100:2 --gres=nic:1"
        );
        assert_eq!(
            line(steps.for_all(&["b1", "a", "b2"], &["agent".as_ref()])),
            "--nodes=1 --ntasks=1 --nodelist=a --het-group=0 agent : \
            --nodes=2 --ntasks=2 --nodelist=b1,b2 --het-group=1 --gpus-per-node=a100:2 --gres=nic:1 agent"
        );
    }
}
