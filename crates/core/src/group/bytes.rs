//! Groups as other processes can understand them. A [`Peer`] means nothing outside the process that holds it.

use std::hash::Hash;
use std::sync::Arc;

use ferry_engine::Peer;

use super::Group;
use crate::error;
use crate::error::Result;
use crate::process::Process;
use crate::process::peers::{self, Card, Home};

impl Group {
    /// The only way in which a group crosses between processes: a line for each run of ranks that are reached alike.
    pub fn to_bytes(&self) -> Vec<u8> {
        let cards: Vec<_> = self.peers().filter_map(|peer| Some(self.process?.card_of(peer))).collect();
        let follows = |card: &Card, next: &Card| {
            Arc::ptr_eq(&card.home, &next.home) && card.rank + 1 == next.rank && card.addresses == next.addresses
        };
        cards.chunk_by(follows).flat_map(|run| write_run(&run[0], run.len()).into_bytes()).collect()
    }

    /// This process then listens for the members of other jobs, if there are any.
    pub fn from_bytes(process: &'static Process, bytes: &[u8]) -> Result<Arc<Group>> {
        let nonsense =
            || error!(Intern, "another process sent a group that makes no sense; do all make the same call?");
        let (mut members, mut held) = (Vec::<Peer>::new(), Vec::new());
        for line in str::from_utf8(bytes).map_err(|_| nonsense())?.lines() {
            let (first, count) = read_run(line).ok_or_else(nonsense)?;
            for rank in (first.rank..).take(count) {
                members.push(process.learn(Card { rank, ..first.clone() }, &mut held)?.ok_or_else(nonsense)?);
            }
        }
        Ok(Group::of(process, None, members))
    }

    /// Fails unless all members of these groups can reach each other.
    pub fn check_reach(groups: [&[u8]; 2]) -> Result<()> {
        let text = String::from_utf8_lossy(&groups.concat()).into_owned();
        let runs: Vec<_> = text.lines().filter_map(read_run).collect();
        peers::check_reach(&runs.iter().map(|(card, _)| card).collect::<Vec<_>>())
    }

    /// The same in every process that holds this group, so it can seed a context id.
    pub fn fingerprint(&self) -> impl Hash + Ord + use<> {
        self.peers().filter_map(|peer| Some(self.process?.name_of(peer))).collect::<Vec<_>>()
    }
}

fn write_run(Card { home, rank, addresses }: &Card, count: usize) -> String {
    let Home { job, secret, cores, host, is_open } = &**home;
    format!("{job} {secret} {cores} {is_open} {rank} {count} {} {host}\n", peers::write_addresses(addresses))
}

fn read_run(line: &str) -> Option<(Card, usize)> {
    let [job, secret, cores, is_open, rank, count, addresses, host] = line.splitn(8, ' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let home = Home {
        job: job.parse().ok()?,
        secret: secret.parse().ok()?,
        cores: cores.parse().ok()?,
        host: host.into(),
        is_open: is_open.parse().ok()?,
    };
    let (rank, addresses) = (rank.parse::<u32>().ok()? as usize, peers::read_addresses(addresses)?);
    Some((Card { home: Arc::new(home), rank, addresses }, count.parse().ok()?))
}
