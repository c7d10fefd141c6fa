//! Picking among providers and adapters that this machine need not have.

use ferry_os::adapters::{Device, Port};

use super::*;
use crate::adapter::choice::suits_ucx;
use crate::adapter::libfabric::provider::{Offer, pick};

fn offer(provider: &str, domain: &str, source: &str) -> Offer {
    Offer { provider: provider.into(), domain: domain.into(), source: source.parse().ok() }
}

fn device(name: &str, cpu: usize, interface: &str, is_infiniband: bool) -> Device {
    let port = Some(Port { is_infiniband, gigabits: 100, number: "1".into() }).filter(|_| !name.starts_with("cxi"));
    let interfaces = interface.split_whitespace().map(String::from).collect();
    Device { name: name.into(), is_mellanox: name.starts_with("mlx"), cpus: vec![cpu], interfaces, port }
}

#[test]
fn hardware_is_preferred_and_one_host_stays_on_loopback() {
    let _turn = TURN.lock();
    let offers = [
        offer("tcp", "eth0", "10.0.0.1"),
        offer("shm", "shm", ""),
        offer("tcp;ofi_rxm", "lo", "127.0.0.1"),
        offer("psm3", "irdma0", ""),
        offer("verbs;ofi_rxm", "mlx5_0", "10.1.0.1"),
        offer("cxi", "cxi0", ""),
    ];
    let with = |reach| Wishes { devices: vec![device("irdma0", 0, "", false)], ..wishes(reach) };
    let picks =
        |offers| [Reach::ThisHost, Reach::Hardware, Reach::Network].map(|reach| pick(offers, &with(reach)).ok());
    assert_eq!(picks(&offers), [Some(1), Some(5), Some(5)]);
    assert_eq!(picks(&offers[..4]), [Some(1), Some(3), Some(3)]);
    assert_eq!(picks(&offers[..3]), [Some(1), None, Some(0)]);
    assert_eq!(picks(&offers[2..3]), [Some(0), None, None]);
    assert_eq!(picks(&offers[3..5]), [None, Some(1), Some(1)]);
    assert!(pick(&[offer("psm3", "eth0", "")], &with(Reach::Hardware)).is_err());
}

#[test]
fn ranks_take_turns_among_the_nearest_adapters_of_the_fastest_network() {
    let devices = [(0, false), (0, true), (0, true), (9, true)].into_iter().enumerate();
    let devices: Vec<_> = devices.map(|(nth, (cpu, is_ib))| device(&format!("mlx5_{nth}"), cpu, "", is_ib)).collect();
    let offers: Vec<_> = devices.iter().map(|device| offer("efa", &format!("{}-rdm", device.name), "")).collect();
    let picks = |cpus: &[usize]| {
        let of = |slot| Wishes { devices: devices.clone(), slot, cpus: cpus.into(), ..wishes(Reach::Hardware) };
        [0, 1, 2, 3].map(|slot| pick(&offers, &of(slot)).unwrap())
    };
    assert_eq!(picks(&[0]), [1, 2, 1, 2]);
    assert_eq!(picks(&[9]), [3; 4]);
    assert_eq!([picks(&[0, 9]), picks(&[5])], [[1, 2, 3, 1]; 2]);
}

#[test]
fn chosen_interfaces_rule_out_the_other_adapters() {
    let _turn = TURN.lock();
    let devices = vec![device("mlx5_0", 0, "ib0", true), device("mlx5_1", 9, "ib1", true)];
    let verbs = [offer("verbs;ofi_rxm", "mlx5_0", "10.1.0.1"), offer("verbs;ofi_rxm", "mlx5_1", "10.2.0.1")];
    let psm3 = ["autoselect_one", "mlx5_0", "mlx5_1"].map(|domain| offer("psm3", domain, ""));
    let picks = |name: &str, ip: &str| {
        let interfaces = vec![(name.into(), ip.parse().unwrap())];
        let wishes = Wishes { devices: devices.clone(), interfaces, ..wishes(Reach::Hardware) };
        (pick(&verbs, &wishes).ok(), pick(&psm3, &wishes).ok(), ucx::devices(&wishes).unwrap())
    };
    assert_eq!(picks("ib1", "10.2.0.1"), (Some(1), Some(2), "ib1,mlx5_1:1".into()));
    assert_eq!(picks("eth0", "10.0.0.1"), (None, None, "eth0".into()));
    for (name, may_pick) in [("ib0", true), ("eth0", false)] {
        let (devices, interfaces) = (vec![device("hfi1_0", 0, "ib0", true)], vec![(name.into(), [10, 0, 0, 1].into())]);
        let wishes = Wishes { devices, interfaces, ..wishes(Reach::Hardware) };
        assert_eq!(pick(&[offer("psm2", "psm2", "")], &wishes).is_ok(), may_pick);
    }
}

#[test]
fn providers_learn_the_jobs_id_and_size_unless_the_user_has_told_them() {
    let _turn = TURN.lock();
    let read = || ["FI_PSM3_UUID", "FI_UNIVERSE_SIZE"].map(|name| std::env::var(name).unwrap_or_default());
    let seen = |job, peers| foreign::with_defaults(&libfabric::defaults(job, peers, Reach::Hardware), read);
    assert_eq!(seen(0xab << 96 | 7, 2), ["000000ab-0000-0000-0000-000000000007", ""]);
    assert_eq!(seen(8, 3000), ["00000000-0000-0000-0000-000000000008", "3000"]);
    assert_eq!(foreign::with_defaults(&[("FI_UNIVERSE_SIZE", "5")], || seen(8, 3000))[1], "5");
    assert_eq!(read(), ["", ""]);
}

#[test]
fn ucx_comes_first_on_infiniband_and_not_beside_another_fabric() {
    let (infiniband, storage) = (device("mlx5_0", 0, "", true), device("mlx5_1", 0, "", false));
    assert!(suits_ucx(&[infiniband.clone(), storage.clone()]) && suits_ucx(std::slice::from_ref(&storage)));
    for other in [device("cxi0", 0, "", false), device("hfi1_0", 0, "", true)] {
        assert!(!suits_ucx(&[storage.clone(), other]));
    }
    assert!(!suits_ucx(&[device("rdmap16s27", 0, "", false), Device { port: None, ..infiniband }]));
}

#[test]
fn a_missing_library_is_named() {
    for stack in [Stack::Libfabric, Stack::Ucx] {
        let _turn = TURN.lock();
        let owner = owner((stack, "libabsent.so".into()), 0, SECRET, PATIENCE, &Arc::default());
        let refusal = Adapter::start(owner).err().unwrap().to_string();
        assert!(
            refusal.starts_with(&format!("{stack} cannot be used: it cannot be loaded: libabsent.so")),
            "{refusal}"
        );
    }
}
