//! Engines on a simulated wire that delays, fragments and refuses frames at random, against a plain model.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use ferry_datatype::Buffer;

use crate::{
    Direct, Ending, Engine, Envelope, Fault, GRAIN, Header, Limits, Obstacle, OperationId, Outcome, Peer, Wire,
};

const PEERS: usize = 3;
const LIMITS: Limits = Limits { eager: 200, unexpected: 2000 };

type Channels = [[VecDeque<(Header, Vec<u8>)>; PEERS]; PEERS];

struct RoughWire {
    me: usize,
    channels: Rc<RefCell<Channels>>,
    rng: Rng,
}

impl Wire for RoughWire {
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        let channel = &mut self.channels.borrow_mut()[self.me][to.index()];
        if channel.len() >= self.rng.usize(1..6) {
            return None;
        }
        let mut payload = vec![0; len.min(GRAIN * self.rng.usize(1..6))];
        fill(&mut payload);
        channel.push_back((header, payload));
        channel.back().map(|(_, payload)| payload.len())
    }

    fn poll(&mut self, mut deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        let from = Peer(self.rng.u32(..PEERS as u32));
        self.peek(from, |header, payload| {
            deliver(from, header, payload);
            true
        })
        .is_some()
    }

    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        let channel = &mut self.channels.borrow_mut()[from.index()][self.me];
        let (header, payload) = channel.front()?;
        Some(take(header, payload) && channel.pop_front().is_some())
    }

    fn is_well_ahead(&self, from: Peer) -> bool {
        !self.channels.borrow()[from.index()][self.me].is_empty()
    }
}

struct Network {
    engines: Vec<Engine<RoughWire>>,
    rng: Rng,
}

impl Network {
    fn new(seed: u64) -> Self {
        let (mut rng, channels) = (Rng::with_seed(seed), Rc::new(RefCell::new(Channels::default())));
        let wire = |me| RoughWire { me, channels: channels.clone(), rng: rng.fork() };
        let engine = |wire: RoughWire| {
            let me = Peer(wire.me as u32);
            Engine::new(wire, me, PEERS, LIMITS)
        };
        Self { engines: (0..PEERS).map(wire).map(engine).collect(), rng }
    }

    fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            let at = self.rng.usize(..self.engines.len());
            self.engines[at].progress();
        }
    }

    fn finish(&mut self, at: usize, id: OperationId) -> Outcome {
        let ended = (0..100_000).find_map(|_| {
            self.run(1);
            self.engines[at].take_outcome(id)
        });
        ended.expect("the operation ends")
    }
}

fn envelope(source: usize, tag: i32) -> Envelope {
    Envelope { context: 7, source: source as i32, tag }
}

#[test]
fn messages_arrive_whole_and_in_order_however_they_are_received() {
    for seed in 0..150 {
        let (mut network, mut rng) = (Network::new(seed), Rng::with_seed(!seed));
        let (mut sends, mut model) = (Vec::new(), Vec::new());
        for _ in 0..60 {
            let (from, tag, size) = (rng.usize(..PEERS), rng.i32(0..4), [0, 8, 150, 700][rng.usize(..4)]);
            let bytes: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(size).collect();
            let (engine, data) = (&mut network.engines[from], Buffer::from_bytes(&bytes));
            let started = match rng.u8(..5) {
                0 => Some(engine.send_synchronous(Peer(0), envelope(from, tag), &data)),
                _ => engine.send(Peer(0), envelope(from, tag), &data),
            };
            sends.extend(started.map(|id| (from, id)));
            model.push((envelope(from, tag), bytes));
            network.run(rng.usize(..seed as usize % 20 + 1));
        }
        while !model.is_empty() {
            let mut pattern = model[rng.usize(..model.len())].0;
            pattern.tag = if rng.bool() { Envelope::ANY } else { pattern.tag };
            pattern.source = if rng.bool() { Envelope::ANY } else { pattern.source };
            let into = Buffer::zeroed([100, 700][usize::from(rng.u8(..8) > 0)]).unwrap();
            let got = receive_somehow(&mut network, pattern, &into);
            let from_that_sender = Envelope { source: got.source, ..pattern };
            let (sent, bytes) = model.remove(model.iter().position(|(e, _)| from_that_sender.accepts(e)).unwrap());
            let (len, room) = (bytes.len().min(into.len()), into.len());
            let truncated = Ending::Failed(Fault::Truncated { sent: bytes.len(), room });
            let ending = if len < bytes.len() { truncated } else { Ending::Delivered };
            assert_eq!(got, Outcome { source: sent.source, tag: sent.tag, len, ending }, "seed {seed}");
            assert!(pattern.accepts(&sent));
            assert_eq!(into.to_vec()[..len], bytes[..len], "seed {seed}");
        }
        for (from, id) in sends {
            assert_eq!(network.finish(from, id).ending, Ending::Delivered);
        }
        assert_eq!(network.engines[0].state.unexpected_bytes, 0);
    }
}

