//! Under another launcher than Ferry's, ranks make for themselves what mpiexec would hand them.
//!
//! Rank 0 publishes the job's id and secret. The first rank on each host makes the memory file, and passes it over an
//! abstract Unix socket to those that are the same user and know the secret.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use ferry_os::unix_socket::{is_same_user, receive, send_with};
use rustix::event::{PollFd, PollFlags};
use rustix::io::retry_on_intr;
use rustix::net::sockopt::{self, Timeout};

use crate::PmiError;
use crate::client::{Client, Facts, Job, Result};
use crate::layout::Layout;

/// All have just left a barrier, so a longer wait means that one has died.
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_HELLO: u64 = 64 << 10;
const JOB_KEY: &str = "ferry-job";

/// The first rank's connections to the others on its host, or another rank's to the first.
#[derive(Clone)]
pub struct Neighbours(Arc<[(usize, UnixStream)]>);

/// What a host's ranks end up with.
struct Share {
    segment: OwnedFd,
    cores: usize,
    links: Vec<(usize, UnixStream)>,
}

pub(crate) fn meet(client: &mut Client, facts: Facts) -> Result<(Job, Neighbours)> {
    let Facts { rank, size, appnum, universe_size, layout } = facts;
    let layout = layout.map_or_else(|| compare_host_names(client, rank, size), Ok)?;
    let locals = layout.ranks_on(layout.host_of(rank));
    let (first, door_key) = (locals[0], format!("ferry-door-{}", locals[0]));
    if rank == 0 {
        client.put(JOB_KEY, &format!("{},{}", random()? as u64, random()?))?;
    }
    let door = (rank == first).then(|| open_door(client, &door_key)).transpose()?;
    client.barrier()?;
    let job = required(client, 0, JOB_KEY)?;
    let numbers = job.split_once(',').and_then(|(id, secret)| id.parse().ok().zip(secret.parse().ok()));
    let (id, secret) = numbers.ok_or(PmiError::NotPublished(JOB_KEY.into()))?;
    let share = match door {
        Some(door) => hand_out(&door, &locals[1..], secret),
        None => collect(&required(client, first, &door_key)?, first, rank, secret),
    };
    let Share { segment, cores, links } = share.map_err(PmiError::Sharing)?;
    let (busy_cores, has_spare_hosts) = (cores, false);
    Ok((
        Job { id, secret, rank, size, appnum, universe_size, layout, cores, busy_cores, has_spare_hosts, segment },
        Neighbours(links.into()),
    ))
}

/// For a launcher that does not say which ranks share a host. Every rank asks for every name.
fn compare_host_names(client: &mut Client, rank: usize, size: usize) -> Result<Layout> {
    client.put(&format!("ferry-host-{rank}"), &crate::wire::plain(&ferry_os::host_name()))?;
    client.barrier()?;
    let names = (0..size).map(|other| required(client, other, &format!("ferry-host-{other}")));
    names.collect::<Result<Vec<_>>>().map(Layout::of)
}

fn random() -> Result<u128> {
    ferry_os::random_bits().map_err(PmiError::Sharing)
}

fn required(client: &mut Client, owner: usize, key: &str) -> Result<String> {
    client.get(owner, key)?.ok_or_else(|| PmiError::NotPublished(key.into()))
}

fn open_door(client: &mut Client, key: &str) -> Result<UnixListener> {
    let name = format!("ferry-door/{:x}", random()?);
    let door = SocketAddr::from_abstract_name(&name).and_then(|name| UnixListener::bind_addr(&name));
    client.put(key, &name).and(door.map_err(PmiError::Sharing))
}

