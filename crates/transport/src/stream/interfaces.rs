//! This host's network interfaces, and the user's choice among them.

use std::ffi::CStr;
use std::io;
use std::net::IpAddr;

use ipnet::IpNet;

/// Each address of each interface that is up, IPv4 first. Link-local IPv6 ones mean nothing to another host.
pub(super) fn all() -> io::Result<Vec<(String, IpAddr)>> {
    let mut found = ask_system()?;
    found.retain(|(_, ip)| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local()));
    found.sort_by_key(|(_, ip)| ip.is_ipv6());
    Ok(found)
}

/// The interfaces and addresses that a list of names and subnets picks, in its order.
pub fn named(list: &str) -> io::Result<Vec<(String, IpAddr)>> {
    pick(list, &all()?).map_err(io::Error::other)
}

fn pick(list: &str, present: &[(String, IpAddr)]) -> Result<Vec<(String, IpAddr)>, String> {
    let mut picked = Vec::new();
    for wanted in list.split(',').map(str::trim) {
        let subnet = wanted.parse::<IpNet>().or_else(|_| wanted.parse::<IpAddr>().map(IpNet::from)).ok();
        for it @ (name, ip) in present {
            if (name == wanted || subnet.is_some_and(|subnet| subnet.contains(ip))) && !picked.contains(it) {
                picked.push(it.clone());
            }
        }
    }
    if picked.is_empty() {
        let present: Vec<_> = present.iter().map(|(name, ip)| format!("{name} ({ip})")).collect();
        return Err(format!("no interface matches {list:?}; this host has {}", present.join(", ")));
    }
    Ok(picked)
}

fn ask_system() -> io::Result<Vec<(String, IpAddr)>> {
    let mut first = std::ptr::null_mut();
    // SAFETY: the list is read only while it lives.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return Err(io::Error::last_os_error());
        }
        let all = std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref());
        let found = all.filter(|entry| entry.ifa_flags & libc::IFF_UP as u32 != 0).filter_map(|entry| {
            Some((CStr::from_ptr(entry.ifa_name).to_string_lossy().into(), ip_of(entry.ifa_addr)?))
        });
        let found = found.collect();
        libc::freeifaddrs(first);
        Ok(found)
    }
}

/// # Safety
/// `address` is null, or points to the type that its family names.
pub(crate) unsafe fn ip_of(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: as promised.
    unsafe {
        match (!address.is_null()).then(|| address.cast::<libc::sa_family_t>().read_unaligned().into())? {
            libc::AF_INET => {
                Some(address.cast::<libc::sockaddr_in>().read_unaligned().sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_subnets_pick_addresses_in_their_order() {
        let present = [("eth0", "10.0.0.2"), ("ib0", "10.1.7.2"), ("eth0", "fd00::2")];
        let present = present.map(|(name, ip)| (name.to_owned(), ip.parse().unwrap()));
        for (list, picked) in [
            ("eth0", "[10.0.0.2, fd00::2]"),
            ("absent, ib0,10.0.0.0/8", "[10.1.7.2, 10.0.0.2]"),
            ("fd00::/64,10.1.7.2", "[fd00::2, 10.1.7.2]"),
        ] {
            let addresses: Vec<_> = pick(list, &present).unwrap().into_iter().map(|(_, ip)| ip).collect();
            assert_eq!(format!("{addresses:?}"), picked);
        }
        for list in ["eth", "", "10.0.0.0/99", "10.2.0.0/16"] {
            assert!(pick(list, &present).unwrap_err().contains("ib0 (10.1.7.2)"), "{list}");
        }
    }
}