fn receive_somehow(network: &mut Network, pattern: Envelope, into: &Buffer) -> Outcome {
    let engine = &mut network.engines[0];
    if let Ok(from) = u32::try_from(pattern.source)
        && let Direct::Done { tag, len } = engine.receive_direct(Peer(from), pattern, into)
    {
        return Outcome { source: pattern.source, tag, len, ending: Ending::Delivered };
    }
    let id = match network.rng.bool().then(|| engine.claim(&pattern)).flatten() {
        Some((.., message)) => engine.receive_claimed(message, into.clone()),
        None => engine.receive(pattern, into.clone(), None),
    };
    network.finish(0, id)
}

#[test]
fn catching_up_completes_a_posted_receive_without_progress() {
    let (mut network, into) = (Network::new(1), Buffer::zeroed(3).unwrap());
    let receive = network.engines[0].receive(envelope(1, 0), into.clone(), None);
    network.engines[1].send(Peer(0), envelope(1, 0), &Buffer::from_bytes(&[1, 2, 3]));
    let receiver = &mut network.engines[0];
    assert_eq!(receiver.outcome(receive), None);
    receiver.catch_up_with(Peer(1));
    assert_eq!(receiver.outcome(receive), Some(Outcome { source: 1, tag: 0, len: 3, ending: Ending::Delivered }));
    assert_eq!(into.to_vec(), [1, 2, 3]);
}

#[test]
fn a_synchronous_send_waits_for_its_receive() {
    let mut network = Network::new(1);
    let send = network.engines[1].send_synchronous(Peer(0), envelope(1, 0), &Buffer::empty());
    network.run(500);
    assert_eq!(network.engines[1].outcome(send), None);
    network.engines[0].receive(envelope(1, 0), Buffer::empty(), None);
    assert_eq!(network.finish(1, send).ending, Ending::Delivered);
}

#[test]
fn a_flood_is_held_back_at_the_sender() {
    let mut network = Network::new(2);
    let data = Buffer::zeroed(LIMITS.eager).unwrap();
    for _ in 0..200 {
        network.engines[1].send(Peer(0), envelope(1, 0), &data);
        network.run(100);
    }
    assert!(network.engines[0].state.unexpected_bytes < 2 * LIMITS.unexpected);
    assert_eq!(network.engines[0].state.messages.len(), 200);
}

#[test]
fn a_send_is_either_cancelled_or_received() {
    let mut cancelled = 0;
    for seed in 0..200 {
        let mut network = Network::new(seed);
        let send = network.engines[1].send(Peer(0), envelope(1, 0), &Buffer::zeroed(700).unwrap()).unwrap();
        network.run(seed as usize % 7);
        network.engines[1].cancel(send);
        network.run(seed as usize % 31);
        let receive = network.engines[0].receive(envelope(1, 0), Buffer::zeroed(700).unwrap(), None);
        let ending = network.finish(1, send).ending;
        network.run(500);
        network.engines[0].cancel(receive);
        assert_eq!(network.finish(0, receive).ending, ending, "seed {seed}");
        cancelled += usize::from(ending == Ending::Cancelled);
    }
    assert!((1..200).contains(&cancelled), "both endings occur");
}

