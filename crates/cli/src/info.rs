//! `ferry info`: what is installed, what this machine offers, and what a job would use.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ferry_device::Gpu;
use ferry_os::topology;
use ferry_pmi::PmiError;
use ferry_settings::{FABRIC_LIBRARY, Row, SPIN_TIME, SSH, TRANSPORT, UCX_LIBRARY};
use ferry_transport::adapter::{self, Wishes};
use ferry_transport::{MAX_RANKS, stream};

use crate::failure::{Failure, Result};
use crate::mpiexec::remote::{Launcher, Starter};
use crate::{VERSION, prefix, print};

const ABIS: &str = include_str!("../../../api/abis.txt");

type Facts = Vec<(&'static str, String)>;

pub fn run(args: &[OsString]) -> Result<u8> {
    match args {
        [] => report(),
        [only] if only == "--prefix" => print([prefix()?.as_os_str().as_bytes(), b"\n"].concat()),
        [only] if only == "--gpus" => {
            let line = |gpu: Gpu| format!("{}\t{}\t{}\n", gpu.bus, topology::cpu_list(&gpu.cpus), gpu.name);
            print(gpus().map_err(|cause| Failure::new(1, cause))?.into_iter().map(line).collect::<String>())
        }
        _ => Err(Failure::usage("info takes --prefix, --gpus or nothing")),
    }
}

fn gpus() -> std::result::Result<Vec<Gpu>, String> {
    ferry_device::survey().ok_or("NVIDIA's driver (libcuda.so.1) is not installed")?.map_err(|cause| cause.to_string())
}

fn report() -> Result<u8> {
    ferry_settings::Report::of_this_process().print();
    let prefix = prefix()?;
    let sections = [
        section("ABIs", abis(&prefix.join("lib"))),
        section("Found on this machine", found()),
        section("A job started here would use", picked()),
        section("Settings", ferry_settings::ALL.iter().map(|row| (row.name, value_of(row))).collect()),
    ];
    print(format!("Ferry {VERSION}, for MPI 5.0, in {}\n{}", prefix.display(), sections.concat()))
}

fn section(title: &str, facts: Facts) -> String {
    let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines: String = facts.iter().map(|(name, fact)| format!("  {name:width$}  {fact}\n")).collect();
    format!("\n{title}\n{lines}")
}

fn abis(lib: &Path) -> Facts {
    let abi = |line: &'static str| {
        let mut words = line.split_whitespace();
        let (name, library) = (words.next()?, lib.join(words.next()?));
        Some((name, format!("{}{}", library.display(), if library.exists() { "" } else { " (missing)" })))
    };
    ABIS.lines().filter(|line| !line.starts_with('#')).filter_map(abi).collect()
}

fn found() -> Facts {
    let adapters = ferry_os::adapters::all().into_iter().map(|device| device.name);
    let providers = match adapter::providers(&FABRIC_LIBRARY.get()) {
        Ok(providers) => listed(BTreeSet::from_iter(providers), "no provider"),
        Err(cause) => format!("no: {cause}"),
    };
    let addresses = stream::outward_addresses(true)
        .map_or_else(|cause| format!("unknown: {cause}"), |addresses| listed(addresses, "loopback only"));
    vec![
        ("processors", processors()),
        ("shared memory", shared_memory()),
        ("TCP", addresses),
        ("fast adapters", listed(adapters, "none for InfiniBand, Slingshot, EFA or Omni-Path")),
        ("libfabric", providers),
        ("UCX", adapter::ucx_version(&UCX_LIBRARY.get()).unwrap_or_else(|cause| format!("no: {cause}"))),
        ("PMIx", pmix()),
        (
            "GPUs",
            gpus().map_or_else(|cause| format!("no: {cause}"), |gpus| listed(gpus.iter().map(|it| &it.name), "none")),
        ),
    ]
}

fn listed(items: impl IntoIterator<Item: ToString>, if_none: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { if_none.into() } else { items.join(", ") }
}

fn processors() -> String {
    let allowed = ferry_os::hardware::allowed_cpus();
    let (cores, usable) = (ferry_os::hardware::physical_cores(&allowed).len(), topology::usable_cpus());
    format!("{} in the affinity mask (physical cores: {cores}); the CPU quota allows {usable}", allowed.len())
}

fn shared_memory() -> String {
    match rustix::fs::memfd_create("ferry-info", rustix::fs::MemfdFlags::CLOEXEC) {
        Ok(_) => format!("memfd, for up to {MAX_RANKS} ranks"),
        Err(cause) => format!("no: memfd_create failed: {cause}"),
    }
}

fn pmix() -> String {
    match ferry_pmi::find_pmix() {
        Ok(()) => "yes, for srun --mpi=pmix and Open MPI's mpirun".into(),
        Err(PmiError::NoPmixLibrary(cause)) => format!("no: {cause}"),
        Err(cause) => format!("no: {cause}"),
    }
}

fn picked() -> Facts {
    let (threads, usable, spin) = (topology::allowed_cpus().len(), topology::usable_cpus(), SPIN_TIME.get());
    let starter = match Starter::default().launcher() {
        Launcher::Srun => "srun, since this is a Slurm allocation".into(),
        Launcher::Blaunch => "blaunch, since this is an LSF job".into(),
        Launcher::Qrsh => "qrsh, since this is a Grid Engine job".into(),
        Launcher::Ssh | Launcher::Fork => format!("{}, since this is no Slurm allocation", SSH.get().display()),
    };
    vec![
        ("within a host", transport(true)),
        ("between hosts", transport(false)),
        ("to reach hosts", starter),
        ("binding", format!("a share of the processors for each of up to {threads} ranks; none for more")),
        ("waiting", format!("polling for {spin:?}, then sleep; with more than {usable} ranks, yielding, then sleep")),
    ]
}

fn transport(is_on_one_host: bool) -> String {
    let setting = TRANSPORT.row.choice().unwrap_or_default();
    let reason = format!("since {} is {setting}", TRANSPORT.row.name);
    if setting == "auto" && is_on_one_host {
        return format!("shared memory, {reason}");
    }
    match (setting, Wishes::of_job(is_on_one_host).map(|wishes| wishes.try_out())) {
        ("auto", None) => "TCP, since this host has no fast adapter".into(),
        ("auto", Some(Ok(stack))) => format!("{stack} to the hosts that it reaches, and else TCP"),
        ("auto", Some(Err(cause))) => format!("TCP, since {cause}"),
        (_, Some(Ok(stack))) => format!("{stack}, {reason}"),
        (_, Some(Err(cause))) => format!("nothing, {reason} and {cause}"),
        (_, None) => format!("TCP, {reason}"),
    }
}

fn value_of(row: &Row) -> String {
    match env::var_os(row.name).filter(|text| !text.is_empty() && row.kind.parse(text).is_some()) {
        Some(text) => format!("{} (set; the default is {})", text.display(), row.default),
        None => row.default.into(),
    }
}
