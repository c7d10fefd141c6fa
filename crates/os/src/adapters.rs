//! This host's fast network adapters, as sysfs describes them.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use crate::topology::parse_cpu_list;

/// The kernel lists EFA and Omni-Path adapters with InfiniBand's.
const CLASSES: [&str; 2] = ["infiniband", "cxi"];
const MELLANOX: &str = "0x15b3";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// Such as `mlx5_0` or `cxi1`.
    pub name: String,
    pub is_mellanox: bool,
    /// The processors next to it.
    pub cpus: Vec<usize>,
    /// The network interfaces that it carries.
    pub interfaces: Vec<String>,
    /// Its best port that is up. Slingshot's have none.
    pub port: Option<Port>,
}

impl Device {
    pub fn is_slingshot(&self) -> bool {
        self.name.starts_with("cxi")
    }

    pub fn is_omni_path(&self) -> bool {
        self.name.starts_with("hfi") || self.name.starts_with("opa")
    }
}

/// The greater is the better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    pub is_infiniband: bool,
    pub gigabits: u32,
    pub number: String,
}

/// In the order of their names.
pub fn all() -> Vec<Device> {
    under(Path::new("/sys/class"))
}

fn under(classes: &Path) -> Vec<Device> {
    let device = |folder: PathBuf| Device {
        name: name_of(&folder),
        is_mellanox: line(&folder, "device/vendor") == MELLANOX,
        cpus: parse_cpu_list(&line(&folder, "device/local_cpulist")).unwrap_or_default(),
        interfaces: entries(folder.join("device/net")).iter().map(|interface| name_of(interface)).collect(),
        port: entries(folder.join("ports")).iter().filter_map(|port| active_port(port)).max(),
    };
    CLASSES.iter().flat_map(|class| entries(classes.join(class))).map(device).collect()
}

fn active_port(folder: &Path) -> Option<Port> {
    line(folder, "state").ends_with(" ACTIVE").then(|| Port {
        is_infiniband: line(folder, "link_layer") == "InfiniBand",
        gigabits: line(folder, "rate").split([' ', '.']).next().and_then(|rate| rate.parse().ok()).unwrap_or(0),
        number: name_of(folder),
    })
}

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn line(folder: &Path, file: &str) -> String {
    fs::read_to_string(folder.join(file)).unwrap_or_default().trim().into()
}

/// How many bytes adapters may pin for this process, if there is a limit.
pub fn pinning_limit() -> Option<u64> {
    let is_exempt = capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    getrlimit(Resource::Memlock).current.filter(|_| !is_exempt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_read_with_their_best_active_ports() {
        let root = std::env::temp_dir().join(format!("ferry-adapters-{}", std::process::id()));
        for (file, text) in [
            ("infiniband/mlx5_0/device/vendor", MELLANOX),
            ("infiniband/mlx5_0/device/local_cpulist", "0-1,8"),
            ("infiniband/mlx5_0/device/net/ib0/mtu", "2044"),
            ("infiniband/mlx5_0/ports/1/state", "4: ACTIVE"),
            ("infiniband/mlx5_0/ports/1/link_layer", "InfiniBand"),
            ("infiniband/mlx5_0/ports/1/rate", "2.5 Gb/sec (1X SDR)"),
            ("infiniband/mlx5_0/ports/2/state", "1: DOWN"),
            ("infiniband/mlx5_0/ports/2/link_layer", "InfiniBand"),
            ("infiniband/mlx5_0/ports/2/rate", "200 Gb/sec (4X HDR)"),
            ("cxi/cxi0/device/vendor", "0x17db"),
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), format!("{text}\n")).unwrap();
        }
        let found = under(&root);
        fs::remove_dir_all(root).unwrap();
        let port = Some(Port { is_infiniband: true, gigabits: 2, number: "1".into() });
        let (cpus, interfaces) = (vec![0, 1, 8], vec!["ib0".into()]);
        let mellanox = Device { name: "mlx5_0".into(), is_mellanox: true, cpus, interfaces, port };
        assert_eq!(found, [mellanox, Device { name: "cxi0".into(), ..Device::default() }]);
    }
}