/// The launcher may have bound each rank, so the cores are those that any of them may use.
fn hand_out(door: &UnixListener, others: &[usize], secret: u128) -> io::Result<Share> {
    let mut cpus = BTreeSet::from_iter(ferry_os::topology::allowed_cpus());
    let (mut awaited, mut links) = (BTreeSet::from_iter(others.iter().copied()), Vec::new());
    sockopt::set_socket_timeout(door, Timeout::Recv, Some(PATIENCE))?;
    while let Some(&absent) = awaited.first() {
        let (socket, _) =
            door.accept().map_err(|cause| io::Error::other(format!("rank {absent} did not call: {cause}")))?;
        if let Some([rank, theirs @ ..]) = hear_hello(&socket, secret).as_deref()
            && awaited.remove(rank)
        {
            cpus.extend(theirs);
            links.push((*rank, socket));
        }
    }
    let share = Share { segment: ferry_os::memory_file("ferry-job")?, cores: cpus.len().max(1), links };
    for (_, socket) in &share.links {
        send_with(socket, &share.cores.to_le_bytes(), &share.segment)?;
    }
    Ok(share)
}

/// The caller's rank and then its processors, unless it is a stranger.
fn hear_hello(socket: &UnixStream, secret: u128) -> Option<Vec<usize>> {
    is_same_user(socket).then(|| socket.set_read_timeout(Some(PATIENCE)))?.ok()?;
    let mut line = String::new();
    BufReader::new(socket.take(LONGEST_HELLO)).read_line(&mut line).ok()?;
    let mut words = line.split_whitespace();
    (words.next()?.parse() == Ok(secret)).then(|| words.map(|word| word.parse().ok()).collect())?
}

fn collect(door: &str, first: usize, rank: usize, secret: u128) -> io::Result<Share> {
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(door)?)?;
    if !is_same_user(&socket) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    let cpus: Vec<_> = ferry_os::topology::allowed_cpus().iter().map(usize::to_string).collect();
    crate::pmi1::send_all(&socket, &format!("{secret} {rank} {}\n", cpus.join(" ")))?;
    let mut cores = [0; _];
    let segment = receive(&socket, &mut cores)?.passed;
    let segment = segment.ok_or_else(|| io::Error::other(format!("rank {first} hung up")))?;
    Ok(Share { segment, cores: usize::from_le_bytes(cores), links: vec![(first, socket)] })
}

impl Neighbours {
    pub(crate) fn report_use(&self, is_in_use: bool) {
        for (_, socket) in self.0.iter() {
            let _ = crate::pmi1::send_all(socket, if is_in_use { "1" } else { "0" });
        }
    }

    /// Sleeps until a neighbour ends while it uses MPI, and gives its rank; or until all have ended well.
    pub fn await_crash(&self) -> Option<usize> {
        let mut watched: Vec<_> = self.0.iter().map(|(rank, socket)| (*rank, socket, true)).collect();
        while !watched.is_empty() {
            let mut polled: Vec<_> = watched.iter().map(|&(_, socket, _)| PollFd::new(socket, PollFlags::IN)).collect();
            retry_on_intr(|| rustix::event::poll(&mut polled, None)).ok()?;
            let ready = polled.iter().position(|socket| !socket.revents().is_empty())?;
            let ((rank, mut socket, is_in_use), mut byte) = (watched[ready], [0]);
            match socket.read_exact(&mut byte) {
                Ok(()) => watched[ready].2 = byte == *b"1",
                Err(_) if is_in_use => return Some(rank),
                Err(_) => _ = watched.swap_remove(ready),
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_awaited_rank_with_the_secret_gets_the_segment() {
        let name = format!("ferry-test/{:x}", random().unwrap());
        let door = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let first = std::thread::spawn(move || hand_out(&door, &[5], 77).unwrap());
        assert!(collect(&name, 0, 5, 78).is_err() && collect(&name, 0, 6, 77).is_err());
        let (theirs, ours) = (collect(&name, 0, 5, 77).unwrap(), first.join().unwrap());
        let facts = |share: &Share| (rustix::fs::fstat(&share.segment).unwrap().st_ino, share.cores);
        assert_eq!(facts(&ours), facts(&theirs));
        drop(theirs);
        assert_eq!(Neighbours(ours.links.into()).await_crash(), Some(5));
    }
}