#[test]
fn every_operation_with_a_dead_peer_ends_and_the_living_carry_on() {
    let mut endings = Vec::new();
    for seed in 0..300 {
        let (mut network, mut rng) = (Network::new(seed), Rng::with_seed(!seed));
        let messages: Vec<_> = (0..8).map(|tag| vec![tag as u8; [8, 150, 700][rng.usize(..3)]]).collect();
        let rooms: Vec<_> = messages.iter().map(|bytes| Buffer::zeroed(bytes.len()).unwrap()).collect();
        let post = |network: &mut Network, tag: usize| {
            network.engines[0].receive(envelope(2, tag as i32), rooms[tag].clone(), None)
        };
        let mut receives: Vec<_> = (0..4).map(|tag| post(&mut network, tag)).collect();
        let mut sends = Vec::new();
        for (tag, bytes) in (0..).zip(&messages) {
            network.engines[2].send(Peer(0), envelope(2, tag), &Buffer::from_bytes(bytes));
            network.engines[2].receive(envelope(0, tag), Buffer::zeroed(700).unwrap(), None);
            sends.extend(network.engines[0].send(Peer(2), envelope(0, tag), &Buffer::from_bytes(bytes)));
        }
        network.run(rng.usize(..400));
        network.engines.pop();
        let survivor = &mut network.engines[0];
        while !survivor.wire.channels.borrow()[2][0].is_empty() {
            survivor.progress();
        }
        survivor.peer_failed(Peer(2));
        survivor.silence(7, [2]);
        survivor.review();
        receives.extend((4..8).map(|tag| post(&mut network, tag)));

        let survivor = &mut network.engines[0];
        for ((id, room), bytes) in receives.into_iter().zip(&rooms).zip(&messages) {
            let ending = survivor.take_outcome(id).expect("the receive has ended").ending;
            assert!(ending == Ending::Failed(Fault::PeerFailed) || room.to_vec() == *bytes, "seed {seed}");
            endings.push(ending);
        }
        assert!(sends.into_iter().all(|id| survivor.take_outcome(id).is_some()));
        assert_eq!(survivor.state.unexpected_bytes, 0);
        let late = survivor.send(Peer(2), envelope(0, 0), &Buffer::empty()).unwrap();
        assert_eq!(survivor.take_outcome(late).unwrap().ending, Ending::Failed(Fault::PeerFailed));

        let receive = survivor.receive(envelope(1, 0), Buffer::zeroed(700).unwrap(), None);
        network.engines[1].send(Peer(0), envelope(1, 0), &Buffer::zeroed(700).unwrap());
        assert_eq!(network.finish(0, receive).ending, Ending::Delivered);
    }
    assert!(endings.contains(&Ending::Delivered) && endings.contains(&Ending::Failed(Fault::PeerFailed)));
}

#[test]
fn a_barred_context_ends_its_operations_and_no_others() {
    for seed in 0..100 {
        let (mut network, data) = (Network::new(seed), Buffer::zeroed(700).unwrap());
        let elsewhere = Envelope { context: 8, ..envelope(1, 0) };
        let sends = [envelope(1, 0), elsewhere].map(|envelope| network.engines[1].send(Peer(0), envelope, &data));
        let unanswered = network.engines[1].receive(envelope(0, 0), Buffer::empty(), None);
        network.run(seed as usize % 20);
        network.engines[1].bar(7, Obstacle::Revoked);
        network.engines[1].review();
        network.engines[0].receive(elsewhere, Buffer::zeroed(700).unwrap(), None);
        assert_eq!(network.finish(1, unanswered).ending, Ending::Failed(Fault::Revoked));
        assert_eq!(network.finish(1, sends[0].unwrap()).ending, Ending::Failed(Fault::Revoked));
        assert_eq!(network.finish(1, sends[1].unwrap()).ending, Ending::Delivered);
    }
}
