//! The agreement, while ranks die at random points and the others learn of it at different times.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use ferry_datatype::{Buffer, Loan, Reduction, Side, Source, Target};

use super::simulator::outcome;
use crate::collective::{Ballot, Step, Team, agree};
use crate::{Fault, Outcome};

struct Network {
    size: usize,
    /// By sender, then receiver.
    channels: Vec<VecDeque<Vec<u8>>>,
    /// By rank: how many more sends it lives for.
    lives: Vec<usize>,
    messages: usize,
    random: Rng,
}

struct Member<'a>(&'a Mutex<Network>, usize);

/// A send if it has data, and otherwise a receive.
struct Transfer<'a> {
    network: &'a Mutex<Network>,
    from: usize,
    to: usize,
    data: Option<Vec<u8>>,
    into: Buffer,
}

impl<'a> Team for Member<'a> {
    type Transfer = Transfer<'a>;

    fn rank(&self) -> usize {
        self.1
    }

    fn size(&self) -> usize {
        self.0.lock().unwrap().size
    }

    fn crowded(&self) -> bool {
        false
    }

    fn send<'d>(&self, to: usize, data: Source<'d>) -> Step<'d, Transfer<'a>> {
        let send = Transfer { network: self.0, from: self.1, to, data: Some(data.to_vec()), into: Buffer::default() };
        // SAFETY: the transfer has a copy.
        Step { transfer: unsafe { data.lend(|_| send) }, due: 0 }
    }

    fn receive<'d>(&self, from: usize, into: Target<'d>) -> Step<'d, Transfer<'a>> {
        let start = |into: Loan| Transfer { network: self.0, from, to: self.1, data: None, into: into.keep() };
        // SAFETY: the transfer writes only when it is polled.
        Step { transfer: unsafe { into.lend(start) }, due: 0 }
    }

    fn receive_combined<'d>(
        &self,
        _: usize,
        _: &Reduction,
        _: Side,
        _: Option<Source<'d>>,
        _: Target<'d>,
    ) -> Step<'d, Transfer<'a>> {
        unreachable!("an agreement reduces nothing in place")
    }
}

impl Future for Transfer<'_> {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Outcome> {
        let network = &mut *self.network.lock().unwrap();
        let channel = &mut network.channels[self.from * network.size + self.to];
        let acting = if self.data.is_some() { self.from } else { self.to };
        if network.lives[acting] == 0 || network.random.bool() {
            return Poll::Pending;
        }
        if let Some(data) = self.data.take() {
            channel.push_back(data);
            network.lives[self.from] -= 1;
            network.messages += 1;
            let noticed = network.lives[self.to] == 0 && network.random.bool();
            return Poll::Ready(outcome(if noticed { Err(Fault::PeerFailed) } else { Ok(()) }));
        }
        match channel.pop_front() {
            Some(data) => {
                assert_eq!(data.len(), self.into.len());
                self.into.target().unpack(0, &data);
                Poll::Ready(outcome(Ok(())))
            }
            None if network.lives[self.from] == 0 => Poll::Ready(outcome(Err(Fault::PeerFailed))),
            None => Poll::Pending,
        }
    }
}

/// Rank `r` votes with bit `r` cleared. Returns the results of all who finished, even if they then died.
fn run(lives: Vec<usize>, seed: u64) -> (Vec<Option<Ballot>>, Network) {
    let (size, mut random) = (lives.len(), Rng::with_seed(seed));
    let channels = vec![VecDeque::new(); size * size];
    let network = Mutex::new(Network { size, channels, lives, messages: 0, random: random.fork() });
    let members: Vec<_> = (0..size).map(|rank| Member(&network, rank)).collect();
    let ballot = |rank: usize| Ballot { alive: vec![true; size], bytes: (!(1_u64 << rank)).to_le_bytes().into() };
    let mut tasks: Vec<_> = members.iter().map(|member| Box::pin(agree(member, ballot(member.1)))).collect();
    let mut results = vec![None; size];
    for step in 0.. {
        let lives = network.lock().unwrap().lives.clone();
        let running: Vec<_> = (0..size).filter(|&rank| results[rank].is_none() && lives[rank] > 0).collect();
        let Some(rank) = random.choice(running) else { break };
        assert!(step < 1_000_000, "a survivor hangs with seed {seed}");
        if let Poll::Ready(result) = tasks[rank].as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            results[rank] = Some(result.unwrap());
        }
    }
    drop(tasks);
    (results, network.into_inner().unwrap())
}

#[test]
fn all_who_finish_agree_whenever_ranks_die() {
    let mut with_missing_votes = 0;
    for seed in 0..3000 {
        let mut random = Rng::with_seed(!seed);
        let (size, mortality) = (random.usize(1..10), random.u8(1..4));
        let life = |_| if random.u8(..4) < mortality { random.usize(..2 * size + 1) } else { usize::MAX };
        let (results, network) = run((0..size).map(life).collect(), seed);
        let Some(result) = results.iter().flatten().next() else { continue };
        assert!(results.iter().flatten().all(|other| other == result), "seed {seed}: {results:?}");
        for rank in 0..size {
            let voted = result.bytes[rank / 8] >> (rank % 8) & 1 == 0;
            assert_eq!(result.alive[rank], voted, "seed {seed}");
            assert!(voted || network.lives[rank] == 0, "seed {seed}: the vote of a survivor is missing");
        }
        with_missing_votes += usize::from(result.alive.contains(&false));
    }
    assert!((300..2700).contains(&with_missing_votes), "both cases occur");
}

#[test]
fn without_deaths_each_member_costs_three_messages() {
    let (_, network) = run(vec![usize::MAX; 40], 1);
    assert_eq!(network.messages, 3 * 39);
    assert!(network.channels.iter().all(VecDeque::is_empty));
}
